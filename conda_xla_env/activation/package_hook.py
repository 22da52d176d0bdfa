"""Decides whether the package's own start-up hook has work to do, if no cached result says so."""

import os
import sys

from conda_xla_env.common import aliases, state
from conda_xla_env.common.project import find_project, owner_of


def has_project(off_switch: str) -> bool:
    """`off_switch` is the path, within the prefix, of the file that switches the hook off."""
    if os.path.exists(f"{owner_of(sys.prefix)}/{off_switch}"):
        return False
    choice = aliases.choose(sys.prefix, os.environ)
    return bool(choice.rivals or find_project(choice.prefix).path)


def is_needed_without_project(marker: str) -> bool:
    """`marker` names the variable in which the hook of a parent process has left its prefix."""
    return state.is_on(os.environ, state.STRICT) or os.environ.get(marker) == sys.prefix
