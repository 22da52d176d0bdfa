"""Measures a set of changes in fresh runs, which the luck that selected it cannot touch."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from conda_xla_env.tuning.estimates import Speedup, speedup_between
from conda_xla_env.tuning.screening import LEAST_GAIN, Cost, T

PAIRS = (9, 13, 17, 22)  # it goes on to the next only while the gain is in doubt


class Confirmation(NamedTuple):
    speedup: Speedup
    is_gain: bool


def confirm(changes: Sequence[T], cost: Cost[T], *, is_sure: bool) -> Confirmation | None:
    """None if a run failed. What the screening was not sure of needs stronger evidence here."""
    before: list[float] = []
    after: list[float] = []
    for pairs in PAIRS:
        while len(after) < pairs:
            sides = [(before, ()), (after, changes)]
            for costs, side in sides if len(after) % 2 else sides[::-1]:  # drift favours neither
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
