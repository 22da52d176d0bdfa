"""A JAX plugin from conda-xla-env. JAX calls `initialize` just before its first backend starts.

The start-up hook then compares XLA_FLAGS with the policy. Without that hook, this does nothing.
"""

import os


def initialize() -> None:
    if watch := getattr(os.environ, "conda_xla_watch", None):
        watch.on_backend_start()
