"""Each rank takes part in three rounds: it describes itself, runs checks and joins a collective.

Rank 0 starts the second and third rounds, and ends the job by posting the exit status.
"""

import socket
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import count
from typing import Any

from conda_xla_env.diagnosis.results import WARN, Result, skipped, worst
from conda_xla_env.doctor.cluster import card_shares, compare, proxy
from conda_xla_env.doctor.cluster.launcher import Membership
from conda_xla_env.doctor.cluster.store_client import StoreClient
from conda_xla_env.doctor.examine import Watcher, examine
from conda_xla_env.doctor.probe_environments import plain
from conda_xla_env.doctor.worker import Worker
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.description import describe
from conda_xla_env.flags import XLA_FLAGS

COLLECTIVE = "cross-process"
LEAVING_SECONDS = 5
# A Report prints the results, and returns the exit status.
Report = Callable[[list[Result], list[dict[str, Any]]], int]


def take_part(
    context: Context, member: Membership, ids: list[str], report: Report
) -> tuple[int, str]:
    """Returns the job's exit status. Ranks other than 0 also get the reason for a failure."""
    with closing(StoreClient(context, member)) as store:
        described = describe(
            context.facts, {**context.environ, XLA_FLAGS: context.in_effect.flags_text}
        )
        described["cards"] = card_shares.offer(context, member.local_rank)
        described["proxy"] = proxy.proxy_for(member.host, context.environ)
        store.post("here", described)
        if member.rank == 0:
            return _coordinate(store, context, ids, report), ""
        for number in count():
            order = store.gather(f"order-{number}", {0})[0]
            if "status" in order:
                break
            _do_round(store, context, ids, order)
        store.leave()
        return order["status"], order["why"]


def _coordinate(store: StoreClient, context: Context, ids: list[str], report: Report) -> int:
    size, numbers = store.member.size, count()
    descriptions = store.gather("here", set(range(size)), seconds=context.seconds)
    present = set(descriptions)

    def run_round(order: dict[str, Any]) -> list[Result]:
        order["shares"] = card_shares.share_out(descriptions)
        store.post(f"order-{next(numbers)}", order)
        _do_round(store, context, ids, order)
        posts = store.gather(order["round"], present)
        present.intersection_update(posts)
        return compare.merged(posts)

    results = run_round({"round": "checks"}) if len(present) == size else []
    if len(present) < size:
        results.append(Result(COLLECTIVE, skipped("it needs every rank")))
    elif any(result.id == "backend" and result.observed.is_bad for result in results):
        results.append(Result(COLLECTIVE, skipped("it needs a working backend on every rank")))
    else:
        results += run_round({"round": COLLECTIVE, "port": _free_port()})
        proxies = {rank: description["proxy"] for rank, description in descriptions.items()}
        results[-1] = _with_proxies_named(results[-1], proxies, store.member.host)

    groups = compare.grouped(descriptions)
    results[:0] = compare.roll_call(size, set(descriptions), present), compare.agreement(groups)
    # The report comes first, because mpirun ends all ranks as soon as one rank fails.
    status = report(results, groups)
    most_severe = [r for r in results if r.observed.is_bad] or [
        r for r in results if r.observed.status == WARN
    ]
    why = most_severe[0].observed.summary if status else ""
    store.post(f"order-{next(numbers)}", {"status": status, "why": why})
    store.gather("bye", present - {0}, seconds=LEAVING_SECONDS)
    return status


def _with_proxies_named(result: Result, proxies: dict[int, str], host: str) -> Result:
    seen = result.observed
    if found := proxy.proxy_findings(proxies, host, has_failed=seen.is_bad):
        seen = replace(seen, findings=[*found, *seen.findings], status=worst([seen.status, WARN]))
    return result._replace(observed=seen)


def _do_round(store: StoreClient, context: Context, ids: list[str], order: dict[str, Any]) -> None:
    member = store.member
    context, device_ids = card_shares.keep_to(context, order["shares"][str(member.rank)])
    if order["round"] == COLLECTIVE:
        cluster = {
            "coordinator_address": f"{member.host}:{order['port']}",
            "coordinator_bind_address": member.bind_address(order["port"]),
            "num_processes": member.size,
            "process_id": member.rank,
            "local_device_ids": device_ids,
        }
        with closing(Worker(context, plain(context), threading.Event())) as worker:
            results = [Result(COLLECTIVE, worker.run("cross_process", {"cluster": cluster}))]
    else:
        results = examine(context, ids, Watcher(), remedies=False)
    posts = [
        {"id": name, "status": seen.status, "summary": seen.summary, "device": seen.device}
        for name, seen, _ in results
    ]
    store.post(order["round"], posts)


def _free_port() -> int:
    with socket.socket() as spare:
        spare.bind(("", 0))
        return int(spare.getsockname()[1])
