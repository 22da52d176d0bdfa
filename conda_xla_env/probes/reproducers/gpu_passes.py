"""Programs as the GPU compiler has rewritten them, run on the CPU and compared with NumPy."""

import functools
import os
import re
from contextlib import suppress

import numpy as np
from array_cases import Batch, Case, Sample
from axis_cases import axis_cases
from cardless import (
    NEEDS_THE_CARD,
    NO_SUCH_OPTION,
    Compilation,
    Compiler,
    compiler_for,
    first_line,
    on_the_cpu,
)
from harness import Probe, Skip
from ordering_cases import ordering_cases
from row_cases import DTYPES, SHAPES, reported_cases, row_cases, zeros_case

PARTS = 8
LAYOUTS = "layout-assignment"
# Machine code is most of the time, and is not read. On new releases this fails just before it.
STOP_EARLY = {"xla_gpu_require_complete_aot_autotune_results": True}
STAGE = re.compile(r"\.\d{4}\..*\.after_(.+)\.before_(.+)\.txt")


@functools.cache
def wide_cases() -> list[Case]:
    return [*axis_cases(), *row_cases(SHAPES[-1], "vmap", DTYPES[1:2]), *ordering_cases()]


def chosen_cases(probe: Probe, part: int) -> list[Case]:
    """With `only`, those of any reproducer that have one of these labels."""
    if only := probe.options.get("only"):
        modes = ("eager", "unfused", "jit", "vmap")
        grid = [case for shape in SHAPES for mode in modes for case in row_cases(shape, mode)]
        known = [zeros_case("eager"), *reported_cases(), *grid, *axis_cases()]
        found = [c for c in known if any(label in only for s in c.samples for label in s.labels)]
        return found[part::PARTS]
    return [*reported_cases() * (part == 0), *wide_cases()[part::PARTS]]


def compiled(compiler: Compiler, batch: Batch, passes: str) -> Compilation:
    shapes = [compiler.shaped(np.shape(array), array.dtype) for array in batch.arguments()]
    # A dump that leaves out large constants still parses, and would then look like a wrong pass.
    options = {"xla_dump_hlo_pass_re": passes, "xla_dump_large_constants": True}
    log_size = os.fstat(2).st_size
    compilation = compiler.compile(batch.function, shapes, **options, **STOP_EARLY)
    if NO_SUCH_OPTION in compilation.error:
        return compiler.compile(batch.function, shapes, **options)
    with suppress(OSError):
        os.ftruncate(2, log_size)  # that stop logs every kernel
    return compilation


def stages(compilation: Compilation) -> list[tuple[str, str]]:
    """Each dumped pass before layouts are assigned, and the program after it."""
    found = []
    for name, text in compilation.dump.items():
        if stage := STAGE.search(name):
            if stage[1] == LAYOUTS:
                break
            found.append((stage[1], text))
    return found


def is_right(batch: Batch, program: str) -> bool:
    comparisons = batch.comparisons(on_the_cpu(program))
    return all(np.array_equal(got.astype(float), right) for _, _, got, right in comparisons)


def first_wrong_pass(compiler: Compiler, case: Case) -> str:
    batch = Batch([case])
    seen: set[str] = set()
    for name, program in stages(compiled(compiler, batch, ".*")):
        if program not in seen and not is_right(batch, program):
            return name if seen else ""
        seen.add(program)
    return ""


def compare(probe: Probe, compiler: Compiler, cases: list[Case]) -> None:
    batch = Batch(cases)
    compilation = compiled(compiler, batch, LAYOUTS)  # an error after that pass does not matter
    if not (rewritten := stages(compilation)):
        return not_compiled(probe, compiler, cases, first_line(compilation.error))
    probe.if_it_dies(
        "skip", "the CPU's compiler crashes on a rewritten program, so it is not judged"
    )
    is_traced = False
    for case, label, got, expected in batch.comparisons(on_the_cpu(rewritten[-1][1])):
        if not probe.same(label, got, expected):
            probe.amend(subject=case.family)
            if not is_traced:  # that takes a compilation for each pass
                is_traced = True
                probe.amend(after_pass=first_wrong_pass(compiler, case))
    probe.if_it_dies("error", "")
    return None


def not_compiled(probe: Probe, compiler: Compiler, cases: list[Case], error: str) -> None:
    """A failure where a pass refuses one case, and a skip where nothing compiles."""
    identity = Case("", lambda a: a + 1, [Sample(("",), (np.zeros(4, np.float32),), None)])
    if NEEDS_THE_CARD.search(error) or not stages(compiled(compiler, Batch([identity]), LAYOUTS)):
        why = error or "its dump has no layout assignment"
        raise Skip(f"the compiler stops before its rewrites are done ({why}); see gpu-compile")
    if len(cases) == 1:
        probe.expect(cases[0].samples[0].labels[0], False, "that it compiles", error)
    else:
        compare(probe, compiler, cases[: len(cases) // 2])
        compare(probe, compiler, cases[len(cases) // 2 :])


def run(probe: Probe) -> str:
    compiler = compiler_for(probe)
    for part in probe.parts_to_run(PARTS):
        if cases := chosen_cases(probe, part):
            compare(probe, compiler, cases)
    return "indexing, sorts, scans, reductions and slices match NumPy once rewritten"
