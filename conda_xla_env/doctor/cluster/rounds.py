"""What each rank does, in three rounds: say who it is, examine itself, and join a collective.

Rank 0 opens each round after the first, and ends the job by posting the exit status.
"""

import socket
import threading
from collections.abc import Callable
from contextlib import closing
from itertools import count
from typing import Any

from conda_xla_env.doctor.cluster import compare
from conda_xla_env.doctor.cluster.board import Board
from conda_xla_env.doctor.cluster.launcher import Place
from conda_xla_env.doctor.examine import Watcher, examine
from conda_xla_env.doctor.lane import Job, Lane, probe_environ
from conda_xla_env.doctor.patient import Patient
from conda_xla_env.doctor.result import SKIP, WARN, Result
from conda_xla_env.environment.description import describe
from conda_xla_env.flags import XLA_FLAGS

COLLECTIVE = "cross-process"
FAREWELL_SECONDS = 5
Report = Callable[[list[Result], list[dict[str, Any]]], int]  # prints, and gives the exit status


def take_part(patient: Patient, place: Place, ids: list[str], report: Report) -> tuple[int, str]:
    """The job's exit status, and for any rank but 0 a line on why it is not zero."""
    with closing(Board(patient, place)) as board:
        board.post(
            "here", describe(patient.facts, patient.environ | {XLA_FLAGS: patient.flags_text})
        )
        _keep_to_own_gpu(patient, place)
        if place.rank == 0:
            return _lead(board, patient, ids, report), ""
        for number in count():
            order = board.gather(f"order-{number}", {0})[0]
            if "status" in order:
                break
            _obey(board, patient, ids, order)
        board.leave()
        return order["status"], order["why"]


def _lead(board: Board, patient: Patient, ids: list[str], report: Report) -> int:
    size, numbers = board.place.size, count()
    descriptions = board.gather("here", set(range(size)), seconds=patient.seconds)
    present = set(descriptions)

    def hold_round(order: dict[str, Any]) -> list[Result]:
        board.post(f"order-{next(numbers)}", order)
        _obey(board, patient, ids, order)
        posts = board.gather(order["round"], present)
        present.intersection_update(posts)
        return compare.merged(posts)

    results = hold_round({"round": "checks"}) if len(present) == size else []
    if len(present) < size:
        results.append(Result(COLLECTIVE, SKIP, "it needs every rank"))
    elif any(result.id == "backend" and result.is_bad for result in results):
        results.append(Result(COLLECTIVE, SKIP, "it needs a working backend on every rank"))
    else:
        results += hold_round({"round": COLLECTIVE, "port": _free_port()})

    groups = compare.grouped(descriptions)
    results[:0] = compare.roll_call(size, set(descriptions), present), compare.agreement(groups)
    status = report(results, groups)  # first, since mpirun ends all ranks when one fails
    gravest = [r for r in results if r.is_bad] or [r for r in results if r.status == WARN]
    why = gravest[0].summary if status else ""
    board.post(f"order-{next(numbers)}", {"status": status, "why": why})
    board.gather("bye", present - {0}, seconds=FAREWELL_SECONDS)
    return status


def _obey(board: Board, patient: Patient, ids: list[str], order: dict[str, Any]) -> None:
    place = board.place
    if order["round"] == COLLECTIVE:
        cluster = {
            "coordinator_address": f"{place.host}:{order['port']}",
            "coordinator_bind_address": place.bind_address(order["port"]),
            "num_processes": place.size,
            "process_id": place.rank,
            "local_device_ids": None if place.local_rank is None else [0],
        }
        with closing(Lane(patient, probe_environ(patient), threading.Event())) as lane:
            results = [lane.run(Job(COLLECTIVE, {"cluster": cluster}))[0]]
    else:
        results = examine(patient, ids, Watcher(), remedies=False)
    fields = ("id", "status", "summary", "device")
    board.post(order["round"], [{name: getattr(r, name) for name in fields} for r in results])


def _keep_to_own_gpu(patient: Patient, place: Place) -> None:
    """As jax.distributed does under srun and mpirun: one GPU for each rank of a host."""
    if place.local_rank is not None and len(patient.gpus) > 1:
        index = place.local_rank % len(patient.gpus)
        patient.gpus = [patient.gpus[index]]
        patient.environ["CUDA_VISIBLE_DEVICES"] = patient.gpus[0].uuid


def _free_port() -> int:
    with socket.socket() as spare:
        spare.bind(("", 0))
        return int(spare.getsockname()[1])
