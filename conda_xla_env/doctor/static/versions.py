"""Whether jax, jaxlib and the GPU plugin belong together, by their metadata."""

import json
from collections.abc import Iterator
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from conda_xla_env.doctor.patient import Patient
from conda_xla_env.doctor.result import FAIL, WARN, Problem, Result, judged
from conda_xla_env.environment.packages import Package, conda_packages, normalized
from conda_xla_env.policy.conditions import release_of

INSTALLING = "https://docs.jax.dev/en/latest/installation.html"
ISSUES = "https://github.com/jax-ml/jax/issues"
MISMATCH = f"{ISSUES}/24901"


def versions(patient: Patient) -> Result:
    found = patient.facts.packages
    if missing := [name for name in ("jax", "jaxlib") if name not in found]:
        case = f"{missing[0]} is not installed in {patient.facts.prefix}"
        remedy = "Install jax, or name another environment with -n or -p."
        return judged([Problem(FAIL, case, remedy=remedy, link=INSTALLING)], "")
    jax, jaxlib = found["jax"], found["jaxlib"]
    problems = [*_mismatches(jax, jaxlib, patient), *_mixtures(jax, jaxlib, patient)]
    return judged(
        problems, ", ".join(f"{p.name} {p.version}" for p in (jax, jaxlib, *patient.plugins))
    )


def requirement_of(package: Package, name: str, *, extras: bool = False) -> SpecifierSet | None:
    """What the package asks of another, by its wheel's metadata or its conda record."""
    with suppress(OSError, ValueError, InvalidRequirement, InvalidSpecifier):
        if package.metadata.endswith(".json"):
            with open(package.metadata, "rb") as record:
                asked = [entry.split() for entry in json.load(record).get("depends", ())]
            return next(
                (SpecifierSet(words[1]) for words in asked if words[:1] == [name] and words[1:]),
                None,
            )
        with open(f"{package.metadata}/METADATA", encoding="utf-8", errors="replace") as file:
            for line in file:
                if line.startswith("Requires-Dist:") and (extras or "extra ==" not in line):
                    requirement = Requirement(line.partition(":")[2].strip())
                    if normalized(requirement.name) == name:
                        return requirement.specifier
    return None


def satisfies(version: str, wanted: SpecifierSet) -> bool:
    return wanted.contains(".".join(map(str, release_of(version))) or "0", prereleases=True)


def _mismatches(jax: Package, jaxlib: Package, patient: Patient) -> Iterator[Problem]:
    remedy = f"Install them together, as in pip install 'jax[cuda12]=={jax.version}'."
    wanted = requirement_of(jax, "jaxlib")
    if wanted and not satisfies(jaxlib.version, wanted) and "dev" not in jax.version:
        plain = f"Install them together, as in pip install jax=={jax.version}."
        case = f"jax {jax.version} does not go with this jaxlib"
        yield Problem(FAIL, case, f"jaxlib {wanted}", jaxlib.version, plain, INSTALLING)
    for plugin in patient.plugins:
        if release_of(plugin.version) != release_of(jaxlib.version):
            case = f"{plugin.name} differs from jaxlib, which can crash even on the CPU"
            yield Problem(FAIL, case, jaxlib.version, plugin.version, remedy, MISMATCH)
    families = sorted({plugin.name.rpartition("-")[0] for plugin in patient.plugins})
    if len(families) > 1:
        case = "two GPU plugins are installed"
        yield Problem(
            FAIL, case, "one", " and ".join(families), "Uninstall one of them.", INSTALLING
        )
    oldest = patient.facts.jaxlib.catalog.releases[0]
    if release_of(jaxlib.version) < release_of(oldest):
        case = "this jaxlib is older than the checks were written for"
        yield Problem(WARN, case, f"{oldest} or later", jaxlib.version, "Upgrade JAX.", INSTALLING)


def _mixtures(jax: Package, jaxlib: Package, patient: Patient) -> Iterator[Problem]:
    remedy = "Remove them with both conda and pip, then install all from one of the two."
    records = conda_packages(patient.facts.prefix)
    for package in (jax, jaxlib):
        if package.name in records and not package.from_conda:
            got = f"{package.version} from pip, over conda's {records[package.name].version}"
            yield Problem(
                WARN,
                f"pip has replaced conda's {package.name}",
                "one copy",
                got,
                remedy,
                INSTALLING,
            )
    for package in (jax, *patient.plugins):
        if package.from_conda != jaxlib.from_conda:
            one, other = ("conda" if p.from_conda else "pip" for p in (jaxlib, package))
            status = WARN if package is jax else FAIL  # two compiled builds share no ABI
            case = f"{package.name} is from {other}, and jaxlib from {one}"
            yield Problem(status, case, f"both from {one}", "one of each", remedy, INSTALLING)
