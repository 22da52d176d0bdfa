"""`program-run`: what was seen of the program, how it ended, and what that may have missed."""

from dataclasses import replace

from conda_xla_env.common.releases import in_range
from conda_xla_env.diagnosis.results import PASS, SKIP, WARN, Diagnosis, Observation, worst
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.failures import failure_of
from conda_xla_env.doctor.program.judge import Judge
from conda_xla_env.doctor.program.late_settings import late_settings
from conda_xla_env.doctor.program.own_settings import own_settings
from conda_xla_env.doctor.program.recording import REPEATING, TIMED_OUT, Recording
from conda_xla_env.doctor.program.setting_remedies import timely_assignments
from conda_xla_env.doctor.program.timeouts import after_a_timeout, has_a_waiting_callback
from conda_xla_env.effective.context import Context
from conda_xla_env.effective.cuda_builds import NEEDING_A_CARD
from conda_xla_probes.program import events

NOTHING_SEEN = (
    "If the program does use JAX, check that it keeps PYTHONPATH: a script must add to that "
    "variable and not replace it, and Python must not run with -I or -E."
)
LATER = "What the program compiles later, such as an evaluation or other shapes, was not examined."
FAST_PATH = (
    "The doctor changes how JAX makes repeated calls, which can hide a crash or a race. If the "
    "program fails without the doctor, add --fix and name the check program-run."
)
ONLY_ON_THE_CPU = (
    "The doctor has put the program on the CPU. A plain run asks for an accelerator that this "
    "machine lacks, and so needs JAX_PLATFORMS=cpu here."
)
ONLY_UNWATCHED = (
    "That was the second run, unwatched and on the real backend. The watched run on the CPU did "
    "not fail."
)
ALSO_UNWATCHED = "That was the second run, unwatched and on the real backend. Both runs failed."
ONLY_WATCHED = (
    "Only the unwatched run passes. The watch slows each call, which can break a limit on time. "
    "If the assertion is about a result, that result depends on the backend or on chance."
)


def program_run(judge: Judge) -> tuple[Observation, Diagnosis]:
    """A setting that is faulty or came too late may also be why the program failed."""
    seen, diagnosed = _how_it_ran(judge)
    if unwatched := judge.recordings.unwatched:
        if not judge.recording.exit_status:
            seen, diagnosed = _with_the_unwatched_run(seen, unwatched, judge)
        elif unwatched.exit_status is not None:
            seen, diagnosed = _after_a_failed_assertion(unwatched, judge)
    late, of_late = late_settings(judge.recording, judge.context)
    faulty, of_own = own_settings(judge.recording, judge.context)
    findings, notes = [*faulty, *late], [*of_own, *of_late]
    status = worst([seen.status, WARN]) if findings else seen.status
    return replace(seen, status=status, findings=findings, notes=[*seen.notes, *notes]), diagnosed


def _how_it_ran(judge: Judge) -> tuple[Observation, Diagnosis]:
    recording = judge.recording
    calls = sum(computation.calls for computation in recording.computations.values())
    computations = wording.counted(len(recording.computations), "computation")
    seen = f"{computations} in {wording.counted(calls, 'call')}" if calls else computations
    notes = [*_not_watched(judge), *_fewer_devices(judge)]
    if recording.zero_calls:
        zeros = wording.counted(recording.zero_calls, "call")
        notes.append(f"{zeros} got zeros as results, so what the program wrote is worthless.")
    if recording.exit_status:
        before = [f"Before that, it ran {seen}."] if recording.computations else []
        return failure_of(recording, judge, [*before, *notes])

    status, ending, missed = _ending(recording)
    if not recording.computations:
        status, seen = SKIP, "no computation was seen"
        has_seen_jax = recording.unsupported or recording.variables
        missed = missed if recording.stop or has_seen_jax else NOTHING_SEEN
    elif recording.unsupported:
        status = WARN
    notes += [missed] if missed else []
    if recording.variables and _cannot_start_here(judge.context, recording):
        notes.append(ONLY_ON_THE_CPU)
    if status == PASS and calls > len(recording.computations):
        notes.append(FAST_PATH)
    reason = recording.stop.reason if recording.stop else None
    observed = Observation(
        status,
        f"{seen}; {ending}",
        notes=notes,
        has_ended_well=reason is None,
        function_calls=None if recording.unsupported else recording.function_calls,
        was_cut_short=reason in (events.QUIET, TIMED_OUT, REPEATING),
    )
    if reason == TIMED_OUT:
        return after_a_timeout(observed, recording, judge)
    return observed, Diagnosis()


