"""What `conda env config vars` has stored in an environment."""

import json
from contextlib import suppress
from typing import Any

from conda_xla_env.flags.variables import is_allowed

# `vars unset` leaves this behind, and conda then exports NAME='' at every deactivation.
UNSET_MARKER = "***unset***"


def state_path(prefix: str) -> str:
    return f"{prefix}/conda-meta/state"


def _read(prefix: str) -> dict[str, Any]:
    with suppress(OSError, ValueError), open(state_path(prefix), "rb") as file:
        state = json.load(file)
        if isinstance(state, dict) and isinstance(state.get("env_vars"), dict):
            return state
    return {"env_vars": {}}


def stack_entries(prefix: str) -> dict[str, object]:
    return {name: value for name, value in _read(prefix)["env_vars"].items() if is_allowed(name)}


def without_unset_markers(prefix: str) -> bytes | None:
    """The new content of conda's file, or None if it needs no change."""
    state = _read(prefix)
    marked = [
        n for n, value in state["env_vars"].items() if is_allowed(n) and value == UNSET_MARKER
    ]
    for name in marked:
        del state["env_vars"][name]
    return json.dumps(state).encode() if marked else None
