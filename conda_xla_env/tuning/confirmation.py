"""Measures a set of changes in new runs, because lucky runs may have selected that set."""

import math
import random
from collections.abc import Sequence
from itertools import combinations
from statistics import median
from typing import NamedTuple

from conda_xla_env.tuning import run_order
from conda_xla_env.tuning.estimates import Run, Speedup, speedup_between
from conda_xla_env.tuning.screening import LEAST_GAIN, Cost, T

# The numbers of pairs of runs. The next number is used only while the gain is in doubt.
PAIRS = (9, 13, 17, 22)
FEWEST_RUNS, MOST_RUNS = 2 * PAIRS[0], 2 * PAIRS[-1]
# The chance that one test takes noise for a gain. A confirmation tests up to four times, so the
# first chance is below the 0.025 of a 95% interval. The second chance is lower still, because
# nearly every search without a real gain tests its luckiest candidate.
CHANCE_IF_SURE, CHANCE_IF_UNSURE = 0.01, 0.002


class Confirmation(NamedTuple):
    speedup: Speedup
    is_gain: bool


def confirm(
    changes: Sequence[T], cost: Cost[T], order: random.Random, *, is_sure: bool
) -> Confirmation | None:
    """Returns None if a run failed. If the screening was not sure of the changes, they need
    stronger evidence here."""
    before: list[Run] = []
    after: list[Run] = []
    sides: list[bool] = []
    for pairs in PAIRS:
        sides = run_order.extended(sides, pairs, order)
        for number in range(len(before) + len(after), len(sides)):
            if (one := cost(changes if sides[number] else ())) is None:
                return None
            (after if sides[number] else before).append(Run(number, one))
        level = _without_drift(before, after)
        found = speedup_between(*level)
        test = speedup_between(*level, CHANCE_IF_SURE if is_sure else CHANCE_IF_UNSURE)
        is_worth_it = found.ratio >= math.exp(LEAST_GAIN)
        if test.low > 1 or not is_worth_it:
            break
    return Confirmation(found, test.low > 1 and is_worth_it)


def _without_drift(before: list[Run], after: list[Run]) -> tuple[list[float], list[float]]:
    slope = median(
        (late.cost - early.cost) / (late.number - early.number)
        for runs in (before, after)
        for early, late in combinations(runs, 2)
    )
    old, new = ([run.cost - slope * run.number for run in runs] for runs in (before, after))
    return old, new
