"""One whole search: screening, the guards on results, confirmation, and the doctor."""

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from conda_xla_env.effective.context import Context
from conda_xla_env.tuning.candidates import Candidate, objection_to
from conda_xla_env.tuning.confirmation import FEWEST_RUNS, MOST_RUNS, Confirmation, confirm
from conda_xla_env.tuning.estimates import Speedup
from conda_xla_env.tuning.reproducer_guard import ReproducerGuard
from conda_xla_env.tuning.screening import FEWEST_BASELINES, LEAST_GAIN, Screening
from conda_xla_env.tuning.timed_runs import (
    BudgetSpentError,
    Changes,
    Rejection,
    ResultsVaryError,
    TimedRuns,
)

NO_CHANGE = Speedup(1.0, 1.0, 1.0)
DOCTOR_SECONDS = 15  # the part of a budget that is reserved for the doctor's checks
# The warm-up, the baseline runs that measure the noise, and two runs of one candidate. Fewer runs
# cannot even suggest a gain.
FEWEST_USEFUL_RUNS = 1 + FEWEST_BASELINES + 2
# When this many confirmations show no gain, something keeps misleading the screening, such as
# changes in the machine's speed. The other candidates are then not worth their runs.
MOST_MISSES = 3
# The limit on all runs. It leaves room for the screening and a short confirmation of each
# candidate, and for a long confirmation of the whole set.
RUN_LIMIT_BASE, RUN_LIMIT_PER_CANDIDATE = 140, 20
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
    ending: Literal["finished", "budget", "interrupted", "run-limit", "results-vary"] = "finished"
    is_confirmed: bool = False
    least_gain: float = 0.0  # the smallest gain that the search could detect, as a logarithm
    flags_are_unread: bool = False
    failing_anyway: Sequence[str] = ()  # reproducers that fail without the changes too
    varying_result: str = ""  # describes the result that does not repeat
    seconds_needed: float = 0.0  # for a whole search; set only if the budget ended the search


