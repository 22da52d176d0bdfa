"""Seeded sorts, scans, reductions and dynamic slices, each with its NumPy equivalent."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from conda_xla_probes.cases.array_cases import Case, Sample
from conda_xla_probes.cases.labels import Label, label_id

SORTS, SCANS, REDUCTIONS, SLICES = "sorts", "scans", "reductions", "dynamic slices"
# Written once for both libraries: `xp` is numpy or jax.numpy. Long axes are where XLA splits work.
IN_COMMON: list[tuple[str, str, tuple[int, ...], Callable[[Any, Any], Any]]] = [
    (SORTS, "sort along axis 0", (33, 5), lambda xp, a: xp.sort(a, 0)),
    (SORTS, "sort along the middle axis", (3, 130, 2), lambda xp, a: xp.sort(a, 1)),
    (SORTS, "lexsort", (2, 70), lambda xp, a: xp.lexsort(a)),
    (SCANS, "cumsum along axis 0", (300, 3), lambda xp, a: xp.cumsum(a, 0)),
    (SCANS, "cumsum along the last axis", (2, 4099), lambda xp, a: xp.cumsum(a, -1)),
    (SCANS, "cumprod", (5, 9), lambda xp, a: xp.cumprod(a, 1)),
    (REDUCTIONS, "a sum of all", (70001,), lambda xp, a: xp.sum(a)),
    (REDUCTIONS, "a sum of columns", (4099, 3), lambda xp, a: xp.sum(a, 0)),
    (REDUCTIONS, "a sum over two axes", (5, 3, 67), lambda xp, a: xp.sum(a, (0, 2))),
    (REDUCTIONS, "a sum over an axis of one", (7, 1, 5), lambda xp, a: xp.sum(a, (1, 2))),
    (REDUCTIONS, "max of rows", (3, 1025), lambda xp, a: xp.max(a - xp.arange(3)[:, None], 1)),
    (REDUCTIONS, "argmax with ties", (6, 259), lambda xp, a: xp.argmax(a, 1)),
    (REDUCTIONS, "argmin of columns", (40, 7), lambda xp, a: xp.argmin(a, 0)),
    (REDUCTIONS, "all", (9, 4), lambda xp, a: xp.all(a > -2, 1)),
    (
        REDUCTIONS,
        "a product with a vector",
        (3, 8, 5),
        lambda xp, a: xp.einsum("bij,bj->bi", a, a[:, 0]),
    ),
]


def clamped(start: Any, size: int, width: int) -> slice:
    """As lax does: a negative start counts from the end, and the window is moved inside."""
    first = int(np.clip(start + size if start < 0 else start, 0, size - width))
    return slice(first, first + width)


def with_columns_set(table: Any, start: Any) -> Any:
    result = table.copy()
    result[:, clamped(start, table.shape[1], 3)] = 9
    return result


def set_columns(table: Any, start: Any) -> Any:
    return lax.dynamic_update_slice_in_dim(
        table, jnp.full((len(table), 3), 9, table.dtype), start, 1
    )


def pooled(a: Any) -> Any:
    return np.lib.stride_tricks.sliding_window_view(a, 4, 1)[:, ::2].sum(-1)


def ordering_cases() -> list[Case]:
    random = np.random.default_rng(0)
    cases: list[Case] = []

    def add(family: str, name: str, shape: tuple[int, ...], ours: Any, numpys: Any) -> None:
        samples = []
        for number in range(3):
            arguments = [random.integers(-2, 3, shape).astype(np.float32)]
            if family == SLICES:  # one start, or one for each member of a batch
                arguments.append(random.integers(-12, 12, shape[:-2]).astype(np.int32))
            title = f"{name}, float32{list(shape)}, sample {number}"
            label = Label(label_id("ordering", len(cases), number), title)
            samples.append(Sample((label,), tuple(arguments), numpys(*arguments)))
        cases.append(Case(family, ours, samples))

    for family, name, shape, written in IN_COMMON:
        add(family, name, shape, lambda a, f=written: f(jnp, a), lambda a, f=written: f(np, a))
    add(SORTS, "stable argsort", (4, 90), jnp.argsort, lambda a: np.argsort(a, kind="stable"))
    add(
        SORTS,
        "top_k",
        (3, 50),
        lambda a: lax.top_k(a, 5)[1],
        lambda a: np.argsort(-a, kind="stable")[:, :5],
    )
    add(
        SCANS,
        "cummax in reverse",
        (3, 280),
        lambda a: lax.cummax(a - jnp.arange(280) // 8, 1, reverse=True),
        lambda a: np.maximum.accumulate((a - np.arange(280) // 8)[:, ::-1], 1)[:, ::-1],
    )
    add(
        SCANS,
        "lax.scan",
        (11, 4),
        lambda a: lax.scan(lambda total, row: (total + row,) * 2, a[0] * 0, a)[1],
        lambda a: a.cumsum(0),
    )
    add(
        REDUCTIONS,
        "reduce_window",
        (3, 21),
        lambda a: lax.reduce_window(a, np.float32(0), lax.add, (1, 4), (1, 2), "VALID"),
        pooled,
    )
    pairs = {
        "dynamic_slice": (
            lambda a, start: lax.dynamic_slice_in_dim(a, start, 3, 1),
            lambda a, start: a[:, clamped(start, a.shape[1], 3)],
        ),
        "dynamic_update_slice": (set_columns, with_columns_set),
    }
    for name, (ours, numpys) in pairs.items():
        add(SLICES, name, (4, 8), ours, numpys)
        add(
            SLICES,
            f"{name} under vmap",
            (5, 4, 8),
            jax.vmap(ours),
            lambda *a, f=numpys: [*map(f, *a)],
        )
    return cases
