"""The real programs that tests use. A missing one is installed, or else the test fails."""

import fcntl
import functools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEV = ROOT / ".dev"
OLDEST, SCATTER_BUG, NEWEST = "0.4.35", "0.5.3", "0.12.2"
NEWEST_WITH_PLUGIN = "0.12.1"  # a release's CUDA plugin may be published later than its jaxlib
RELEASES = (OLDEST, SCATTER_BUG, "0.7.1", "0.10.2", NEWEST)
may_use_installs = False  # conftest.py sets it for each test
_DEVELOPERS_VARIABLES = dict(os.environ)  # conftest.py empties os.environ for each test


def installed(name, *parts):
    """A path in .dev/NAME, which `./dev install` builds when a test first asks for it."""
    assert may_use_installs, "mark this test with pytest.mark.integration"
    _install(name)
    return DEV.joinpath(name, *parts)


@functools.cache
def _install(name):
    seconds_left, _ = signal.setitimer(signal.ITIMER_REAL, 0)  # a download is not the test's time
    try:
        with open(DEV / "install.lock", "w") as lock:  # pytest runs several workers
            fcntl.flock(lock, fcntl.LOCK_EX)
            run(ROOT / "dev", "install", name, env=_DEVELOPERS_VARIABLES)
    finally:
        signal.setitimer(signal.ITIMER_REAL, seconds_left)


def tool(name, environment="tools"):
    if name == "conda-xla":
        return f"{sys.prefix}/bin/{name}"
    own = "" if name in ("bash", "dash", "git") else f"{installed(environment, 'bin')}:"
    path = shutil.which(name, path=f"{own}/usr/bin:/bin")
    assert path, f"{name} is missing; ./dev test installs all but dash, which the system provides"
    return path


def wheel():
    (path,) = installed("wheel").glob("*.whl")
    return path


def run(*command, status=0, **options):
    """Runs under os.environ, which conftest.py has emptied of the developer's own settings."""
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert status is None or done.returncode == status, (
        f"{done.returncode}\n{done.stdout}\n{done.stderr}"
    )
    assert "Traceback (most recent" not in done.stderr or status != 0, done.stderr
    return done
