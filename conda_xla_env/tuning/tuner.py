"""One whole search: screening, the guards on results, confirmation, and the doctor."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from conda_xla_env.doctor.context import Context
from conda_xla_env.tuning.candidates import Candidate, objection_to
from conda_xla_env.tuning.confirmation import PAIRS, confirm
from conda_xla_env.tuning.estimates import Speedup
from conda_xla_env.tuning.reproducer_guard import ReproducerGuard
from conda_xla_env.tuning.screening import Screening
from conda_xla_env.tuning.timed_runs import BudgetSpentError, Rejection, TimedRuns

NO_CHANGE = Speedup(1.0, 1.0, 1.0)
DOCTOR_SECONDS = 15  # set aside in a budget
Kind = Literal["faster", "no-effect", "slower", "undecided", "refused", "failed", "not-tried"]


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
    least_gain: float = 0.0  # that it could have seen, as a logarithm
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
                self._judge_screening()
            self._confirm(on_doctor)
        except BudgetSpentError:
            self.found.ending = "budget"
        except KeyboardInterrupt:
            self.found.ending = "interrupted"
        if not self.found.is_confirmed:
            self._conclude_without_confirmation()
        return self.found

    def _must_confirm_now(self) -> bool:
        needed = 2 * PAIRS[0] * self.runs.seconds_per_run * 1.1 + DOCTOR_SECONDS
        is_late = needed / 1.5 < self.runs.deadline - time.monotonic() < needed
        if is_late:
            self.screening.estimate()
        return is_late and any(map(self.screening.is_sure, self.screening.gains))

    def _judge_screening(self) -> None:
        screening, self.is_screened = self.screening, True
        self.found.least_gain = screening.sought_gain
        if screening.waiting:
            self.found.ending = "budget"
        for candidate, verdict in self.found.verdicts.items():
            verdict.speedup = screening.speedup(candidate)
            if fault := self.runs.rejections.get((candidate,)):
                self._set_aside(candidate, "failed", fault)
            elif fault := self.runs.changed_results((candidate,)):
                self._set_aside(candidate, "refused", fault)
            elif verdict.speedup and (not screening.waiting or screening.is_dropped(candidate)):
                verdict.kind = "slower" if screening.is_slower(candidate) else "no-effect"

    def _set_aside(self, candidate: Candidate, kind: Kind, fault: Rejection) -> None:
        verdict = self.found.verdicts[candidate]
        verdict.kind, (verdict.reason, verdict.log) = kind, fault
        self.screening.discard(candidate)

    def _best_set(self) -> list[Candidate]:
        """The fastest value of each setting."""
        best = {c.key.identity: c for c in reversed(self.screening.promising())}
        return [c for c in self.screening.promising() if c in best.values()]

    def _confirm(self, on_doctor: Callable[[], None]) -> None:
        """Where the set does not hold as a whole, it goes on without its weakest change."""
        changes = self._best_set()
        while changes:
            weakest, fastest = changes[-1], self.found.verdicts[changes[0]].speedup
            found = confirm(changes, self.runs.cost, is_sure=self.screening.is_sure(weakest))
            if fault := self.runs.rejections.get(tuple(changes)):
                self._set_aside(weakest, "failed", _among(changes, fault))
            elif fault := self.runs.changed_results(tuple(changes)):
                self._set_aside(weakest, "refused", _among(changes, fault))
            elif not found or not found.is_gain:
                self.found.verdicts[weakest].speedup = found and found.speedup
                self._set_aside(weakest, "no-effect", Rejection("fresh runs showed no gain", ""))
            elif changes[1:] and fastest and found.speedup.high < fastest.low:
                self._set_aside(weakest, "no-effect", Rejection("it slows the others down", ""))
            else:
                on_doctor()
                if not (breaks := self.guard.what_breaks(changes, self.runs.deadline)):
                    self.found.failing_anyway = self.guard.failing_anyway
                    self._conclude(changes, found.speedup)
                    break
                self._set_aside(breaks[0], "refused", Rejection(breaks[1], ""))
            changes = [change for change in self._best_set() if self.screening.is_sure(change)]
        self.found.is_confirmed = bool(changes) or self.found.ending == "finished"

    def _conclude(self, changes: list[Candidate], speedup: Speedup) -> None:
        self.found.changes, self.found.speedup = changes, speedup
        for candidate in changes:
            verdict = self.found.verdicts[candidate]
            verdict.kind, verdict.speedup = "faster", verdict.speedup if changes[1:] else speedup
        for other in set(filter(self.screening.is_sure, self.screening.gains)) - set(changes):
            self.found.verdicts[other].kind = "no-effect"
            self.found.verdicts[other].reason = "another value of it is faster"

    def _conclude_without_confirmation(self) -> None:
        likely = [c for c in self._best_set() if (s := self.screening.speedup(c)) and s.low > 1]
        speedups = [self.screening.speedup(candidate) or NO_CHANGE for candidate in likely]
        self._conclude(likely, Speedup(*map(math.prod, zip(NO_CHANGE, *speedups, strict=True))))


def _among(changes: list[Candidate], fault: Rejection) -> Rejection:
    others = ", ".join(change.key.name for change in changes[:-1])
    return fault._replace(reason=fault.reason + f", together with {others}" * bool(others))
