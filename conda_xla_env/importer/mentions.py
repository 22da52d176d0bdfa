"""Reports every line that mentions a setting which no reader handled.

This check does not depend on the syntax of any format, so it also finds a setting that is written
in syntax which the reader does not know.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from conda_xla_env.common.findings import PROGRAM
from conda_xla_env.importer.found import Found, is_of_the_stack, lines

_COMMENT = re.compile(r"[ \t]*(#(?!SBATCH|PBS|BSUB|\$)|//|--( |$))")
# $NAME and ${NAME} only read the variable, unlike ${NAME:=value}.
_READ = re.compile(r"\$[{(]?\w+\b(?!:?=|:\w)")
_WORD = re.compile(r"(?:\\[nt]|(?<![\w-])-[ex](?=[A-Z])|(--))?(\w+)")


def report_unhandled_mentions(found: Found, is_setting: Callable[[str], bool]) -> None:
    by_line = {
        number: names
        for number, line in enumerate(found.text.split("\n"), 1)
        if line and (names := dict.fromkeys(_mentions_in(line, is_setting)))
    }
    accounted = _accounted(found, by_line)
    for number, names in by_line.items():
        if missed := [name for name in names if name not in accounted[number]]:
            *others, last = missed
            subject = f"{', '.join(others)} and {last} are" if others else f"{last} is"
            problem = f"{subject} on this line, which is not carried over"
            found.remark(lines(number), problem, f"use `{PROGRAM} set` if it matters", missed[0])


def _mentions_in(line: str, is_setting: Callable[[str], bool]) -> Iterator[str]:
    if _COMMENT.match(line):
        return
    code = line.partition(" # ")[0]
    if code.count('"') % 2 or code.count("'") % 2:  # that # is within quotes
        code = line
    for dashes, word in _WORD.findall(_READ.sub(" ", code)):
        if (dashes and word.startswith("xla_")) or is_setting(word):
            yield word


def _accounted(found: Found, by_line: dict[int, dict[str, None]]) -> dict[int, set[str]]:
    """The names that were handled on each line. A flag counts as handled only if it reached a
    variable of the JAX stack, either directly or through a local variable."""
    accounted: dict[int, set[str]] = defaultdict(set)
    for name, places in found.explained.items():
        for number in (number for place in places for number in place):
            accounted[number].add(name)
    kept = [value for name, (value, _) in found.variables.items() if is_of_the_stack(name)]
    kept_words = set(re.findall(r"\w+", " ".join(kept)))
    for name, (value, where) in found.assignments:
        is_ours = is_of_the_stack(name)
        for number in where:
            accounted[number].add(name)
            if "xla_" in value:
                accounted[number].update(
                    flag
                    for flag in by_line.get(number, ())
                    if (is_ours or flag in kept_words) and value.rfind(f"--{flag}") >= 0
                )
    return accounted
