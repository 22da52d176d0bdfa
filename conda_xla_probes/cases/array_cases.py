"""A case is a JAX function with inputs and NumPy's results. Several are compiled as one program."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from conda_xla_probes.cases.labels import Label

UPDATES, GATHERS = "indexed updates", "gathers"


class Sample(NamedTuple):
    labels: tuple[Label, ...]  # if there are several labels, each names one row of the result
    arguments: tuple[Any, ...]
    expected: Any

    def comparisons(self, got: Any) -> Iterator[tuple[Label, Any, Any]]:
        rows = (got, self.expected) if len(self.labels) > 1 else ([got], [self.expected])
        return zip(self.labels, *rows, strict=True)


class Case(NamedTuple):
    family: str
    function: Callable[..., Any]
    # All samples have the same shapes and types, so they need only one compilation.
    samples: list[Sample]


class Batch:
    """Joins cases into one program, because compiling takes most of the time. Cases that have
    the same argument also share the work on that argument."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = cases
        columns = [list(zip(*(s.arguments for s in case.samples), strict=True)) for case in cases]
        unique = {tuple(map(id, column)): column for own in columns for column in own}
        self._columns, order = list(unique.values()), list(unique)
        self._slots = [[order.index(tuple(map(id, column))) for column in own] for own in columns]

    def function(self, *arrays: Any) -> list[Any]:
        pairs = zip(self.cases, self._slots, strict=True)
        return [case.function(*(arrays[slot] for slot in slots)) for case, slots in pairs]

    def arguments(self, number: int = 0) -> list[Any]:
        return [column[number % len(column)] for column in self._columns]

    def comparisons(self, program: Callable[..., Any]) -> Iterator[tuple[Case, Label, Any, Any]]:
        """Runs `program`, which is a compiled form of `function`. Yields the case, the label,
        the actual result and the expected result."""
        for number in range(max(len(case.samples) for case in self.cases)):
            for case, got in zip(self.cases, program(*self.arguments(number)), strict=True):
                for sample in case.samples[number : number + 1]:
                    yield from ((case, *row) for row in sample.comparisons(got))
