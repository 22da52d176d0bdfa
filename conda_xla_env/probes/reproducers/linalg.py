"""Factorisations by their residuals, which NumPy computes in float64."""

import functools
import inspect
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from harness import Probe, relative_error

SIZE = 24  # cuSOLVER's batched Jacobi SVD takes up to 32
LIMIT = 2e-4


def in_float64(results: Any) -> Any:
    return jax.tree.map(lambda result: np.asarray(result, np.float64), results)


def check_svd(probe: Probe, name: str, matrix: Any, factors: Any) -> None:
    u, s, vt = factors
    probe.small(f"{name}: U S Vt against A", relative_error(u * s @ vt, matrix), LIMIT)
    probe.small(f"{name}: Ut U against I", relative_error(u.T @ u, np.eye(SIZE)), LIMIT)


def svd_algorithms(probe: Probe, matrix: Any) -> list[str]:
    if "algorithm" not in inspect.signature(jax.lax.linalg.svd).parameters:
        return []
    offered = []
    for name in ("QR", "Jacobi"):
        algorithm = getattr(jax.lax.linalg.SvdAlgorithm, name.upper())
        svd = functools.partial(jax.lax.linalg.svd, full_matrices=False, algorithm=algorithm)
        try:
            check_svd(probe, f"SVD by {name}", matrix, in_float64(jax.jit(svd)(matrix)))
        except NotImplementedError:
            continue
        offered.append(name)
    return offered


def run(probe: Probe) -> str:
    matrix = probe.random.normal(size=(SIZE + 8, SIZE)).astype(np.float32)
    positive = matrix.T @ matrix + SIZE * np.eye(SIZE, dtype=np.float32)
    right = probe.random.normal(size=(SIZE, 3)).astype(np.float32)

    @jax.jit
    def factorise(matrix: Any, positive: Any, right: Any) -> Any:
        svd, eigh = jnp.linalg.svd(matrix, full_matrices=False), jnp.linalg.eigh(positive)
        return svd, jnp.linalg.cholesky(positive), eigh, jnp.linalg.solve(positive, right)

    with jax.default_matmul_precision("highest"):
        svd, lower, (values, vectors), solution = in_float64(factorise(matrix, positive, right))
        offered = svd_algorithms(probe, matrix)
    check_svd(probe, "SVD", matrix, svd)
    probe.small("Cholesky: L Lt against A", relative_error(lower @ lower.T, positive), LIMIT)
    probe.small(
        "eigh: V W Vt against A", relative_error(vectors * values @ vectors.T, positive), LIMIT
    )
    probe.small("solve: A X against B", relative_error(positive @ solution, right), LIMIT)
    return (
        f"SVD ({', '.join(['default', *offered])}), Cholesky, eigh and solve have small residuals"
    )
