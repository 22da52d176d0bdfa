"""Whether a traceback was printed by the releases that are installed here."""

import re
from collections.abc import Sequence

from conda_xla_env.diagnosis.package_source import source_of
from conda_xla_env.diagnosis.tracebacks import Frame

# Python prints the source of a frame on the next line, which it indents by four spaces.
_SOURCE_LINE = re.compile(r"\n {4}(\w.{7,})")


def other_release_in_words(frames: Sequence[Frame]) -> str:
    """Empty unless a frame shows other source text than the installed file has at that line."""
    frame = next(filter(_differs_from_its_file, reversed(frames)), None)
    if frame is None:
        return ""
    return (
        f"The job did not use the {frame.owner} that is installed here, because the log shows "
        f"other code at {frame.place}. This report is about the installed releases, so check it "
        "where the job ran."
    )


def _differs_from_its_file(frame: Frame) -> bool:
    shown = _SOURCE_LINE.match(frame.code)
    if not (shown and frame.package and frame.line):
        return False
    lines = source_of(frame.package, frame.path).split("\n")
    installed = "".join(lines[int(frame.line) - 1 : int(frame.line)])
    # A log may have cut the line short, or changed its quotes and escapes. Its first names remain.
    shown_names, installed_names = (re.findall(r"\w+", text) for text in (shown[1], installed))
    names = shown_names[:-1][:2]
    return len(lines) > 1 and names != installed_names[: len(names)]
