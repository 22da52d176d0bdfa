"""Compares what the job's ptxas has refused with what this environment's ptxas knows.

The check `libraries` compares ptxas only with the environment's CUDA. A ptxas that suits that CUDA
can still be too old or too new for the card on which the job ran.
"""

import os
import re
from collections.abc import Iterator, Mapping

from conda_xla_env.common.processes import answer_of
from conda_xla_env.common.releases import release_of
from conda_xla_env.diagnosis.package_changes import untried_remedy
from conda_xla_env.diagnosis.results import Evidence, Observation
from conda_xla_env.effective.context import Context

# The first CUDA 12 for each card that CUDA 12.0 lacks. ptxas writes compute capability 12.1 as 121.
_FIRST_CUDA_12 = {100: "12.8", 101: "12.8", 120: "12.8", 103: "12.9", 121: "12.9"}
_OLDEST_OF_CUDA_12 = 50
_CARD = re.compile(r"(?:'sm_|\bCC )(\d+)\.?(\d)")
_REFUSED_PTX = re.compile(r"Unsupported \.version (\d+)\.(\d+)")


def evidence_of_ptxas(line: str, context: Context, loader: Observation) -> Iterator[Evidence]:
    if not (ptxas := loader.measured.get("tools", {}).get("ptxas")):
        return
    if card := _CARD.search(line):
        yield from _of_a_card(int(card[1] + card[2]), ptxas, context)
    ptx = _REFUSED_PTX.search(line)
    if ptx and release_of(ptxas["version"]) >= _first_cuda_with(int(ptx[1]), int(ptx[2])):
        yield _of_another_copy(ptxas, f"PTX {ptx[1]}.{ptx[2]}")


def _first_cuda_with(major: int, minor: int) -> tuple[int, int]:
    """The language PTX has the numbers of CUDA less 4, except that CUDA 12.6 had no new PTX."""
    return major + 4, minor + (major == 8 and minor >= 6)


def _of_another_copy(ptxas: Mapping[str, str], refused: str) -> Evidence:
    text = f"{_titled(ptxas)} knows {refused}, so the job took an older ptxas"
    folder = os.path.dirname(ptxas["path"])
    remedy = (
        f"In the job, put {folder} first in PATH, and set CUDA_ROOT={os.path.dirname(folder)}. "
        "Unload any other CUDA module."
    )
    return Evidence(text, None, remedy, is_a_hint=True)


def _titled(ptxas: Mapping[str, str]) -> str:
    return f"ptxas {ptxas['version']} at {ptxas['path']}"


def _of_a_card(card: int, ptxas: Mapping[str, str], context: Context) -> Iterator[Evidence]:
    known = _cards_of(ptxas["path"])
    if not known or card in known:
        return
    what = _titled(ptxas)
    is_too_new = card < min(known)
    text = f"{what} is too {'new' if is_too_new else 'old'} for compute capability {card / 10}"
    if wanted := _nvcc_for(card, release_of(ptxas["version"]), context):
        remedy = untried_remedy(context.facts, [(wanted,)])
        remedy += " Unset CUDA_ROOT too." if "CUDA_ROOT" in context.environ else ""
        yield Evidence(text, True, remedy, ((wanted,),))
    else:
        yield Evidence(text, True, _another_cuda(card, is_too_new, context))


def _nvcc_for(card: int, installed: tuple[int, ...], context: Context) -> str:
    """The requirement for a ptxas of CUDA 12 that knows the card, if this JAX can use one."""
    if context.cuda_major != 12:
        return ""
    if card in _FIRST_CUDA_12:
        return f"nvidia-cuda-nvcc-cu12>={_FIRST_CUDA_12[card]}"
    is_dropped_by_13 = installed >= (13,) and _OLDEST_OF_CUDA_12 <= card < min(_FIRST_CUDA_12)
    return "nvidia-cuda-nvcc-cu12<12.9" if is_dropped_by_13 else ""  # jax 0.4.35 needs that limit


def _another_cuda(card: int, is_too_new: bool, context: Context) -> str:
    if is_too_new and card < _OLDEST_OF_CUDA_12:
        return "Use a newer card, because neither CUDA 12 nor CUDA 13 supports this one."
    if is_too_new:
        return "Make a new environment with JAX for CUDA 12, which still supports this card."
    if context.cuda_major == 12:
        return "No CUDA 12 knows this card. Make a new environment with JAX for CUDA 13."
    return "Upgrade JAX together with CUDA's libraries and its nvcc package."


def _cards_of(ptxas: str) -> set[int]:
    """The help of ptxas lists them as the values of --gpu-name."""
    return {int(number) for number in re.findall(r"'sm_(\d+)", answer_of(ptxas, "--help"))}
