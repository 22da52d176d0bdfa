"""`program-run`: what was seen of the program, how it ended, and what that may have missed."""

import re
from dataclasses import replace

from conda_xla_env.common.processes import last_line
from conda_xla_env.diagnosis.causes import causes_in_log
from conda_xla_env.diagnosis.leads import lead_from_frames
from conda_xla_env.diagnosis.message_search import find_sightings
from conda_xla_env.diagnosis.results import FAIL, PASS, SKIP, WARN, Diagnosis, Observation, worst
from conda_xla_env.diagnosis.suspects import other_releases_of_jax
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.judge import Judge
from conda_xla_env.doctor.program.late_settings import late_settings
from conda_xla_env.doctor.program.recording import REPEATING, TIMED_OUT, Recording
from conda_xla_env.doctor.program.timeouts import after_a_timeout
from conda_xla_env.flags import XLA_FLAGS
from conda_xla_probes.program import events

_NEEDS_A_CARD = re.compile(r"cudnn|\bcuda\b|\bgpus?\b|interpret mode|triton|mosaic", re.IGNORECASE)
# The message of an assertion in numpy.testing starts on the next line.
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception)\b(?:: \n)?.*|^F\d{4} .*", re.MULTILINE)
# This starts what faulthandler prints. A fatal error of Python itself names a function next.
_FRAMES_OF_A_CRASH = re.compile(rb"Fatal Python error: (?!\w+: )")
_OF_THE_RELEASE = "compiler-fault"  # the id of the cause that another release of JAX may cure
NOTHING_SEEN = (
    "If the program does use JAX, check that it keeps PYTHONPATH: a script must add to that "
    "variable and not replace it, and Python must not run with -I or -E."
)
LATER = "What the program compiles later, such as an evaluation or other shapes, was not examined."
FAST_PATH = (
    "Repeated calls did not take JAX's faster path in C++, so that path was not examined. If the "
    "program fails without the doctor, add --fix and name the check program-run."
)
ONLY_UNWATCHED = (
    "That was the second run, unwatched and on the real backend. The watched run on the CPU did "
    "not fail."
)


def program_run(judge: Judge) -> tuple[Observation, Diagnosis]:
    """A setting that came too late may also be why the program failed."""
    seen, diagnosed = _how_it_ran(judge)
    if plain := judge.recordings.plain:
        seen, diagnosed = _with_the_plain_run(seen, plain, judge)
    findings, notes = late_settings(judge.recording, judge.context)
    status = worst([seen.status, WARN]) if findings else seen.status
    return replace(seen, status=status, findings=findings, notes=[*seen.notes, *notes]), diagnosed


def _how_it_ran(judge: Judge) -> tuple[Observation, Diagnosis]:
    recording = judge.recording
    calls = sum(computation.calls for computation in recording.computations.values())
    computations = wording.counted(len(recording.computations), "computation")
    seen = f"{computations} in {wording.counted(calls, 'call')}"
    notes = _not_watched(judge)
    if recording.zero_calls:
        zeros = wording.counted(recording.zero_calls, "call")
        notes.append(f"{zeros} got zeros as results, so what the program wrote is worthless.")
    if recording.exit_status:
        before = [f"Before that, it ran {seen}."] if recording.computations else []
        return failure_of(recording, judge, [*before, *notes])

    status, ending, missed = _ending(recording)
    if not recording.computations:
        status, seen = SKIP, "no computation was seen"
        missed = missed if recording.stop or recording.unsupported else NOTHING_SEEN
    elif recording.unsupported:
        status = WARN
    notes += [missed] if missed else []
    if status == PASS and calls > len(recording.computations):
        notes.append(FAST_PATH)
    has_ended_well = recording.stop is None
    observed = Observation(status, f"{seen}; {ending}", notes=notes, has_ended_well=has_ended_well)
    if recording.stop and recording.stop.reason == TIMED_OUT:
        return after_a_timeout(observed, recording, judge)
    return observed, Diagnosis()


def _with_the_plain_run(
    watched: Observation, plain: Recording, judge: Judge
) -> tuple[Observation, Diagnosis]:
    """A run that reaches the timeout is stuck only if the slower, watched run came to its end."""
    if plain.exit_status:
        seen, diagnosed = failure_of(plain, judge, [ONLY_UNWATCHED])
    elif plain.stop and watched.has_ended_well:
        summary = f"the program was stopped at the --timeout of {plain.seconds:g} s"
        stuck = Observation(WARN, summary, notes=[ONLY_UNWATCHED])
        seen, diagnosed = after_a_timeout(stuck, plain, judge)
    else:
        ending = f"had not failed after {plain.seconds:g} s" if plain.stop else "ran to its end"
        notes = [note for note in watched.notes if note != FAST_PATH]
        notes.append(f"Unwatched and on its real backend, the program {ending}.")
        return replace(watched, notes=notes), Diagnosis()
    return seen, replace(diagnosed, fails_only_unwatched=True)


