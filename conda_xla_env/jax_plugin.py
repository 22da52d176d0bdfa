"""A JAX plugin from conda-xla-env. JAX calls `initialize` just before its first backend starts.

The start-up hook then compares XLA_FLAGS with the policy. Without that hook, this does nothing,
unless the doctor is watching this program.
"""

import os


def initialize() -> None:
    if watch := getattr(os.environ, "conda_xla_watch", None):
        watch.on_backend_start()
    # The doctor usually gets in through PYTHONPATH, but a job script may have replaced that.
    if os.path.isfile(start := os.environ.get("CONDA_XLA_CAPTURE_START", "")):
        import runpy

        runpy.run_path(start)["watch_program"](is_starting=True)
