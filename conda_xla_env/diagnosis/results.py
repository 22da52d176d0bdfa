"""What a check observed, and what was diagnosed from that. Every report is a view of these."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from conda_xla_env.common.findings import Finding
from conda_xla_env.flags import SettingKey

PASS, WARN, FAIL, SKIP, ERROR = "pass", "warn", "fail", "skip", "error"
_BY_SEVERITY = (SKIP, PASS, WARN, ERROR, FAIL)


def worst(statuses: Iterable[str]) -> str:
    return max(statuses, key=_BY_SEVERITY.index, default=PASS)


def status_of(finding: Finding) -> str:
    return FAIL if finding.is_error else WARN


def finding(
    status: str, problem: str, expected: str = "", got: str = "", remedy: str = "", link: str = ""
) -> Finding:
    """A finding with no code of its own. A report uses the id of its check as the code."""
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
    """A finding without details takes one line of a report, which shows its whole message."""
    return bool(found.expected or found.got or found.link)


def headline(found: Finding) -> str:
    return found.problem if has_details(found) else found.message


@dataclass(frozen=True)
class Cure:
    """Settings under which a reproducer that had failed was seen to pass."""

    settings: Mapping[SettingKey, str | None]  # None removes the setting
    reason: str
    link: str
    at_fault: list[str]
    obstacle: str = ""  # why --fix cannot apply these settings through the policy
    written_to: str = ""
    command: str = ""  # applies it. If it is empty, the command line adds its own `doctor --fix`.
    when: Mapping[str, str] | None = None  # the conditions of its rule, if not this jaxlib
    issue: str = ""  # the id of the known issue that it comes from


class Evidence(NamedTuple):
    text: str
    applies: bool | None  # whether the environment has the cause; None if this evidence cannot tell
    remedy: str = ""  # for this environment, and so better than the issue's own remedy
    changes: tuple[tuple[str, ...], ...] = ()
    is_a_hint: bool = False  # it makes the cause likelier, and does not prove it


class PossibleCause(NamedTuple):
    """One of the things that can lie behind a message."""

    id: str
    summary: str
    applies_here: bool | None
    here: list[str]
    remedy: str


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
    changes: tuple[tuple[str, ...], ...] = ()  # as in a Finding
    possible_causes: Sequence[PossibleCause] = ()  # the likeliest is first
    notes: Sequence[str] = ()  # what else the log shows, such as the frames of a crash
    was_survived: bool = False  # the program went on, and a later error has ended it

    @property
    def open_causes(self) -> Sequence[PossibleCause]:
        return () if self.applies_here else self.possible_causes

    def ways_out(self, earlier: Sequence["Cause"] = ()) -> Iterator[tuple[str, str]]:
        """Labelled lines: each cause that is still possible with its remedy, and the remedy."""
        shown = {one.remedy for cause in earlier for one in cause.open_causes}
        for number, possible in enumerate(self.open_causes, 1):
            evidence = f" ({'; '.join(possible.here)})" if possible.here else ""
            remedy = "Its remedy is above." if possible.remedy in shown else possible.remedy
            yield f"maybe {number}", f"{possible.summary}{evidence}. {remedy}"
        if self.remedy and self.remedy not in (one.remedy for one in self.open_causes):
            yield "remedy", self.remedy

    def as_json(self) -> dict[str, Any]:
        internal = ("changes", "was_survived")
        fields = {name: value for name, value in vars(self).items() if name not in internal}
        return fields | {"possible_causes": [one._asdict() for one in self.possible_causes]}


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
    ending: str = ""  # how its process ended, if that failed. No shell writes this into the log.
    leading: Finding | None = None  # the finding that the summary already states
    # Names JAX or its plugin, if the reproducer never ran because that did not start.
    failed_to_start: str = ""
    fingerprint: str = ""  # a hash of the numbers that were computed
    passed_cases: Sequence[str] = ()  # the ids of the cases that were as expected
    subjects: Sequence[str] = ()  # the kinds of program that were not as expected
    notes: Sequence[str] = ()  # further lines, such as a table, or what was not examined
    is_partial: bool = False  # a part was not examined, so a pass rules out no cause
    has_ended_well: bool = False  # the user's program ran to its end, with exit status 0
    function_calls: int | None = None  # those of jitted functions that the user's program made
    was_cut_short: bool = False  # the program was running, and the doctor did not wait for more
    is_stuck: bool = False  # the process made no progress until its time ran out
    notes_show_the_findings: bool = False  # so a report for people does not list them again
    measured: Mapping[str, Any] = field(default_factory=dict)  # figures for other code and for JSON

    @property
    def is_bad(self) -> bool:
        return self.status in (FAIL, ERROR)

    @property
    def failure(self) -> str | None:
        return self.summary if self.is_bad else None


class TriedChange(NamedTuple):
    """A change of packages that `--fix` has tried in a copy of the environment."""

    requirements: list[str]
    rejection: str  # why the change does not count; it is empty if the change cured the check
    command: str = ""  # makes the change that cured the check, with the releases that were tried
    warning: str = ""  # what the doctor would still report after that change


@dataclass(frozen=True)
class Diagnosis:
    """Why a check failed or warned, and what to do about it."""

    causes: Sequence[Cause] = ()
    cure: Cure | None = None
    advice: str = ""
    script: str = ""  # reproduces the failure, and needs only JAX
    changes: tuple[tuple[str, ...], ...] = ()  # as in a Finding, for a failure with only a lead
    may_be_of_a_release: bool = False  # so `--fix` searches by date, even with no `changes`
    libraries: Sequence[str] = ()  # that search takes these back too, although they have no frame
    symptoms: Sequence[str] = ()  # ids in symptoms.yaml; `--fix` tries their settings
    is_unrepeatable: bool = False  # the fault went away with no change, so no trial can show a cure
    needs_unwatched_runs: bool = False  # so each trial needs an unwatched run too
    tried: Sequence[TriedChange] = ()
    by_date: str = ""  # what the search of earlier releases by their dates has shown
    not_tried: str = ""  # what keeps changes of packages untried, or the command that tries them

    @property
    def has_a_confirmed_cause(self) -> bool:
        return any(cause.applies_here for cause in self.causes)


class Result(NamedTuple):
    id: str
    observed: Observation
    diagnosed: Diagnosis = Diagnosis()

    @property
    def changes(self) -> list[tuple[str, ...]]:
        """The changes of packages that may cure this check. If it fails, those for its warnings
        are left out."""
        seen = self.observed
        groups = [found.changes for found in seen.findings if found.is_error or not seen.is_bad]
        groups += [*(cause.changes for cause in self.diagnosed.causes), self.diagnosed.changes]
        is_fine = seen.status in (PASS, SKIP)
        return [] if is_fine else [*dict.fromkeys(one for group in groups for one in group)]

    @property
    def is_worth_trials(self) -> bool:
        has_candidates = bool(self.changes) or self.diagnosed.may_be_of_a_release
        return has_candidates and not self.diagnosed.is_unrepeatable

    def with_cure(self, cure: Cure | None) -> "Result":
        return self._replace(diagnosed=replace(self.diagnosed, cure=cure))


def from_findings(findings: Sequence[Finding], summary_on_pass: str = "") -> Observation:
    """The most severe finding gives the status and the summary."""
    status = worst(map(status_of, findings))
    leading = next((found for found in findings if status_of(found) == status), None)
    return Observation(
        status, headline(leading) if leading else summary_on_pass, findings, leading=leading
    )


def skipped(why: str) -> Observation:
    return Observation(SKIP, why)
