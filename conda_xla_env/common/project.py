"""Which project an environment belongs to. On the hot path.

The project is found from the environment's prefix, never from the current folder, so that changing
folders cannot change a program's settings.
"""

import os

from conda_xla_env.common import Record

FILE_NAMES = ("xla.yaml", "xla.yml")
LINK = "etc/xla/project"  # within the prefix; it holds the path of the project's file
# How many parent folders are searched. Three are enough for .venv, envs/NAME and .pixi/envs/NAME.
# The package's .pth file repeats this number.
LEVELS = 3
SIGNS = (
    *("pyproject.toml", "pixi.toml", "environment.yml", "environment.yaml"),
    *("requirements.txt", "setup.py", "setup.cfg", ".git"),
)


class Project(Record):
    path: str  # the project's policy file, or "" if there is none
    is_linked: bool
    probed: list[str]  # the paths that the answer depends on


def folders_around(prefix: str) -> list[str]:
    """The parent folders, nearest first. An environment that is inside a conda installation belongs
    to no project."""
    folders: list[str] = []
    while len(folders) < LEVELS and (parent := os.path.dirname(prefix)) != prefix:
        if os.path.exists(f"{prefix}/condabin") or os.path.exists(f"{parent}/condabin"):
            break
        folders.append(prefix := parent)
    return folders


def owner_of(prefix: str) -> str:
    """The environment whose policy this prefix runs under.

    `uv run --with` lays a temporary venv over an environment, and names that environment in
    pyvenv.cfg. Every other prefix is its own owner.
    """
    try:
        with open(f"{prefix}/pyvenv.cfg", "rb", buffering=0) as file:
            rest = file.read().partition(b"\nextends-environment = ")[2]
    except OSError:
        return prefix
    return os.fsdecode(rest.partition(b"\n")[0]) if rest else prefix


def find_project(prefix: str) -> Project:
    prefix = owner_of(prefix)
    probed = [f"{prefix}/{LINK}"]
    try:
        with open(probed[0], "rb") as link:
            if linked := os.fsdecode(link.read()).removeprefix("\ufeff").strip():
                return Project(os.path.normpath(os.path.join(prefix, linked)), True, probed)
    except OSError:
        pass

    def first_in(folder: str, names: tuple[str, ...]) -> str:
        for name in names:
            probed.append(f"{folder}/{name}")
            if os.path.lexists(probed[-1]):
                return probed[-1]
        return ""

    for folder in folders_around(prefix):
        if first_in(folder, SIGNS):  # the nearest project counts, even if it has no policy
            return Project(first_in(folder, FILE_NAMES), False, probed)
    return Project("", False, probed)


def file_in(folder: str) -> str:
    return next((path for name in FILE_NAMES if os.path.lexists(path := f"{folder}/{name}")), "")


def is_strangers(path: str, prefix: str) -> bool:
    """Whether the file belongs to someone other than root, this user or the environment's owner.

    Such a file is not trusted: if an environment is in /tmp, anyone can put a file beside it.
    """
    try:
        owners = {os.lstat(path).st_uid, os.stat(path).st_uid}
        return not owners <= {0, os.geteuid(), os.stat(prefix).st_uid}
    except OSError:
        return False  # the error is reported when the file is read
