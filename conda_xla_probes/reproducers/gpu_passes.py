"""Programs as the GPU compiler has rewritten them, run on the CPU and compared with NumPy."""

import functools

import numpy as np

from conda_xla_probes.cases.array_cases import Batch, Case
from conda_xla_probes.cases.axis_cases import axis_cases
from conda_xla_probes.cases.ordering_cases import ordering_cases
from conda_xla_probes.cases.row_cases import DTYPES, SHAPES, reported_cases, row_cases, zeros_case
from conda_xla_probes.compiler.cardless import NEEDS_THE_CARD, Compiler, LoweredModule, first_line
from conda_xla_probes.compiler.cpu_execution import on_the_cpu
from conda_xla_probes.compiler.passes import first_wrong_pass, rewrites_of
from conda_xla_probes.reproducers.compiler_start import compiler_for
from conda_xla_probes.reproducers.harness import Probe, Skip

BATCHES = 8  # fewer and larger programs would compile more slowly


@functools.cache
def wide_cases() -> list[Case]:
    return [*axis_cases(), *row_cases(SHAPES[-1], "vmap", DTYPES[1:2]), *ordering_cases()]


def cases_of_batch(probe: Probe, number: int) -> list[Case]:
    """The option `only` lists case ids, and selects those cases from any reproducer."""
    if only := probe.options.get("only"):
        modes = ("eager", "unfused", "jit", "vmap")
        grid = [case for shape in SHAPES for mode in modes for case in row_cases(shape, mode)]
        known = [zeros_case("eager"), *reported_cases(), *grid, *axis_cases()]
        found = [c for c in known if any(one.id in only for s in c.samples for one in s.labels)]
        return found[number::BATCHES]
    reported = reported_cases() if number == 0 else []
    return [*reported, *wide_cases()[number::BATCHES]]


def lowered_batch(compiler: Compiler, batch: Batch) -> LoweredModule:
    shapes = [compiler.shaped(np.shape(array), array.dtype) for array in batch.arguments()]
    return compiler.lower(batch.function, shapes)


def pass_at_fault(compiler: Compiler, case: Case) -> str:
    batch = Batch([case])

    def is_right(program: str) -> bool:
        comparisons = batch.comparisons(on_the_cpu(program))
        return all(np.array_equal(got.astype(float), right) for _, _, got, right in comparisons)

    return first_wrong_pass(compiler, lowered_batch(compiler, batch), is_right)


def compare(probe: Probe, compiler: Compiler, cases: list[Case]) -> None:
    batch = Batch(cases)
    stages, error = rewrites_of(compiler, lowered_batch(compiler, batch))
    if not stages:
        return not_compiled(probe, compiler, cases, first_line(error))
    probe.if_it_dies(
        "skip",
        "the CPU's compiler crashes on a rewritten program, so that program cannot be checked",
    )
    is_traced = False
    for case, label, got, expected in batch.comparisons(on_the_cpu(stages[-1].program)):
        if not probe.same(label, got, expected):
            probe.amend(subject=case.family)
            if not is_traced:  # trace only one case, because tracing compiles once for each pass
                is_traced = True
                probe.amend(after_pass=pass_at_fault(compiler, case))
    probe.if_it_dies("error", "")
    return None


def not_compiled(probe: Probe, compiler: Compiler, cases: list[Case], error: str) -> None:
    """The check fails if a pass refuses one case, and it skips if nothing compiles."""
    if NEEDS_THE_CARD.search(error) or not rewrites_of(compiler, compiler.trivial_module()).stages:
        why = error or "its dump has no layout assignment"
        raise Skip(f"the compiler stops before its rewrites are done ({why}); see gpu-compile")
    if len(cases) == 1:
        probe.expect(cases[0].samples[0].labels[0], False, "that it compiles", error)
    else:
        compare(probe, compiler, cases[: len(cases) // 2])
        compare(probe, compiler, cases[len(cases) // 2 :])


def run(probe: Probe) -> str:
    compiler = compiler_for(probe)
    for number in probe.own_share(range(BATCHES)):
        if cases := cases_of_batch(probe, number):
            compare(probe, compiler, cases)
    return "indexing, sorts, scans, reductions and slices match NumPy once rewritten"
