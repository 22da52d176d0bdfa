"""Two steps that XLA records as CUDA graphs: one of its own kernels, and one of library calls."""

from typing import Any

import jax
import jax.numpy as jnp

SIZE = 128
KERNELS = 8  # XLA records a graph only from 5 kernels up
# Only a call to a library needs a stream capture. Without this option, new releases would compute
# the product with Triton and not with cuBLAS.
BY_CUBLAS = {"xla_gpu_enable_triton_gemm": False}


def own_kernels(x: Any, shift: Any) -> Any:
    for _ in range(KERNELS):  # the barrier keeps XLA from fusing them into one
        x = jax.lax.optimization_barrier(jnp.roll(x, 1, axis=1) + 1)
    return x


def library_calls(x: Any, shift: Any) -> Any:
    for _ in range(KERNELS):
        x = jnp.matmul(x, shift, precision="highest") + 1
    return x
