"""How the user can give a setting to the program, in view of what sets it today."""

from collections.abc import Mapping

from conda_xla_env.common.errors import Error
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.recording import Recording
from conda_xla_env.effective.context import Context
from conda_xla_env.flags import SettingKey, template
from conda_xla_env.lint.shell_state import command_to_set
from conda_xla_env.policy import names
from conda_xla_env.policy.assignment import read_assignment
from conda_xla_probes.program import events


def set_command(context: Context, settings: Mapping[SettingKey, str]) -> str:
    """Empty if the policy would refuse a setting, or if the user's shell would override one."""
    words = [f"{names.unambiguous(key)}={template.escape(text)}" for key, text in settings.items()]
    try:
        for word in words:
            read_assignment(word, context.facts)
    except Error:
        return ""
    if any(map(context.effective.is_users_own, settings)):
        return ""
    return command_to_set(context.facts, *words)


def timely_assignments(recording: Recording, name: str) -> list[events.Assigned]:
    """The program's own assignments that took effect, and so override the policy."""
    assigned = [event for event in recording.history if isinstance(event, events.Assigned)]
    return [event for event in assigned if event.name == name and not event.missed]


def how_to_set(recording: Recording, context: Context, settings: Mapping[SettingKey, str]) -> str:
    """Each setting is changed where it is set today, and otherwise in the policy."""
    steps, for_the_policy = [], {}
    for key, value in settings.items():
        if own := timely_assignments(recording, key.name):
            steps.append(f"set {key.name.lower()} to {value} at {wording.line(own[-1].origin)}")
        elif set_command(context, {key: value}):
            for_the_policy[key] = value
        else:
            steps.append(f"run `export {key.name}={value}`")
    if for_the_policy:
        steps.append(f"run `{set_command(context, for_the_policy)}`")
    return wording.capitalized(", and ".join(steps)) + "."
