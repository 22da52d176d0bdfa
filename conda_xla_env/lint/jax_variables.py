"""Variables that JAX would ignore, misread or fail on."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import in_range
from conda_xla_env.common.spelling import nearest
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import SYNONYMS, advice, values, variables
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.policy.printed_commands import command_for

PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
DEFAULT_FRACTION = 0.75
FRACTION, OLD_FRACTION = SYNONYMS


def check_memory_settings(environ: Mapping[str, str]) -> list[Finding]:
    return list(_memory_settings(environ))


def check_variables(environ: Mapping[str, str], facts: Facts) -> list[Finding]:
    """Checks every variable except JAX's own options, its platforms and the memory fraction."""
    findings: list[Finding] = []
    for name in filter(variables.is_allowed, sorted(environ)):
        if variable := variables.described(name):
            findings += _described_variable(name, environ[name], variable, facts)
        elif name.startswith("XLA_"):
            findings += _misspelt(name, facts)
    return findings


def _misspelt(name: str, facts: Facts) -> Iterator[Finding]:
    """Other programs have XLA_ variables too, so only a name close to a known name counts."""
    if name.lower() in facts.jaxlib.catalog.names:
        remedy = f"it is a flag, so write --{name.lower()}=VALUE in XLA_FLAGS"
    elif meant := nearest(name, variables.described_names(), likeness=0.9):
        remedy = f"did you mean {meant}?"
    else:
        return
    yield Finding("unknown-variable", "warning", f"jaxlib does not read {name}", remedy, name)


def _described_variable(
    name: str, value: str, variable: variables.Variable, facts: Facts
) -> Iterator[Finding]:
    if variable.is_tensorflows:
        if not any(package.startswith(("tensorflow", "tf-nightly")) for package in facts.packages):
            remedy = f"`{command_for(facts, 'explain', name)}` says what to set"
            yield Finding("ignored-variable", "warning", f"JAX does not read {name}", remedy, name)
        return
    # jaxlib gives a variable its default only if it is unset, and not if it is empty.
    if name in (PREALLOCATE, *SYNONYMS) or not (value or (variable.default and variable.is_fatal)):
        return
    jaxlib = facts.jaxlib.or_newest()
    if in_range(jaxlib.version, f"<{variable.first_jaxlib}"):
        remedy = f"it needs jaxlib {variable.first_jaxlib}"
        yield Finding("unknown-variable", "warning", f"{jaxlib} does not read {name}", remedy, name)
        return
    if variable.is_fatal and not variable.members and _is_int_for_python(value):
        return
    since = {
        m: first for m, first in variable.since.items() if in_range(jaxlib.version, f"<{first}")
    }
    spec = variable.spec._replace(members=tuple(m for m in variable.members if m not in since))
    wanted = values.fault(spec, value)
    if "digits" in spec.traits:
        wanted = None if value.isdecimal() else "1 or 0"
    if variable.form and not re.fullmatch(variable.form[0], value):
        wanted = variable.form[1]
    if wanted:
        close = nearest(value, spec.members)
        remedy = f"write {wanted}; did you mean {close}?" if close else f"write {wanted}"
        remedy += (
            f" ({value} needs jaxlib {since[value.lower()]})" if value.lower() in since else ""
        )
        if variable.is_fatal:
            problem = f"JAX's GPU plugin raises an error on {name}={value} under {jaxlib}"
            yield Finding("bad-variable", "error", problem, remedy, name)
        else:
            yield Finding("misread-variable", "warning", f"{name} cannot be {value}", remedy, name)


def _is_int_for_python(text: str) -> bool:
    try:
        int(text)
    except ValueError:
        return False
    return True


def check_jax_variables(environ: Mapping[str, str], jax: Knowledge) -> list[Finding]:
    findings: list[Finding] = []
    for name in sorted(environ):
        if name.upper().startswith("JAX_") and jax.entries is not None:
            findings += _jax_variable(name, environ[name], jax)
    return findings


def preallocates(environ: Mapping[str, str]) -> bool:
    return environ.get(PREALLOCATE) not in ("false", "False", "0")


def memory_fraction(environ: Mapping[str, str]) -> float | None:
    with suppress(ValueError):
        return float(environ.get(FRACTION) or environ.get(OLD_FRACTION) or DEFAULT_FRACTION)
    return None


def _jax_variable(name: str, value: str, jax: Knowledge) -> Iterator[Finding]:
    entry = (jax.entries or {}).get(name)
    if entry is None and name in variables.PLUGIN_VARIABLES:
        return
    if entry is None:
        remedy = advice.for_unknown_variable(name, jax)
        yield Finding("unknown-variable", "warning", f"{jax} does not read {name}", remedy, name)
    elif "ignored" in entry.spec.traits:
        yield advice.ignored_option(name)
    else:
        meant = values.respell(entry.spec, value)
        # JAX reads switches and numbers with Python, which takes more spellings than XLA does.
        as_read = {"bool": meant, "int64": value.replace("_", ""), "float": value.replace("_", "")}
        if wanted := values.fault(entry.spec, as_read.get(entry.spec.type, value)):
            correction = wanted if values.fault(entry.spec, meant) else f"{name}={meant}"
            problem = f"{name}={value} makes `import jax` raise an error"
            yield Finding("bad-variable", "error", problem, f"write {correction}", name)


def _memory_settings(environ: Mapping[str, str]) -> Iterator[Finding]:
    if environ.get(FRACTION) and environ.get(OLD_FRACTION):
        problem = f"jaxlib raises an error when both {FRACTION} and {OLD_FRACTION} are set"
        yield Finding("both-fractions", "error", problem, f"unset {OLD_FRACTION}", OLD_FRACTION)
    name = FRACTION if environ.get(FRACTION) else OLD_FRACTION
    fraction = memory_fraction(environ)
    unified = environ.get("TF_FORCE_UNIFIED_MEMORY", "").lower() in ("1", "true")
    if fraction is None:
        problem = f"{name}={environ[name]} is not a number, so JAX finds no GPU"
        yield Finding("bad-fraction", "error", problem, "write a number such as 0.9", name)
    elif fraction is not None and (fraction <= 0 or (fraction > 1 and not unified)):
        example = f"{fraction / 100:g}" if 1 < fraction <= 100 else "0.9"
        problem = (
            f"{name}={environ[name]} is out of range: it is a share of the GPU's memory, from 0 "
            "to 1"
        )
        yield Finding("bad-fraction", "warning", problem, f"write {example}", name)
    written = environ.get(PREALLOCATE, "")
    if preallocates(environ) and values.respell(variables.spec_of(PREALLOCATE), written) == "false":
        problem = f"jaxlib reads {PREALLOCATE}={written} as on"
        remedy = f"write {PREALLOCATE}=false"
        yield Finding("misread-variable", "warning", problem, remedy, PREALLOCATE)
