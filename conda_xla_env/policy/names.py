"""From the names that people write to a setting's key. A wrong name raises a Mistake."""

import re
from contextlib import suppress
from typing import NamedTuple

from conda_xla_env.common.errors import Mistake
from conda_xla_env.common.spelling import nearest
from conda_xla_env.flags import (
    LIBTPU_FLAGS,
    TPU_PREFIXES,
    XLA_FLAGS,
    SettingKey,
    flag_key,
    variable_key,
    variables,
)
from conda_xla_env.flags.catalog import catalog

DASH_LOOKALIKES = "‐‑‒–—―−"
FLAGS, JAX, ENV, GC_GUARD = "xla_flags", "jax", "env", "gc_guard"
TPU_FLAGS = "libtpu_flags"
FLAG_SECTIONS = {FLAGS: XLA_FLAGS, TPU_FLAGS: LIBTPU_FLAGS}
GC_GUARD_KEY = variable_key(variables.GC_GUARD)


class Name(NamedTuple):
    section: str  # of a policy file
    key: SettingKey


def read_flag(written: str) -> SettingKey:
    name = written.lstrip("-" + DASH_LOOKALIKES).lower()
    if "=" in name:
        raise Mistake(
            "a key cannot contain =value", f"write {written.lstrip('-').replace('=', ': ', 1)}"
        )
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        example = re.sub(r"[^a-z0-9]+", "_", name).strip("_") or "xla_dump_to"
        raise Mistake(f"{written!r} is not a flag name", f"write a name such as {example}")
    if name.startswith(("jax_", "xla_python_client_", "xla_client_")):
        home = JAX if name.startswith("jax_") else ENV
        raise Mistake(f"{written} is not an XLA flag", f"move it under {home}:")
    return flag_key(name)


def read_tpu_flag(written: str) -> SettingKey:
    name = written.lstrip("-" + DASH_LOOKALIKES).lower()
    if not re.fullmatch(r"\d\w*", name, re.ASCII):  # some libtpu flags start with a digit
        name = read_flag(written).name
    return flag_key(name, LIBTPU_FLAGS)


def read_option(written: str) -> SettingKey:
    name = written.lstrip("-").upper()
    if not re.fullmatch(r"[A-Z][A-Z0-9_]*", name):
        raise Mistake(f"{written!r} is not a JAX option", "write an option such as enable_x64")
    return variable_key(name if name.startswith(("JAX_", "JAX2TF_")) else f"JAX_{name}")


def read_variable(written: str) -> SettingKey:
    name = written.upper()
    if name == "XLA_FLAGS":
        raise Mistake("XLA_FLAGS is merged flag by flag", "move its value under xla_flags:")
    if not variables.is_allowed(name):
        raise Mistake(
            f"a policy may not set {written}",
            "it takes names that start with XLA_, JAX_, TF_, CUDA_, NCCL_, OMP_ and the like, and "
            "`conda env config vars` can set others",
        )
    return variable_key(name)


def classify(written: str) -> Name:
    """Finds the section and key for a name that is given without a section, as in `set`."""
    section, dot, rest = written.partition(".")
    if dot and section in READERS:
        return Name(section, READERS[section](rest))
    lower, upper = written.lower(), written.upper()
    if lower == GC_GUARD or upper == variables.GC_GUARD:
        return Name(GC_GUARD, GC_GUARD_KEY)
    options = catalog("jax").names
    is_bare_option = f"JAX_{upper}" in options and not variables.is_allowed(written)
    if lower.lstrip("-").startswith(("jax_", "jax2tf_")) or is_bare_option:
        return Name(JAX, read_option(written))
    is_flag = lower in catalog("jaxlib").names or written[:1] in "-" + DASH_LOOKALIKES
    name = lower.lstrip("-" + DASH_LOOKALIKES)
    is_tpu_flag = name.startswith(TPU_PREFIXES) and name not in catalog("jaxlib").names
    if is_tpu_flag and (is_flag or written.startswith("xla_")):  # MEGASCALE_ starts variables too
        return Name(TPU_FLAGS, read_tpu_flag(written))
    is_variable = written.isupper() or lower.startswith(("xla_python_", "xla_client_"))
    if is_flag or (not is_variable and lower.startswith(("xla_", "xla-", "tf_xla_"))):
        return Name(FLAGS, read_flag(written))
    if is_variable or variables.is_allowed(upper):
        return Name(ENV, read_variable(written))
    known = [GC_GUARD, *catalog("jaxlib").names, *(name[4:].lower() for name in options)]
    close = nearest(written, known)
    hint = f"did you mean {close}?" if close else "write an xla_ flag, a jax_ option or a VARIABLE"
    raise Mistake(f"no setting is named {written!r}", hint)


def is_pasted_flag(word: str) -> bool:
    """Whether a command's word that starts with a dash is a setting, and not an unknown option."""
    name = word.lstrip("-").partition("=")[0].lower()
    known = [*catalog("jaxlib").names, *map(str.lower, catalog("jax").names)]
    is_part_of_one = "_" in name and any(name in other for other in known)
    return (
        name.startswith(("xla_", "xla-", "tf_xla_", "jax_", *TPU_PREFIXES))
        or name in known
        or is_part_of_one
    )


def section_of(key: SettingKey) -> str:
    """JAX's options can also stand under `env:`."""
    return ENV if not key.is_flag else FLAGS if key.is_xla_flag else TPU_FLAGS


def unambiguous(key: SettingKey) -> str:
    """A spelling of the name that identifies the setting even where no section is given."""
    if key.is_flag:
        for written in (key.name, f"--{key.name}"):
            with suppress(Mistake):
                if classify(written).key == key:
                    return written
        return f"{section_of(key)}.{key.name}"
    return key.name


READERS = {FLAGS: read_flag, TPU_FLAGS: read_tpu_flag, JAX: read_option, ENV: read_variable}
