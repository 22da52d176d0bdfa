"""The scripts that run the hook from an environment which may not hold the package itself."""

import os
import re
import sys
from typing import NamedTuple

import conda_xla_env
from conda_xla_env.activation.hook import INIT_SHIM, SHIM
from conda_xla_env.activation.shells import DIALECTS
from conda_xla_env.environment import packages

Files = dict[str, bytes | None]  # the content that each path should have; None removes the file
EXTENSIONS = {"sh": "sh", "fish": "fish", "csh": "csh", "powershell": "ps1"}
SHARED_LAUNCHER = "share/conda-xla-env/launch.py"
TEMPLATES = os.path.join(os.path.dirname(__file__), "templates")
_NOT_APPLIED = "no policy is applied; run conda-xla init again"
_NOT_UNDONE = "the policy cannot be undone; run conda-xla init again, and open a new shell"


class SkipTests(NamedTuple):
    has_file: str
    no_state: str
    either: str
    never: str


_TESTS = {
    "sh": SkipTests(
        '[ -f "${{CONDA_PREFIX:-}}/{}" ]', '[ -z "${CONDA_XLA_STATE:-}" ]', " || ", "false"
    ),
    "fish": SkipTests('test -f "$CONDA_PREFIX/{}"', 'test -z "$CONDA_XLA_STATE"', "; or ", "false"),
    "csh": SkipTests("-f $CONDA_PREFIX:q/{}", "! $?CONDA_XLA_STATE", " || ", "0"),
    "powershell": SkipTests(
        '[IO.File]::Exists("$env:CONDA_PREFIX/{}")', "-not $env:CONDA_XLA_STATE", " -or ", "$false"
    ),
}


class PackageCopy(NamedTuple):
    python: str
    launcher: str
    home: str  # the folder that holds the package


def copy_for(prefix: str) -> PackageCopy:
    """The environment's own copy of the package, or else the one that is running."""
    site_packages = packages.site_packages(prefix)
    if site_packages and os.path.isfile(f"{site_packages}/conda_xla_env/launch.py"):
        return _copy(prefix, packages.python_of(prefix), site_packages)
    home = os.path.dirname(conda_xla_env.__path__[0])
    python = packages.python_of(sys.prefix)  # unlike python3.12, this name outlives an upgrade
    is_running = os.path.realpath(python) == os.path.realpath(sys.executable)
    return _copy(sys.prefix, python if is_running else sys.executable, home)


def _copy(prefix: str, python: str, home: str) -> PackageCopy:
    shared = f"{prefix}/{SHARED_LAUNCHER}"
    finds_it = os.path.isfile(shared) and home == packages.site_packages(prefix)
    return PackageCopy(python, shared if finds_it else f"{home}/conda_xla_env/launch.py", home)


def fill(template: str, fields: dict[str, str]) -> bytes:
    """Fills all placeholders in one pass, so that a path which looks like one is not changed."""
    with open(os.path.join(TEMPLATES, template), encoding="utf-8") as file:
        text = re.sub(r"__([A-Z]+)__", lambda found: fields[found[1]], file.read())
    return os.fsencode(text)


def shim(dialect: str, action: str, root_variable: str, copy: PackageCopy) -> bytes:
    quote, extension = DIALECTS[dialect][0], EXTENSIONS[dialect]
    tests = _TESTS[dialect]
    skip = [tests.no_state] if action == "deactivate" else []
    if root_variable == "CONDA_PREFIX":  # the package's own script, if it is there, does the job
        skip.append(tests.has_file.format(f"etc/conda/{action}.d/{SHIM}.{extension}"))
    fields = {
        "ROOT": root_variable,
        "SKIP": tests.either.join(skip) or tests.never,
        "PYTHON": quote(copy.python),
        "LAUNCHER": quote(copy.launcher),
        "ACTION": action,
        "STATUS": "1" if action == "activate" else "0",  # only activation fails in a strict job
        "LOSS": _NOT_APPLIED if action == "activate" else _NOT_UNDONE,
    }
    return fill(f"shim.{extension}", fields)


def has_package_shims(prefix: str) -> bool:
    return os.path.exists(f"{prefix}/etc/conda/activate.d/{SHIM}.sh")


def conda_files(prefix: str, copy: PackageCopy | None) -> Files:
    """These scripts have other names than the package's own scripts, so that `init` and the package
    never overwrite each other's files."""
    return {
        f"{prefix}/etc/conda/{action}.d/{INIT_SHIM}.{extension}": (
            shim(dialect, action, "CONDA_PREFIX", copy) if copy else None
        )
        for action in ("activate", "deactivate")
        for dialect, extension in EXTENSIONS.items()
    }
