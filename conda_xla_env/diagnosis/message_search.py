"""Finds the messages of known issues, in time and memory that suit a log of any size."""

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from conda_xla_env.flags.issues import Issue, known_issues

REACH = 2**10  # bytes of the line that are searched on each side of a message
LEAD = 160  # bytes of a long line that are shown before the message
CONTEXT = 2**13  # bytes that are kept before the line, because they may contain a traceback
_DIGITS = b"0123456789"
# The second spelling is how a notebook stores colour codes.
_COLOURS = re.compile(rb"(?:\x1b|\\u001b)\[[0-9;]{0,32}[A-Za-z]")


class Sighting(NamedTuple):
    issue: Issue
    line_number: int
    line: str
    before: str


class _Place(NamedTuple):
    line_start: int
    start: int
    end: int


def find_messages(chunks: Iterable[bytes]) -> list[Sighting]:
    """The first sighting of each issue, in the order of the log."""
    sought = [issue for issue in known_issues() if issue.messages]
    found: dict[int, Sighting] = {}  # the key is the offset at which the line starts
    kept, lines_before, bytes_before = b"", 0, 0
    for chunk, is_last in _cleaned(chunks):
        text = kept + chunk
        # The end of this text is searched with the next chunk, so that no message is cut in two.
        start, end = max(len(kept) - REACH, 0), len(text) - (0 if is_last else REACH)
        lower = text.lower().replace(b"\r", b"\n")  # progress bars end lines with \r
        taken = {place - bytes_before for place in found}
        # Most lines differ only in their numbers, so this is far shorter than the text.
        distinct = b"\n".join(set(lower.translate(None, _DIGITS).split(b"\n")))
        for issue in [*sought]:
            possible = (m for m in issue.messages if all(p in distinct for p in _undigited(m)))
            places = (_find(message, lower, start, end, taken) for message in possible)
            if line := min(filter(None, places), default=None):
                taken.add(line.line_start)
                sought.remove(issue)
                number = lines_before + text.count(b"\n", 0, line.start) + 1
                parts = text[line.start : line.end], text[max(line.start - CONTEXT, 0) : line.start]
                decoded = (part.decode(errors="replace") for part in parts)
                found[bytes_before + line.line_start] = Sighting(issue, number, *decoded)
        kept = text[-(CONTEXT + 2 * REACH) :]
        bytes_before += len(text) - len(kept)
        lines_before += text.count(b"\n", 0, len(text) - len(kept))
    return [found[place] for place in sorted(found)]


@functools.cache
def _undigited(message: str) -> list[bytes]:
    return message.lower().encode().translate(None, _DIGITS).split(b"*")


def _cleaned(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Removes colour codes and zero bytes. Without its zero bytes, UTF-16 reads as ASCII."""
    pending = b""
    for chunk in chunks:
        data = pending + chunk.replace(b"\0", b"")
        cut = data.find(b"\x1b", -40)  # a colour code may go on in the next chunk
        data, pending = (data, b"") if cut < 0 else (data[:cut], data[cut:])
        yield _COLOURS.sub(b"", data) if b"\x1b" in data or b"u001b" in data else data, False
    yield _COLOURS.sub(b"", pending), True


def _find(message: str, text: bytes, at: int, end: int, taken: set[int]) -> _Place | None:
    """The first line that contains the message, and that no other issue has matched."""
    pieces = message.lower().encode().split(b"*")
    anchor = max(pieces, key=len)
    while 0 <= (at := text.find(anchor, at)) < end:
        first = max(text.rfind(b"\n", max(at - REACH, 0), at) + 1, at - REACH)
        last = text.find(b"\n", at, at + REACH)
        last = min(at + REACH, len(text)) if last < 0 else last
        place = first
        for piece in pieces:
            place = text.find(piece, place, last)
            if place < 0:
                break
            place += len(piece)
        if place >= 0 and first not in taken:
            return _Place(first, max(first, at - LEAD), last)
        at = max(last - REACH // 2, at + len(anchor)) if text[last : last + 1] != b"\n" else last
    return None
