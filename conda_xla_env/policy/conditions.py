"""The `when` of a rule. Readers check and normalize a condition; ValueError carries the way out."""

import operator
import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase

from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.packages import normalized
from conda_xla_env.flags import values

# packaging.specifiers takes longer to import than the rest of a cold activation takes to run, and
# it would put a nightly on neither side of a boundary. Only release numbers are compared here.
_CLAUSE = re.compile(r"(==|!=|<=|>=|~=|<|>|=)?\s*v?(\d{1,9}(?:\.\d{1,9}){0,5})(\.[*x])?", re.ASCII)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SYSTEMS = ("linux", "darwin", "osx", "macos", "win")


def read_versions(text: str) -> str:
    clauses = [clause.strip() for clause in text.split(",")]
    if not all(map(_CLAUSE.fullmatch, clauses)):
        raise ValueError(f'{text!r} is no version range; write one such as ">=0.4.36,<0.7.2"')
    return ",".join(clauses)


def read_switch(text: str) -> str:
    word = values.respell(values.SWITCH, text)
    if word not in ("true", "false"):
        raise ValueError(f"{text!r} is neither true nor false; write one of those")
    return word


def read_package(text: str) -> str:
    if not re.fullmatch(r"[\w.*?\[\]-]+", text):
        raise ValueError(f"{text!r} is no package name; write a name or a glob, with no version")
    return normalized(text)


def read_platform(text: str) -> str:
    if not text.lower().startswith((*_SYSTEMS, "*")):
        raise ValueError(f"{text!r} is no platform; write linux, osx, or one such as linux-aarch64")
    return text.lower()


# Cheapest first: the GPU is looked up only if all before it hold.
READERS: dict[str, Callable[[str], str]] = {
    "platform": read_platform,
    "jaxlib": read_versions,
    "jax": read_versions,
    "package": read_package,
    "gpu": read_switch,
    "compute_capability": read_versions,
}


def hold(when: Mapping[str, tuple[str, ...]], facts: Facts) -> bool:
    return all(
        any(_holds(name, wanted, facts) for wanted in when[name])
        for name in READERS
        if name in when
    )


def describe(when: dict[str, tuple[str, ...]]) -> str:
    return " and ".join(f"{name} {' or '.join(wanted)}" for name, wanted in when.items())


def release_of(version: str) -> tuple[int, ...]:
    """A nightly, a candidate and a local build all count as the release that they are named for."""
    numbers = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, numbers[0].split("."))) if numbers else ()


def in_range(version: str | None, clauses: str) -> bool:
    release = release_of(version or "")
    return bool(release) and all(_meets(release, clause) for clause in clauses.split(","))


def _meets(release: tuple[int, ...], clause: str) -> bool:
    match = _CLAUSE.fullmatch(clause)
    assert match, "read_versions has checked it"
    sign, bound, is_wildcard = match[1], release_of(match[2]), match[3] or match[1] == "="
    width = max(len(release), len(bound))
    ours, theirs = (numbers + (0,) * (width - len(numbers)) for numbers in (release, bound))
    if sign in _ORDERINGS:
        return bool(_ORDERINGS[sign](ours, theirs))
    if sign == "~=":
        return ours >= theirs and ours[: len(bound) - 1] == bound[:-1]
    equal = ours[: len(bound)] == bound if is_wildcard else ours == theirs
    return equal != (sign == "!=")


def _holds(name: str, wanted: str, facts: Facts) -> bool:
    if name == "platform":
        return any(fnmatchcase(platform, wanted) for platform in facts.platform_names)
    if name == "package":
        return any(fnmatchcase(package, wanted) for package in facts.packages)
    if name in ("jax", "jaxlib"):
        return in_range(facts.version(name), wanted)
    gpus = facts.driver.gpus if facts.driver else []
    if name == "gpu":
        return bool(gpus) == (wanted == "true")
    return any(in_range(gpu.compute_capability, wanted) for gpu in gpus)
