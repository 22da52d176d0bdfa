"""What every verb does before it runs a user's program."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call
from conda_xla_env.common.findings import Finding
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.trials.program import Program


def prepared_program(call: Call, effective: EffectivePolicy) -> Program:
    """Checks the program and the policy, for a verb that runs the program in trials."""
    program = Program(call.command, effective)
    program.require_executable()
    require_usable_policy(effective, program.words[0])
    return program


def attached(program: Program, call: Call) -> Program:
    """The program keeps our stdin and stdout, unless our stdout is for the JSON document or the
    program's output is hidden."""
    stdout = sys.stderr.fileno() if call.wants_json else None
    stdout = subprocess.DEVNULL if call.hides_program_output else stdout
    return replace(program, is_attached=True, stdout=stdout)


def pass_on_stderr(data: bytes) -> None:
    sys.stderr.buffer.write(data)
    sys.stderr.buffer.flush()


def require_usable_policy(
    effective: EffectivePolicy,
    what: str,
    findings: Sequence[Finding] | None = None,
    *,
    strict: bool = False,
) -> None:
    """Prints the findings, which by default are the policy's own, or raises if `what` must not
    start under that policy."""
    findings = effective.findings if findings is None else findings
    if effective.refuses_jobs or any(finding.is_error or strict for finding in findings):
        raise output.RefusalError(what, findings)
    output.print_findings(findings)
