"""What a check observed, and what was diagnosed from that. Every report is a view of these."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from conda_xla_env.common.findings import Finding
from conda_xla_env.flags import SettingKey

PASS, WARN, FAIL, SKIP, ERROR = "pass", "warn", "fail", "skip", "error"
_GRAVITY = (SKIP, PASS, WARN, ERROR, FAIL)


def worst(statuses: Iterable[str]) -> str:
    return max(statuses, key=_GRAVITY.index, default=PASS)


def status_of(finding: Finding) -> str:
    return FAIL if finding.is_error else WARN


def finding(
    status: str, problem: str, expected: str = "", got: str = "", remedy: str = "", link: str = ""
) -> Finding:
    """One with no code of its own. In a report it takes its check's id."""
    return Finding(
        "",
        "error" if status == FAIL else "warning",
        problem,
        remedy,
        expected=expected,
        got=got,
        link=link,
    )


def has_details(found: Finding) -> bool:
    """If it has none, its whole message makes one line of a report."""
    return bool(found.expected or found.got or found.link)


def headline(found: Finding) -> str:
    return found.problem if has_details(found) else found.message


@dataclass(frozen=True)
class Cure:
    """Settings under which a reproducer that had failed was seen to pass."""

    settings: Mapping[SettingKey, str | None]  # None takes one out
    reason: str
    link: str
    at_fault: list[str]
    obstacle: str = ""  # why the environment's policy cannot deliver it
    written_to: str = ""


@dataclass(frozen=True)
class Cause:
    """A known message in a log."""

    id: str
    summary: str
    line: int
    message: str
    applies_here: bool | None  # None if nothing here could tell
    here: list[str]
    remedy: str
    links: list[str]
    is_harmless: bool


@dataclass(frozen=True)
class Observation:
    """What one check saw."""

    status: str
    summary: str
    findings: Sequence[Finding] = ()
    device: str | None = None  # None if nothing ran on a device
    cases: int = 0
    seconds: float = 0.0
    log: str = ""
    leading: Finding | None = None  # the finding that the summary already states
    failed_to_start: str = ""  # names JAX or its plugin, if the reproducer never ran for that
    fingerprint: str = ""  # of the numbers that were computed
    passed_cases: Sequence[str] = ()  # the ids of the cases that were as expected
    subjects: Sequence[str] = ()  # the kinds of program that were not as expected

    @property
    def is_bad(self) -> bool:
        return self.status in (FAIL, ERROR)

    @property
    def failure(self) -> str | None:
        return self.summary if self.is_bad else None


@dataclass(frozen=True)
class Diagnosis:
    """Why a check failed or warned, and what to do about it."""

    causes: Sequence[Cause] = ()
    cure: Cure | None = None
    advice: str = ""
    script: str = ""  # reproduces the failure, and needs only JAX


class Result(NamedTuple):
    id: str
    observed: Observation
    diagnosed: Diagnosis = Diagnosis()

    def with_cure(self, cure: Cure | None) -> "Result":
        return self._replace(diagnosed=replace(self.diagnosed, cure=cure))


def from_findings(findings: Sequence[Finding], if_well: str = "") -> Observation:
    """The gravest finding gives the status and the summary."""
    status = worst(map(status_of, findings))
    gravest = next((found for found in findings if status_of(found) == status), None)
    return Observation(status, headline(gravest) if gravest else if_well, findings, leading=gravest)


def skipped(why: str) -> Observation:
    return Observation(SKIP, why)
