"""Results for a computation that --compile-only does not run."""

import importlib
import math
import mmap
import sys
from typing import Any

import jax
import numpy as np

core: Any = importlib.import_module("jax._src.core")
MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0  # mmap names it only from Python 3.13


def zero_results(executor: Any) -> list[Any]:
    handler, devices = executor.out_handler, executor.xla_executable.local_devices()
    outputs = zip(handler.out_avals, handler.out_shardings, handler.handlers, strict=True)
    results = [_zero_result(*output, devices) for output in outputs]
    targets = executor.mut.out_mut if executor.mut else [None] * len(results)
    return [result for result, target in zip(results, targets, strict=True) if target is None]


def _zero_result(aval: Any, sharding: Any, from_shards: Any, devices: list[Any]) -> Any:
    if isinstance(aval, core.AbstractToken):
        return jax.lax.create_token()
    if aval.dtype == jax.dtypes.float0:  # the gradient of an integer, which no device holds
        return np.zeros(aval.shape, aval.dtype)
    stored = core.physical_aval(aval)  # a random key is stored as several integers
    shape = (*sharding.shard_shape(aval.shape), *stored.shape[aval.ndim :])
    places = [
        jax.sharding.SingleDeviceSharding(device, memory_kind=sharding.memory_kind)
        for device in devices
    ]
    return from_shards([jax.device_put(_untouched(shape, stored.dtype), one) for one in places])


def _untouched(shape: tuple[int, ...], dtype: Any) -> Any:
    """The pages are never written, so the system gives them no memory."""
    size = max(math.prod(shape) * dtype.itemsize, 1)
    return np.ndarray(shape, dtype, mmap.mmap(-1, size, mmap.MAP_PRIVATE | MAP_NORESERVE))


def stand_in_for(jaxpr: Any) -> Any:
    """A jaxpr with the same arguments and results, for a computation that only a card can run."""
    zeros = jax.make_jaxpr(
        lambda *arguments: [jax.lax.full(aval.shape, 0, aval.dtype) for aval in jaxpr.out_avals]
    )
    return zeros(*jaxpr.in_avals)
