"""This process's place in a job, from the options or from what srun or mpirun has set."""

import re
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from conda_xla_env.common.errors import UsageError

# Each row names the variables for the rank, the job's size and the rank on the host. mpirun comes
# first, because it often runs inside a Slurm job.
_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"),
)
LOOPBACK = "127.0.0.1"


class Membership(NamedTuple):
    host: str
    port: int
    rank: int
    size: int
    local_rank: int | None

    def bind_address(self, port: int) -> str:
        is_local = self.host in ("localhost", "[::1]") or self.host.startswith("127.")
        return f"{self.host if is_local else '[::]'}:{port}"


def find_membership(
    coordinator: str | None, rank: int | None, size: int | None, environ: Mapping[str, str]
) -> Membership:
    given = next(
        ([environ.get(n, "") for n in names] for names in _VARIABLES if names[0] in environ),
        [""] * 3,
    )
    found = [int(text) if text.isdecimal() else None for text in given]
    rank, size = found[0] if rank is None else rank, found[1] if size is None else size
    if rank is None or size is None:
        raise UsageError(
            "no rank or size is known",
            "start this command with srun or mpirun, or give --coordinator, --rank and --size",
        )
    if not 0 <= rank < size:
        raise UsageError(f"rank {rank} is outside a job of size {size}", "count ranks from 0")
    coordinator = (
        coordinator or environ.get("JAX_COORDINATOR_ADDRESS") or _launchers_address(environ)
    )
    host, _, port = (coordinator or "").rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
        raise UsageError(
            "the coordinator is not known", "give --coordinator HOST:PORT, where HOST runs rank 0"
        )
    # Slurm's pmi2 sets PMI_RANK, and leaves the rank on the host to Slurm's own variable.
    on_host = [environ.get(names[2], "") for names in _VARIABLES]
    local_rank = next((int(text) for text in on_host if text.isdecimal()), None)
    return Membership(host, int(port), rank, size, local_rank)


def _launchers_address(environ: Mapping[str, str]) -> str | None:
    host = None
    if "OMPI_COMM_WORLD_RANK" in environ:
        job = environ.get("PMIX_NAMESPACE") or environ.get("OMPI_MCA_orte_hnp_uri", "")
        where = f"{job} {environ.get('OMPI_MCA_orte_hnp_uri', '')}"
        if environ.get("OMPI_COMM_WORLD_LOCAL_SIZE") == environ.get("OMPI_COMM_WORLD_SIZE"):
            host = LOOPBACK
        elif found := re.search(r"^\w+-(.+)-\d+@|tcp://([^,:]+)|tcp6://\[([^,\]]+)", where):
            host = found[1] or found[2] or f"[{found[3]}]"  # the host on which mpirun runs
    else:
        job = f"{environ.get('SLURM_JOB_ID')}.{environ.get('SLURM_STEP_ID')}"
        first = re.match(r"(?:[^,\[]|\[[^\]]*\])+", environ.get("SLURM_STEP_NODELIST", ""))
        host = first and re.sub(r"\[(\d+)[^\]]*\]", r"\1", first[0])
    return host and f"{host}:{20000 + zlib.crc32(job.encode()) % 10000}"
