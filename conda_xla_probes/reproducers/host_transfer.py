"""Data is unchanged after a trip to the device, to a host callback or to host memory."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

from conda_xla_probes.cases.labels import Label
from conda_xla_probes.reproducers.harness import Probe


def round_trips(probe: Probe) -> None:
    for dtype in (np.uint8, np.int32, np.float32, jnp.bfloat16):
        table = probe.random.integers(0, 200, (513, 257)).astype(dtype)
        for layout, values in (("contiguous", table), ("strided", table.T[::2])):
            returned = jax.device_get(jax.device_put(values))
            probe.same(
                Label(
                    f"round-trip/{np.dtype(dtype)}/{layout}",
                    f"a round trip, {np.dtype(dtype)}, {layout}",
                ),
                returned,
                values,
            )


def callbacks(probe: Probe, values: Any) -> bool:
    try:
        jax.devices("cpu")
    except RuntimeError:
        return False
    seen: list[Any] = []

    @jax.jit
    def through_the_host(x: Any) -> Any:
        io_callback(lambda sent: seen.append(np.array(sent)), None, x + 1)
        return jax.pure_callback(lambda sent: np.asarray(sent) * 2, x, x + 1) - 2

    probe.same(
        Label("pure-callback", "the result of a pure callback"),
        through_the_host(values),
        values * 2,
    )
    jax.effects_barrier()
    probe.same(Label("io-callback", "the argument of an I/O callback"), seen, [values + 1])
    return True


def offload(probe: Probe, values: Any) -> bool:
    device = jax.local_devices()[0]
    if "pinned_host" not in {memory.kind for memory in device.addressable_memories()}:
        return False
    placed = jax.device_put(values, device)
    on_device = placed.sharding
    parked = jax.device_put(placed, on_device.with_memory_kind("pinned_host"))
    kind = parked.sharding.memory_kind
    probe.expect(
        Label("offload", "the memory of an offloaded array"),
        kind == "pinned_host",
        "pinned_host",
        kind,
    )
    fetched = jax.device_put(parked, on_device.with_memory_kind(device.default_memory().kind))
    probe.same(
        Label("offload-return", "an array back from pinned host memory"), fetched + 1, values + 1
    )
    return True


def run(probe: Probe) -> str:
    values = np.arange(1024, dtype=np.float32)
    round_trips(probe)
    kept, left_out = ["round trips"], []
    if callbacks(probe, values):
        kept.append("callbacks")
    else:
        left_out.append("callbacks need the CPU backend, which JAX_PLATFORMS leaves out")
    if offload(probe, values):
        kept.append("host offload")
    else:
        left_out.append("this backend offers no host offload")
    return "; ".join([f"the data is kept by {', '.join(kept)}", *left_out])
