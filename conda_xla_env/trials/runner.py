"""The runner of trials, behind `bisect`, `cycles`, `tune` and the doctor's search for a remedy."""

import os
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Generic, Protocol, TypeVar

from conda_xla_env.flags import SettingKey
from conda_xla_env.trials.variation import Variation

KEPT_BYTES = 2**20  # a log keeps this much from the start, and from the end, of a trial's output
Output = Callable[[bytes], object]


class TrialResult(Protocol):
    @property
    def failure(self) -> str | None:
        """How the trial failed, or None if it passed."""


T = TypeVar("T", bound=TrialResult)
Subject = Callable[[Variation, Output], T]  # a user's program, or a check


def new_log_folder(verb: str, within: str | None) -> str:
    if within:
        os.makedirs(within, exist_ok=True)
    return tempfile.mkdtemp(prefix=f"conda-xla-{verb}-", dir=within)


class Runner(Generic[T]):
    def __init__(self, subject: Subject[T], settings: Variation, logs: str = "") -> None:
        """With `logs`, each trial's settings and output go to a file in that folder."""
        self.subject, self.logs = subject, logs
        self.settings = settings
        self.count = 0
        self.last_log = ""

    def run(
        self,
        *,
        without: Collection[SettingKey] = (),
        changes: Mapping[SettingKey, str | None] | None = None,
        output: Output = lambda data: None,
    ) -> T:
        settings = self.settings.without(without).changed(changes or {})
        self.count += 1
        if not self.logs:
            return self.subject(settings, output)
        self.last_log = f"{self.logs}/{self.count:03}.log"
        with open(self.last_log, "wb") as log:
            lines = [f"settings: {len(settings.keys)}", *map(settings.shown, settings.keys)]
            log.write(os.fsencode("".join(f"# {line}\n" for line in lines)))
            with _both_ends(log.write) as keep:
                outcome = self.subject(settings, lambda data: (keep(data), output(data)))
            log.write(os.fsencode(f"\n# {outcome.failure or 'passed'}\n"))
        return outcome


@contextmanager
def _both_ends(write: Output) -> Iterator[Output]:
    size, tail = 0, bytearray()

    def keep(data: bytes) -> None:
        nonlocal size
        if size < KEPT_BYTES:
            write(data)
            size += len(data)
        else:
            tail.extend(data)
            del tail[:-KEPT_BYTES]

    try:
        yield keep
    finally:
        if len(tail) == KEPT_BYTES:
            write(b"\n[...]\n")
        write(bytes(tail))
