"""Whether a run printed the results that the baseline prints."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

_NUMBER = re.compile(
    r"(?<![\w.])[-+]?(?:(?:\d{1,300}(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)(?![\w.]*\w)",
    re.IGNORECASE,
)
# A few runs show only part of the real spread of a result. So a value may lie outside the observed
# range by this many times the width of that range.
BEYOND_THE_SPREAD = 1.5
# A result repeats closely if its range is at most this fraction of its value. That leaves room for
# sums that a GPU adds in a varying order. A wider range would hide real damage by a candidate.
CLOSE_SPREAD = 0.05


class PrintedResult(NamedTuple):
    """What one pattern found in one run."""

    form: str  # the text without its numbers, such as a checksum
    numbers: list[str]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "PrintedResult":
        text = " ".join(texts)
        return cls(" ".join(_NUMBER.sub(" # ", text).split()), _NUMBER.findall(text))


class Spread(NamedTuple):
    """How much a result varies between runs with the same settings."""

    size: float = 0.0  # as a fraction of the value; infinite if a text or a NaN comes and goes
    one: str = ""
    other: str = ""


def widest_spread(baseline: Sequence[PrintedResult]) -> Spread:
    first = baseline[0]
    for later in baseline:
        if len(later.numbers) != len(first.numbers):
            return Spread(
                math.inf, f"{len(first.numbers)} numbers", f"{len(later.numbers)} numbers"
            )
        if later.form != first.form:
            return Spread(math.inf, first.form[-60:], later.form[-60:])
    columns = zip(*(one.numbers for one in baseline), strict=True)
    return max(map(_spread_of, columns), default=Spread())


def _spread_of(written: Sequence[str]) -> Spread:
    ordered = sorted(set(written), key=_value)
    if special := [text for text in ordered if not math.isfinite(_value(text))]:
        unlike = [text for text in ordered if str(_value(text)) != str(_value(special[0]))]
        return Spread(math.inf, unlike[0], special[0]) if unlike else Spread()
    low, high = _value(ordered[0]), _value(ordered[-1])
    if low == high:
        return Spread()
    return Spread((high - low) / max(abs(low), abs(high)), ordered[0], ordered[-1])


def difference(
    found: PrintedResult, baseline: Sequence[PrintedResult], tolerance: float, name: str
) -> str:
    """Describes the largest difference from the baseline. Empty if there is no difference."""
    alike = [one for one in baseline if one.form == found.form]
    if not alike:
        if len(found.numbers) != len(baseline[0].numbers):
            return f"prints {len(found.numbers)} numbers for {name}, not {len(baseline[0].numbers)}"
        return f"changes {name} from {baseline[0].form[-60:]} to {found.form[-60:]}"
    changed = []
    for written, *usual in zip(found.numbers, *(one.numbers for one in alike), strict=True):
        value, values = _value(written), [*map(_value, usual)]
        if not _is_among(value, values, tolerance):
            size = abs(value - values[0]) / abs(values[0]) if values[0] else math.inf
            changed.append((math.inf if math.isnan(size) else size, usual[0], written))
    if not changed:
        return ""
    size, old, new = max(changed)
    relative = f", by {size:.1e} of its value" if size < 0.1 else ""
    return f"changes {name} from {old} to {new}{relative}"


def _value(written: str) -> float:
    """A whole number stays exact, however long."""
    return int(written) if written.lstrip("+-").isdecimal() else float(written)


def _is_among(value: float, usual: list[float], tolerance: float) -> bool:
    if value in usual or (math.isnan(value) and any(map(math.isnan, usual))):
        return True
    finite = [one for one in usual if math.isfinite(one)]
    if not finite or not math.isfinite(value):
        return False
    low, high = min(finite), max(finite)
    size = max(abs(low), abs(high))
    slack = max(BEYOND_THE_SPREAD * min(high - low, CLOSE_SPREAD * size), tolerance * size)
    return max(low - value, value - high) <= slack
