"""The metric and the results in a command's output, read line by line."""

import math
import re
from collections import deque
from collections.abc import Sequence

MAX_LINE_BYTES, MAX_RESULTS, LAST_LINES = 2**16, 10_000, 10
_COLOURS = re.compile(r"\x1b\[[0-9;]{0,32}[A-Za-z]")
_QUANTITY = re.compile(
    r"([-+]?(?:\d{1,3}(?:,\d{3})+|\d+)?(?:\.\d+)?(?:e[-+]?\d+)?)\.?\s*([^\d\s,;.]*)[,;.]?", re.I
)


class Printed:
    def __init__(self, metric: re.Pattern[str] | None, results: Sequence[re.Pattern[str]]) -> None:
        self.metric_pattern, self.result_patterns = metric, results
        self.metric: str | None = None  # the last match of the metric's pattern
        self.results: list[deque[str]] = [deque(maxlen=MAX_RESULTS) for _ in results]
        self.last_lines: deque[str] = deque(maxlen=LAST_LINES)
        self._unfinished = b""

    def feed(self, data: bytes) -> None:
        *lines, rest = re.split(rb"[\r\n]", self._unfinished + data)
        self._unfinished = rest[-MAX_LINE_BYTES:]
        for line in filter(bytes.strip, lines):
            self._read(_COLOURS.sub("", line[-MAX_LINE_BYTES:].decode(errors="replace")))

    def close(self) -> None:
        self.feed(b"\n")

    def _read(self, line: str) -> None:
        self.last_lines.append(line[:200])
        for found in self.metric_pattern.finditer(line) if self.metric_pattern else ():
            self.metric = next(filter(None, found.groups()), found[0])
        for pattern, texts in zip(self.result_patterns, self.results, strict=True):
            for found in pattern.finditer(line):
                texts.append(" ".join(filter(None, found.groups())) or found[0])


def quantity(text: str) -> tuple[float, str] | None:
    """A number above zero, and the unit after it."""
    found = _QUANTITY.fullmatch(text.strip())
    try:
        number = float(found[1].replace(",", "")) if found else math.nan
    except ValueError:
        return None
    return (number, found[2]) if found and 0 < number < math.inf else None
