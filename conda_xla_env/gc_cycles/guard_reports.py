"""Takes the GC guard's reports out of a program's stderr, and counts them by line of code.

A report is one heading, then the stack at the array's creation, innermost first, as lines of
`path:line (function)`. The heading may start in the middle of one of the program's own lines.
"""

import os
import re
from collections import Counter
from typing import NamedTuple

HEADING = b"RuntimeError: `jax.Array` was deleted by the Python garbage collector"
MAX_LINE_BYTES = 8192
MAX_CREATIONS = 10_000
_FRAME = re.compile(rb"([^\n]+):(-?\d+) \(([^\n]*)\)\r?\n")
_JAX = re.compile(rb"/(jax|jaxlib)/|^<frozen |/contextlib\.py$|/functools\.py$")
_LIBRARY = re.compile(rb"/(site|dist)-packages/|/lib/python3[\w.]*/|^<frozen ")


class Frame(NamedTuple):
    file: str
    line: int
    function: str


class Creation(NamedTuple):
    made_at: Frame | None  # the innermost frame outside JAX
    is_library: bool
    called_from: Frame | None  # for a library's array, the user's line that led to it


class GuardReports:
    def __init__(self) -> None:
        self.counts: Counter[Creation] = Counter()
        self._pending = b""
        self._in_report = False
        self._made_at: re.Match[bytes] | None = None
        self._user: re.Match[bytes] | None = None

    def feed(self, data: bytes) -> bytes:
        """Returns the part of the data that is the program's own output."""
        text, at, own = self._pending + data, 0, []
        while at < len(text):
            if not self._in_report:
                start = text.find(HEADING, at)
                if start < 0:
                    start = len(text) - _overlap(text[at:][-len(HEADING) :])
                own.append(text[at:start])
                at = start
                end = text.find(b"\n", at)
                if end < 0:
                    break
                at, self._in_report = end + 1, True
            elif frame := _FRAME.match(text, at):
                self._note(frame)
                at = frame.end()
            elif (
                text.find(b"\n", at) < 0
                and len(text) - at < MAX_LINE_BYTES
                and text[at : at + 1] in b"/<"
            ):
                break  # the rest of a frame may follow
            else:
                self._end_report()
        self._pending = text[at:]
        if len(self._pending) > MAX_LINE_BYTES:
            own.append(self._pending)
            self._pending = b""
        return b"".join(own)

    def finish(self) -> bytes:
        if self._in_report:
            self._end_report()
        rest, self._pending = self._pending, b""
        return rest

    def _note(self, frame: "re.Match[bytes]") -> None:
        if self._user is None:
            is_library = _LIBRARY.search(frame[1])
            if self._made_at is None and not _is_jax(frame[1], bool(is_library)):
                self._made_at = frame
            if self._made_at and not is_library:
                self._user = frame

    def _end_report(self) -> None:
        made_at, user = self._made_at, self._user
        is_library = made_at is None or made_at is not user
        creation = Creation(_frame(made_at), is_library, _frame(user) if is_library else None)
        if creation not in self.counts and len(self.counts) >= MAX_CREATIONS:
            creation = Creation(None, True, None)
        self.counts[creation] += 1
        self._in_report, self._made_at, self._user = False, None, None


def _is_jax(path: bytes, is_library: bool) -> bool:
    """A user's own folder may be named jax, and an editable jax lies outside site-packages."""
    return b"/jax/_src/" in path or (is_library and _JAX.search(path) is not None)


def _frame(frame: "re.Match[bytes] | None") -> Frame | None:
    return frame and Frame(os.fsdecode(frame[1]), int(frame[2]), os.fsdecode(frame[3]))


def _overlap(tail: bytes) -> int:
    """How many bytes at the end could be the start of a heading."""
    return next((size for size in range(len(tail), 0, -1) if HEADING.startswith(tail[-size:])), 0)
