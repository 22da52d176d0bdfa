"""How a case is named."""

from typing import NamedTuple


class Label(NamedTuple):
    id: str  # code compares the id, to see whether the same case passes in another run
    title: str  # people read the title, so it may be reworded at any time


def label_id(*parts: object) -> str:
    """The id of a case that is generated from parameters."""
    return "/".join(str(part).replace(" ", "") for part in parts)
