"""Variables that JAX would ignore, misread or die on."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from conda_xla_env.findings import Finding
from conda_xla_env.flags import SYNONYMS, advice, values, variables
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.spelling import nearest

PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"
FRACTION, OLD_FRACTION = SYNONYMS


def check_memory_settings(environ: Mapping[str, str]) -> list[Finding]:
    return list(_memory_settings(environ))


def check_spelling(environ: Mapping[str, str]) -> list[Finding]:
    """Other programs have XLA_ variables too, so only a near miss counts."""
    unknown = [
        n for n in sorted(environ) if n.startswith("XLA_") and n not in variables.XLA_VARIABLES
    ]
    return [
        Finding(
            "unknown-variable",
            "warning",
            f"jaxlib does not read {name}",
            f"did you mean {meant}?",
            name,
        )
        for name in unknown
        if (meant := nearest(name, variables.XLA_VARIABLES, likeness=0.9))
    ]


def check_jax_variables(environ: Mapping[str, str], jax: Knowledge) -> list[Finding]:
    findings = check_spelling(environ)
    for name in sorted(environ):
        if name.upper().startswith("JAX_") and jax.entries is not None:
            findings += _jax_variable(name, environ[name], jax)
    return findings


def preallocates(environ: Mapping[str, str]) -> bool:
    return environ.get(PREALLOCATE) not in ("false", "False", "0")


def memory_fraction(environ: Mapping[str, str]) -> float | None:
    with suppress(ValueError):
        return float(environ.get(FRACTION) or environ.get(OLD_FRACTION) or "0.75")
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
            way_out = wanted if values.fault(entry.spec, meant) else f"{name}={meant}"
            problem = f"{name}={value} makes `import jax` raise"
            yield Finding("bad-variable", "error", problem, f"write {way_out}", name)


def _memory_settings(environ: Mapping[str, str]) -> Iterator[Finding]:
    if environ.get(FRACTION) and environ.get(OLD_FRACTION):
        problem = f"jaxlib raises when both {FRACTION} and {OLD_FRACTION} are set"
        yield Finding("both-fractions", "error", problem, "unset the latter", OLD_FRACTION)
    name = FRACTION if environ.get(FRACTION) else OLD_FRACTION
    fraction = memory_fraction(environ)
    unified = environ.get("TF_FORCE_UNIFIED_MEMORY", "").lower() in ("1", "true")
    if fraction is None:
        problem = f"{name}={environ[name]} is no number, so JAX finds no GPU"
        yield Finding("bad-fraction", "error", problem, "write one such as 0.9", name)
    elif fraction is not None and (fraction <= 0 or (fraction > 1 and not unified)):
        example = f"{fraction / 100:g}" if 1 < fraction <= 100 else "0.9"
        problem = f"{name}={environ[name]} is a share of the card, from 0 to 1"
        yield Finding("bad-fraction", "warning", problem, f"write {example}", name)
    written = environ.get(PREALLOCATE, "")
    if preallocates(environ) and values.respell(variables.spec_of(PREALLOCATE), written) == "false":
        problem = f"jaxlib reads {PREALLOCATE}={written} as on"
        remedy = f"write {PREALLOCATE}=false"
        yield Finding("misread-variable", "warning", problem, remedy, PREALLOCATE)
