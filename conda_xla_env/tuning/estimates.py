"""Statistics that a few slow runs do not upset. A cost is the logarithm of a time, so a gain is
the logarithm of a speedup."""

import bisect
import functools
import math
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean, median
from typing import NamedTuple

LEAST_NOISE = 0.005
NEIGHBOURS = 24
_MEDIAN_TO_DEVIATION = 1.4826


class Run(NamedTuple):
    number: int
    cost: float


class Speedup(NamedTuple):
    ratio: float
    low: float  # the lower end of the 95% interval
    high: float

    @classmethod
    def of_gains(cls, *gains: float) -> "Speedup":
        return cls(*map(math.exp, gains))


def deviation(errors: Sequence[float]) -> float:
    """The standard deviation of errors around zero, without the outliers."""
    limit = 2.8 * _MEDIAN_TO_DEVIATION * median(map(abs, errors))
    return max(math.sqrt(fmean(e * e for e in errors if abs(e) <= limit)), LEAST_NOISE)


def centre(values: Sequence[float], noise: float) -> float:
    """The mean of the values near the median. It ignores outliers, and is nearly as precise as
    the mean of data that has no outliers."""
    middle = median(values)
    return fmean([v for v in values if abs(v - middle) <= 2.5 * noise] or [middle])


def usual_costs(references: Sequence[Run], count: int, noise: float) -> list[float]:
    """The usual cost at each run's number, from the nearest references and the overall trend."""
    ordered = sorted(references)
    half = len(ordered) // 2
    pairs = list(zip(ordered, ordered[half:], strict=False)) if half >= 5 else []
    slope = median([(b.cost - a.cost) / (b.number - a.number) for a, b in pairs] or [0])
    level = [run.cost - slope * run.number for run in ordered]
    around = functools.cache(lambda start: centre(level[start : start + NEIGHBOURS], noise))
    starts = (bisect.bisect(ordered, (number,)) - NEIGHBOURS // 2 for number in range(count))
    last = max(len(ordered) - NEIGHBOURS, 0)
    return [around(min(max(s - s % 3, 0), last)) + slope * n for n, s in enumerate(starts)]


def speedup_between(
    before: Sequence[float], after: Sequence[float], chance: float = 0.025
) -> Speedup:
    """The Hodges-Lehmann estimate from two sets of costs, with the Mann-Whitney interval. It
    assumes no distribution. `chance` is the probability of each tail."""
    gains = sorted(old - new for old in before for new in after)
    outside = _most_outside(len(before), len(after), chance)
    return Speedup.of_gains(median(gains), gains[outside], gains[-1 - outside])


@functools.cache
def _most_outside(m: int, n: int, chance: float) -> int:
    """The largest Mann-Whitney U whose tail has a probability of at most `chance`."""
    ways = [1] + [0] * (m * n)  # the coefficients of the Gaussian binomial
    for i in range(1, m + 1):
        for u in range(m * n, n + i - 1, -1):
            ways[u] -= ways[u - n - i]
        for u in range(i, m * n + 1):
            ways[u] += ways[u - i]
    return max(sum(total <= chance * math.comb(m + n, m) for total in accumulate(ways)) - 1, 0)
