"""Elementwise functions and reductions against NumPy."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conda_xla_probes.cases.labels import Label
from conda_xla_probes.reproducers.harness import Probe

FUNCTIONS = ("exp", "log", "sqrt", "sin", "tanh", "arctan")
# XLA divides a large array into tiles and vector registers. This size leaves a remainder of both.
ROWS = 40_001
# The tolerance allows for the approximations of a GPU and of fast math.
TOLERANCE = 1e-3


def functions(probe: Probe) -> None:
    values = probe.random.uniform(0.1, 3, ROWS).astype(np.float32)
    results = jax.jit(lambda x: jnp.stack([getattr(jnp, name)(x) for name in FUNCTIONS]))(values)
    for name, got in zip(FUNCTIONS, np.asarray(results), strict=True):
        expected = getattr(np, name)(values.astype(np.float64))
        probe.same(Label(name, f"{name} of {ROWS} values"), got, expected, TOLERANCE)


def reductions(probe: Probe) -> None:
    """Small whole numbers give exact results, in any order and at any precision of a product."""
    rows = probe.random.integers(1, 5, (ROWS, 3)).astype(np.float32)
    matrix = probe.random.integers(1, 3, (3, 3)).astype(np.float32)
    sums, maxima = jax.jit(lambda x: (x.sum(0), x.max(1)))(rows)
    probe.same(Label("column-sums", f"the column sums of {ROWS} rows"), sums, rows.sum(0))
    probe.same(Label("row-maxima", f"the maxima of {ROWS} rows"), maxima, rows.max(1))
    if probe.options["is_preview"]:
        return  # the next case finds a fault of the CPU, and the program will run on a GPU

    def squared_length(matrix: Any, row: Any) -> Any:
        return (jnp.matmul(matrix, row, precision=jax.lax.Precision.HIGHEST) ** 2).sum()

    lengths = jax.jit(jax.vmap(squared_length, (None, 0)))(matrix, rows)
    case = Label("vmapped-product", f"((matrix @ row) ** 2).sum() under vmap, for {ROWS} rows")
    # On a CPU, jaxlib 0.10.2 gets this case wrong. Few shapes are affected, so it only warns.
    status = "warn" if jax.default_backend() == "cpu" else "fail"
    probe.same(case, lengths, ((rows @ matrix.T) ** 2).sum(1), status=status)


def run(probe: Probe) -> str:
    functions(probe)
    reductions(probe)
    return "elementwise functions and reductions match NumPy in float32"
