"""The reported faults of indexing, and a full grid of updates and gathers of whole rows.

Values are small whole numbers, zeros among them, so every result is exact in every dtype.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conda_xla_probes.cases.array_cases import GATHERS, UPDATES, Case, Sample
from conda_xla_probes.cases.labels import Label, label_id

SHAPES = ((4,), (37, 3), (4099,))
DTYPES = (np.int32, np.float32, jnp.bfloat16)
UFUNCS: dict[str, np.ufunc] = {"add": np.add, "min": np.minimum, "max": np.maximum}
OPERATIONS = ("set", *UFUNCS, "gather")
PATTERNS = ("unique", "repeated", "out-of-range")


def zeros_case(mode: str) -> Case:
    """https://github.com/jax-ml/jax/issues/27796"""
    a = np.array([1, 2, 0, 0], np.int32)
    sample = Sample(
        (Label(f"zeros/{mode}", f"zeros_like(a).at[arange(4)].set(a), {mode}"),), (a,), a
    )
    return Case(UPDATES, lambda a: jnp.zeros_like(a).at[jnp.arange(4)].set(a), [sample])


def reported_cases() -> list[Case]:
    """These cases use floats. Sums of integers are already deterministic, so XLA does not
    rewrite them."""
    rows = np.array([[1, 2, 3, 4], [10, 20, 30, 40]], np.float32)
    one_past_the_end = np.array([[0, 4, 1, 2], [0, 1, 2, 3]], np.int32)
    dropped = [[1, 3, 4, 0], [10, 20, 30, 40]]
    spill = Sample(
        (Label("spill/vmap", "an index past the end, under vmap"),),
        (rows, one_past_the_end),
        dropped,
    )
    # https://github.com/openxla/xla/issues/34870
    tables = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    columns = np.array([[0, 3, 3, 1], [3, 0, 2, 2]], np.int32)
    summed = Sample(
        (Label("columns/vmap", "at[:, i].add, under vmap"),),
        (tables, columns),
        tables @ np.eye(4)[columns],
    )
    return [
        zeros_case("jit"),
        Case(UPDATES, jax.vmap(lambda a, i: jnp.zeros_like(a).at[i].add(a)), [spill]),
        Case(UPDATES, jax.vmap(lambda a, i: jnp.zeros_like(a).at[:, i].add(a)), [summed]),
    ]


def by_indexing(operation: str, base: Any, indices: Any, updates: Any) -> Any:
    if operation == "gather":
        return base.at[indices].get(mode="fill", fill_value=-1)
    return getattr(base.at[indices], operation)(updates, mode="drop")


def by_primitive(operation: str, base: Any, places: Any, updates: Any) -> Any:
    """Only the primitive, which eager mode runs after it has wrapped negative indices."""
    lax, window = jax.lax, tuple(range(1, base.ndim))
    if operation == "gather":
        rows, size = lax.GatherDimensionNumbers(window, (0,), (0,)), (1, *base.shape[1:])
        return lax.gather(base, places, rows, size, mode="fill", fill_value=-1)
    scatter = lax.scatter if operation == "set" else getattr(lax, f"scatter_{operation}")
    return scatter(
        base, places, updates, lax.ScatterDimensionNumbers(window, (0,), (0,)), mode="drop"
    )


def by_numpy(operation: str, base: Any, indices: Any, updates: Any) -> Any:
    inside = (indices >= -len(base)) & (indices < len(base))
    result = base.copy()
    if operation == "gather":
        result[:] = -1
        result[inside] = base[indices[inside]]
    elif operation == "set":
        result[indices[inside]] = updates[inside]
    else:
        UFUNCS[operation].at(result, indices[inside], updates[inside])
    return result


def row_inputs(shape: tuple[int, ...]) -> tuple[Any, Any, Any]:
    """One row for each pattern."""
    size, random = shape[0], np.random.default_rng(shape)
    repeated = random.integers(0, max(size // 4, 2), size)
    stray = random.integers(-2 * size, 2 * size, size)
    stray[:2] = size, -size - 1
    indices = np.stack([random.permutation(size), repeated, stray]).astype(np.int32)
    # Which of two updates to one place wins is undefined, so each place has one value.
    updates = random.integers(0, 5, shape)[indices % size]
    return random.integers(0, 5, (len(PATTERNS), *shape)), indices, updates


def row_cases(shape: tuple[int, ...], mode: str, dtypes: tuple[Any, ...] = DTYPES) -> list[Case]:
    """`mode` is eager, jit, vmap or unfused."""
    base, indices, updates = row_inputs(shape)
    wrapped = np.where(indices < 0, indices + shape[0], indices)[..., None]
    index_rows = list(wrapped if mode == "unfused" else indices)
    cases = []
    for dtype in dtypes:
        stacked = base.astype(dtype), indices, updates.astype(dtype)
        by_pattern = list(zip(stacked[0], index_rows, stacked[2], strict=True))
        for operation in OPERATIONS:
            array = f"{np.dtype(dtype)}{list(shape)}"
            labels = [
                Label(
                    label_id("rows", operation, pattern, array, mode),
                    f"{operation}, {pattern} indices, {array}, {mode}",
                )
                for pattern in PATTERNS
            ]
            expected = [
                by_numpy(operation, *row) for row in zip(base, indices, updates, strict=True)
            ]
            function: Any = partial(by_primitive if mode == "unfused" else by_indexing, operation)
            samples = list(map(Sample, zip(labels), by_pattern, expected))
            if mode == "vmap":
                function, samples = jax.vmap(function), [Sample(tuple(labels), stacked, expected)]
            cases.append(Case(GATHERS if operation == "gather" else UPDATES, function, samples))
    return cases