def _not_watched(judge: Judge) -> list[str]:
    """On a JAX that the watcher was not written for, its errors would only confuse the reader."""
    problems, jax = judge.recording.unsupported, judge.context.facts.jax
    if problems and jax.is_before_the_catalog:
        problems = [f"that needs jax {jax.catalog.releases[0]} or later."]
    return [f"Part of the program could not be watched: {text}" for text in problems]


def _ending(recording: Recording) -> tuple[str, str, str]:
    """The status, how the program ended, and what that has missed."""
    stop = recording.stop
    if stop is None:
        return PASS, "the program ran to its end", ""
    if stop.reason == events.QUIET:
        ending = (
            f"stopped once nothing new was compiled for {recording.instructions.quiet_seconds:g} s"
        )
        return PASS, ending, f"{LATER} A larger --timeout waits longer."
    if stop.reason == TIMED_OUT:
        return WARN, f"stopped at the --timeout of {recording.seconds:g} s", LATER
    if stop.reason == REPEATING:
        ending = f"stopped because it kept compiling {stop.name} at {wording.line(stop.origin)}"
        return (
            WARN,
            ending,
            f"{LATER} The check program-compiles says what changes between the calls.",
        )
    ending = f"stopped before {stop.name} at {wording.line(stop.origin)}, which "
    if stop.reason == events.TOO_LARGE:
        ending += f"may take {wording.size(stop.bytes)} on this host"
    else:
        ending += "only a card can run"
    missed = "The rest of the program was not examined."
    if not recording.is_compile_only:
        missed += " With --compile-only, the program goes on with zeros as the results."
    return WARN, ending, missed


def failure_of(
    recording: Recording, judge: Judge, notes: list[str]
) -> tuple[Observation, Diagnosis]:
    log = recording.log.decode(errors="replace")
    own_output = _FRAMES_OF_A_CRASH.split(recording.log)[0]
    errors = [last_line(own_output) if own_output.strip() else "", *_EXCEPTION.findall(log)]
    error = errors[-1].replace("\n", "")[:300]
    status, summary = (
        FAIL,
        ": ".join(filter(None, [f"the program {recording.exit.failure}", error])),
    )
    is_silent_crash = (
        recording.exit.status < 0 and len(errors) == 1
    )  # its last line may be any line
    # A failure that the doctor's way of running may have caused is not the program's fault.
    if recording.zero_calls:
        status = WARN
        notes = [*notes, "The zeros of --compile-only may have caused this failure."]
    elif _lacks_a_card(recording, judge) and _NEEDS_A_CARD.search(error) and not is_silent_crash:
        status = WARN
        notes = [*notes, "The program seems to need a real card here. The rest was not examined."]
    if recording.exit.status < 0:
        notes = [*notes, *_own_flags(recording)]
    lead = lead_from_frames(find_sightings([recording.log]), judge.context)
    has_started = recording.computations or recording.digests or (lead and lead.is_outside_jax)
    seen = Observation(
        status,
        summary,
        log=log,
        failed_to_start="" if has_started else "the program",
        notes=notes,
        ending=recording.exit.failure or "",
    )
    causes = causes_in_log(seen, judge.context, judge.static) if status == FAIL else []
    if status != FAIL or any(cause.applies_here for cause in causes):
        return seen, Diagnosis(causes)
    possible = [one.id for cause in causes for one in cause.possible_causes]
    changes = other_releases_of_jax(judge.context) if _OF_THE_RELEASE in possible else ()
    is_an_assertion = error.startswith("AssertionError")
    symptoms = ("crash",) if changes else ("wrong", "slow") if is_an_assertion else ()
    if not (lead and lead.frames):
        return seen, Diagnosis(causes, changes=changes, symptoms=symptoms)
    return seen, Diagnosis(
        causes,
        advice=f"No cause is confirmed, so this is only a lead. {lead.frames}",
        changes=(*lead.changes, *changes),
        may_be_of_a_release=lead.has_a_package,
        symptoms=symptoms,
    )


def _lacks_a_card(recording: Recording, judge: Judge) -> bool:
    mode = recording.instructions.mode
    return not judge.context.uses_gpus if mode == events.PLAIN else mode != events.REPEAT


def _own_flags(recording: Recording) -> list[str]:
    """The causes of a crash are compared only with the settings that the program is given."""
    given = recording.given.get(XLA_FLAGS, "").split()
    left = (variables.get(XLA_FLAGS, "") for variables in recording.variables.values())
    own = dict.fromkeys(flag for text in left for flag in text.split() if flag not in given)
    advice = "A flag can cause a crash, and `bisect` cannot vary these, so try without them first."
    return [f"The program itself sets {' '.join(own)}. {advice}"] if own else []
