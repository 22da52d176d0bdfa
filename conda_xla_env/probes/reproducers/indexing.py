"""Indexed updates and gathers against NumPy. https://github.com/jax-ml/jax/issues/27796

Values are small whole numbers, zeros among them, so every result is exact in every dtype.
"""

from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from harness import Probe

SHAPES = ((4,), (37, 3), (4099,))
DTYPES = (np.int32, np.float32, jnp.bfloat16)
UFUNCS: dict[str, np.ufunc] = {"add": np.add, "min": np.minimum, "max": np.maximum}
OPERATIONS = ("set", *UFUNCS, "gather")
PATTERNS = ("unique", "repeated", "out-of-range")


def with_jax(base: Any, indices: Any, updates: Any) -> list[Any]:
    at = base.at[indices]
    updated = [getattr(at, operation)(updates, mode="drop") for operation in OPERATIONS[:-1]]
    return [*updated, at.get(mode="fill", fill_value=-1)]


def with_numpy(base: Any, indices: Any, updates: Any) -> list[Any]:
    inside = (indices >= -len(base)) & (indices < len(base))
    results = [base.copy() for _ in OPERATIONS]
    results[0][indices[inside]] = updates[inside]
    for result, ufunc in zip(results[1:], UFUNCS.values(), strict=False):
        ufunc.at(result, indices[inside], updates[inside])
    results[-1][:] = -1
    results[-1][inside] = base[indices[inside]]
    return results


def inputs(shape: tuple[int, ...]) -> tuple[Any, Any, Any]:
    """One row for each pattern."""
    size, random = shape[0], np.random.default_rng(shape)
    repeated = random.integers(0, max(size // 4, 2), size)
    stray = random.integers(-2 * size, 2 * size, size)
    stray[:2] = size, -size - 1
    indices = np.stack([random.permutation(size), repeated, stray]).astype(np.int32)
    # Which of two updates to one place wins is undefined, so each place has one value.
    updates = random.integers(0, 5, shape)[indices % size]
    return random.integers(0, 5, (len(PATTERNS), *shape)), indices, updates


def reported_case(probe: Probe) -> None:
    def copy_by_index(a: Any) -> Any:
        return jnp.zeros_like(a).at[jnp.arange(4)].set(a)

    a = np.array([1, 2, 0, 0], np.int32)
    for mode, function in (("eager", copy_by_index), ("jit", jax.jit(copy_by_index))):
        probe.same(f"zeros_like(a).at[arange(4)].set(a), {mode}", function(jnp.asarray(a)), a)


def with_primitives(base: Any, places: Any, updates: Any) -> list[Any]:
    """The operations alone, as eager mode leaves them once it has wrapped negative indices."""
    lax, window = jax.lax, tuple(range(1, base.ndim))
    scatters = (lax.scatter, lax.scatter_add, lax.scatter_min, lax.scatter_max)
    by_row = lax.ScatterDimensionNumbers(window, (0,), (0,))
    updated = [scatter(base, places, updates, by_row, mode="drop") for scatter in scatters]
    rows, size = lax.GatherDimensionNumbers(window, (0,), (0,)), (1, *base.shape[1:])
    return [*updated, lax.gather(base, places, rows, size, mode="fill", fill_value=-1)]


def results_by_pattern(mode: str, bases: Any, indices: Any, updates: Any) -> list[Any]:
    """Compiling is the cost, so one program serves all dtypes and patterns."""
    operations = with_primitives if mode == "unfused" else with_jax
    if mode == "unfused":
        indices = np.where(indices < 0, indices + indices.shape[1], indices)[..., None]

    def in_each_dtype(bases: Any, indices: Any, updates: Any) -> Any:
        return [operations(b, indices, u) for b, u in zip(bases, updates, strict=True)]

    def by_row(tree: Any) -> list[Any]:
        return [jax.tree.map(itemgetter(row), tree) for row in range(len(PATTERNS))]

    if mode == "vmap":
        return by_row(jax.device_get(jax.jit(jax.vmap(in_each_dtype))(bases, indices, updates)))
    function = in_each_dtype if mode == "eager" else jax.jit(in_each_dtype)
    return [function(*jax.device_put(row)) for row in by_row((bases, indices, updates))]


def compare(probe: Probe, shape: tuple[int, ...], mode: str, dtypes: tuple[Any, ...]) -> None:
    base, indices, updates = inputs(shape)
    by_pattern = results_by_pattern(
        mode, [base.astype(t) for t in dtypes], indices, [updates.astype(t) for t in dtypes]
    )
    for row, pattern in enumerate(PATTERNS):
        expected = with_numpy(base[row], indices[row], updates[row])
        for dtype, results in zip(dtypes, by_pattern[row], strict=True):
            array = f"{np.dtype(dtype)}{list(shape)}"
            for operation, got, wanted in zip(OPERATIONS, results, expected, strict=True):
                probe.same(f"{operation}, {pattern} indices, {array}, {mode}", got, wanted)


def run(probe: Probe) -> str:
    # Eager mode compiles each operation apart, so most of its kernels are compiled in batches.
    parts = [(SHAPES[0], "eager", DTYPES[:1])]
    parts += [(shape, mode, DTYPES) for mode in ("vmap", "jit") for shape in SHAPES]
    parts += [(shape, "unfused", DTYPES[shape == SHAPES[0] :]) for shape in SHAPES[::-1]]
    for number, part in enumerate(parts):
        if probe.options.get("part", number) == number:
            if number == 0:
                reported_case(probe)
            compare(probe, *part)
    return "set, add, min, max and gather match NumPy"
