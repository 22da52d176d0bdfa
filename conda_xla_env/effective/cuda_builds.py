"""Which CUDA build of JAX fits this environment, and the requirements that install it."""

import re
import sys
from collections.abc import Sequence

from conda_xla_env.common.releases import in_range, release_of
from conda_xla_env.effective.context import Context
from conda_xla_env.effective.in_effect import cuda_major_of
from conda_xla_env.environment import target
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.provenance import installer_of
from conda_xla_env.environment.stack import Stack

OLDEST_CARDS = {13: "7.5", 12: "5.2"}  # the compute capability that JAX's build for each CUDA needs
# jax 0.7.0 and 0.7.1 declare the extra cuda13 too, but PyPI has no plugin for them.
FIRST_PLUGINS = {13: "0.7.2", 12: "0.4.23"}
NEEDING_A_CARD = "<0.4.31"  # with their plugin, these releases do not fall back to the CPU
FIRST_TORCH_FOR_CUDA_13 = "2.11"  # on PyPI; its wheels would overwrite those of CUDA 12
CONDA_BUILD = "jaxlib=*=cuda*"
# The extra cuda12 of these releases of jax allows later wheels, with which they do not work. The
# extra of 0.4.35 also asks for jaxlib 0.4.34.
_IN_PLACE_OF_THE_EXTRA = {
    "<0.4.26": ("jax[cuda12]=={}", "nvidia-cudnn-cu12<9"),
    "==0.4.35": ("jax-cuda12-plugin[with-cuda]=={}", "jax=={}", "nvidia-cuda-nvcc-cu12<12.9"),
}


def cuda_requirements(context: Context) -> tuple[str, ...]:
    """The requirements that give JAX a CUDA build and keep its release. Empty if none do."""
    return requirements_for(context.facts, cuda_major_of(context.facts))


def requirements_for(facts: Facts, major: int | None) -> tuple[str, ...]:
    """With no `major`, it chooses the newest CUDA that fits."""
    if not (major := major or newest_that_fits(facts)):
        return ()
    version = facts.version("jax")
    if _is_condas(facts):
        if not version:
            return CONDA_BUILD, "jax"
        # conda-forge lacks a CUDA build of some releases, and a pin then makes the command fail.
        # That is still better than another jax, if packages build on the installed one.
        return (CONDA_BUILD, f"jax=={version}") if Stack(facts).dependents else (CONDA_BUILD,)
    for releases, requirements in _IN_PLACE_OF_THE_EXTRA.items():
        if in_range(version, releases):
            return tuple(requirement.format(version) for requirement in requirements)
    return (f"jax[cuda{major}]=={version}" if version else f"jax[cuda{major}]",)


def newest_that_fits(facts: Facts) -> int | None:
    return next((major for major in OLDEST_CARDS if not obstacle(facts, major)), None)


def why_none_fits(facts: Facts) -> str:
    reasons = dict.fromkeys(obstacle(facts, major) for major in OLDEST_CARDS)
    return f"no CUDA plugin of JAX fits here: {', and '.join(reasons)}"


def obstacle(facts: Facts, major: int) -> str:
    """Why JAX's build for this CUDA does not fit. Empty if it fits."""
    jax, driver = facts.version("jax"), facts.driver
    if sys.platform != "linux":
        return "JAX has CUDA builds only for Linux"
    if driver and driver.cuda[0] < major:
        return f"driver {driver.version} is too old for CUDA {major}"
    for capability in facts.compute_capabilities:
        if release_of(capability) < release_of(OLDEST_CARDS[major]):
            return f"compute capability {capability} is too old for CUDA {major}"
    if _is_condas(facts):
        return ""  # conda's solver chooses a build that goes with the other packages
    if jax and release_of(jax) < release_of(FIRST_PLUGINS[major]):
        return f"jax has no plugin for CUDA {major} before its release {FIRST_PLUGINS[major]}"
    # The cuDNN wheels of two CUDAs own the same files, so JAX must use the same CUDA as torch.
    if (of_torch := _cuda_of_torch(facts)) not in (None, major):
        return f"torch {facts.version('torch')} uses CUDA {of_torch}"
    return ""


def with_torch_in_step(facts: Facts, requirements: Sequence[str]) -> tuple[str, ...]:
    """torch pins NVIDIA's wheels exactly, so a newer wheel needs a newer torch. Packages such as
    torchvision pin torch exactly, and must then move too."""
    is_of_nvidia = any(wanted.startswith("nvidia-") and ">" in wanted for wanted in requirements)
    if not (is_of_nvidia and _cuda_of_torch(facts)):
        return tuple(requirements)
    version = facts.packages["torch"].version.partition("+")[0]
    pinning = Stack(facts).pinning("torch")
    followers = [name for name, package in facts.packages.items() if package in pinning]
    same_cuda = f",<{FIRST_TORCH_FOR_CUDA_13}" if _cuda_of_torch(facts) == 12 else ""
    return (*requirements, f"torch>{version}{same_cuda}", *followers)


def _is_condas(facts: Facts) -> bool:
    jax = facts.packages.get("jax")
    return installer_of(jax, facts.prefix) == "conda" if jax else target.is_conda(facts.prefix)


def _cuda_of_torch(facts: Facts) -> int | None:
    torch = facts.packages.get("torch")
    needs = Stack(facts).needs(torch) if torch else []
    majors = (re.fullmatch(r"nvidia-.*-cu(\d\d)", need.name) for need in needs if not need.extra)
    return next((int(found[1]) for found in majors if found), None)
