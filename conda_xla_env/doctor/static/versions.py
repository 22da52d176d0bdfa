"""Whether jax, jaxlib and the GPU plugin belong together, by their metadata."""

import json
from collections.abc import Iterator
from contextlib import suppress

from conda_xla_env.doctor.context import Context
from conda_xla_env.doctor.result import FAIL, WARN, Result, finding, judged
from conda_xla_env.environment.packages import Package, conda_packages, normalized
from conda_xla_env.findings import Finding
from conda_xla_env.releases import in_range, read_range, release_of

INSTALLING = "https://docs.jax.dev/en/latest/installation.html"
ISSUES = "https://github.com/jax-ml/jax/issues"
MISMATCH = f"{ISSUES}/24901"


def versions(context: Context) -> Result:
    found = context.facts.packages
    if missing := [name for name in ("jax", "jaxlib") if name not in found]:
        case = f"{missing[0]} is not installed in {context.facts.prefix}"
        remedy = "Install jax, or name another environment with -n or -p."
        return judged([finding(FAIL, case, remedy=remedy, link=INSTALLING)])
    jax, jaxlib = found["jax"], found["jaxlib"]
    findings = [*_mismatches(jax, jaxlib, context), *_mixtures(jax, jaxlib, context)]
    return judged(
        findings, ", ".join(f"{p.name} {p.version}" for p in (jax, jaxlib, *context.plugins))
    )


def requirement_of(package: Package, name: str, *, extras: bool = False) -> str | None:
    """The range that the package asks of another, by its wheel's metadata or its conda record."""
    from packaging.requirements import Requirement  # slow, so not before the workers start

    with suppress(OSError, ValueError):
        if package.metadata.endswith(".json"):
            with open(package.metadata, "rb") as record:
                asked = [entry.split() for entry in json.load(record).get("depends", ())]
            ranges = (words[1] for words in asked if words[:1] == [name] and words[1:])
            return read_range(next(ranges, ""), suffixes=True)
        with open(f"{package.metadata}/METADATA", encoding="utf-8", errors="replace") as file:
            for line in file:
                if line.startswith("Requires-Dist:") and (extras or "extra ==" not in line):
                    requirement = Requirement(line.partition(":")[2].strip())
                    if normalized(requirement.name) == name:
                        return read_range(str(requirement.specifier), suffixes=True)
    return None


def _mismatches(jax: Package, jaxlib: Package, context: Context) -> Iterator[Finding]:
    wanted = requirement_of(jax, "jaxlib")
    if wanted and not in_range(jaxlib.version, wanted) and "dev" not in jax.version:
        plain = f"Install them together, as in pip install jax=={jax.version}."
        case = f"jax {jax.version} does not go with this jaxlib"
        yield finding(FAIL, case, f"jaxlib {wanted}", jaxlib.version, plain, INSTALLING)
    for plugin in context.plugins:
        if release_of(plugin.version) != release_of(jaxlib.version):
            case = f"{plugin.name} differs from jaxlib, which can crash even on the CPU"
            extra = "rocm" if "rocm" in plugin.name else plugin.name.split("-")[1]
            remedy = f"Install them together, as in pip install 'jax[{extra}]=={jax.version}'."
            yield finding(FAIL, case, jaxlib.version, plugin.version, remedy, MISMATCH)
    families = sorted({plugin.name.rpartition("-")[0] for plugin in context.plugins})
    if len(families) > 1:
        case = "two GPU plugins are installed"
        yield finding(
            FAIL, case, "one", " and ".join(families), "Uninstall one of them.", INSTALLING
        )
    oldest = context.facts.jaxlib.catalog.releases[0]
    if release_of(jaxlib.version) < release_of(oldest):
        case = "this jaxlib is older than the checks were written for"
        yield finding(WARN, case, f"{oldest} or later", jaxlib.version, "Upgrade JAX.", INSTALLING)


def _mixtures(jax: Package, jaxlib: Package, context: Context) -> Iterator[Finding]:
    remedy = "Remove them with both conda and pip, then install all from one of the two."
    records = conda_packages(context.facts.prefix)
    for package in (jax, jaxlib):
        if package.name in records and not package.from_conda:
            got = f"{package.version} from pip, over conda's {records[package.name].version}"
            yield finding(
                WARN,
                f"pip has replaced conda's {package.name}",
                "one copy",
                got,
                remedy,
                INSTALLING,
            )
    for package in (jax, *context.plugins):
        if package.from_conda != jaxlib.from_conda:
            one, other = ("conda" if p.from_conda else "pip" for p in (jaxlib, package))
            status = WARN if package is jax else FAIL  # two compiled builds share no ABI
            case = f"{package.name} is from {other}, and jaxlib from {one}"
            yield finding(status, case, f"both from {one}", "one of each", remedy, INSTALLING)
