"""The doctor's options, and the checks that they choose."""

import argparse

from conda_xla_env.cli.call import (
    Call,
    add_job_options,
    add_preset_option,
    add_strict_option,
    positive,
)
from conda_xla_env.common.errors import UsageError
from conda_xla_env.common.locations import ENVIRONMENT
from conda_xla_env.doctor.checks import CHECKS, check_id, is_static, program_checks_among
from conda_xla_env.effective.context import CHECK_SECONDS
from conda_xla_env.environment.cards import DEFAULT_CARD, cards


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "checks",
        nargs="*",
        metavar="CHECK",
        help="Run only these checks. By default, all checks run. --list names them.",
    )
    parser.set_defaults(command=[])
    parser.usage = "%(prog)s [CHECK ...] [OPTION ...] [-- CMD]"
    own_program = parser.add_argument_group(
        "your own program",
        "Put a command after --, as in `-- python train.py`. The doctor runs it once on the CPU, "
        "and judges its memory, its results and its scatters for the GPU that --card names. The "
        "program really runs, and writes its files as usual. It is stopped after --timeout "
        "seconds, or once it has computed for a twelfth of that time and compiled nothing new. "
        "To learn whether it compiles to a GPU's machine code, name the check program-gpu-compile. "
        "To learn whether two runs give equal results, name the check program-repeats.",
    )
    own_program.add_argument(
        "--compile-only",
        action="store_true",
        help="Do not run large computations, and give the program zeros as their results. A job "
        "that is too large for this machine can then be judged, but whatever it writes is "
        "worthless.",
    )
    add(
        "--list",
        action="store_true",
        help="List the checks and what each check tests, without running them.",
    )
    add(
        "--static",
        action="store_true",
        help="Run only the quick checks, which run no computation in JAX.",
    )
    add(
        "--require-gpu",
        action="store_true",
        help="Fail if JAX cannot use a GPU. By default, the checks that need a GPU are then "
        "skipped.",
    )
    add(
        "--fix",
        action="store_true",
        help="If a change of settings makes a failed check pass, write that change into the "
        "policy. If a package is at fault, try other releases in a copy of the environment, which "
        "uses the network, and print the command that cures it. No real package is changed. If "
        "you name program-run, a program that passes also runs unwatched on its real devices.",
    )
    add(
        "--with",
        dest="requirements",
        action="append",
        default=[],
        metavar="SPEC",
        help="Examine a throw-away copy of the environment in which a package is changed, as in "
        "--with jax==0.7.1, and say what differs from today. This uses the network. Your program "
        "runs twice: in the environment and in the copy. You can repeat this option.",
    )
    add(
        "--junit",
        metavar="FILE",
        help="Also write the results to FILE as JUnit XML, which CI systems can show.",
    )
    add(
        "--markdown",
        metavar="FILE",
        help="Also write a bug report to FILE, with a script that reproduces each failure.",
    )
    add(
        "--timeout",
        type=positive,
        default=CHECK_SECONDS,
        metavar="S",
        help="Wait at most S seconds for each check, and for your program. "
        "The search for a setting at fault has the "
        "same limit, and so has the wait for all ranks to connect (default: %(default)g).",
    )
    add_preset_option(
        parser, "Run the checks as if the policy also had the preset P. You can repeat this option."
    )
    add(
        "--local",
        dest="layer",
        action="store_const",
        const=ENVIRONMENT,
        help="With --fix, write into the policy file of this environment, even if the "
        "environment uses a project's policy.",
    )
    add_job_options(parser)
    add(
        "--card",
        metavar="NAME[:COUNT]",
        help=f"Act as if this machine had COUNT GPUs of the model NAME: {', '.join(cards())}. "
        f"By default, the doctor compiles for the visible GPUs, or else for one {DEFAULT_CARD}.",
    )
    add_strict_option(parser)
    cluster = parser.add_argument_group(
        "jobs with several processes",
        "Start the doctor once for each rank (process) of the job. Under srun or mpirun, you "
        "need only --distributed.",
    )
    cluster.add_argument(
        "--distributed",
        action="store_true",
        help="Run the checks on every rank, compare the settings of the ranks, and test that the "
        "ranks can exchange data.",
    )
    cluster.add_argument(
        "--coordinator",
        metavar="HOST:PORT",
        help="Use this address for rank 0. Rank 0 listens there, and the other ranks connect to "
        "it.",
    )
    cluster.add_argument(
        "--rank", type=int, metavar="R", help="Give the rank of this process, counted from 0."
    )
    cluster.add_argument(
        "--size", type=int, metavar="N", help="Give the number of processes in the job."
    )


def is_check(word: str) -> bool:
    return all(name.lower().replace("_", "-") in CHECKS for name in word.split(","))


def named_checks(call: Call) -> list[str]:
    return [check_id(name) for names in call.options.checks for name in names.split(",")]


def chosen_checks(call: Call) -> list[str]:
    options, named = call.options, named_checks(call)
    of_programs = program_checks_among([*CHECKS])
    wanted = set(named) or {name for name in CHECKS if options.list or name not in of_programs}
    if options.command:
        wanted = _chosen_for_a_program(call, named)
    elif not options.list and (options.compile_only or wanted & of_programs.keys()):
        what = "--compile-only" if options.compile_only else min(wanted & of_programs.keys())
        raise UsageError(
            f"{what} needs your program", "add it after --, as in `-- python train.py`"
        )
    if options.static:
        wanted = {name for name in wanted if is_static(name)}
        if not wanted:
            raise UsageError("--static leaves none of those checks", "leave out --static")
    if options.require_gpu or options.distributed:
        wanted.add("driver" if options.static else "backend")
    return [name for name in CHECKS if name in wanted]


def _chosen_for_a_program(call: Call, named: list[str]) -> set[str]:
    options = call.options
    for option in ("static", "distributed"):
        if getattr(options, option):
            raise UsageError(f"--{option} does not go with a program", "leave out one of the two")
    if options.compile_only and "program-repeats" in named:
        raise UsageError("program-repeats needs real results", "leave out --compile-only")
    wanted = set(named) or set(filter(is_static, CHECKS))
    if not program_checks_among(named):
        wanted |= {n for n, check in program_checks_among([*CHECKS]).items() if check.runs_unasked}
    if program_checks_among([*wanted]).keys() - {"program-repeats"}:
        wanted.add("program-run")  # it says what the other checks have covered
    return wanted
