"""Finds known messages, statuses and exceptions, in time and memory that suit a log of any size."""

import functools
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import chain
from typing import NamedTuple

from conda_xla_env.diagnosis import statuses, tracebacks
from conda_xla_env.diagnosis.log_text import plain_blocks
from conda_xla_env.diagnosis.statuses import Status
from conda_xla_env.diagnosis.tracebacks import exception_in
from conda_xla_env.flags.issues import Issue, known_issues

REACH = 2**10  # bytes of the line that are searched on each side of a keyword
LEAD = 160  # characters of a long line that are shown before the message
BEFORE, AFTER = 2**14, 2**12  # bytes that are kept around the line, for the frames of a traceback
KEPT_EXCEPTIONS = 4  # of those that no issue lists, this many of the first and of the last ones
MOST_REMEMBERED = 100_000  # shapes of lines
_DIGITS = b"0123456789"
_NUMERALS = _DIGITS + b"abcdef"


class Sighting(NamedTuple):
    issue: Issue | None  # None for an exception that no issue lists
    line_number: int
    line: str
    before: str
    after: str
    statuses: Sequence[Status]


def find_messages(chunks: Iterable[bytes]) -> list[Sighting]:
    """The first sighting of each issue and the last errors of packages, in the log's order."""
    return [seen for seen in find_sightings(chunks) if seen.issue]


def find_sightings(chunks: Iterable[bytes]) -> list[Sighting]:
    """Like `find_messages`, with the exceptions that no issue lists."""
    found: dict[str, tuple[int, Sighting]] = {}  # each with its place in the order of the log
    first: list[tuple[int, Sighting]] = []
    last: deque[tuple[int, Sighting]] = deque(maxlen=KEPT_EXCEPTIONS)
    for place, seen in enumerate(_every_sighting(chunks)):
        if seen.issue:
            earlier = found.setdefault(seen.issue.id, (place, seen))[1]
            # A notebook or a logger gives the bare message first, and its traceback after that.
            if earlier is not seen and not _has_useful_frames(earlier) and _has_useful_frames(seen):
                found[seen.issue.id] = place, seen
            elif earlier is not seen and seen.issue.is_of_a_package and _has_useful_frames(seen):
                last.append((place, seen))  # the program may have survived the earlier one
        else:
            (first if len(first) < KEPT_EXCEPTIONS else last).append((place, seen))
    return [seen for _, seen in sorted([*found.values(), *first, *last], key=lambda row: row[0])]


def _has_useful_frames(seen: Sighting) -> bool:
    is_wanted = seen.issue and (seen.issue.is_of_a_package or seen.issue.shows_frames)
    return bool(is_wanted and exception_in(seen.line) and tracebacks.frames_before(seen.before, {}))


def _every_sighting(chunks: Iterable[bytes]) -> Iterator[Sighting]:
    """Most lines differ only in their numbers. So the keywords are first sought in one line of each
    shape, and a block is searched only if that shows something new."""
    examined: set[int] = set()  # the hashes of shapes
    kept, lines_before = b"", 0
    for block in chain(plain_blocks(chunks), [None]):
        text = kept + (block or b"")
        # The end of this text is searched with the next block, which has the lines that follow it.
        start, end = max(len(kept) - AFTER, 0), len(text) - (0 if block is None else AFTER)
        lower = text.lower().replace(b"\r", b"\n")  # progress bars end lines with \r
        distinct = b"\n".join(set(lower.translate(None, _DIGITS).split(b"\n")))
        present = _keywords_in(distinct)
        possible = [(issue, m) for issue, m in _patterns() if not m or _keyword(m) in present]
        places: set[tuple[int, int]] = set()
        for word in present:
            windows = _windows(distinct, _undigited(word), 0, len(distinct))
            if any(_shape(distinct[a:b]) not in examined for a, b in windows):
                places.update(_windows(lower, word, start, end))
        counted, number = 0, lines_before + 1
        for first, last in sorted(places):
            if (shape := _shape(lower[first:last])) in examined:
                continue
            examined.add(shape)
            line = text[first:last].decode(errors="replace")
            issue, at, found = _issue_of(line, possible)
            if issue or exception_in(line):
                counted, number = first, number + text.count(b"\n", counted, first)
                around = text[max(first - BEFORE, 0) : first], text[last : last + AFTER]
                before, after = (t.decode(errors="replace").replace("\r", "\n") for t in around)
                if tracebacks.quotes_own_code(before, line):
                    continue
                before += tracebacks.frame_after_the_error(line, after)
                cut = max(at - LEAD, 0)
                yield Sighting(issue, number, line[cut:], before + line[:cut], after, found)
        if len(examined) > MOST_REMEMBERED:
            examined.clear()
        kept = text[-(BEFORE + AFTER) :]
        lines_before += text.count(b"\n", 0, len(text) - len(kept))


