import argparse
import json
import os
import signal
import sys
import time

from conda_xla_env import __version__, files
from conda_xla_env.cli import output
from conda_xla_env.cli.call import (
    Call,
    add_command_argument,
    add_job_options,
    add_preset_option,
    add_strict_option,
)
from conda_xla_env.effective_policy import EffectivePolicy
from conda_xla_env.environment.description import describe
from conda_xla_env.errors import Error
from conda_xla_env.findings import Finding
from conda_xla_env.lint.edited import check_written
from conda_xla_env.masking import masked_command


def configure(parser: argparse.ArgumentParser) -> None:
    add_preset_option(parser, "add this preset for this run")
    summary = "add this setting for this run, written as for `set`"
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=summary)
    add_job_options(parser)
    add_strict_option(parser, "refuse to run on a warning, such as a withheld setting")
    parser.add_argument(
        "--record", metavar="FILE", help="save the variables, versions and GPUs as JSON"
    )
    add_command_argument(parser)


def execute(call: Call) -> int:
    command = call.command
    effective = call.effective(pinned=True)
    asked = (
        [setting.key for setting in effective.extra.rules[0].settings] if effective.extra else []
    )
    findings = effective.findings + check_written(effective, asked, "--set", "")
    if effective.refuses_jobs or output.exit_status(call, findings):
        refusal = Finding(
            "refused", "error", f"{command[0]} was not started", "mend the above first"
        )
        return output.finish(call, {}, [], [*findings, refusal])
    output.print_findings(findings)
    environ = effective.child_environ()
    if call.options.record:
        _record(call.options.record, command, effective)

    sys.stderr.flush()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, environ)  # so its status and signals are our own
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", error)
        failure = Error(f"cannot run {command[0]!r} ({why})", "check its name and permissions")
        failure.exit_status = 127 if isinstance(error, FileNotFoundError) else 126
        raise failure from None


def _record(path: str, command: list[str], effective: EffectivePolicy) -> None:
    record = {
        "conda_xla_env": __version__,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "command": masked_command(command),
        **describe(effective.facts, effective.plan.environ),
    }
    files.save(path, json.dumps(record, indent=2) + "\n")
