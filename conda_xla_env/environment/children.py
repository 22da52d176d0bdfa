"""The variables of every child process that runs in the target environment."""

import os
from collections.abc import Mapping, Sequence
from enum import Enum, auto

from conda_xla_env.common import state
from conda_xla_env.environment.target import is_conda, is_venv

CACHE_SWITCH = "JAX_ENABLE_COMPILATION_CACHE"


class Settings(Enum):
    """Which XLA and JAX settings the child runs under."""

    # The settings in `environ`. Activation and the start-up hook work as usual.
    POLICY = auto()
    # Only the settings in `environ`. No hook adds a setting that was left out.
    EXACT = auto()
    # Like EXACT, with the compilation cache off, because it could hide the effect of a setting.
    EXACT_UNCACHED = auto()
    # No XLA_ or JAX_ variables, for a helper process that must start even if a setting is fatal.
    NONE = auto()


def child_environment(
    prefix: str,
    environ: Mapping[str, str],
    settings: Settings = Settings.POLICY,
    guarded: Sequence[state.Change] = (),
) -> dict[str, str]:
    """`guarded` lists the changes that the start-up hook protects when the child assigns a
    variable, as it would protect a policy's settings."""
    child = dict(environ)
    path = environ.get("PATH") or os.defpath
    if path.split(os.pathsep)[0] != f"{prefix}/bin":
        child["PATH"] = os.pathsep.join([f"{prefix}/bin", path])
    if is_venv(prefix):
        child["VIRTUAL_ENV"] = prefix
    elif is_conda(prefix):
        child["CONDA_PREFIX"] = prefix
        child.pop("VIRTUAL_ENV", None)

    if settings is Settings.NONE:
        child = {name: child[name] for name in child if not name.startswith(("XLA_", "JAX_"))}
    if settings is Settings.EXACT_UNCACHED:
        child[CACHE_SWITCH] = "false"
    if settings is not Settings.POLICY:
        child[state.VARIABLE] = state.State(prefix, "", "", "", state.TRIAL, [*guarded]).encode()
        child[state.DISABLE] = "1"
        child.pop(state.STRICT, None)  # such a child runs without the policy on purpose
    return child
