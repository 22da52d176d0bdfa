"""How many bytes a computation and the live arrays take, and how many the host can spare."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import jax
import numpy as np

HOST_MEMORY = "pinned_host"


class Survey(NamedTuple):
    total_bytes: int
    largest_bytes: int  # of one value that it computes
    has_scatter: bool


def bytes_of(aval: Any, sharding: Any = None) -> int:
    """With a sharding, those on one device."""
    if not hasattr(aval, "dtype") or getattr(sharding, "memory_kind", "") == HOST_MEMORY:
        return 0
    shape = sharding.shard_shape(aval.shape) if sharding else aval.shape
    bits = re.match(r"(?:u?int|float)([24])(?!\d)", str(aval.dtype))  # these types are packed
    return math.prod(shape) * int(bits[1] if bits else aval.dtype.itemsize * 8) // 8


def survey(jaxpr: Any, known: dict[int, Survey] | None = None) -> Survey:
    """Adds up every value of a jaxpr and of the jaxprs inside it."""
    jaxpr, known = getattr(jaxpr, "jaxpr", jaxpr), {} if known is None else known
    if id(jaxpr) not in known:
        given = [bytes_of(value.aval) for value in (*jaxpr.invars, *jaxpr.constvars)]
        made = [bytes_of(value.aval) for eqn in jaxpr.eqns for value in eqn.outvars]
        inner = [survey(one, known) for eqn in jaxpr.eqns for one in _jaxprs_in(eqn)]
        names = {eqn.primitive.name for eqn in jaxpr.eqns}
        known[id(jaxpr)] = Survey(
            sum(given) + sum(made) + sum(one.total_bytes for one in inner),
            max([0, *made, *(one.largest_bytes for one in inner)]),
            any(name.startswith(("scatter", "select_and_scatter")) for name in names)
            or any(one.has_scatter for one in inner),
        )
    return known[id(jaxpr)]


def _jaxprs_in(equation: Any) -> Iterator[Any]:
    for parameter in equation.params.values():
        candidates = parameter if isinstance(parameter, tuple) else (parameter,)
        yield from (one for one in candidates if hasattr(one, "eqns"))


def buffers_of(array: Any, may_wait: bool) -> Iterator[tuple[Any, int, int]]:
    """The device, the address and the size of each shard that is in a device's own memory.

    JAX gives an address only once the array is computed, and it keeps Python's lock while it waits.
    A callback of that computation would then never run.
    """
    array = getattr(array, "_base_array", array)  # an array of random keys wraps a plain array
    if isinstance(array, jax.Array) and not array.is_deleted():
        size = bytes_of(array, array.sharding)
        for shard in array._arrays:
            address = shard.unsafe_buffer_pointer() if may_wait or shard.is_ready() else id(shard)
            yield next(iter(shard.devices())), address, size


def other_live_bytes(arguments: list[Any], devices: list[Any], may_wait: bool) -> int:
    """What the fullest of the devices holds beside the arguments."""
    total: Counter[Any] = Counter()
    # Views of one buffer are separate arrays, so each address counts once.
    alive = {one for array in jax.live_arrays() for one in buffers_of(array, may_wait)}
    for device, _, size in alive:
        total[device] += size
    for argument in arguments:
        buffers = [*buffers_of(argument, may_wait)]
        if len(buffers) == len(devices):  # or else the computation gets a copy
            total.subtract({device: size for device, _, size in buffers})
    return max(total[device] for device in devices)


def aval_of(argument: Any) -> Any:
    return argument if hasattr(argument, "shape") else np.asarray(argument)


def spare_host_bytes() -> int:
    """The free memory, within the limits of a container or of a batch job."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError), open("/proc/meminfo") as file:
        limits += [1024 * int(line.split()[1]) for line in file if line.startswith("MemAvailable")]
    with suppress(OSError), open("/proc/self/cgroup") as file:
        for line in file:
            _, controllers, group = line.strip().split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            while group:  # a limit may be set on any group above ours
                path = f"/sys/fs/cgroup/{controllers}{group}/{name}"
                with suppress(OSError, ValueError), open(path) as limit:
                    limits.append(int(limit.read()))
                group = "" if group == "/" else os.path.dirname(group)
    return min(limits)
