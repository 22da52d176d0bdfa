import argparse
import sys

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call, add_command_argument, add_job_options, add_strict_option
from conda_xla_env.cli.output import Prose
from conda_xla_env.cli.users_program import attached, pass_on_stderr, prepared_program
from conda_xla_env.common import processes
from conda_xla_env.environment.children import Settings
from conda_xla_env.gc_cycles.leaking_lines import Cycles, LeakingLine, find_cycles

ADVICE = Prose(
    "Each of these arrays was held by objects that refer to one another, so its memory "
    "stayed in use until the garbage collector ran. Follow the array to the object that "
    "keeps it, and cut one link: make a back-reference a weakref, store no bound method "
    "or closure on its own object, keep no caught exception, or set the attribute to None "
    "when you are done with it."
)


def configure(parser: argparse.ArgumentParser) -> None:
    add_strict_option(
        parser, "Exit with status 1 if a reference cycle held an array that your own code made."
    )
    add_job_options(parser)
    add_command_argument(parser)


def execute(call: Call) -> int:
    program = attached(prepared_program(call, call.effective()), call)
    program.mode = Settings.EXACT
    processes.interrupt_on_termination()
    found = find_cycles(program, pass_on_stderr)
    if call.wants_json:
        document = {
            "cycles": [
                {n: v for n, v in vars(one).items() if n != "called_from"} for one in found.own
            ],
            "libraries": [vars(one) for one in found.libraries],
            "exit_status": found.exit_status,
        }
        output.as_json(document, found.findings)
    else:
        # The summary goes to stderr, because it replaces the reports that JAX prints there.
        output.say(*_lines(found), stream=sys.stderr)
        output.print_findings(found.findings)
    return found.exit_status or int(call.options.strict and bool(found.own))


def _lines(found: Cycles) -> list[str]:
    lines: list[str] = []
    if not found.own and not found.exit_status:
        lines = [
            Prose(
                "conda-xla: in this run, the garbage collector freed no array that your code made."
            )
        ]
    elif found.own:
        count = output.count(len(found.own), "line")
        lines = [Prose(f"conda-xla: cycles held arrays from {count} of your code:"), ""]
        lines += [*(line for one in found.own for line in _describe(one)), "", ADVICE]
    if found.libraries:
        heading = Prose(
            "Made inside libraries (the cycle may be in the library, or in your code that keeps "
            "the library's result):"
        )
        lines += ["", heading, "", *(line for one in found.libraries for line in _describe(one))]
    return lines


def _describe(leaking: LeakingLine) -> list[str]:
    place = f"{leaking.file}:{leaking.line} in {leaking.function}" if leaking.file else "inside JAX"
    notes = [leaking.source[:200], leaking.called_from and f"called from {leaking.called_from}"]
    heading = f"  {place}: {output.count(leaking.count, 'array')}"
    return [heading, *(f"      {note}" for note in notes if note)]
