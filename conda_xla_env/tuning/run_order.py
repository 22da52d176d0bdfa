"""The order of the runs that compare two sets of settings.

Any regular order lets some cycle in the machine's speed favour one side. The order is therefore
random, which is also what the Mann-Whitney test assumes.
"""

import random
from collections.abc import Sequence

# A confirmation has at least 18 runs, so each step of these cycles can fall on both sides. Against
# a longer cycle, the random order is the only protection.
PERIODS = range(2, 10)
# The best of this many random orders is used. More orders would hardly improve the balance.
DRAWS = 30


def extended(sides: Sequence[bool], pairs: int, chance: random.Random) -> list[bool]:
    """`sides`, with more runs until each side has `pairs` runs. True is a run with the changes."""
    more = [True, False] * (pairs - len(sides) // 2)
    return min(([*sides, *chance.sample(more, len(more))] for _ in range(DRAWS)), key=_imbalance)


def _imbalance(sides: list[bool]) -> float:
    """How much a short cycle, or a lasting change of speed, could favour one side."""
    signs = [1 if side else -1 for side in sides]
    in_cycles = (sum(signs[step::period]) for period in PERIODS for step in range(period))
    before_a_change = (sum(signs[:end]) for end in range(len(signs)))
    return sum(lead**2 for lead in (*in_cycles, *before_a_change))
