"""What the verbs that edit a policy have in common."""

import os
import shlex
from collections.abc import Mapping, Sequence

from conda_xla_env.activation.merge import USERS_OWN
from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call
from conda_xla_env.findings import Finding
from conda_xla_env.lint import shell
from conda_xla_env.lint.variables import check_memory_settings, check_spelling


def conclude(
    call: Call,
    document: Mapping[str, object],
    lines: Sequence[str],
    remarks: Sequence[Finding] = (),
) -> int:
    """Reports a saved edit, with whatever stands between it and the next program."""
    survey = call.edited
    ours = survey.variables()
    doubts = survey.findings + check_spelling(ours) + check_memory_settings(survey.plan.environ)
    findings = [*remarks, *(finding._replace(severity="warning") for finding in doubts)]
    findings = [finding for finding in findings if finding.code != USERS_OWN]
    lines = list(lines)
    for finding in shell.check_shell(survey):
        if finding.code == "stale-state":
            lines.append(f"To apply it in this shell: {activation_command(call.prefix)}")
        elif finding.code == "not-wired":
            findings.append(finding)
    return output.finish(call, {"policy": call.policy_path, **document}, lines, findings)


def activation_command(prefix: str) -> str:
    if not os.path.isdir(f"{prefix}/conda-meta"):
        return f"source {shlex.quote(prefix + '/bin/activate')}"
    folder, name = os.path.split(prefix)
    if os.path.basename(folder) != "envs":
        name = "base" if os.path.isdir(f"{prefix}/condabin") else prefix
    return f"conda activate {shlex.quote(name)}"
