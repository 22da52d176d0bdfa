"""How a case is named."""

from typing import NamedTuple


class Label(NamedTuple):
    id: str  # what code compares, to see whether the same case passes in another run
    title: str  # what people read; it may be reworded at any time


def label_id(*parts: object) -> str:
    """The id of a case that is generated from parameters."""
    return "/".join(str(part).replace(" ", "") for part in parts)
