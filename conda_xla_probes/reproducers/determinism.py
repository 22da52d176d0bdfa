"""Sums whose order matters give the same bits each time. The doctor compares two processes."""

import hashlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conda_xla_probes.cases.labels import Label
from conda_xla_probes.reproducers.harness import Probe

REPEATS = 8
COUNT, BINS = 2**15, 64
TITLES = {
    "scatter-add": "scatter-add",
    "sum": "a full reduction",
    "column-sum": "a column reduction",
    "product": "a matrix product",
}


@jax.jit
def sums(values: Any, indices: Any) -> dict[str, Any]:
    table = values.reshape(256, -1)
    return {
        "scatter-add": jnp.zeros(BINS, values.dtype).at[indices].add(values),
        "sum": values.sum(),
        "column-sum": table.sum(axis=0),
        "product": table.T @ table,
    }


def run(probe: Probe) -> str:
    # The magnitudes are far apart, so that another order of additions rounds differently.
    values = probe.random.normal(size=COUNT) * 10 ** probe.random.uniform(-3, 3, COUNT)
    arguments = values.astype(np.float32), probe.random.integers(0, BINS, COUNT, np.int32)
    runs = [jax.device_get(sums(*arguments)) for _ in range(REPEATS)]
    for name in runs[0]:
        distinct = len({results[name].tobytes() for results in runs})
        probe.expect(
            Label(name, TITLES[name]),
            distinct == 1,
            f"one result in {REPEATS} runs",
            f"{distinct} results",
        )
    bits = b"".join(result.tobytes() for result in runs[0].values())
    probe.fingerprint = hashlib.sha256(bits).hexdigest()[:12]
    return "scatter-add, reductions and a product repeat bit for bit"
