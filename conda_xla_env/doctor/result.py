from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from conda_xla_env.findings import Finding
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


@dataclass
class Cure:
    """Settings under which a reproducer that had failed was seen to pass."""

    settings: Mapping[SettingKey, str | None]  # None takes one out
    reason: str
    link: str
    at_fault: list[str]
    obstacle: str = ""  # why the environment's policy cannot deliver it
    written_to: str = ""


@dataclass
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


@dataclass
class Result:
    id: str
    status: str
    summary: str
    findings: list[Finding] = field(default_factory=list)
    device: str | None = None  # None where nothing ran on one
    cases: int = 0
    seconds: float = 0.0
    log: str = ""
    cure: Cure | None = None
    causes: Sequence[Cause] = ()
    advice: str = ""
    script: str = ""
    leading: Finding | None = None  # the finding that the summary already states
    unstarted: str = ""  # JAX or its plugin, if that did not start and the reproducer never ran
    fingerprint: str = ""  # of the numbers that were computed
    held: Sequence[str] = ()  # the cases that were as expected
    subjects: Sequence[str] = ()  # the kinds of program that were not

    @property
    def is_bad(self) -> bool:
        return self.status in (FAIL, ERROR)

    @property
    def failure(self) -> str | None:
        return self.summary if self.is_bad else None


def judged(findings: list[Finding], if_well: str = "") -> Result:
    """For a static check, whose id is filled in by its caller."""
    status = worst(map(status_of, findings))
    gravest = next((found for found in findings if status_of(found) == status), None)
    return Result("", status, headline(gravest) if gravest else if_well, findings, leading=gravest)


def skipped(why: str) -> Result:
    return Result("", SKIP, why)
