import argparse
import functools
import os
import shlex
import tempfile
from collections.abc import Callable, Mapping
from typing import BinaryIO

from conda_xla_env import processes
from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call, add_command_argument, add_preset_option, positive
from conda_xla_env.cli.doctor import check_id
from conda_xla_env.culprits import trials
from conda_xla_env.culprits.search import Search
from conda_xla_env.culprits.suspects import Suspects
from conda_xla_env.doctor.checks import CHECKS, Reproducer
from conda_xla_env.doctor.patient import CHECK_SECONDS, Patient
from conda_xla_env.errors import UsageError
from conda_xla_env.survey import Survey

Attempt = Callable[[Mapping[str, str], BinaryIO], str | None]


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--check", metavar="ID", help="run this reproducer of the doctor in place of CMD")
    add("--repeat", type=int, default=1, metavar="N", help="a set passes only if N runs do")
    add("--timeout", type=positive, metavar="S", help="a run that takes longer has failed")
    add("--logs", metavar="DIR", help="where each run's output goes (default: a temporary folder)")
    add_preset_option(parser, "add this preset's settings")
    add_command_argument(parser)


class Runs:
    def __init__(
        self, call: Call, attempt: Attempt, suspects: Suspects, show: Callable[[str], None]
    ) -> None:
        self.attempt, self.suspects, self.show, self.repeat = (
            attempt,
            suspects,
            show,
            call.options.repeat,
        )
        if call.options.logs:
            os.makedirs(call.options.logs, exist_ok=True)
        self.folder = tempfile.mkdtemp(prefix="conda-xla-bisect-", dir=call.options.logs)
        self.count = 0
        self.last_failure = ""

    def fails(self, names: list[str]) -> bool:
        for _ in range(self.repeat):
            self.count += 1
            self.show(f"run {self.count}, with {len(names)} of {len(self.suspects.names)} settings")
            with open(f"{self.folder}/{self.count:03}.log", "wb") as log:
                settings = "".join(f"#   {self.suspects.text_of(name)}\n" for name in names)
                log.write(os.fsencode(f"# {output.count(len(names), 'setting')}\n{settings}"))
                failure = self.attempt(self.suspects.environ_with(names), log)
                log.write(os.fsencode(f"\n# {failure or 'passed'}\n"))
            if failure:
                self.last_failure = failure
                return True
        return False


def execute(call: Call) -> int:
    if call.options.repeat < 1:
        raise UsageError("--repeat takes a count from 1 up")
    survey = Survey(call.prefix, call.environ, presets=call.presets)
    suspects = Suspects(survey)
    attempt = _attempt(call, survey)
    output.print_findings(survey.resolution.findings)
    processes.interrupt_on_termination()

    culprits: list[str] = []
    with output.status_line() as show:
        runs = Runs(call, attempt, suspects, show)
        search = Search(suspects.names, runs.fails)
        try:
            if not runs.fails(suspects.names):
                outcome, lines = (
                    "never-fails",
                    [
                        "It passes with all the settings, so there is nothing to find.",
                        "For a race, try --repeat N. JAX's compilation cache is off in these runs.",
                    ],
                )
            elif not suspects.names or runs.fails([]):
                outcome, lines = (
                    "always-fails",
                    [f"It also fails with no settings ({runs.last_failure}), so none is at fault."],
                )
            else:
                culprits = search.run()
                outcome, lines = "found", _verdict(call, culprits, search, runs)
        except KeyboardInterrupt:
            outcome = "interrupted"
            left = ", ".join(search.suspects + search.needed)
            lines = [f"Interrupted. The culprits, if there are any, are among: {left}"]
    document = {
        "outcome": outcome,
        "culprits": culprits,
        "suspects": search.suspects + search.needed if outcome == "interrupted" else culprits,
        "removal": suspects.removal(culprits, call.program, _target_option(call)),
        "runs": runs.count,
        "logs": runs.folder,
    }
    output.finish(
        call, document, [*lines, f"{output.count(runs.count, 'run')}; logs are in {runs.folder}"]
    )
    return {"found": 0, "interrupted": 130}.get(outcome, 1)


def _attempt(call: Call, survey: Survey) -> Attempt:
    options = call.options
    if options.check is None:
        return functools.partial(
            trials.run_command, call.runnable(survey.child_environ()), options.timeout
        )
    if options.command:
        raise UsageError("give --check ID or a command, not both")
    name = check_id(options.check)
    if not isinstance(CHECKS[name], Reproducer):
        raise UsageError(
            f"{name} is a static check, which names the setting itself; run `doctor {name}`"
        )
    return functools.partial(
        trials.run_check, Patient(survey, seconds=options.timeout or CHECK_SECONDS), name
    )


def _verdict(call: Call, culprits: list[str], search: Search, runs: Runs) -> list[str]:
    suspects, how = runs.suspects, runs.last_failure
    which = "this setting" if len(culprits) == 1 else f"these {len(culprits)} settings together"
    lines = [f"It fails with {which}, of {len(suspects.names)} ({how}):"]
    for name in culprits:
        lines += [f"  {suspects.text_of(name)}", f"      from {suspects.origin_of(name)}"]
    lines += ["", "To take it out:" if len(culprits) == 1 else "To take them out (one is enough):"]
    lines += [
        f"  {command}" for command in suspects.removal(culprits, call.program, _target_option(call))
    ]
    if search.fails([name for name in suspects.names if name not in culprits]):
        lines += ["It fails without them too, so there is a second cause; bisect again afterwards."]
    return [*lines, ""]


def _target_option(call: Call) -> str:
    if call.options.name:
        return f"-n {shlex.quote(call.options.name)} "
    return f"-p {shlex.quote(call.prefix)} " if call.options.prefix else ""
