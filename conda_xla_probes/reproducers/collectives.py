"""psum and all_gather over the devices."""

import importlib
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from conda_xla_probes.cases.labels import Label
from conda_xla_probes.reproducers.harness import Probe, Skip


def across(probe: Probe, devices: list[Any]) -> None:
    def exchange(row: Any) -> Any:
        return jax.lax.psum(row, "all"), jax.lax.all_gather(row[0], "all")[None]

    shard_map = getattr(jax, "shard_map", None)
    shard_map = shard_map or importlib.import_module("jax.experimental.shard_map").shard_map
    mesh, by_row = Mesh(np.array(devices), ("all",)), PartitionSpec("all")
    table = probe.random.integers(0, 100, (len(devices), 256)).astype(np.float32)
    rows = jax.make_array_from_callback(
        table.shape, NamedSharding(mesh, by_row), lambda at: table[at]
    )
    results = jax.jit(shard_map(exchange, mesh=mesh, in_specs=by_row, out_specs=by_row))(rows)
    for name, result, expected in zip(
        ("psum", "all_gather"), results, (table.sum(0), table), strict=True
    ):
        for shard in result.addressable_shards:
            probe.same(
                Label(f"{name}/{shard.device.id}", f"{name} on {shard.device}"),
                shard.data,
                expected[None],
            )


def run(probe: Probe) -> str:
    devices = jax.local_devices()
    if len(devices) < 2:
        raise Skip("there is only one device")
    probe.device = f"{devices[0].platform}:{devices[0].id}-{devices[-1].id}"
    across(probe, devices)
    return f"psum and all_gather are right on {len(devices)} devices"
