import argparse
import linecache
import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from typing import Any

from conda_xla_env import processes
from conda_xla_env.activation import state
from conda_xla_env.activation.notes import printable
from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call, add_command_argument, add_strict_option
from conda_xla_env.culprits.reports import Origin, Reports
from conda_xla_env.findings import Finding
from conda_xla_env.flags.variables import GC_GUARD
from conda_xla_env.policy.conditions import in_range
from conda_xla_env.survey import Survey

THOROUGH_GUARD = "0.9.2"
GRACE_SECONDS = 3  # for the program to end by itself after Ctrl-C
ADVICE = (
    "Each of these arrays was held by objects that refer to one another, so its memory",
    "stayed in use until the garbage collector ran. Follow the array to the object that",
    "keeps it, and cut one link: make a back-reference a weakref, store no bound method",
    "or closure on its own object, keep no caught exception, or set the attribute to None",
    "when you are done with it.",
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_strict_option(parser, "exit 1 if a line of your own code is found")
    add_command_argument(parser)


def execute(call: Call) -> int:
    survey = Survey(call.prefix, call.environ, pinned=True)
    environ = survey.child_environ() | {GC_GUARD: "log"}
    environ.setdefault(state.VARIABLE, state.pin(call.prefix))
    command = call.runnable(environ)
    output.print_findings(survey.findings)
    processes.interrupt_on_termination()

    reports = Reports()
    status = _watch(command, environ, reports, sys.stderr.fileno() if call.wants_json else None)
    own, libraries = _entries(reports.counts)
    caveats = []
    if in_range(survey.facts.version("jaxlib"), f"<{THOROUGH_GUARD}"):
        message = (
            f"before jaxlib {THOROUGH_GUARD} the GC guard misses many arrays that hang on an "
            "object in a cycle, so there may be more; run this on a newer JAX to be sure"
        )
        caveats.append(Finding("partial-guard", "warning", message))
    if call.wants_json:
        output.as_json({"cycles": own, "libraries": libraries, "exit_status": status}, caveats)
    else:  # on stderr, like the reports that it replaces
        print("\n".join(map(printable, _lines(own, libraries))), file=sys.stderr)
        output.print_findings(caveats)
    return status or int(call.options.strict and bool(own))


def _watch(
    command: list[str], environ: dict[str, str], reports: Reports, stdout: int | None
) -> int:
    def pass_on(data: bytes) -> None:
        sys.stderr.buffer.write(data)
        sys.stderr.buffer.flush()

    with processes.supervised(
        command, environ, stdin=None, stdout=stdout, stderr=subprocess.PIPE
    ) as process:
        assert process.stderr
        try:
            for data in processes.output_of(process, process.stderr, None):
                pass_on(reports.feed(data))
            status = process.wait()
        except KeyboardInterrupt:
            status = -signal.SIGINT
            with suppress(TimeoutError, KeyboardInterrupt, ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
                for data in processes.output_of(process, process.stderr, GRACE_SECONDS):
                    pass_on(reports.feed(data))
    pass_on(reports.finish())
    return status if status >= 0 else 128 - status


def _entries(counts: Counter[Origin]) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    by_line: dict[tuple[str | None, int | None], dict[str, Any]] = {}
    own: list[dict[str, Any]] = []
    libraries: list[dict[str, Any]] = []
    for (place, is_library, caller), count in counts.most_common():
        file, line, function = place or (None, None, None)
        if (file, line) not in by_line:
            source = (
                linecache.getline(file, line).strip()
                if file and line and os.path.isfile(file)
                else ""
            )
            entry = by_line[file, line] = {
                "file": file,
                "line": line,
                "function": function,
                "source": source,
                "count": 0,
            }
            if is_library:
                entry["called_from"] = caller and f"{caller.file}:{caller.line}"
            (libraries if is_library else own).append(entry)
        by_line[file, line]["count"] += count
    return sorted(own, key=lambda e: -e["count"]), sorted(libraries, key=lambda e: -e["count"])


def _lines(own: list[dict[str, Any]], libraries: list[dict[str, Any]]) -> list[str]:
    def describe(entry: dict[str, Any]) -> list[str]:
        place = (
            f"{entry['file']}:{entry['line']} in {entry['function']}"
            if entry["file"]
            else "inside JAX"
        )
        notes = [
            entry["source"][:200],
            entry.get("called_from") and f"called from {entry['called_from']}",
        ]
        return [
            f"  {place}: {output.count(entry['count'], 'array')}",
            *(f"      {n}" for n in notes if n),
        ]

    lines = ["conda-xla: no line of your code made an array that the garbage collector freed."]
    if own:
        lines = [
            f"conda-xla: cycles held arrays from {output.count(len(own), 'line')} of your code:",
            "",
        ]
        lines += [*(line for entry in own for line in describe(entry)), "", *ADVICE]
    if libraries:
        lines += [
            "",
            "Made inside libraries (the cycle may be theirs, or yours around their result):",
            "",
        ]
        lines += [line for entry in libraries for line in describe(entry)]
    return lines
