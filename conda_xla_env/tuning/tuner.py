"""One whole search: screening, the guards on results, confirmation, and the doctor."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from conda_xla_env.effective.context import Context
from conda_xla_env.tuning.candidates import Candidate, objection_to
from conda_xla_env.tuning.confirmation import PAIRS, confirm
from conda_xla_env.tuning.estimates import Speedup
from conda_xla_env.tuning.reproducer_guard import ReproducerGuard
from conda_xla_env.tuning.screening import LEAST_GAIN, Screening
from conda_xla_env.tuning.timed_runs import BudgetSpentError, Rejection, TimedRuns

NO_CHANGE = Speedup(1.0, 1.0, 1.0)
DOCTOR_SECONDS = 15  # the part of a budget that is reserved for the doctor's checks
Kind = Literal[
    "faster", "outdone", "no-effect", "slower", "undecided", "refused", "failed", "not-tried"
]


@dataclass
class Verdict:
    kind: Kind
    reason: str = ""
    log: str = ""
    speedup: Speedup | None = None


@dataclass
class Tuning:
    verdicts: dict[Candidate, Verdict] = field(default_factory=dict)
    changes: list[Candidate] = field(default_factory=list)  # the fastest first
    speedup: Speedup = NO_CHANGE
    ending: Literal["finished", "budget", "interrupted"] = "finished"
    is_confirmed: bool = False
    least_gain: float = 0.0  # the smallest gain that the search could detect, as a logarithm
    flags_are_unread: bool = False
    failing_anyway: Sequence[str] = ()  # reproducers that fail without the changes too


class Tuner:
    def __init__(self, context: Context, runs: TimedRuns, candidates: Sequence[Candidate]) -> None:
        self.runs, self.found = runs, Tuning()
        for candidate in candidates:
            why = objection_to(candidate, context, compares_results=bool(runs.method.results))
            self.found.verdicts[candidate] = Verdict("not-tried" if why else "undecided", why)
        allowed = [c for c, verdict in self.found.verdicts.items() if verdict.kind == "undecided"]
        self.screening = Screening(allowed, runs.cost, random.Random(0))
        self.guard = ReproducerGuard(context, runs.runner.settings)
        self.is_screened = False
        has_flags = any(candidate.key.is_xla_flag for candidate in allowed)
        self.may_miss_flags = has_flags and bool(context.facts.version("jaxlib"))

    @property
    def seconds_left(self) -> float:
        screening = self.screening
        to_screen = 0 if self.is_screened else max(screening.allowance - screening.count, 0)
        to_confirm = max(2 * PAIRS[0] - (self.runs.runner.count - screening.count), 1)
        expected = (to_screen + to_confirm) * self.runs.seconds_per_run
        return max(min(expected, self.runs.deadline - time.monotonic()), 0)

    def run(self, on_doctor: Callable[[], None] = lambda: None) -> Tuning:
        try:
            self.runs.cost([])  # warms the caches of files and of Python
            try:
                self.screening.run(self._must_confirm_now)
            finally:
                self._record_screening_verdicts()
            self._confirm(on_doctor)
            if self.may_miss_flags and not self.found.changes:
                self.found.flags_are_unread = self.runs.survives_a_fatal_flag()
        except BudgetSpentError:
            self.found.ending = "budget"
        except KeyboardInterrupt:
            self.found.ending = "interrupted"
        if not self.found.is_confirmed:
            self._conclude_without_confirmation()
        return self.found

    def _has_time_for(self, confirmations: float) -> bool:
        needed = confirmations * 2.2 * PAIRS[0] * self.runs.seconds_per_run + DOCTOR_SECONDS
        return time.monotonic() + needed < self.runs.deadline

    def _must_confirm_now(self) -> bool:
        """One confirmed gain is worth more than a whole screening that the budget cuts off."""
        if self._has_time_for(1.3) or not self._has_time_for(0.8):
            return False
        self.screening.estimate()
        return any(map(self.screening.is_sure, self.screening.gains))

    def _record_screening_verdicts(self) -> None:
        screening, self.is_screened = self.screening, True
        self.found.least_gain = screening.sought_gain
        if screening.waiting:
            self.found.ending = "budget"
        for candidate, verdict in self.found.verdicts.items():
            verdict.speedup = screening.speedup(candidate)
            if rejection := self.runs.rejections.get((candidate,)):
                self._set_aside(candidate, "failed", rejection)
            elif rejection := self.runs.changed_results((candidate,)):
                self._set_aside(candidate, "refused", rejection)
            elif verdict.speedup and screening.is_dropped(candidate):
                verdict.kind = "slower" if screening.is_slower(candidate) else "no-effect"

    def _set_aside(self, candidate: Candidate, kind: Kind, rejection: Rejection) -> None:
        verdict = self.found.verdicts[candidate]
        verdict.kind, (verdict.reason, verdict.log) = kind, rejection
        self.screening.discard(candidate)

    def _confirm(self, on_doctor: Callable[[], None]) -> None:
        """Confirms the promising changes. If they fail, it retries without the change at fault."""
        candidates = _best_values(self.screening.promising())
        while candidates:
            changes = self._changes_that_add_up(candidates)
            first, is_sure = changes[0], self.screening.is_sure(changes[0])
            found = confirm(changes, self.runs.cost, is_sure=is_sure)
            is_sound = not self._was_rejected(changes)
            if is_sound and found and not found.is_gain:
                self.found.verdicts[first].speedup = found.speedup
                self._set_aside(first, "no-effect", Rejection("fresh runs showed no gain", ""))
            elif is_sound and found:
                on_doctor()
                if not (breaks := self.guard.what_breaks(changes, self.runs.deadline)):
                    self.found.failing_anyway = self.guard.failing_anyway
                    self._conclude(changes, found.speedup)
                    break
                self._set_aside(breaks[0], "refused", Rejection(breaks[1], ""))
            candidates = [
                one
                for one in _best_values(self.screening.promising())
                if self.screening.is_sure(one)
            ]
        self.found.is_confirmed = bool(candidates) or self.found.ending == "finished"

    def _changes_that_add_up(self, candidates: list[Candidate]) -> list[Candidate]:
        """The fastest candidate, and each other candidate that adds a gain to those before it."""
        kept = candidates[:1]

        def on_top(more: Sequence[Candidate]) -> float | None:
            return self.runs.cost([*kept, *more])

        for candidate in candidates[1:]:
            verdict = self.found.verdicts[candidate]
            if not self._has_time_for(2):
                verdict.kind, self.found.ending = "undecided", "budget"
                continue
            found = confirm([candidate], on_top, is_sure=True)
            if self.runs.rejections.get(tuple(kept)):
                break
            if not self._was_rejected([*kept, candidate]) and found:
                verdict.kind, verdict.speedup = (
                    "faster" if found.is_gain else "outdone",
                    found.speedup,
                )
                verdict.reason = "" if found.is_gain else "it adds nothing to the faster changes"
                if found.is_gain:
                    kept.append(candidate)
        return kept

    def _was_rejected(self, changes: list[Candidate]) -> bool:
        """Whether the changes failed or altered a result. If so, the last change is set aside."""
        failure = self.runs.rejections.get(tuple(changes))
        if rejection := failure or self.runs.changed_results(tuple(changes)):
            others = ", ".join(change.key.name for change in changes[:-1])
            reason = rejection.reason + (f", together with {others}" if others else "")
            kind: Kind = "failed" if failure else "refused"
            self._set_aside(changes[-1], kind, rejection._replace(reason=reason))
        return bool(rejection)

    def _conclude(self, changes: list[Candidate], speedup: Speedup) -> None:
        self.found.changes, self.found.speedup = changes, speedup
        keys = {change.key.identity for change in changes}
        for candidate, verdict in self.found.verdicts.items():
            if candidate in changes:
                verdict.kind, verdict.reason = "faster", ""
                verdict.speedup = verdict.speedup if changes[1:] else speedup
            # It was faster only together with a change that was then refused.
            elif verdict.kind == "faster":
                verdict.kind = "undecided"
            elif verdict.kind == "undecided" and verdict.speedup and candidate.key.identity in keys:
                verdict.kind, verdict.reason = "outdone", "another value of it is at least as fast"

    def _conclude_without_confirmation(self) -> None:
        measured = {
            candidate: verdict.speedup
            for candidate, verdict in self.found.verdicts.items()
            if verdict.kind in ("undecided", "faster") and verdict.speedup
            if verdict.speedup.low > 1 and verdict.speedup.ratio >= math.exp(LEAST_GAIN)
        }
        likely = _best_values(sorted(measured, key=measured.__getitem__, reverse=True))
        speedups = [measured[candidate] for candidate in likely]
        self._conclude(likely, Speedup(*map(math.prod, zip(NO_CHANGE, *speedups, strict=True))))


def _best_values(fastest_first: list[Candidate]) -> list[Candidate]:
    """Keeps only the fastest candidate for each setting."""
    best = {candidate.key.identity: candidate for candidate in reversed(fastest_first)}
    return [candidate for candidate in fastest_first if candidate in best.values()]
