"""Which GPUs each rank of a job is to use."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from conda_xla_env.effective.context import Context

LOCAL_IDS = "JAX_LOCAL_DEVICE_IDS"


def offer(context: Context, local_rank: int | None) -> dict[str, Any]:
    """What this rank tells rank 0 about its GPUs."""
    ids = [text.strip() for text in context.environ.get(LOCAL_IDS, "").split(",")]
    chosen = [int(text) for text in ids if text.isdecimal()]
    return {"uuids": [gpu.uuid for gpu in context.gpus], "local_rank": local_rank, "chosen": chosen}


def share_out(descriptions: Mapping[int, Mapping[str, Any]]) -> dict[str, list[int] | None]:
    """For each rank, the indices of its GPUs among those that it sees. None means all of them.

    Ranks that see the same GPUs divide them. A rank that is alone on its node gets all its GPUs.
    """
    groups = defaultdict(list)
    for rank, described in descriptions.items():
        own = described["cards"]
        groups[(described["host"], *own["uuids"])].append(
            (own["local_rank"] or 0, rank, own["chosen"])
        )
    shares: dict[str, list[int] | None] = {}
    for (_, *uuids), ranks in groups.items():
        count = max(len(uuids), len(ranks))
        for at, (_, rank, chosen) in enumerate(sorted(ranks)):
            places = range(at * count // len(ranks), (at + 1) * count // len(ranks))
            divided = [place % (len(uuids) or count) for place in places]
            shares[str(rank)] = chosen or (divided if len(ranks) > 1 else None)
    return shares


def keep_to(context: Context, share: list[int] | None) -> tuple[Context, list[int] | None]:
    """Hides the NVIDIA GPUs that are not in `share`. If it cannot hide them, it returns the
    device ids to pass to jax.distributed."""
    environ = {name: value for name, value in context.environ.items() if name != LOCAL_IDS}
    if share is None or not context.gpus or max(share) >= len(context.gpus):
        return context.with_environ(environ), share
    gpus = [context.gpus[place] for place in share]
    environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in gpus)
    return replace(context, environ=environ, gpus=gpus), None
