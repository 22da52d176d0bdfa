"""Finds the last day with whose releases a failure does not happen.

The packages go back in time together, because releases of one day usually work with each other.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from enum import Enum, auto
from typing import NamedTuple

STEPS_BACK = (30, 90, 180, 365, 730, 1460)  # days before the newest installed release
MOST_RUNS = 16
MOST_RUNS_WITHOUT_A_CURE = 10
Releases = Mapping[str, str]  # the version of each package that differs from the installed one


class Outcome(Enum):
    CURED = auto()
    SAME_FAILURE = auto()
    OTHER_FAILURE = auto()
    NOT_INSTALLED = auto()


class Day(NamedTuple):
    date: date
    releases: Releases | None  # None if JAX had no release for this Python yet
    outcome: Outcome


class DaySearch:
    def __init__(
        self,
        newest: date,
        releases_on: Callable[[date], Releases | None],
        outcome_with: Callable[[date, Releases], Outcome],
    ) -> None:
        """`newest` is the day of the newest installed release."""
        self.newest, self.releases_on, self.outcome_with = newest, releases_on, outcome_with
        self.days = [Day(newest, {}, Outcome.SAME_FAILURE)]  # the latest day is first
        self.runs: dict[date, Outcome] = {}

    def search(self, likely: Iterable[date]) -> tuple[Day, Day] | None:
        """The latest day that cures the failure, and the next day that was examined."""
        steps = (self.newest - timedelta(days) for days in STEPS_BACK)
        for day in (*sorted(likely, reverse=True), *steps):
            if day < self.newest and not self._boundary(Outcome.CURED):
                self._examine(day)
        # The steps may have jumped from this failure to a time that is too early for the code.
        while pair := self._boundary(Outcome.CURED) or self._boundary(
            Outcome.OTHER_FAILURE, Outcome.NOT_INSTALLED
        ):
            earlier, later = (one.date for one in pair)
            if (later - earlier).days == 1 or not self._examine(earlier + (later - earlier) // 2):
                break
        return self._boundary(Outcome.CURED)

    def _boundary(self, *outcomes: Outcome) -> tuple[Day, Day] | None:
        """The latest day that has one of these outcomes, and the day that follows it."""
        pairs = zip(self.days[1:], self.days, strict=False)
        return next((pair for pair in pairs if pair[0].outcome in outcomes), None)

    def _examine(self, day: date) -> bool:
        """False if that would need a run, and no run is left."""
        releases = self.releases_on(day)
        known = next((one.outcome for one in self.days if one.releases == releases), None)
        if releases is not None and known is None:
            limit = MOST_RUNS if self._boundary(Outcome.CURED) else MOST_RUNS_WITHOUT_A_CURE
            if len(self.runs) >= limit:
                return False
            known = self.runs[day] = self.outcome_with(day, releases)
        if all(one.date != day for one in self.days):
            self.days.append(Day(day, releases, known or Outcome.NOT_INSTALLED))
            self.days.sort(key=lambda one: one.date, reverse=True)
        return True
