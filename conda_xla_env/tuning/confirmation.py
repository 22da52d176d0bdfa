"""Measures a set of changes in new runs, because lucky runs may have selected that set."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from conda_xla_env.tuning.estimates import Speedup, speedup_between
from conda_xla_env.tuning.screening import LEAST_GAIN, Cost, T

# The numbers of pairs of runs. The next number is used only while the gain is in doubt.
PAIRS = (9, 13, 17, 22)


class Confirmation(NamedTuple):
    speedup: Speedup
    is_gain: bool


def confirm(changes: Sequence[T], cost: Cost[T], *, is_sure: bool) -> Confirmation | None:
    """Returns None if a run failed. If the screening was not sure of the changes, they need
    stronger evidence here."""
    before: list[float] = []
    after: list[float] = []
    for pairs in PAIRS:
        while len(after) < pairs:
            sides = [(before, ()), (after, changes)]
            # The order alternates, so that a drift in the machine's speed favours neither side.
            for costs, side in sides if len(after) % 2 else sides[::-1]:
                if (one := cost(side)) is None:
                    return None
                costs.append(one)
        level = _without_drift(before, after)
        found, test = speedup_between(*level), speedup_between(*level, 0.025 if is_sure else 0.004)
        is_worth_it = found.ratio >= math.exp(LEAST_GAIN)
        if test.low > 1 or not is_worth_it:
            break
    return Confirmation(found, test.low > 1 and is_worth_it)


def _without_drift(before: list[float], after: list[float]) -> tuple[list[float], list[float]]:
    slope = median(
        (costs[j] - costs[i]) / (j - i)
        for costs in (before, after)
        for j in range(len(costs))
        for i in range(j)
    )
    old, new = ([cost - slope * i for i, cost in enumerate(costs)] for costs in (before, after))
    return old, new
