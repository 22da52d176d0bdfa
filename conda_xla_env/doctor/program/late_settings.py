"""The settings that the program made after JAX had read them, and what made JAX read them."""

from collections.abc import Iterator
from typing import NamedTuple

from conda_xla_env.common.findings import Finding
from conda_xla_env.diagnosis.results import WARN, finding
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.recording import Recording
from conda_xla_env.doctor.program.setting_remedies import set_command, timely_assignments
from conda_xla_env.effective.context import Context
from conda_xla_env.flags import (
    SYNONYMS,
    XLA_FLAGS,
    SettingKey,
    flag_key,
    grammar,
    values,
    variable_key,
    variables,
)
from conda_xla_env.flags.fold import final_value
from conda_xla_probes.program import events

GUIDE = "https://docs.jax.dev/en/latest/config_options.html"
# The doctor gives these its own values, so the process cannot tell what a plain run would have.
REPLACED_BY_THE_DOCTOR = (
    *("JAX_PLATFORMS", "JAX_PLATFORM_NAME", "JAX_NUM_CPU_DEVICES", "CUDA_VISIBLE_DEVICES"),
)


class Late(NamedTuple):
    assigned: events.Assigned
    reached: events.Reached | None  # None if the doctor got into the process after that moment
    settings: dict[SettingKey, str]  # those that the assignment would have changed
    reaches_a_child: bool


def late_settings(recording: Recording, context: Context) -> tuple[list[Finding], list[str]]:
    """The warnings, and notes on the assignments that may be meant for a child process."""
    findings, notes = {}, {}
    for late in late_assignments(recording, context):
        place = late.assigned.name, late.assigned.origin  # several processes may run that line
        if late.reaches_a_child:
            notes[place] = (
                f"{wording.capitalized(_problem(late))}. A child process that started later did "
                "get it, so this is a fault only if it was meant for the program itself."
            )
        else:
            found = finding(
                WARN, _problem(late), remedy=remedy(late, recording, context), link=GUIDE
            )
            findings[place] = found._replace(setting=place[0], origin=place[1])
    return [*findings.values()], [*notes.values()]


def late_assignments(recording: Recording, context: Context) -> Iterator[Late]:
    """Only the last assignment to a name counts, since a program may put the old value back."""
    last: dict[tuple[int, str], events.Assigned] = {}
    reached: dict[tuple[int, str], events.Reached] = {}
    passed_on: set[events.Assigned] = set()
    for event in recording.history:
        match event:
            case events.Assigned():
                last[event.pid, event.name] = event
            case events.ChildStarted():
                inherited = (a for a in last.values() if event.variables.get(a.name) == a.value)
                passed_on.update(assigned for assigned in inherited if not assigned.is_option)
            case events.Reached():
                reached[event.pid, event.moment] = event
                # A backend that starts again reads its settings again, but XLA's flags stay.
                last = {
                    key: a
                    for key, a in last.items()
                    if (a.pid, a.missed) != (event.pid, event.moment) or a.name == XLA_FLAGS
                }
    # Only a line that puts a copy of all variables back can assign the doctor's own value.
    restoring = {a.origin for a in last.values() if a.value == events.OFF_FOR_THE_DOCTOR}
    for assigned in (a for a in last.values() if a.origin not in restoring):
        if assigned.missed and (settings := _changed_by(assigned, recording, context)):
            moment = reached.get((assigned.pid, assigned.missed))
            yield Late(assigned, moment, settings, assigned in passed_on)


def _changed_by(
    assigned: events.Assigned, recording: Recording, context: Context
) -> dict[SettingKey, str]:
    name, value, in_effect = assigned.name, assigned.value, assigned.in_effect
    if value is None:
        return {}
    if name == XLA_FLAGS:
        return _changed_flags(in_effect or "", value, context)
    known = context.facts.jax.entries
    if assigned.missed == events.IMPORT and known and name not in known:
        return {}  # this option has no variable, so an earlier assignment would do nothing either
    if name in REPLACED_BY_THE_DOCTOR:
        own = timely_assignments(recording, name)
        in_effect = own[-1].value if own else context.environ.get(name)
    if in_effect is None and name in SYNONYMS:
        in_effect = recording.variables.get(assigned.pid, {}).get(SYNONYMS[name])
    if in_effect is None and (variable := variables.described(name)):
        in_effect = variable.default
    if in_effect is None and name.startswith("JAX_"):
        in_effect = ""
    is_same = in_effect is not None and _meaning(in_effect, name) == _meaning(value, name)
    return {} if is_same else {variable_key(name): value}


def _meaning(text: str, name: str) -> str | float:
    word = {"true": "1", "false": "0"}.get(values.respell(values.SWITCH, text).lower(), text)
    try:
        return float(word)
    except ValueError:
        return word if name.endswith(("_DIR", "_TO")) else word.lower()


def _changed_flags(old: str, new: str, context: Context) -> dict[SettingKey, str]:
    old, new, jaxlib = grammar.inlined(old), grammar.inlined(new), context.facts.jaxlib.or_newest()
    return {
        flag_key(token.name): "true" if token.value is None else token.value
        for token in grammar.live_tokens(new)
        if token.name
        and final_value(token.name, new, jaxlib) != final_value(token.name, old, jaxlib)
    }


def _problem(late: Late) -> str:
    assigned, reached = late.assigned, late.reached
    what = wording.listed(grammar.write_setting(*setting) for setting in late.settings.items())
    if assigned.is_option:
        what = f"the option {assigned.name.lower()}"
    problem = f"{wording.line(assigned.origin)} sets {what} too late for JAX in that process"
    return f"{problem}: {_what_came_first(assigned.missed, reached)}"


def _what_came_first(moment: str, reached: events.Reached | None) -> str:
    event = "imported JAX" if moment == events.IMPORT else "started JAX's backend"
    if reached is None:
        return f"an earlier line had {event}"
    if not reached.package:
        return f"{wording.line(reached.origin)} had {event}"
    return (
        f"the import of {reached.package} at {wording.line(reached.origin)} had {event}, at "
        f"{wording.line(reached.inner_origin)}"
    )


def start_of_the_backend(recording: Recording) -> list[str]:
    """For a call that JAX has refused because the backend had started."""
    reached = (one for one in recording.history if isinstance(one, events.Reached))
    starts = (_what_came_first(one.moment, one) for one in reached if one.moment != events.IMPORT)
    return [f"Before that call, {text}." for text in dict.fromkeys(starts)]


def remedy(late: Late, recording: Recording, context: Context) -> str:
    assigned, reached = late.assigned, late.reached
    first = (
        "the first import of JAX" if assigned.missed == events.IMPORT else "the first use of JAX"
    )
    above = wording.line(reached.origin) if reached and reached.origin else first
    move = f"move {wording.line(assigned.origin)} above {above}."
    # An earlier line of the program that sets the same variable may override the policy.
    is_overridden = timely_assignments(recording, assigned.name)
    command = "" if is_overridden else set_command(context, late.settings)
    return f"Run `{command}`, or {move}" if command else wording.capitalized(move)