def _with_the_unwatched_run(
    watched: Observation, unwatched: Recording, judge: Judge
) -> tuple[Observation, Diagnosis]:
    """A long program reaches the timeout too. So the run is stuck only if the slower, watched run
    came to its end, or if a callback was waiting for JAX."""
    if unwatched.exit_status:
        seen, diagnosed = failure_of(unwatched, judge, [ONLY_UNWATCHED])
    elif unwatched.stop and (
        watched.has_ended_well or has_a_waiting_callback(unwatched.stacks(), judge.context)
    ):
        summary = f"the program was stopped at the --timeout of {unwatched.seconds:g} s"
        stuck = Observation(WARN, summary, notes=[ONLY_UNWATCHED])
        seen, diagnosed = after_a_timeout(stuck, unwatched, judge)
    else:
        ending = (
            f"had not failed after {unwatched.seconds:g} s" if unwatched.stop else "ran to its end"
        )
        notes = [note for note in watched.notes if note != FAST_PATH]
        notes.append(f"Unwatched and on its real backend, the program {ending}.")
        return replace(watched, notes=notes), Diagnosis()
    return seen, replace(diagnosed, needs_unwatched_runs=True)


def _after_a_failed_assertion(unwatched: Recording, judge: Judge) -> tuple[Observation, Diagnosis]:
    """The assertion may be about time, so only the unwatched run counts."""
    if unwatched.exit_status:
        seen, diagnosed = failure_of(unwatched, judge, [ALSO_UNWATCHED])
        return seen, replace(diagnosed, needs_unwatched_runs=True)
    summary = "the program ran to its end unwatched, but failed an assertion under the watch"
    return Observation(WARN, summary, notes=[ONLY_WATCHED], has_ended_well=True), Diagnosis()


def _cannot_start_here(context: Context, recording: Recording) -> bool:
    """Whether a plain run on this machine would insist on a GPU that is not there."""
    chooses_itself = timely_assignments(recording, "JAX_PLATFORMS")
    if context.gpus or context.other_accelerator or context.wants_cpu or chooses_itself:
        return False
    if platforms := context.environ.get("JAX_PLATFORMS"):
        return "cpu" not in platforms.lower().split(",")
    is_old = in_range(context.facts.version("jaxlib"), NEEDING_A_CARD)
    return bool(context.cuda_major and is_old)


def _not_watched(judge: Judge) -> list[str]:
    """On a JAX that the watcher was not written for, its errors would only confuse the reader."""
    problems, jax = judge.recording.unsupported, judge.context.facts.jax
    if problems and jax.is_before_the_catalog:
        problems = [f"that needs jax {jax.catalog.releases[0]} or later."]
    return [f"Part of the program could not be watched: {text}" for text in problems]


def _fewer_devices(judge: Judge) -> list[str]:
    """On a machine with GPUs, a plain run does not compute on its CPU devices either."""
    asked, cards = judge.recording.cpu_devices, judge.recording.instructions.cards
    if judge.context.gpus or not 0 < cards < asked:
        return []
    return [
        f"The settings ask for {asked} CPU devices, but jax.devices() gave the program "
        f"{wording.counted(cards, 'card')}. With `--card {judge.context.card.id}:{asked}` it gets "
        f"{asked}."
    ]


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
    missed = "The rest of the program was not examined."
    if stop.reason == events.NO_ZEROS:
        place = f"{stop.name} at {wording.line(stop.origin)}" if stop.name else "it could compute"
        return WARN, f"stopped before {place}, because --compile-only failed on this JAX", missed
    ending = f"stopped before {stop.name} at {wording.line(stop.origin)}, which "
    if stop.reason == events.TOO_LARGE:
        ending += f"may take {wording.size(stop.bytes)} on this host"
    else:
        ending += "only a card can run"
    if not recording.is_compile_only:
        missed += " With --compile-only, the program goes on with zeros as the results."
    return WARN, ending, missed
