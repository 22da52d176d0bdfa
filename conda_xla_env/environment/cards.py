"""Cards that need not be present: rules can assume one, and XLA can compile for one."""

import functools
import os
from typing import NamedTuple

from conda_xla_env.common.errors import UsageError
from conda_xla_env.common.releases import release_of
from conda_xla_env.flags.data_files import read_data

DEFAULT_CARD = "h100"
MOST_CARDS = 256  # each one is a CPU device with threads of its own while a program is watched
_ON_EVERY_CARD = {
    "threads_per_block_limit": 1024,
    "threads_per_warp": 32,
    "threads_per_core_limit": 2048,
    "shared_memory_per_block": 49152,
    "registers_per_core_limit": 65536,
    "registers_per_block_limit": 65536,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 65535,
    "block_dim_limit_z": 65535,
}


class Card(NamedTuple):
    id: str
    name: str
    compute_capability: str
    figures: dict[str, float]
    number: int = 1  # how many of them the machine has

    @property
    def title(self) -> str:
        return self.id.upper().replace("-", " ")

    @property
    def memory_bytes(self) -> int:
        return int(self.figures["device_memory_size"])

    def with_memory(self, size: int) -> "Card":
        return self._replace(figures=self.figures | {"device_memory_size": size})

    def descriptions(self, cuda_major: int) -> list[str]:
        """As XLA's GpuTargetConfigProto, fullest first: old releases refuse the newer fields."""
        major, minor = release_of(self.compute_capability)
        figures = " ".join(f"{n}: {v}" for n, v in (_ON_EVERY_CARD | self.figures).items())
        cuda = "12.9.0" if cuda_major == 12 else f"{cuda_major}.0.0"
        kinds = ("driver", "runtime", "compile_time_toolkit")
        versions = (
            " ".join(f'{kind}_version: "{cuda}"' for kind in kinds) + ' dnn_version: "9.10.0"'
        )
        features = "feature_extension: ACCELERATED_FEATURES" if major >= 9 else ""
        return [
            f"gpu_device_info {{ {figures} {more} "
            f"cuda_compute_capability {{ major: {major} minor: {minor} {extension} }} }} "
            f'platform_name: "CUDA" device_description_str: "{self.name}" '
            "dnn_version_info { major: 9 minor: 10 }"
            for more, extension in dict.fromkeys([(versions, features), ("", features), ("", "")])
        ]


@functools.cache
def cards() -> dict[str, Card]:
    found = {}
    for name, record in read_data(os.path.join(os.path.dirname(__file__), "cards.yaml")).items():
        figures = dict(record)
        found[name] = Card(name, figures.pop("name"), figures.pop("compute_capability"), figures)
    return found


def card_named(written: str) -> Card:
    """NAME or NAME:COUNT."""
    name, colon, count = (part.strip() for part in written.lower().partition(":"))
    if name not in cards():
        raise UsageError(f"there is no card {written!r}", f"write one of {', '.join(cards())}")
    if colon and not (count.isdecimal() and len(count) < 9 and 1 <= int(count) <= MOST_CARDS):
        problem = f"the number of cards in {written!r} must be from 1 to {MOST_CARDS}"
        raise UsageError(problem, f"write it as in {name}:8")
    return cards()[name]._replace(number=int(count or 1))


def card_like(compute_capability: str) -> Card:
    """The newest card that is not newer than that, or else the oldest card."""

    def age(card: Card) -> tuple[int, ...]:
        return release_of(card.compute_capability)

    older = [card for card in cards().values() if age(card) <= release_of(compute_capability)]
    return max(older, key=age) if older else min(cards().values(), key=age)
