"""Tests suspects in new runs, because random failures can lead the search to any setting.

The chances in this module are for a setting that has no effect. They are the highest chances
over all rates of failure.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")

# The first runs, where True is a run with the suspect. If exactly the runs with the suspect fail,
# the suspect is confirmed. That happens by chance in 1 of 64 tests. The order has no period, so a
# failure that returns every few runs cannot match it.
OPENING = (True, False, True, True, False, False)
# For a lone suspect, the search's runs with all settings and with none are evidence too. These five
# runs and those two runs all match by chance in 1 of 119 searches.
SHORT_OPENING = (True, False, True, False, False)
# A suspect that fails only sometimes is confirmed by this many failures with it and none without
# it. Both sides run equally often, so that also happens by chance in 1 of 2**6 = 64 tests.
FAILURES_NEEDED = 6
# The most pairs of runs after the opening, for each --repeat. A failure that comes in every second
# trial reaches FAILURES_NEEDED within this limit in 97% of tests.
MOST_PAIRS = 16


class Confirmation(Generic[T]):
    def __init__(
        self, suspects: Sequence[T], run_fails: Callable[[list[T]], bool], repeat: int
    ) -> None:
        """`run_fails` makes one new run with the given settings."""
        self.suspects, self.run_fails = list(suspects), run_fails
        self.most_pairs = MOST_PAIRS * repeat
        self.order = random.Random(0)

    def run(self, opening: Sequence[bool] = OPENING) -> bool:
        """Whether the failure needs each of `suspects`. A suspect is removed from that list if a
        run fails without it, and the other suspects are then tested again."""
        while self.suspects:
            tested = list(self.suspects)
            if all(self._is_needed(suspect, opening) for suspect in tested):
                return True
            if self.suspects == tested:
                break
            opening = ()  # The failure has proved unsteady, so a few runs are not enough.
        return False

    def _is_needed(self, suspect: T, opening: Sequence[bool]) -> bool:
        others = [other for other in self.suspects if other != suspect]
        failures = 0
        for count, has_suspect in enumerate(self._sides(opening), 1):
            if self.run_fails(self.suspects if has_suspect else others):
                if not has_suspect:
                    self.suspects = others
                    return False
                failures += 1
            if failures == FAILURES_NEEDED or (count == len(opening) and failures == sum(opening)):
                return True
        return False

    def _sides(self, opening: Sequence[bool]) -> Iterator[bool]:
        yield from opening
        for _ in range(self.most_pairs):
            yield from self.order.sample((True, False), 2)


def opening_after(suspects: Sequence[T], runs: Sequence[tuple[list[T], bool]]) -> Sequence[bool]:
    """The first runs that a confirmation still needs. `runs` are the settings and the failure of
    each run that the search made after it had chosen its first suspect. If those runs agree with
    a lone suspect, they count as new runs, because they did not choose that suspect."""
    if len(suspects) > 1 or any(failed != (suspects[0] in names) for names, failed in runs):
        return OPENING
    outcomes = [failed for _, failed in runs]
    if len(set(outcomes)) < len(outcomes):  # The search went on, so these runs did choose.
        return OPENING
    opening = list(SHORT_OPENING)
    for failed in outcomes:
        opening.remove(failed)
    return opening
