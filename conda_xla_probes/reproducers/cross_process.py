"""psum and all_gather over the devices of every process of a job."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import jax

if TYPE_CHECKING:
    from conda_xla_probes.reproducers.harness import Probe


def join(cluster: dict[str, Any]) -> None:
    """Must run before the backend starts."""
    if jax.config.values.get("jax_cpu_collectives_implementation") not in ("gloo", "mpi"):
        jax.config.update("jax_cpu_collectives_implementation", "gloo")  # off on old releases
    # Cluster detection is off, because it may contact a cloud's metadata server. JAX 0.4.35 logs
    # that it does not know the method "deactivate", but still skips the detection.
    jax.distributed.initialize(**cluster, cluster_detection_method="deactivate")


def run(probe: "Probe") -> str:
    from conda_xla_probes.reproducers.collectives import across

    across(probe, jax.devices())
    summary = f"psum and all_gather are right across {jax.process_count()} processes"
    with suppress(Exception):
        # This waits for the other ranks, which would abort if rank 0 left first.
        jax.distributed.shutdown()
    return summary
