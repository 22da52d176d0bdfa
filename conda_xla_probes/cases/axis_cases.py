"""Seeded updates and gathers over every axis, with batch dimensions, windows and many dtypes.

They cover many forms, to find unreported faults. Every result is exact in its dtype.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conda_xla_probes.cases.array_cases import GATHERS, UPDATES, Case, Sample
from conda_xla_probes.cases.labels import Label, label_id

# Each form is an array's shape and how the array is indexed. A lower-case letter is a vector of
# indices, and I is a matrix of indices.
FORMS = (
    *(((9,), "i"), ((9,), "I"), ((6, 5), "i,:"), ((5, 6), ":,i"), ((6, 5), "i,j")),
    *(((3, 6, 4), ":,i,:"), ((3, 4, 6), ":,:,i"), ((5, 3, 6), "i,:,j"), ((3, 5, 6), ":,i,j")),
    *(((4, 5, 6), "i,j,k"), ((6, 5), "i,1:4"), ((5, 6), "1:3,I")),
)
# Each entry has the sizes of the mapped dimensions, whether the array is mapped as well as the
# indices, and the axis at which the mapped dimensions stand.
BATCHINGS = {
    "jit": ((), True, 0),
    "vmap": ((3,), True, 0),
    "vmap over the last axis": ((2,), True, -1),
    "vmap over the indices only": ((2,), False, 0),
    "two vmaps": ((2, 3), True, 0),
}
FLOATS = (np.float32, jnp.bfloat16, np.float16)
COMBINERS: dict[str, Any] = {
    "add": np.add,
    "multiply": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}
INDEX_PATTERNS = ("repeated", "equal", "out-of-range", "just past the end")
FILL = 7


def index_expression(form: str, indices: Any) -> tuple[Any, ...]:
    arrays = iter(indices)
    return tuple(
        next(arrays) if part.isalpha() else slice(*(int(n) if n else None for n in part.split(":")))
        for part in form.split(",")
    )


def random_indices(random: Any, pattern: str, size: int, shape: tuple[int, ...]) -> Any:
    low, high = {
        "repeated": (0, size),
        "equal": (0, 1),
        "out-of-range": (-2 * size, 2 * size),
        "just past the end": (size - 2, size + 2),
    }[pattern]
    return random.integers(low, high, shape).astype(np.int32)


def one_instance(
    random: Any, base: Any, form: str, operation: str, pattern: str
) -> tuple[list[Any], Any]:
    """The updates and indices for one member of a batch, and NumPy's result."""
    parts = dict(zip(range(base.ndim), form.split(","), strict=True))
    sizes = [base.shape[axis] for axis, part in parts.items() if part.isalpha()]
    indices = [random_indices(random, pattern, n, (2, 3) if "I" in form else (7,)) for n in sizes]
    # Each indexed axis gets one extra element, which stands for every index that is out of range.
    padding = [(0, int(part.isalpha())) for part in parts.values()]
    padded = np.pad(base, padding, constant_values=FILL)
    inside = [np.where((i >= -n) & (i < n), i % n, n) for i, n in zip(indices, sizes, strict=True)]
    where = index_expression(form, inside)
    updates = random.integers(0, 3, padded[where].shape)
    if operation == "get":
        return [updates, *indices], padded[where]
    if operation == "set":  # which of two updates to one place wins is undefined
        updates = random.integers(0, 5, padded.shape)[where]
        padded[where] = updates
    else:
        COMBINERS[operation].at(padded, where, updates)
    return [updates, *indices], padded[tuple(map(slice, base.shape))]


def indexed_case(
    seed: int, shape: tuple[int, ...], form: str, batching: str, operation: str, dtype: Any
) -> Case:
    random = np.random.default_rng(seed)
    batch, is_base_mapped, axis = BATCHINGS[batching]

    def function(base: Any, updates: Any, *indices: Any) -> Any:
        at = base.at[index_expression(form, indices)]
        if operation == "get":
            return at.get(mode="fill", fill_value=FILL)
        return getattr(at, operation)(updates, mode="drop")

    def stacked(arrays: Any) -> Any:
        array = np.reshape(arrays, batch + np.shape(arrays[0]))
        return np.ascontiguousarray(np.moveaxis(array, 0, axis))

    samples = []
    for pattern in INDEX_PATTERNS:
        bases = [random.integers(0, 5, shape) for _ in np.ndindex(batch)]
        bases = bases if is_base_mapped else bases[:1] * len(bases)
        instances = [one_instance(random, base, form, operation, pattern) for base in bases]
        updates, *indices = map(stacked, zip(*(own for own, _ in instances), strict=True))
        base = stacked(bases) if is_base_mapped else bases[0]
        array = f"{np.dtype(dtype)}{list(shape)}"
        label = Label(
            label_id("axes", seed, operation, array, pattern),
            f"{array}.at[{form}].{operation}, {pattern} indices, {batching}",
        )
        arguments = base.astype(dtype), updates.astype(dtype), *indices
        samples.append(Sample((label,), arguments, stacked([result for _, result in instances])))
    mapped: Any = function
    for _ in batch:
        axes = [axis if is_base_mapped else None] + [axis] * (len(samples[0].arguments) - 1)
        mapped = jax.vmap(mapped, axes, axis)
    return Case(GATHERS if operation == "get" else UPDATES, mapped, samples)


def window_cases() -> Iterator[Case]:
    """Windows that overlap, and indices of narrow types, which `at` never makes."""
    random, lax = np.random.default_rng(0), jax.lax
    for index_type, size, count in ((np.int32, 12, 6), (np.int8, 100, 300), (np.uint8, 200, 300)):
        for width in (1, 3):
            starts = random.integers(0, size - width + 1, (count, 1)).astype(index_type)
            covered = starts.astype(int) + np.arange(width)
            base = random.integers(0, 5, size).astype(np.float32)
            updates = random.integers(0, 5, (count, width)).astype(np.float32)
            summed = base + np.bincount(covered.ravel(), updates.ravel(), size)
            label = f"{count} windows of {width} at {np.dtype(index_type)} indices"
            case_id = label_id(np.dtype(index_type), count, width)
            into = lax.ScatterDimensionNumbers((1,), (), (0,))
            yield Case(
                UPDATES,
                lambda a, i, u, into=into: lax.scatter_add(a, i, u, into),
                [
                    Sample(
                        (Label(f"window-add/{case_id}", f"scatter_add of {label}"),),
                        (base, starts, updates),
                        summed,
                    )
                ],
            )
            out_of = lax.GatherDimensionNumbers((1,), (), (0,))
            yield Case(
                GATHERS,
                lambda a, i, out_of=out_of, width=width: lax.gather(a, i, out_of, (width,)),
                [
                    Sample(
                        (Label(f"window-gather/{case_id}", f"gather of {label}"),),
                        (base, starts),
                        base[covered],
                    )
                ],
            )


def axis_cases() -> list[Case]:
    """Each form with each operation. Batchings and dtypes take turns, so that most pairs meet."""
    others = (np.int32, *FLOATS)
    batchings, floats, dtypes = map(itertools.cycle, (BATCHINGS, FLOATS, others))
    seeds, cases = itertools.count(), []
    for number, (shape, form) in enumerate(FORMS):
        rare = ("multiply", "min", "max")[number % 3]
        for operation in ("add", "add", "add", "set", rare, "get"):
            dtype = next(floats if operation == "add" else dtypes)
            cases.append(
                indexed_case(next(seeds), shape, form, str(next(batchings)), operation, dtype)
            )
        next(floats)
    return [*cases, *window_cases()]
