"""Compares each compilation with the last one that the program reached through the same lines."""

import functools
import os
import re
import sys
from collections import Counter, deque
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import jax

from conda_xla_probes.program import events
from conda_xla_probes.program.origins import callers, calling_line, is_users, line_of, package_of
from conda_xla_probes.program.signatures import Signature, changed_sizes, changes_between

MOST_CHANGES_OF_A_KIND, REMEMBERED_RESULTS = 4, 3
_BELOW_A_CALLER = {"jax", "jaxlib", *sys.stdlib_module_names}
# The functions that make a model's layers, and those that visit each of its weights.
_SETS_UP = re.compile(r"(.*_)?init(ial.*|_.*)?|tree_map(_with_path)?")


@dataclass
class Place:
    last: Signature
    clearings: int = 0  # how often the caches had been cleared at its last compilation
    results: deque[Any] = field(default_factory=lambda: deque(maxlen=REMEMBERED_RESULTS))


class Compilations:
    def __init__(self) -> None:
        self.places: dict[int, Place] = {}
        self.clearings, self.clearing_line = 0, ""
        clear_caches = jax.clear_caches

        @functools.wraps(clear_caches)
        def note_and_clear() -> None:
            self.clearings, self.clearing_line = self.clearings + 1, line_of(sys._getframe(1))
            clear_caches()

        jax.clear_caches = note_and_clear

    def add(self, name: str, signature: Signature, seconds: float) -> events.Compilation:
        frames = callers()
        key = hash((name, signature.source, frozenset(map(line_of, frames))))
        place = self.places.setdefault(key, Place(signature))
        last, place.last = place.last, signature
        changes = [] if last is signature else changes_between(last, signature)
        if last is not signature and not changes and place.clearings < self.clearings:
            changes = [events.Change(events.CLEARED_CACHES, self.clearing_line)]
        place.clearings = self.clearings
        sets_up = any(_SETS_UP.fullmatch(frame.f_code.co_name) for frame in frames)
        if signature.is_operation or last.shapes == signature.shapes:
            sets_up = sets_up or _are_kept(place.results)
        place.results.append(signature.result_shapes)
        file = signature.source.rpartition(":")[0]
        return events.Compilation(
            f"{os.getpid()}-{key}",
            "",
            name,
            calling_line(),
            signature.source,
            seconds,
            signature.is_operation,
            _first_of_each_kind(changes),
            changed_sizes(last, signature),
            sets_up,
            bool(file) and not is_users(file) and "/jax/_src/" not in file,
            _library_line(frames),
        )


def _library_line(frames: list[FrameType]) -> str:
    caller = next((frame for frame in frames if package_of(frame) not in _BELOW_A_CALLER), None)
    return line_of(caller) if caller and not is_users(caller.f_code.co_filename) else ""


def _are_kept(results: deque[Any]) -> bool:
    """Whether arrays of all the earlier shapes are still alive, as the weights of layers are."""
    if len(set(results)) < REMEMBERED_RESULTS:
        return False
    alive = {array.shape for array in jax.live_arrays()}
    return all(shape in alive for shapes in results for shape in shapes)


def _first_of_each_kind(changes: list[events.Change]) -> list[events.Change]:
    counts: Counter[str] = Counter()
    kept = []
    for change in changes:
        counts[change.kind] += 1
        if counts[change.kind] <= MOST_CHANGES_OF_A_KIND:
            kept.append(change)
    return kept
