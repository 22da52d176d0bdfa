"""Where a program was when its time ran out, and what may have held it there."""

from dataclasses import replace

from conda_xla_env.diagnosis.causes import causes_in_log
from conda_xla_env.diagnosis.leads import place_in_words
from conda_xla_env.diagnosis.results import WARN, Diagnosis, Observation
from conda_xla_env.diagnosis.suspects import other_releases_of_jax
from conda_xla_env.diagnosis.tracebacks import Frame, frames_after
from conda_xla_env.doctor.program.judge import Judge

MOST_PLACES = 3
_OF_A_HANG = ("fork", "collective-waits")  # the ids of warnings that may explain a timeout
_COMPILING = "XLA was compiling. A Python loop under jit is unrolled, and lax.scan avoids that."
_JOINING = (
    "It was waiting for the other processes of its job. `doctor --distributed` on each rank finds "
    "a rank that is missing or cannot be reached."
)
_COMPUTING = "It was running a computation, or waiting for the result of one."
# The end of a file's path, the start of a function's name, and what a process does there.
_ACTIVITIES = (
    ("_src/compiler.py", "backend_compile", _COMPILING),
    ("_src/distributed.py", "", _JOINING),
    ("interpreters/pxla.py", "__call__", _COMPUTING),
    ("_src/array.py", "", _COMPUTING),
    ("_src/api.py", "try_to_block", _COMPUTING),
    ("_src/api.py", "block_until_ready", _COMPUTING),
)


def after_a_timeout(seen: Observation, judge: Judge) -> tuple[Observation, Diagnosis]:
    recording, context = judge.recording, judge.context
    logged = replace(seen, log=recording.log.decode(errors="replace"))
    causes = causes_in_log(logged, context, judge.static, tests_startup=True)
    diagnosed = Diagnosis([cause for cause in causes if cause.id in _OF_A_HANG])
    if recording.silent_seconds < recording.seconds / 2:
        return seen, diagnosed  # the program was making progress, so its place says nothing
    stacks = [frames_after(text, context.stack.installed) for text in recording.stacks()]
    places = {place_in_words("A process was", s): _activity(s[-1]) for s in stacks if s}
    notes = [f"It began no computation in its last {recording.silent_seconds:.0f} s."]
    notes += [f"{place} {activity}".strip() for place, activity in places.items()][:MOST_PLACES]
    if not diagnosed.causes and {_COMPILING, _COMPUTING} & {*places.values()}:
        advice = "If this step is usually quick, another release of jax may cure it."
        diagnosed = Diagnosis(advice=advice, changes=other_releases_of_jax(context))
    return replace(seen, status=WARN, notes=[*notes, *seen.notes]), diagnosed


def _activity(frame: Frame) -> str:
    found = (
        activity
        for path, function, activity in _ACTIVITIES
        if frame.library == "jax" and frame.path.endswith(path)
        if frame.function.startswith(function)
    )
    return next(found, "")
