"""Why the user's program failed, and what `--fix` may try on it."""

import re
from dataclasses import replace

from conda_xla_env.common.processes import last_line
from conda_xla_env.diagnosis.causes import causes_in_log
from conda_xla_env.diagnosis.leads import ONLY_A_LEAD, lead_from_frames
from conda_xla_env.diagnosis.message_search import find_sightings
from conda_xla_env.diagnosis.package_changes import Change
from conda_xla_env.diagnosis.results import FAIL, WARN, Cause, Diagnosis, Observation
from conda_xla_env.diagnosis.suspects import other_releases_of_jax
from conda_xla_env.diagnosis.tracebacks import IGNORED_ERROR, frames_in
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.computing_libraries import changes_of, computing_libraries
from conda_xla_env.doctor.program.judge import Judge, flags_set_by
from conda_xla_env.doctor.program.late_settings import start_of_the_backend
from conda_xla_env.doctor.program.recording import Recording
from conda_xla_env.flags.issues import known_issues
from conda_xla_env.lint.known_issues import exposures
from conda_xla_probes.program import events

_OF_A_CARD = re.compile(
    r"cudnn|\bcuda\b|\bgpus?\b|interpret mode|triton|mosaic|\bpinned_host", re.I
)
# These errors come from Python alone, so a card would get them too.
_ALSO_ON_A_CARD = re.compile(r"\blowering\b|shared memory|cannot import name|No module named 'jax")
_PROPERTY_OF_A_CARD = re.compile(r"\.(compute_capability|core_count|memory_stats)\b")
# After a colon, the message goes on in the next line, as it does in numpy.testing.
_EXCEPTION = re.compile(
    r"^[\w.]*(?:Error|Exception|(?:Deprecation|Future)Warning)(?=:|$)(?:.*: ?\n+)?.*|^F\d{4} .*",
    re.MULTILINE,
)
# This starts what faulthandler prints. A fatal error of Python itself names a function next.
_FRAMES_OF_A_CRASH = re.compile(rb"Fatal Python error: (?!\w+: )")
# A traceback that ends in the code that watches the program, and not at a call of JAX's function.
_RAISED_BY_THE_DOCTOR = re.compile(
    r'/conda_xla_probes/[^"\n]*", line .*\n(?!.*\breal\().*\n(?: +[~^]+\n)?[\w.]*Error\b.*\s*\Z'
)
ENDS_IN_THE_DOCTOR = (
    "The traceback ends in the doctor's own code, which watches the program. If the program works "
    "without the doctor, the fault is conda-xla's."
)
_TOO_LATE = "set-too-late"  # the id of the cause that the start of the backend explains
_OF_THE_RELEASE = "compiler-fault"  # the id of the cause that another release of JAX may cure


