import argparse
import json
import time

from conda_xla_env import __version__
from conda_xla_env.cli.call import (
    Call,
    add_command_argument,
    add_job_options,
    add_preset_option,
    add_strict_option,
)
from conda_xla_env.cli.users_program import require_usable_policy
from conda_xla_env.common import files
from conda_xla_env.common.masking import masked_command
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.environment.description import describe_with_libraries
from conda_xla_env.lint.edited import check_written
from conda_xla_env.lint.verdict import Verdict, with_errors_of_the_policy_only
from conda_xla_env.trials.program import Program


def configure(parser: argparse.ArgumentParser) -> None:
    add_preset_option(
        parser, "Also apply the preset P, for this run only. You can repeat this option."
    )
    summary = (
        "Also apply this setting, for this run only. Write it as for the `set` command. You can "
        "repeat this option."
    )
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help=summary)
    add_job_options(parser)
    add_strict_option(
        parser,
        "Do not start the program if `check` has a warning about the settings, such as a known "
        "issue or a setting that cannot be applied.",
    )
    parser.add_argument(
        "--record",
        metavar="FILE",
        help="Before the program starts, save its command, profile, variables, package versions "
        "and GPUs to FILE as JSON.",
    )
    add_command_argument(parser)


def execute(call: Call) -> int:
    command = call.command
    effective = call.effective(pinned=True)
    asked = (
        [setting.key for setting in effective.extra.rules[0].settings] if effective.extra else []
    )
    verdict = Verdict(effective, for_a_job=True)
    # Without --strict, a job's log gets only the warnings about that job.
    findings = verdict.findings if call.options.strict else verdict.of_this_run
    findings = with_errors_of_the_policy_only(findings, effective)
    findings += check_written(effective, asked, "--set", "")
    require_usable_policy(effective, command[0], findings, strict=call.options.strict)
    if call.options.record:
        _record(call.options.record, command, effective)
    Program(command, effective).replace_this_process()


def _record(path: str, command: list[str], effective: EffectivePolicy) -> None:
    record = {
        "conda_xla_env": __version__,
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "command": masked_command(command),
        "profile": ",".join(effective.resolution.chosen_profiles) or None,
        **describe_with_libraries(effective.facts, effective.plan.environ),
    }
    files.save(path, json.dumps(record, indent=2) + "\n")
