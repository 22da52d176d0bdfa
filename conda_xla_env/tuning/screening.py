"""Finds the candidates that seem faster, and runs only the candidates that are still in doubt.

Each candidate has a sequential test of "no gain" against "the gain that is sought". Every verdict
is computed again from all runs, so a poor early estimate of the noise does no lasting harm.
"""

import math
import random
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from statistics import median, median_high
from typing import Generic, TypeVar

from conda_xla_env.tuning.estimates import Run, Speedup, centre, deviation, usual_costs

T = TypeVar("T", bound=Hashable)
Cost = Callable[[Sequence[T]], float | None]  # one run with these changes; None if it failed

LEAST_GAIN = math.log(1.02)
# With this many candidates, the runs of those that have no effect also serve as baseline runs.
LONG_LIST = 8
FEWEST_BASELINES, RUNS_PER_CANDIDATE, ROUND = 5, 3.5, 5
# The fewest and the most runs of candidates between two baseline runs. The gap is random, because
# with a fixed gap every baseline run could fall on the same step of a cycle in the machine's speed.
SHORT_LIST_GAP, LONG_LIST_GAP = (1, 3), (6, 10)
# A difference of this many standard deviations comes from noise in about 1 of 200 cases.
CLEAR_DIFFERENCE = 2.8
# These are log odds. One run moves the odds by at most ONE_RUN, because it may be an outlier.
TO_DROP, TO_KEEP, ONE_RUN = -2.6, 5.0, 3.0


