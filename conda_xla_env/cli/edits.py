"""What the verbs that edit a policy have in common."""

from collections.abc import Mapping, Sequence

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call
from conda_xla_env.common import locations
from conda_xla_env.common.findings import Finding
from conda_xla_env.environment.target import activation_command
from conda_xla_env.lint import shell_state
from conda_xla_env.lint.verdict import Verdict

_LAYER_OPTIONS = {
    locations.ENVIRONMENT: "--local",
    locations.USER: "--user",
    locations.SITE: "--site",
}


def place(call: Call) -> str:
    return f"the profile {call.profile} of {call.policy_path}" if call.profile else call.policy_path


def place_options(call: Call) -> list[str]:
    """The options that make another edit go to the same place."""
    layer = [_LAYER_OPTIONS[call.options.layer]] if call.options.layer else []
    return layer + (["--profile", call.profile] if call.profile else [])


def doubts(call: Call) -> list[Finding]:
    """Warnings about the edited policy. They are never errors, because the edit succeeded."""
    verdict = Verdict(call.edited)
    # The edit has nothing to do with a fault in a variable that only the user's shell sets.
    ours = {key.name for key in call.edited.plan.words}
    of_variables = verdict.variables + verdict.platforms
    findings = [f for f in of_variables if f.setting in ours or f.code == "cancelled"]
    return [
        finding._replace(severity="warning")
        for finding in verdict.policy + findings + verdict.memory + verdict.known_issues
        if finding.code != "unknown-profile"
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
        elif finding.code in ("not-wired", "inherited-state"):
            findings.append(finding)
    return output.finish(call, {"policy": call.policy_path, **document}, lines, findings)
