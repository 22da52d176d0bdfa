"""JAX calls `initialize` just before its first backend starts. From conda-xla-env, whose start-up
hook then compares XLA_FLAGS with the policy; without that hook, this does nothing."""

import os


def initialize() -> None:
    if watch := getattr(os.environ, "conda_xla_watch", None):
        watch.on_backend_start()
