"""Tries remedies on a saved computation, without running the program again."""

from dataclasses import replace

from conda_xla_env.diagnosis.results import Diagnosis, Result
from conda_xla_env.doctor.declarations import Options, Reproducer
from conda_xla_env.doctor.program.judge import Judge, judging_environment
from conda_xla_env.doctor.program.recording import Computation
from conda_xla_env.doctor.remedies import RemedySearch


def remedy_for(
    result: Result, judge: Judge, computation: Computation, module: str, options: Options
) -> Diagnosis:
    """`module` and `options` are those of the reproducer that has failed on the computation."""
    judge.on_step(f"trying the known remedies for {result.id}")
    judge.close()
    check = Reproducer("", module, lambda context: [options], environments=(judging_environment,))
    context = judge.context_of(computation)
    diagnosed = RemedySearch(context.seconds).with_remedy(context, check, result).diagnosed
    if cure := diagnosed.cure:
        own = {flag.lstrip("-").partition("=")[0]: flag for flag in judge.own_flags(computation)}
        names = [text.lstrip("-").partition("=")[0] for text in cure.at_fault]
        at_fault = [
            f"{own[name]} (set by your program)" if name in own else text
            for name, text in zip(names, cure.at_fault, strict=True)
        ]
        cure = replace(cure, at_fault=at_fault)
        if not judge.keeps_the_policys_flags(computation):
            cure = replace(cure, obstacle="your program sets XLA_FLAGS itself, so change it there")
    return replace(diagnosed, cure=cure)
