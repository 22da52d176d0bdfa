"""Which project an environment belongs to. On the hot path.

It is found from the environment's own prefix, never from the current folder, so that changing
folders cannot change what a program runs under.
"""

import os

from conda_xla_env.common import Record

FILE_NAMES = ("xla.yaml", "xla.yml")
LINK = "etc/xla/project"  # within the prefix; it holds the path of the project's file
LEVELS = 3  # enough for .venv, envs/NAME and .pixi/envs/NAME. The package's .pth file repeats it.
SIGNS = (
    *("pyproject.toml", "pixi.toml", "environment.yml", "environment.yaml"),
    *("requirements.txt", "setup.py", "setup.cfg", ".git"),
)


class Project(Record):
    path: str  # of its policy file, or "" if there is none
    is_linked: bool
    probed: list[str]  # the paths that the answer depends on


def folders_around(prefix: str) -> list[str]:
    """Nearest first. An environment of a conda installation lies in no project."""
    folders: list[str] = []
    while len(folders) < LEVELS and (parent := os.path.dirname(prefix)) != prefix:
        if os.path.exists(f"{prefix}/condabin") or os.path.exists(f"{parent}/condabin"):
            break
        folders.append(prefix := parent)
    return folders


def find_project(prefix: str) -> Project:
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
        if first_in(folder, SIGNS):  # the nearest project is the one, with a policy or without
            return Project(first_in(folder, FILE_NAMES), False, probed)
    return Project("", False, probed)


def file_in(folder: str) -> str:
    return next((path for name in FILE_NAMES if os.path.lexists(path := f"{folder}/{name}")), "")


def is_strangers(path: str, prefix: str) -> bool:
    """Anyone can put a file in /tmp, beside an environment there."""
    try:
        owners = {os.lstat(path).st_uid, os.stat(path).st_uid}
        return not owners <= {0, os.geteuid(), os.stat(prefix).st_uid}
    except OSError:
        return False  # reading it says what is wrong