def failure_of(
    recording: Recording, judge: Judge, notes: list[str]
) -> tuple[Observation, Diagnosis]:
    log = recording.log.decode(errors="replace")
    own_output = _FRAMES_OF_A_CRASH.split(recording.log)[0]
    raised = _EXCEPTION.findall(re.sub(f"(?m){IGNORED_ERROR.pattern}.*", "", log))
    errors = [last_line(own_output) if own_output.strip() else "", *raised]
    error = re.sub(r" *\n[ \n]*", " ", errors[-1])[:300]
    status = FAIL
    summary = ": ".join(filter(None, [f"the program {recording.exit.failure}", error]))
    # The last line before such a crash may be about anything.
    is_silent_crash = recording.exit.status < 0 and len(errors) == 1
    # A failure that the doctor's way of running may have caused is not the program's fault.
    if recording.zero_calls:
        status = WARN
        notes = [*notes, "The zeros of --compile-only may have caused this failure."]
    elif _lacks_a_card(recording, judge) and _needs_a_card(error, log) and not is_silent_crash:
        status = WARN
        notes = [*notes, "The program seems to need a real card here. The rest was not examined."]
    if _RAISED_BY_THE_DOCTOR.search(log):
        notes = [*notes, ENDS_IN_THE_DOCTOR]
    if recording.exit.status < 0:
        notes = [*notes, *_note_on_own_flags(recording)]
    lead = lead_from_frames(find_sightings([recording.log]), judge.context)
    has_started = recording.computations or recording.digests or (lead and lead.is_outside_jax)
    seen = Observation(
        status,
        summary,
        log=log,
        failed_to_start="" if has_started else "the program",
        notes=notes,
        ending=recording.exit.failure or "",
        function_calls=None if recording.is_unwatched else recording.function_calls,
    )
    causes = causes_in_log(seen, judge.context, judge.static) if status == FAIL else []
    worded = [one for one in known_issues() if one.raised_with and one.id in (c.id for c in causes)]
    settings = {name for issue in worded for name in issue.settings}
    start = start_of_the_backend(recording) if any(c.id == _TOO_LATE for c in causes) else []
    survived = [_as_a_note(cause) for cause in causes if cause.was_survived]
    causes = [cause for cause in causes if not cause.was_survived]
    seen = replace(seen, notes=[*start, *_lines_that_set(settings, recording), *notes, *survived])
    if status != FAIL or any(cause.applies_here for cause in causes):
        return seen, Diagnosis(causes)
    possible = [one.id for cause in causes for one in cause.possible_causes]
    changes = other_releases_of_jax(judge.context) if _OF_THE_RELEASE in possible else ()
    is_an_assertion = error.startswith("AssertionError")
    symptoms = ("crash",) if changes else ("wrong", "slow") if is_an_assertion else ()
    known = _cures_of_known_issues(judge) if changes or (lead and lead.has_a_package) else ()
    if not (lead and lead.frames):
        return seen, Diagnosis(causes, changes=(*known, *changes), symptoms=symptoms)
    libraries = computing_libraries(recording, judge.context) if lead.is_of_a_test else []
    return seen, Diagnosis(
        causes,
        advice="" if worded else ONLY_A_LEAD + lead.frames,
        changes=(*known, *changes_of(libraries, judge.context), *lead.changes, *changes),
        libraries=[library.name for library in libraries],
        may_be_of_a_release=lead.has_a_package,
        symptoms=symptoms,
    )


def _as_a_note(survived: Cause) -> str:
    what = " ".join(survived.here) if survived.applies_here else survived.message
    return f"The program has also printed an error that did not end it: {what}"


def _lines_that_set(settings: set[str], recording: Recording) -> list[str]:
    """If a library makes a setting, the line is the user's import or call of that library."""
    assigned = (event for event in recording.history if isinstance(event, events.Assigned))
    lines = (
        f"{wording.line(one.origin)} sets {one.name.lower() if one.is_option else one.name} to "
        f"{one.value}."
        for one in assigned
        if one.name in settings and one.value and not one.missed
    )
    return [*dict.fromkeys(lines)][: wording.MOST_NAMED]


def _cures_of_known_issues(judge: Judge) -> tuple[Change, ...]:
    """These are tried first, because a smaller step may end at a release with the same issue."""
    issues = (exposed.issue for exposed in exposures(judge.context.in_effect))
    return tuple(tuple(issue.install) for issue in issues if issue.install and not issue.gpu_only)


def _needs_a_card(error: str, log: str) -> bool:
    frames = frames_in(log, {})
    is_of_an_object = frames and error.startswith(("AttributeError", "TypeError"))
    if is_of_an_object and _PROPERTY_OF_A_CARD.search(frames[-1].code):
        return True
    return bool(_OF_A_CARD.search(error)) and not _ALSO_ON_A_CARD.search(error)


def _lacks_a_card(recording: Recording, judge: Judge) -> bool:
    mode = recording.instructions.mode
    return not judge.context.uses_gpus if recording.is_unwatched else mode != events.REPEAT


def _note_on_own_flags(recording: Recording) -> list[str]:
    """The causes of a crash are compared only with the settings that the program is given."""
    own = dict.fromkeys(f for pid in recording.variables for f in flags_set_by(recording, pid))
    advice = "A flag can cause a crash, and `bisect` cannot vary these, so try without them first."
    return [f"The program itself sets {' '.join(own)}. {advice}"] if own else []
