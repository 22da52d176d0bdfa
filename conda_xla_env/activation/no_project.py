"""Decides whether the package's own start-up hook runs, if the prefix shows no project to apply."""

import os
import sys

from conda_xla_env.common import aliases, state


def needs_hook(off_switch: str, marker: str) -> bool:
    """`marker` names the variable in which the hook of a parent process has left its prefix."""
    if state.is_on(os.environ, state.STRICT):
        return True
    if os.path.exists(off_switch):
        return False
    choice = aliases.choose(sys.prefix, os.environ)
    if choice.prefix != sys.prefix or choice.rivals:
        os.environ[marker] = sys.prefix
    return os.environ.get(marker) == sys.prefix
