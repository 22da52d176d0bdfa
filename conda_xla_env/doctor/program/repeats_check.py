"""`program-repeats`: the first call that differs between two runs on the real backend."""

from conda_xla_env.common.findings import PROGRAM
from conda_xla_env.diagnosis.results import FAIL, PASS, SKIP, Diagnosis, Observation, finding
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.failures import failure_of
from conda_xla_env.doctor.program.judge import Judge
from conda_xla_env.doctor.program.recording import Recording
from conda_xla_env.doctor.program.run_check import NOTHING_SEEN
from conda_xla_probes.program.events import Digested

ON_THE_HOST = (
    "The cause is on the host, before that line. Look for a generator with no seed, the time, the "
    "order of a set or of files, or a file that the first run wrote."
)
ON_THE_DEVICE = (
    f"The cause is on the device. `{PROGRAM} preset add deterministic` asks XLA for repeatable "
    "results, and program-determinism lists the scatters."
)
IN_A_CALLBACK = "The cause is a host callback of that computation, or else it is on the device."


def program_repeats(judge: Judge) -> tuple[Observation, Diagnosis]:
    assert judge.recordings.repeats
    first, second = runs = judge.recordings.repeats
    for number, run in enumerate(runs, 1):
        if run.exit_status:
            return failure_of(run, judge, [f"That was run {number} of 2."])
    if unsupported := first.unsupported or second.unsupported:
        return Observation(SKIP, f"the calls could not be watched: {unsupported[0]}"), Diagnosis()
    if not first.digests or not second.digests:
        return Observation(SKIP, "no computation was seen", notes=[NOTHING_SEEN]), Diagnosis()

    device, compared = first.digests[-1].device, 0
    is_whole = not (first.stop or second.stop)
    processes = [_by_process(run) for run in runs]
    for ours, theirs in zip(*processes, strict=False):
        for number, (one, other) in enumerate(zip(ours, theirs, strict=False), 1):
            if difference := _difference(one, other):
                return _failure(
                    one,
                    f"call {number}, {one.name} at {wording.line(one.origin)}, {difference[0]}",
                    difference[1],
                )
            compared += 1
    if is_whole and len(first.digests) != len(second.digests):
        problem = f"one run made {len(first.digests)} calls, and the other {len(second.digests)}"
        return _failure(first.digests[-1]._replace(origin=""), problem, ON_THE_HOST)
    summary = f"{wording.counted(compared, 'call')} had the same inputs and results in two runs"
    notes = [] if is_whole else ["The runs were stopped early, so later calls were not compared."]
    if device.startswith("cpu"):
        notes.append(
            "The runs were on the CPU, so they say nothing about a GPU's atomic operations."
        )
    return Observation(PASS, summary, device=device, notes=notes), Diagnosis()


def _by_process(recording: Recording) -> list[list[Digested]]:
    """Processes that run side by side may start in any order, so their first calls sort them."""
    calls: dict[int, list[Digested]] = {}
    for call in recording.digests:
        calls.setdefault(call.pid, []).append(call)
    return sorted(calls.values(), key=lambda own: [(c.origin, c.name, c.inputs) for c in own[:8]])


def _difference(one: Digested, other: Digested) -> tuple[str, str] | None:
    """What differs, and where the cause is."""
    if (one.name, one.origin) != (other.name, other.origin):
        return f"is {other.name} at {wording.line(other.origin)} in the second run", ON_THE_HOST
    if one.inputs != other.inputs:
        return "gets different inputs in two runs", ON_THE_HOST
    if one.outputs != other.outputs:
        cause = IN_A_CALLBACK if one.has_callbacks else ON_THE_DEVICE
        return "gives different results for equal inputs", cause
    return None


def _failure(call: Digested, problem: str, cause: str) -> tuple[Observation, Diagnosis]:
    found = finding(FAIL, problem)._replace(origin=call.origin)
    return Observation(
        FAIL, problem, [found], call.device, notes_show_the_findings=True
    ), Diagnosis(advice=cause)
