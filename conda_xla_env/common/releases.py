"""Comparing versions, by their release numbers alone.

packaging.specifiers is not used. Importing it takes longer than the rest of a cold activation, and
under its rules a nightly such as 0.7.2.dev1 matches neither <0.7.2 nor >=0.7.2.
"""

import operator
import re

from conda_xla_env.common.errors import Mistake

_CLAUSE = re.compile(
    r"(===?|!=|<=|>=|~=|<|>|=)?\s*v?(\d{1,9}(?:\.\d{1,9}){0,5})(\.[*x])?(\.?[a-z+][\w.+]*)?",
    re.ASCII,
)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def release_of(version: str) -> tuple[int, ...]:
    """A nightly, a release candidate and a local build all count as the release in their name."""
    numbers = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, numbers[0].split("."))) if numbers else ()


def read_range(text: str, *, suffixes: bool = False) -> str:
    """With `suffixes`, it also accepts bounds such as <10.0a0, which packages' metadata has."""
    clauses = [clause.strip() for clause in text.split(",")]
    matches = [_CLAUSE.fullmatch(clause) for clause in clauses]
    if not all(match and (suffixes or not match[4]) for match in matches):
        raise Mistake(f"{text!r} is not a version range", 'write a range such as ">=0.4.36,<0.7.2"')
    return ",".join(clauses)


def in_range(version: str | None, clauses: str) -> bool:
    release = release_of(version or "")
    return bool(release) and all(_meets(release, clause) for clause in clauses.split(","))


def _meets(release: tuple[int, ...], clause: str) -> bool:
    match = _CLAUSE.fullmatch(clause)
    assert match, "read_range has checked it"
    sign, bound, is_wildcard = match[1], release_of(match[2]), match[3] or match[1] == "="
    width = max(len(release), len(bound))
    ours, theirs = (numbers + (0,) * (width - len(numbers)) for numbers in (release, bound))
    if sign in _ORDERINGS:
        return bool(_ORDERINGS[sign](ours, theirs))
    if sign == "~=":
        return ours >= theirs and ours[: len(bound) - 1] == bound[:-1]
    equal = ours[: len(bound)] == bound if is_wildcard else ours == theirs
    return equal != (sign == "!=")
