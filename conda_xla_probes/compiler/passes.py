"""A module as the GPU compiler's passes rewrite it, and the first pass that makes it wrong."""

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
    """Empty if the program is right after every pass, or is wrong before the first pass."""
    seen: set[str] = set()
    for name, program in rewrites_of(compiler, lowered, ".*").stages:
        if program not in seen and not is_right(program):
            return name if seen else ""
        seen.add(program)
    return ""
