"""A module as the GPU compiler's passes rewrite it, and the first pass that makes it wrong."""

import bisect
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from conda_xla_probes.compiler.cardless import NO_SUCH_OPTION, Compiler, LoweredModule

LAYOUTS = "layout-assignment"  # the CPU cannot run what comes after this pass
# Generating machine code takes most of the time, and nothing reads that code. On new releases, this
# option makes the compilation fail just before that step.
STOP_EARLY = {"xla_gpu_require_complete_aot_autotune_results": True}
PARTITIONING = "spmd-partitioning"
STAGE = re.compile(r"\.\d{4}\..*\.after_(.+)\.before_(.+)\.txt")


class Stage(NamedTuple):
    after_pass: str
    program: str


class Rewrites(NamedTuple):
    stages: list[Stage]  # empty if the compiler stopped before the first of them
    error: str  # an error after the last stage does not matter


def rewrites_of(compiler: Compiler, lowered: LoweredModule, passes: str = LAYOUTS) -> Rewrites:
    """The program around each pass that matches `passes`, until layouts are assigned."""
    # A dump that leaves out large constants still parses, and would then look like a wrong pass.
    options = {"xla_dump_hlo_pass_re": passes, "xla_dump_large_constants": True}
    log_size = os.fstat(2).st_size
    compilation = compiler.compile(lowered, **options, **STOP_EARLY)
    if NO_SUCH_OPTION in compilation.error:
        compilation = compiler.compile(lowered, **options)
    else:
        with suppress(OSError):
            os.ftruncate(2, log_size)  # the early stop logs every kernel, so drop those lines
    stages = []
    for name, text in compilation.dump.items():
        if stage := STAGE.search(name):
            if stage[1] == LAYOUTS:
                break
            stages.append(Stage(stage[1], text))
    return Rewrites(stages, compilation.error)


def first_wrong_pass(
    compiler: Compiler, lowered: LoweredModule, is_right: Callable[[str], bool]
) -> str:
    """Searches by halves, since each look costs a compilation. It assumes that a program stays
    wrong. The result is empty if no pass is seen to turn a right program into a wrong one."""
    stages = rewrites_of(compiler, lowered, ".*").stages
    # Only once the program is partitioned over its cards can the CPU run it.
    names = [stage.after_pass for stage in stages]
    stages = stages[names.index(PARTITIONING) :] if PARTITIONING in names else stages
    at = bisect.bisect_left(stages, True, key=lambda stage: not is_right(stage.program))
    return stages[at].after_pass if 0 < at < len(stages) else ""
