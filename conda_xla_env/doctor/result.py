from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from conda_xla_env.findings import Finding

PASS, WARN, FAIL, SKIP, ERROR = "pass", "warn", "fail", "skip", "error"
_GRAVITY = (SKIP, PASS, WARN, ERROR, FAIL)


def worst(statuses: Iterable[str]) -> str:
    return max(statuses, key=_GRAVITY.index, default=PASS)


@dataclass
class Problem:
    status: str
    case: str
    expected: str = ""
    got: str = ""
    remedy: str = ""
    link: str = ""

    @classmethod
    def of(cls, finding: Finding) -> "Problem":
        """A finding's message already says what was found and what to write."""
        return cls(FAIL if finding.severity == "error" else WARN, finding.message)


@dataclass
class Cure:
    """Settings under which a reproducer that had failed was seen to pass."""

    settings: Mapping[str, str]
    reason: str
    link: str
    at_fault: list[str]
    obstacle: str = ""  # why the environment's policy cannot deliver it
    written_to: str = ""


@dataclass
class Result:
    id: str
    status: str
    summary: str
    problems: list[Problem] = field(default_factory=list)
    device: str | None = None  # None where nothing ran on one
    cases: int = 0
    seconds: float = 0.0
    log: str = ""
    cure: Cure | None = None
    advice: str = ""
    script: str = ""

    @property
    def is_bad(self) -> bool:
        return self.status in (FAIL, ERROR)


def judged(problems: list[Problem], if_well: str) -> Result:
    """For a static check, whose id is filled in by its caller."""
    status = worst(problem.status for problem in problems)
    gravest = (problem.case for problem in problems if problem.status == status)
    return Result("", status, next(gravest, if_well), problems)


def skipped(why: str) -> Result:
    return Result("", SKIP, why)
