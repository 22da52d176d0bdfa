"""The real programs that `./dev test` installs. A missing one fails the test; it never skips."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEV = ROOT / ".dev"
OLDEST, SCATTER_BUG, NEWEST = "0.4.35", "0.5.3", "0.12.1"
RELEASES = (OLDEST, SCATTER_BUG, "0.7.1", "0.10.2", NEWEST)
may_use_installs = False  # conftest.py sets it for each test


def installed(*parts):
    """A path in .dev/. `./dev test-unit` installs nothing there, so the test must say that it needs it."""
    assert may_use_installs, "mark this test with pytest.mark.integration"
    return DEV.joinpath(*parts)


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
