import os

import pytest
from support.environments import venv
from support.tools import installed, tool
from support.wheels import Wheels


@pytest.fixture
def scratch(tmp_path):
    """The folder that gets the copies. No test may leave anything in it."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    os.environ["TMPDIR"] = str(folder)
    yield folder
    assert [path.name for path in folder.iterdir() if path.name.startswith("conda-xla")] == []


@pytest.fixture
def wheels(tmp_path, scratch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/uv").symlink_to(tool("uv"))
    os.environ["PATH"] += f":{tmp_path / 'bin'}"
    made = Wheels(tmp_path / "wheels")
    for version in ("0.7.1", "0.10.2"):
        made.add_jax(version)
    return made


@pytest.fixture
def made(tmp_path, wheels):
    """Makes a venv with those packages, in a project whose path needs quotes."""

    def make(*packages):
        environment = venv(tmp_path / "my project/.venv").pip("install", "--no-deps", *packages)
        (environment.site_packages,) = environment.prefix.glob("lib/*/site-packages")
        return environment

    return make


@pytest.fixture
def only_jax(tmp_path, scratch):
    """Lets uv install one release of jax, which it has in its cache."""

    def allow(release):
        os.environ["PATH"] += f":{installed('tools', 'bin')}"
        installed(f"jax/{release}")
        (tmp_path / "constraints.txt").write_text(f"jax=={release}")
        os.environ["UV_CONSTRAINT"] = str(tmp_path / "constraints.txt")

    return allow