class Tuner:
    def __init__(self, context: Context, runs: TimedRuns, candidates: Sequence[Candidate]) -> None:
        self.runs, self.found = runs, Tuning()
        for candidate in candidates:
            why = objection_to(candidate, context, compares_results=bool(runs.method.results))
            self.found.verdicts[candidate] = Verdict("not-tried" if why else "undecided", why)
        allowed = [c for c, verdict in self.found.verdicts.items() if verdict.kind == "undecided"]
        self.order = random.Random(0)
        self.screening = Screening(allowed, runs.cost, self.order)
        self.run_limit = RUN_LIMIT_BASE + RUN_LIMIT_PER_CANDIDATE * len(allowed)
        # The keys are the changes of both sides, and the changes that one side adds.
        self.confirmations: dict[tuple[Changes, Changes], Confirmation | None] = {}
        self.guard = ReproducerGuard(context, runs.runner.settings)
        self.is_screened = self.is_screened_again = False
        has_flags = any(candidate.key.is_xla_flag for candidate in allowed)
        self.may_miss_flags = has_flags and bool(context.facts.version("jaxlib"))

    @property
    def seconds_left(self) -> float:
        screening = self.screening
        to_screen = 0 if self.is_screened else max(screening.allowance - screening.count, 0)
        to_confirm = max(FEWEST_RUNS - (self.runs.runner.count - screening.count), 1)
        expected = (to_screen + to_confirm) * self.runs.seconds_per_run
        return max(min(expected, self.runs.deadline - time.monotonic()), 0)

    @property
    def seconds_needed(self) -> float:
        """The time of a whole search with one winner, at the speed of the runs so far."""
        runs = self.runs
        runs_left = max(1 + self.screening.allowance - runs.runner.count, 0) + MOST_RUNS
        return time.monotonic() - runs.start + runs_left * runs.seconds_per_run + DOCTOR_SECONDS

    def run(
        self,
        on_doctor: Callable[[], None] = lambda: None,
        on_small_budget: Callable[[float], None] = lambda seconds_needed: None,
    ) -> Tuning:
        """`on_small_budget` is called after the first run, if the search goes on although its
        budget may be too small."""
        found = self.found
        try:
            self.runs.cost([])  # warms the caches of files and of Python
            self._check_budget(on_small_budget)
            self._screen()
            self._confirm(on_doctor)
            if self.may_miss_flags and not found.changes:
                found.flags_are_unread = self.runs.survives_a_fatal_flag()
        except BudgetSpentError:
            found.ending = "budget"
        except KeyboardInterrupt:
            found.ending = "interrupted"
        except ResultsVaryError as error:
            found.ending, found.varying_result = "results-vary", str(error)
        if found.ending == "budget":
            found.seconds_needed = self.seconds_needed
        if not found.is_confirmed and found.ending in ("budget", "interrupted"):
            self._conclude_without_confirmation()
        elif not found.is_confirmed:
            self._conclude([], NO_CHANGE)
        return found

    def _check_budget(self, on_small_budget: Callable[[float], None]) -> None:
        budget = self.runs.method.budget
        if not budget or not self.screening.runs:
            return
        if budget < FEWEST_USEFUL_RUNS * self.runs.seconds_per_run:
            raise BudgetSpentError
        if budget < self.seconds_needed:
            on_small_budget(self.seconds_needed)

    def _screen(self) -> None:
        try:
            self.screening.run(self._must_confirm_now)
        except (BudgetSpentError, KeyboardInterrupt):
            self._record_screening_verdicts()
            raise
        self._record_screening_verdicts()

    def _has_time_for(self, confirmations: float) -> bool:
        needed = confirmations * 1.1 * FEWEST_RUNS * self.runs.seconds_per_run + DOCTOR_SECONDS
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
        promising = self.screening.promising()
        while changes := self._changes_that_add_up(promising):
            found = self._compare([], changes)
            if self._was_rejected(changes) or not found:
                continue
            if not found.is_gain:
                reason = "new runs showed no gain with it and the faster changes together"
                self._set_aside(changes[-1], "outdone", Rejection(reason, ""))
                continue
            on_doctor()
            if breaks := self.guard.what_breaks(changes, self.runs.deadline):
                self._set_aside(breaks[0], "refused", Rejection(breaks[1], ""))
                continue
            self.found.failing_anyway = self.guard.failing_anyway
            self._conclude(changes, found.speedup)
            break
        self.found.is_confirmed = bool(changes) or self.found.ending == "finished"

    def _changes_that_add_up(self, promising: list[Candidate]) -> list[Candidate]:
        """Each candidate that shows a gain in new runs, on top of the candidates kept before it."""
        kept: list[Candidate] = []
        for index, candidate in enumerate(promising):
            if self._misses and not self.is_screened_again:
                self._screen_again(promising[index:])
            is_set_aside = candidate not in self.screening.gains
            if is_set_aside or any(candidate.key.identity == one.key.identity for one in kept):
                continue
            verdict = self.found.verdicts[candidate]
            if not self._may_compare(kept, candidate):
                verdict.kind, verdict.reason = "undecided", ""
                continue
            found = self._compare(kept, [candidate])
            if kept and self._was_rejected(kept):
                return self._changes_that_add_up(promising)
            if self._was_rejected([*kept, candidate]) or not found:
                continue
            verdict.speedup = found.speedup
            if found.is_gain:
                verdict.kind, verdict.reason = "faster", ""
                kept.append(candidate)
            elif kept:
                verdict.kind, verdict.reason = "outdone", "it adds nothing to the faster changes"
            else:
                self._set_aside(candidate, "no-effect", Rejection("fresh runs showed no gain", ""))
        return kept

    @property
    def _misses(self) -> int:
        return sum(not found.is_gain for found in self.confirmations.values() if found)

    def _screen_again(self, candidates: list[Candidate]) -> None:
        """If the machine got faster during the screening, many candidates only seem faster. A
        second screening sets those aside in far fewer runs than a confirmation of each."""
        self.is_screened_again = True
        candidates = [one for one in candidates if one in self.screening.gains]
        if len(candidates) < 2:
            return
        second = Screening(candidates, self.runs.cost, self.order)
        last_start = self.run_limit - 2 * MOST_RUNS
        second.run(lambda: self.runs.runner.count >= last_start or not self._has_time_for(2))
        for candidate in candidates:
            verdict = self.found.verdicts[candidate]
            verdict.speedup = second.speedup(candidate) or verdict.speedup
            if not self._was_rejected([candidate]) and second.is_dropped(candidate):
                self._set_aside(candidate, "no-effect", Rejection("fresh runs showed no gain", ""))

    def _may_compare(self, kept: list[Candidate], candidate: Candidate) -> bool:
        """Whether there are runs and time left to test the candidate, and then the whole set.
        If there are not, this records why the search ends."""
        missing = {(tuple(kept), (candidate,)), ((), (*kept, candidate))} - set(self.confirmations)
        if not missing:
            return True
        runs = self.runs.runner.count + len(missing) * MOST_RUNS
        if self._misses >= MOST_MISSES or runs >= self.run_limit:
            self.found.ending = "run-limit"
        elif kept and not self._has_time_for(len(missing)):
            self.found.ending = "budget"
        else:
            return True
        return False

    def _compare(self, kept: list[Candidate], more: list[Candidate]) -> Confirmation | None:
        """Measures what `more` adds to `kept`. No comparison is run twice."""
        key = (tuple(kept), tuple(more))
        if key not in self.confirmations:
            self.confirmations[key] = confirm(
                more,
                lambda added: self.runs.cost([*kept, *added]),
                self.order,
                is_sure=self.screening.is_sure(more[0]) and not self._misses,
            )
        return self.confirmations[key]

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
