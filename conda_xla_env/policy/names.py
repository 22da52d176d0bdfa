"""From the names that people write to a setting's one name. ValueError carries the way out."""

import re

from conda_xla_env.findings import nearest
from conda_xla_env.flags import variables
from conda_xla_env.flags.catalog import catalog

DASH_LOOKALIKES = "‐‑‒–—―−"
FLAGS, JAX, ENV, GC_GUARD = "xla_flags", "jax", "env", "gc_guard"


def flag_name(written: str) -> str:
    name = written.lstrip("-" + DASH_LOOKALIKES).lower()
    if "=" in name:
        raise ValueError(f"a key holds no value; write {written.lstrip('-').replace('=', ': ', 1)}")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        example = re.sub(r"[^a-z0-9]+", "_", name).strip("_") or "xla_dump_to"
        raise ValueError(f"{written!r} is no flag name; write one such as {example}")
    if name.startswith(("jax_", "xla_python_client_", "xla_client_")):
        home = JAX if name.startswith("jax_") else ENV
        raise ValueError(f"{written} is no XLA flag; move it under {home}:")
    return name


def option_name(written: str) -> str:
    name = written.lstrip("-").upper()
    if not re.fullmatch(r"[A-Z][A-Z0-9_]*", name):
        raise ValueError(f"{written!r} is no JAX option; write one such as enable_x64")
    return name if name.startswith(("JAX_", "JAX2TF_")) else f"JAX_{name}"


def variable_name(written: str) -> str:
    name = written.upper()
    if name == "XLA_FLAGS":
        raise ValueError("XLA_FLAGS is merged flag by flag; move its value under xla_flags:")
    if not variables.is_allowed(name):
        raise ValueError(
            f"a policy may not set {written}; it takes names that start with XLA_, JAX_, TF_, "
            "CUDA_, NCCL_, OMP_ and the like, and `conda env config vars` can set others"
        )
    return name


def classify(written: str) -> tuple[str, str]:
    """The section and the name that are meant where no section is given, as in `set`."""
    section, dot, rest = written.partition(".")
    if dot and section in READERS:
        return section, READERS[section](rest)
    lower, upper = written.lower(), written.upper()
    if lower == GC_GUARD or upper == variables.GC_GUARD:
        return GC_GUARD, variables.GC_GUARD
    options = catalog("jax").names
    is_bare_option = f"JAX_{upper}" in options and not variables.is_allowed(written)
    if lower.lstrip("-").startswith(("jax_", "jax2tf_")) or is_bare_option:
        return JAX, option_name(written)
    is_flag = lower in catalog("jaxlib").names or written[:1] in "-" + DASH_LOOKALIKES
    is_variable = written.isupper() or lower.startswith(("xla_python_", "xla_client_"))
    if is_flag or (not is_variable and lower.startswith(("xla_", "xla-", "tf_xla_"))):
        return FLAGS, flag_name(written)
    if is_variable or variables.is_allowed(upper):
        return ENV, variable_name(written)
    known = [GC_GUARD, *catalog("jaxlib").names, *(name[4:].lower() for name in options)]
    close = nearest(written, known)
    hint = f"did you mean {close}?" if close else "write an xla_ flag, a jax_ option or a VARIABLE"
    raise ValueError(f"no setting is named {written!r}; {hint}")


READERS = {FLAGS: flag_name, JAX: option_name, ENV: variable_name}
