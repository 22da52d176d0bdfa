"""Delta debugging by halves: about log2(n) trials for each culprit, however they interact."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


class Search(Generic[T]):
    """The caller must already know that the trial fails with all names, and passes with none."""

    def __init__(self, names: Sequence[T], fails: Callable[[list[T]], bool]) -> None:
        self.order = list(names)
        self.needed: list[T] = []
        # Together with `needed`, this is the smallest set that has failed so far.
        self.suspects = list(names)
        self._fails = fails
        self._known = {frozenset(names): True, frozenset[T](): False}

    def fails(self, names: Sequence[T]) -> bool:
        chosen = frozenset(names)
        if chosen not in self._known:
            self._known[chosen] = self._fails([name for name in self.order if name in chosen])
        return self._known[chosen]

    def run(self) -> list[T]:
        while self.suspects and not self.fails(self.needed):
            # Find the shortest prefix of the suspects that fails. Its last name is a culprit.
            passing = 0
            while len(self.suspects) - passing > 1:
                middle = (passing + len(self.suspects)) // 2
                if self.fails(self.needed + self.suspects[:middle]):
                    del self.suspects[middle:]
                else:
                    passing = middle
            self.needed.insert(0, self.suspects.pop())
        self.suspects = []
        # One setting can also mask another, and then an early find may not be needed after all.
        while spare := next((n for n in self.needed if self.fails(_without(self.needed, n))), None):
            self.needed.remove(spare)
        return self.needed


def _without(names: list[T], name: T) -> list[T]:
    return [other for other in names if other != name]
