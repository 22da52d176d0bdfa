"""What the verbs that edit a policy have in common."""

from collections.abc import Mapping, Sequence

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call
from conda_xla_env.common.findings import USERS_OWN, Finding
from conda_xla_env.environment.target import activation_command
from conda_xla_env.flags import advice
from conda_xla_env.lint import shell_state
from conda_xla_env.lint.environment import check_settings
from conda_xla_env.lint.jax_variables import check_memory_settings


def place(call: Call) -> str:
    return f"the profile {call.profile} of {call.policy_path}" if call.profile else call.policy_path


def doubts(call: Call) -> list[Finding]:
    """Warnings about the edited policy. They are never errors, because the edit succeeded."""
    effective = call.edited
    keys, jaxlib = effective.plan.words, effective.facts.jaxlib
    ours = {key.name for key in keys}
    findings = [f for f in check_settings(effective) if f.setting in ours or f.code == "cancelled"]
    flags = [key.name for key in keys if key.is_xla_flag and key.name in (jaxlib.entries or {})]
    findings += filter(None, (advice.for_dead_flag(name, jaxlib) for name in flags))
    return [
        finding._replace(severity="warning")
        for finding in effective.findings + findings + check_memory_settings(effective.plan.environ)
        if finding.code not in (USERS_OWN, "unknown-profile")
    ]


def conclude(
    call: Call,
    document: Mapping[str, object],
    lines: Sequence[str],
    remarks: Sequence[Finding] = (),
    *,
    is_saved: bool = True,
) -> int:
    """Reports an edit, and what the user must still do before the edit takes effect."""
    findings, lines = list(dict.fromkeys([*remarks, *doubts(call)])), list(lines)
    for finding in shell_state.check_shell(call.edited):
        if finding.code == "stale-state" and is_saved and not call.profile:
            command = activation_command(call.prefix, call.environ)
            lines.append(f"To apply it in this shell: {command}")
        elif finding.code == "not-wired":
            findings.append(finding)
    return output.finish(call, {"policy": call.policy_path, **document}, lines, findings)
