"""Environments for tests to wire and activate."""

import json
import os
import sys
import textwrap
from pathlib import Path

from support.tools import ROOT, installed, run, tool, wheel


class Environment:
    def __init__(self, prefix):
        self.prefix = Path(prefix)
        self.policy = self.prefix / "etc/xla/policy.yaml"
        self.python = self.prefix / "bin/python"

    def __str__(self):
        return str(self.prefix)

    def write(self, text, name="policy.yaml"):
        path = self.policy.parent / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def cli(self, verb, *arguments, status=0, env=None, **options):
        command = [sys.executable, "-m", "conda_xla_env", verb, "-p", self, *arguments]
        done = run(*command, status=status, env={**os.environ, **(env or {})}, **options)
        assert "Traceback (most recent" not in done.stderr or "--" in arguments, done.stderr
        return done

    def json(self, verb, *arguments, **options):
        return json.loads(self.cli(verb, "--json", *arguments, **options).stdout)

    def activate(self, **variables):
        """The variables of a child after the hook has run in a real shell, and what it printed."""
        script = 'eval "$("$0" -I -S "$1" activate sh "$2")"; exec "$0" -I -S -c "$3"'
        report = "import json, os; print(json.dumps(dict(os.environ)))"
        launcher = ROOT / "conda_xla_env/launch.py"
        arguments = [sys.executable, launcher, self, report]
        done = run(tool("dash"), "-euc", script, *arguments, env={**os.environ, **variables})
        return ours(json.loads(done.stdout)), done.stderr

    def pip(self, *arguments):
        run(tool("uv"), "pip", *arguments, "--quiet", "-p", self.python)
        return self

    def with_package(self):
        return self.pip("install", wheel())

    def record_package(self, name, version, *needs):
        """Only the metadata, for packages whose presence alone is what is tested."""
        library = next(iter(self.prefix.glob("lib/python3.*")), self.prefix / "lib/python3.12")
        folder = library / f"site-packages/{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir(parents=True)
        fields = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {n}" for n in needs)]
        (folder / "METADATA").write_text("\n".join(fields) + "\n")
        return folder

    def add_library(self, name, code, *needs):
        """A package of one module, which builds on JAX unless it has other needs."""
        folder = self.record_package(name, "1.0", *(needs or ["jax"]))
        (folder / "RECORD").write_text(f"{name}.py,,\n")
        folder.with_name(f"{name}.py").write_text(textwrap.dedent(code))
        return folder

    def lay_over(self, package):
        """In place of the release that is there, as `pip install --no-deps` would."""
        name = package.partition("==")[0].replace("-", "_")
        for record in self.site_packages.glob(f"{name}-*.dist-info"):
            record.unlink()
        for entry in installed(f"packages/{package}").glob("[!._]*"):
            (self.site_packages / entry.name).unlink(missing_ok=True)
            (self.site_packages / entry.name).symlink_to(entry)
        return self


def ours(environ):
    return {
        n: v
        for n, v in environ.items()
        if n.startswith(("XLA_", "JAX_", "NCCL_", "CONDA_XLA_STATE"))
    }


def empty_conda(prefix):
    """What `conda create` makes when it is given no packages."""
    (Path(prefix) / "conda-meta").mkdir(parents=True)
    (Path(prefix) / "conda-meta/history").touch()
    return Environment(prefix)


def conda_with_python(prefix):
    installed("python")  # fills the package cache
    options = ["--yes", "--quiet", "--offline", "--override-channels", "-c", "conda-forge"]
    run(tool("micromamba"), "create", *options, "-p", prefix, "python=3.12")
    return Environment(prefix)


def venv(prefix, python=sys.executable):
    run(python, "-m", "venv", "--without-pip", prefix)
    return Environment(prefix)


def with_jax(prefix, release):
    """A venv of its own whose packages are links to a real installation."""
    environment = venv(prefix)
    (ours,) = environment.prefix.glob("lib/*/site-packages")
    (theirs,) = installed(f"jax/{release}").glob("lib/*/site-packages")
    for entry in theirs.iterdir():
        if not entry.name.startswith("_"):
            (ours / entry.name).symlink_to(entry)
    environment.site_packages = ours
    return environment
