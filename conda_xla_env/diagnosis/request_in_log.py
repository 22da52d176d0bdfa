"""What the size of a failed allocation says about a lack of GPU memory."""

import re

from conda_xla_env.environment.cards import cards
from conda_xla_env.lint.jax_variables import DEFAULT_FRACTION

MIB, GIB = 2**20, 2**30
SMALL_REQUEST = 256 * MIB
_REQUEST = re.compile(
    r"allocat(?:e|ing) (?P<number>\d{1,20}(?:\.\d{1,9})?) ?(?P<unit>bytes|[KMGT]iB)"
)
_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": MIB, "GiB": GIB, "TiB": 2**40}


def request_in_words(line: str) -> str:
    """It is empty if the line gives no size."""
    if not (found := _REQUEST.search(line)):
        return ""
    size = float(found["number"]) * _UNITS[found["unit"]]
    if size < SMALL_REQUEST:
        return (
            "The request that failed is small, so other arrays had filled the pool. If that "
            "happened only after many steps, the program keeps arrays that it no longer needs."
        )
    text = f"One computation or array alone asked for {size / GIB:,.1f} GiB."
    by_size = sorted(cards().values(), key=lambda card: card.memory_bytes)
    fitting = [card for card in by_size if card.memory_bytes * DEFAULT_FRACTION >= size]
    if size > by_size[-1].memory_bytes:
        return (
            f"{text} No listed card has that much, so no memory fraction helps. A shape may be "
            "far larger than you meant, as when broadcasting makes all pairs of two long arrays."
        )
    if fitting and fitting[0] != by_size[0]:
        text += f" The smallest listed card whose default pool holds that is {fitting[0].id}."
    return text
