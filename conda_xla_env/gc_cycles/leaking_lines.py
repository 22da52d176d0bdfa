"""Runs a program with the GC guard logging, and counts its reports for each line of code."""

import linecache
import os
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import in_range
from conda_xla_env.gc_cycles.guard_reports import Creation, GuardReports
from conda_xla_env.policy.names import GC_GUARD_KEY
from conda_xla_env.trials.program import Program
from conda_xla_env.trials.runner import Output, Runner

THOROUGH_GUARD = "0.9.2"


@dataclass
class LeakingLine:
    file: str | None  # None where no frame lies outside JAX
    line: int | None
    function: str | None
    source: str
    count: int
    called_from: str | None  # for a library's line, the user's line that led to it


class Cycles(NamedTuple):
    own: list[LeakingLine]
    libraries: list[LeakingLine]
    exit_status: int  # the program's, as a shell gives it
    findings: list[Finding]


def find_cycles(program: Program, pass_on: Output) -> Cycles:
    """`pass_on` gets the program's own part of its stderr."""
    reports = GuardReports()
    status, failure, *_ = Runner(program, program.settings).run(
        changes={GC_GUARD_KEY: "log"}, output=lambda data: pass_on(reports.feed(data))
    )
    pass_on(reports.finish())
    findings = []
    if failure:
        problem = f"the program {failure}, so the code that it did not reach was not examined"
        remedy = "fix the program, then run this again"
        findings.append(Finding("program-failed", "warning", problem, remedy))
    if in_range(program.effective.facts.version("jaxlib"), f"<{THOROUGH_GUARD}"):
        problem = (
            f"before jaxlib {THOROUGH_GUARD} the GC guard misses many arrays that belong to an "
            "object in a cycle, so there may be more"
        )
        remedy = "run this on a newer JAX to be sure"
        findings.append(Finding("partial-guard", "warning", problem, remedy))
    own, libraries = (_by_line(reports.counts, is_library) for is_library in (False, True))
    return Cycles(own, libraries, status if status >= 0 else 128 - status, findings)


def _by_line(counts: Counter[Creation], is_library: bool) -> list[LeakingLine]:
    lines: dict[tuple[str | None, int | None], LeakingLine] = {}
    for creation, count in counts.most_common():
        if creation.is_library != is_library:
            continue
        file, line, function = creation.made_at or (None, None, None)
        if (file, line) not in lines:
            source = linecache.getline(file, line) if file and line and os.path.isfile(file) else ""
            caller = creation.called_from
            called_from = f"{caller.file}:{caller.line}" if caller else None
            lines[file, line] = LeakingLine(file, line, function, source.strip(), 0, called_from)
        lines[file, line].count += count
    return sorted(lines.values(), key=lambda leaking: -leaking.count)