class Screening(Generic[T]):
    def __init__(self, candidates: Sequence[T], cost: Cost[T], order: random.Random) -> None:
        self.cost, self.order = cost, order
        self.runs: dict[T, list[Run]] = {candidate: [] for candidate in candidates}
        self.baseline: list[Run] = []
        self.waiting: list[T] = list(candidates)
        self.count, self.noise = 0, 0.0
        self.gains: dict[T, list[float]] = {}
        # The smallest gain to look for, in units of the noise. A short list leaves more runs for
        # each candidate, so smaller gains can be detected.
        self.sensitivity = min(max(math.sqrt(len(candidates) / 6), 1.0), 1.65)
        self.most_runs = round(25 / self.sensitivity**2)
        self.allowance = max(round(RUNS_PER_CANDIDATE * len(candidates)), 40)

    def run(self, must_stop: Callable[[], bool] = lambda: False) -> None:
        gap = LONG_LIST_GAP if len(self.runs) >= LONG_LIST else SHORT_LIST_GAP
        next_baseline = 0
        try:
            while self.waiting:
                self.order.shuffle(self.waiting)
                while self.waiting:
                    if must_stop():
                        return
                    if self.count >= next_baseline:
                        self._run(None)
                        next_baseline = self.count + self.order.randint(*gap)
                    self._run(self.waiting[0])
                    del self.waiting[0]
                self.waiting = self._next_round()
        finally:
            self.estimate()

    def _run(self, candidate: T | None) -> None:
        cost = self.cost([] if candidate is None else [candidate])
        if cost is not None:
            runs = self.baseline if candidate is None else self.runs[candidate]
            runs.append(Run(self.count, cost))
        elif candidate is not None:
            del self.runs[candidate]
        self.count += 1

    def _next_round(self) -> list[T]:
        """The few doubtful candidates that most likely gain. Until some candidate is sure, the
        search runs longer and drops fewer candidates."""
        while self.runs and len(self.baseline) < FEWEST_BASELINES:
            self._run(None)
        self.estimate()
        has_sure_candidate = any(map(self.is_sure, self.runs))
        left = round(self.allowance * (1 if has_sure_candidate else 1.1)) - self.count
        doubtful = self._in_doubt(TO_DROP if has_sure_candidate else 2 * TO_DROP)
        return doubtful[: max(min(ROUND, left), 0)]

    def estimate(self) -> None:
        """Measures each gain against the usual cost at the time of its run, to cancel drift."""
        series = [self.baseline, *self.runs.values()]
        if not (steps := [b.cost - a.cost for runs in series for a, b in pairwise(runs)]):
            return
        self.noise = deviation(steps) / math.sqrt(2)
        if len(self.runs) < LONG_LIST or not self._compare_with_idle_candidates():
            self.noise = deviation(steps) / math.sqrt(2)
            self._compare_with(self.baseline)

    def _compare_with(self, references: list[Run]) -> list[float]:
        """Returns the baseline's own gains."""
        usual = usual_costs(references, self.count, self.noise)
        self.gains = {
            candidate: [usual[run.number] - run.cost for run in runs]
            for candidate, runs in self.runs.items()
            if runs
        }
        return [usual[run.number] - run.cost for run in self.baseline]

    def _compare_with_idle_candidates(self) -> bool:
        """Uses the candidates without an effect as the baseline. Returns False if too many
        candidates have an effect for that to work."""
        noise, idle = self.noise, list(self.runs)
        for _ in range(2):
            own = self._compare_with([*self.baseline, *(r for c in idle for r in self.runs[c])])
            errors = [*own, *(gain for candidate in idle for gain in self.gains.get(candidate, ()))]
            self.noise = deviation(errors) * (1 + 2 / len(errors))
            # The best candidate is left out, because as a reference it would lower its own gain.
            leader = max(self.gains, key=self._odds, default=None)
            idle = [c for c, g in self.gains.items() if c != leader and not self._stands_out(g)]
        return not self._stands_out(own) and self.noise < 2.5 * noise

    def _stands_out(self, gains: list[float]) -> bool:
        return (
            abs(centre(gains, self.noise)) * math.sqrt(len(gains)) > CLEAR_DIFFERENCE * self.noise
        )

    @property
    def sought_gain(self) -> float:
        """The gain that the search can detect. A smaller gain may be missed."""
        return max(self.sensitivity * self.noise, LEAST_GAIN)

    def _odds(self, candidate: T) -> float:
        sought, total = self.sought_gain, 0.0
        for gain in self.gains.get(candidate, ()):
            odds = sought * (gain - sought / 2) / self.noise**2
            # A much slower run counts for little, because any candidate can have such an outlier.
            is_far_slower = gain < -1.7 * self.noise
            total += -ONE_RUN / 3 if is_far_slower else min(max(odds, -ONE_RUN), ONE_RUN)
        return total

    def _in_doubt(self, to_drop: float) -> list[T]:
        """The undecided candidates, starting with the candidate that most likely gains."""
        unfinished = [c for c, runs in self.runs.items() if len(runs) < self.most_runs]
        doubtful = [c for c in unfinished if to_drop < self._odds(c) < TO_KEEP]
        return sorted(doubtful, key=self._odds, reverse=True)

    def is_sure(self, candidate: T) -> bool:
        return self._odds(candidate) >= TO_KEEP

    def is_dropped(self, candidate: T) -> bool:
        if len(self.baseline) < FEWEST_BASELINES:  # The noise is not known yet.
            return False
        return self._odds(candidate) <= (TO_DROP if self.waiting else 0)

    def is_slower(self, candidate: T) -> bool:
        """Most of its runs must be slower, because any candidate can have one very slow run."""
        gains = self.gains.get(candidate, [])
        if len(gains) < 2:
            return False
        margin = CLEAR_DIFFERENCE * self.noise * math.sqrt(1 / len(gains) + 1 / len(self.baseline))
        return median_high(gains) + margin < -LEAST_GAIN

    def discard(self, candidate: T) -> None:
        self.runs.pop(candidate, None)
        self.gains.pop(candidate, None)

    def promising(self) -> list[T]:
        """The sure candidates, fastest first. If there is none, the most likely candidate is
        still worth the runs of a confirmation."""
        sure = list(filter(self.is_sure, self.gains))
        likely = [candidate for candidate in self.gains if self._odds(candidate) >= TO_DROP / 2]
        found = sure or sorted(likely, key=self._odds)[-1:]
        return sorted(found, key=lambda candidate: -median(self.gains[candidate]))

    def speedup(self, candidate: T) -> Speedup | None:
        """This estimate is optimistic, because the same runs chose the candidate."""
        if not (gains := self.gains.get(candidate)):
            return None
        gain = centre(gains, self.noise)
        margin = 2 * self.noise * math.sqrt(1 / len(gains) + 1 / len(self.baseline))
        return Speedup.of_gains(gain, gain - margin, gain + margin)
