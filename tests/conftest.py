import os
import shutil
import signal

import pytest
from hypothesis import HealthCheck, settings
from support import environments, tools
from support.tools import DEV, ROOT, run, tool

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# A background job of a script inherits SIGINT ignored, and would hand that on to what the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

_NETWORK = ("SSL", "CERT", "CA_BUNDLE", "PROXY", "INDEX", "CHANNEL_ALIAS")
_INHERITED = {n: v for n, v in os.environ.items() if any(word in n.upper() for word in _NETWORK)}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "jax_env" in item.fixturenames:
            item.add_marker(pytest.mark.integration)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    tools.may_use_installs = any(map(item.get_closest_marker, ("integration", "gpu", "slurm")))


def _isolate(home):
    for name in [name for name in os.environ if not name.startswith("PYTEST_")]:
        del os.environ[name]
    os.environ.update(
        _INHERITED,
        HOME=str(home),
        TMPDIR=str(home.parent),  # tune and bisect keep their logs there, and pytest removes it
        PATH="/usr/bin:/bin",
        LANG="C.UTF-8",
        XDG_CONFIG_DIRS=str(home / "site"),
        CONDA_PKGS_DIRS=str(DEV / "pkgs"),
        UV_CACHE_DIR=str(DEV / "home/.cache/uv"),
    )


@pytest.fixture(scope="module", autouse=True)
def module_home(tmp_path_factory):
    _isolate(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def home(tmp_path_factory):
    """No test sees the developer's variables, policies or cache, or another test's."""
    path = tmp_path_factory.mktemp("home")
    _isolate(path)
    return path


@pytest.fixture
def env(tmp_path):
    return environments.empty_conda(tmp_path / "env")


@pytest.fixture
def jax_env(tmp_path):
    return lambda release="0.10.2": environments.with_jax(tmp_path / f"jax-{release}", release)


@pytest.fixture(scope="session")
def git_url(tmp_path_factory):
    """The working tree as a repository of its own, so that changes not yet committed are tested."""
    folder = tmp_path_factory.mktemp("repository") / "conda-xla-env"
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "dist", "__pycache__"))
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Test"]):
        run(tool("git"), *arguments, cwd=folder)
    return f"git+file://{folder}"