def _issue_of(
    line: str, possible: list[tuple[Issue, str]]
) -> tuple[Issue | None, int, list[Status]]:
    """The first issue that fits the line, where its message starts, and the line's statuses."""
    lower, found = line.lower(), statuses.statuses_in(line)
    for issue, message in possible if found else (row for row in possible if row[1]):
        if message and (at := place_of(message, lower)) >= 0:
            return issue, at, found
        if not message and (status := status_of(issue, found)):
            places = (line.find(text) for text in (status.name, status.description) if text)
            return issue, next((at for at in places if at >= 0), 0), found
    return None, 0, found


def status_of(issue: Issue, found: Sequence[Status]) -> Status | None:
    listed = (one for one in found if any(fnmatchcase(one.name, name) for name in issue.statuses))
    return next(listed, None)


def place_of(message: str, lower: str) -> int:
    """Where the message starts in a text in lower case, or -1. A * in the message is any text."""
    found = _compiled(message).search(lower)
    return found.start() if found else -1


@functools.cache
def _compiled(message: str) -> re.Pattern[str]:
    return re.compile(".*?".join(map(re.escape, message.lower().split("*"))))


@functools.cache
def _patterns() -> list[tuple[Issue, str]]:
    """Each issue with each of its messages, in order. An empty message stands for its statuses."""
    return [(one, m) for one in known_issues() for m in (*one.messages, *[""][: len(one.statuses)])]


@functools.cache
def _keyword(message: str) -> bytes:
    return max(message.lower().encode().split(b"*"), key=len)


@functools.cache
def _keywords() -> set[bytes]:
    messages = (message for _, message in _patterns() if message)
    return set(map(_keyword, (*statuses.KEYWORDS, *tracebacks.KEYWORDS, *messages)))


def _keywords_in(undigited: bytes) -> set[bytes]:
    """Even lines of many shapes use few words, so a keyword's longest word is sought in those."""
    vocabulary = b" ".join(set(undigited.split()))
    longest = {word: max(_undigited(word).split(), key=len) for word in _keywords()}
    seen = {word for word in set(longest.values()) if word in vocabulary}
    return {word for word in longest if longest[word] in seen and _undigited(word) in undigited}


def _undigited(word: bytes) -> bytes:
    return word.translate(None, _DIGITS)


def _shape(line: bytes) -> int:
    return hash(line.translate(None, _NUMERALS))


def _windows(text: bytes, word: bytes, at: int, end: int) -> Iterator[tuple[int, int]]:
    """The start and end of each line that has the word. A long line gives only a part of itself."""
    while 0 <= (at := text.find(word, at)) < end:
        first = max(text.rfind(b"\n", max(at - REACH, 0), at) + 1, at - REACH)
        last = text.find(b"\n", at, at + REACH)
        yield first, min(at + REACH, len(text)) if last < 0 else last
        at = at + REACH // 2 if last < 0 else last
