"""Indexed updates and gathers against NumPy, on the device that JAX uses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax

from conda_xla_probes.cases.array_cases import Batch, Case
from conda_xla_probes.cases.axis_cases import axis_cases
from conda_xla_probes.cases.row_cases import DTYPES, SHAPES, reported_cases, row_cases, zeros_case
from conda_xla_probes.reproducers.harness import Probe


def compare(probe: Probe, cases: list[Case], is_eager: bool = False) -> None:
    batch = Batch(cases)
    function = batch.function if is_eager else jax.jit(batch.function)
    for _, label, got, expected in batch.comparisons(
        lambda *arrays: jax.device_get(function(*jax.device_put(arrays)))
    ):
        probe.same(label, got, expected)


def fused_and_unfused(shape: tuple[int, ...], unfused_dtypes: tuple[Any, ...]) -> list[Case]:
    """Both kinds of case go into one program, so that their common kernels are compiled once."""
    return [*row_cases(shape, "jit"), *row_cases(shape, "unfused", unfused_dtypes)]


def run(probe: Probe) -> str:
    smallest, larger = SHAPES[0], SHAPES[1:]
    # Eager mode compiles each operation separately, which is slow. So most of its kernels are
    # tested through the "unfused" cases, which compile as one program.
    parts: list[Callable[[], list[Case]]] = [
        lambda: [zeros_case("eager"), *row_cases(smallest, "eager", DTYPES[:1])],
        *(partial(row_cases, shape, "vmap") for shape in larger),
        *(partial(fused_and_unfused, shape, DTYPES) for shape in larger),
        partial(fused_and_unfused, smallest, DTYPES[1:]),
        lambda: [*reported_cases(), *row_cases(smallest, "vmap")],
    ]
    for number in probe.own_share(range(len(parts))):
        compare(probe, parts[number](), is_eager=number == 0)
        if jax.default_backend() != "cpu":  # these cases look for faults of the GPU compiler
            compare(probe, axis_cases()[number :: len(parts)])
    return "set, add, min, max and gather match NumPy"
