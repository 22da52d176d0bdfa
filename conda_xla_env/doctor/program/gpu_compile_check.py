"""`program-gpu-compile`: whether XLA can compile the program to the card's machine code.

A failure may only mean that the card is missing, so it is a warning unless a setting causes it.
"""

from dataclasses import replace

from conda_xla_env.diagnosis.causes import causes_in_log
from conda_xla_env.diagnosis.results import (
    FAIL,
    PASS,
    SKIP,
    WARN,
    Diagnosis,
    Observation,
    Result,
    finding,
    skipped,
)
from conda_xla_env.diagnosis.suspects import other_releases_of_jax
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.judge import Judge, LeftOut, left_out_notes
from conda_xla_env.doctor.program.recording import Computation
from conda_xla_env.doctor.program.saved_remedies import remedy_for
from conda_xla_env.flags.issues import issue_named

ID, MODULE = "program-gpu-compile", "saved_machine_code"
NOT_TIMED = "No kernel was run or timed, and on a card the autotuner may choose other kernels."
CPUS_BRANCH = "If the program chooses its code by the backend, the CPU's branch was judged."
MAY_NEED_THE_CARD = "A compilation without a card can also fail where one with a card would not."


def program_gpu_compile(judge: Judge) -> tuple[Observation, Diagnosis]:
    if why := judge.obstacle():
        return skipped(why), Diagnosis()
    left_out = []
    # The program's own functions are the likeliest to fail, and the first failure ends the check.
    for computation in sorted(judge.computations, key=lambda c: c.compiled.is_operation):
        if computation.compiled.problem.startswith("NotImplementedError"):
            return _not_lowered(computation, judge)
        judge.on_step(f"compiling {computation.title} for the {judge.context.card.title}")
        seen = judge.ask(MODULE, computation, judge.options_for(computation))
        if seen.status == SKIP or seen.failed_to_start:
            left_out.append(LeftOut(computation, f"it does not compile here: {seen.summary}"))
        elif seen.status != PASS:
            return _not_compiled(computation, seen, judge)
    compiled = wording.counted(len(judge.computations) - len(left_out), "computation")
    summary = f"the GPU compiler made machine code for {compiled}"
    if left_out:
        summary = f"{wording.counted(len(left_out), 'computation')} could not be judged; {summary}"
    notes = [*left_out_notes(left_out), NOT_TIMED, CPUS_BRANCH]
    status = SKIP if left_out else PASS
    return Observation(status, summary, (), judge.device, notes=notes), Diagnosis()


def _not_lowered(computation: Computation, judge: Judge) -> tuple[Observation, Diagnosis]:
    problem = f"JAX has no GPU version of an operation in {_place(computation)}"
    remedy = issue_named("no-lowering").remedy
    found = finding(WARN, problem, got=computation.compiled.problem, remedy=remedy)
    newer = (f"jax>{judge.context.facts.version('jax')}",)
    found = found._replace(origin=computation.compiled.origin, changes=(newer,))
    seen = Observation(WARN, problem, [found], judge.device, leading=found, notes=[CPUS_BRANCH])
    return seen, Diagnosis()


def _not_compiled(
    computation: Computation, seen: Observation, judge: Judge
) -> tuple[Observation, Diagnosis]:
    context = judge.context_of(computation)
    problem = f"the GPU compiler fails on {_place(computation)}"
    cure = None
    if not seen.is_stuck:  # or else each trial would take the whole --timeout
        failed = Result(ID, replace(seen, summary=problem))
        cure = remedy_for(failed, judge, computation, MODULE, judge.options_for(computation)).cure
    is_of_a_setting = bool(cure and cure.at_fault)
    status = FAIL if is_of_a_setting else WARN
    found = finding(status, problem, got=seen.findings[0].got if seen.findings else seen.summary)
    changes = () if is_of_a_setting else other_releases_of_jax(context)
    found = found._replace(origin=computation.compiled.origin, changes=changes)
    causes = [one for one in causes_in_log(seen, context, judge.static) if not one.open_causes]
    notes = [] if is_of_a_setting or causes else [MAY_NEED_THE_CARD]
    observed = Observation(
        status, problem, [found], judge.device, log=seen.log, leading=found, notes=notes
    )
    advice = "" if cure or causes else "Another release of jax may compile it."
    return observed, Diagnosis(causes, cure, advice)


def _place(computation: Computation) -> str:
    return f"{computation.title} at {wording.line(computation.compiled.origin)}"
