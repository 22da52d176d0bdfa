"""The memory of a compiled program on one card, from the dump of its buffer assignment."""

import bisect
import re
from collections import defaultdict
from typing import NamedTuple

from conda_xla_probes.compiler.hlo_text import HloText

_VALUE = re.compile(r"value: <\d+ ([\w.-]+).*?\(size=(\d+),offset=(\d+)\): (\w+\[[\d,]*\])")
_NOT_ON_THE_CARD = ("thread-local", "color 5")  # the colour 5 marks the host's memory
MOST_LINES = 20


class Share(NamedTuple):
    """The buffers that one line of source makes."""

    origin: str
    bytes: int
    buffers: int
    shape: str  # of the largest buffer


class Memory(NamedTuple):
    arguments: int
    constants: int
    results: int  # those that do not reuse a donated argument
    scratch: int
    shares: list[Share]  # of the results and the scratch memory, the largest first


def read_memory(assignment: str, program: HloText) -> Memory:
    totals = dict.fromkeys(("parameter", "constant", "maybe-live-out", "scratch"), 0)
    by_line: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for allocation in re.split(r"^allocation \d+: ", assignment, flags=re.MULTILINE)[1:]:
        heading, _, values = allocation.partition("\n\n")[0].partition("\n")
        size = re.search(r"size (\d+)", heading)
        if not size or any(words in heading for words in _NOT_ON_THE_CARD):
            continue
        kind = next((kind for kind in totals if kind in heading), "scratch")
        totals[kind] += int(size[1])
        if kind in ("maybe-live-out", "scratch"):
            for name, size_of_value, shape in _values_side_by_side(values):
                instruction = program.instructions.get(name)
                origin = program.origin(instruction) if instruction else ""
                by_line[origin].append((size_of_value, shape))
    shares = [
        Share(origin, sum(size for size, _ in buffers), len(buffers), max(buffers)[1])
        for origin, buffers in by_line.items()
    ]
    shares.sort(key=lambda share: -share.bytes)
    arguments, constants, results, scratch = totals.values()
    return Memory(arguments, constants, results, scratch, shares[:MOST_LINES])


def _values_side_by_side(listing: str) -> list[tuple[str, int, str]]:
    """Values take turns in one allocation. These do not overlap, and cover the most of it.

    They show what gives the allocation its size. XLA's own list of the peak leaves most out.
    """
    values = sorted(
        (int(start) + int(size), int(size), name, shape)
        for name, size, start, shape in _VALUE.findall(listing)
    )
    ends = [end for end, *_ in values]
    covered = [0]  # the most that the first 0, 1, 2... values can cover
    earlier = [min(bisect.bisect(ends, v[0] - v[1]), at) for at, v in enumerate(values)]
    for (_, size, _, _), count in zip(values, earlier, strict=True):
        covered.append(max(covered[-1], covered[count] + size))
    chosen, count = [], len(values)
    while count:
        if covered[count] > covered[count - 1]:
            _, size, name, shape = values[count - 1]
            chosen.append((name, size, shape))
            count = earlier[count - 1]
        else:
            count -= 1
    return chosen
