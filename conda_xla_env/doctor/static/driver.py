"""Checks of the driver and the cards, through NVML."""

import shlex

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import release_of
from conda_xla_env.diagnosis.package_changes import with_changes
from conda_xla_env.diagnosis.results import FAIL, WARN, Observation, finding, from_findings, skipped
from conda_xla_env.doctor.static.versions import INSTALLING, ISSUES
from conda_xla_env.effective.context import Context
from conda_xla_env.effective.cuda_builds import (
    OLDEST_CARDS,
    cuda_requirements,
    requirements_for,
    why_none_fits,
)
from conda_xla_env.environment.gpus import Driver, DriverError, SlowDriverError
from conda_xla_env.flags import SYNONYMS
from conda_xla_env.lint import jax_variables

ALLOCATION = "https://docs.jax.dev/en/latest/gpu_memory_allocation.html"
GIB = 2**30
NEVER_PREALLOCATE = ("platform", "address", "vmm")  # allocators


def driver(context: Context) -> Observation:
    found = context.facts.driver
    if trouble := context.facts.driver_trouble:
        return from_findings([_no_answer(trouble)])
    if not context.gpus and context.other_accelerator:
        return skipped(
            f"only NVIDIA's driver is examined, and this JAX is for {context.other_accelerator}"
        )
    if found is None or not context.gpus:
        absence = no_gpu(found)
        if not context.require_gpu:
            return skipped(absence.problem)
        return from_findings([absence, *_no_plugin(context, "JAX has no CUDA plugin either")])

    findings = [
        *_too_old(context, found),
        *_no_plugin(context, "there is a GPU, and JAX has no CUDA plugin"),
    ]
    cards = ", ".join(dict.fromkeys(gpu.name for gpu in context.gpus))
    return from_findings(
        findings, f"driver {found.version} (CUDA {_cuda_of(found)}), {len(context.gpus)} x {cards}"
    )


def _cuda_of(found: Driver) -> str:
    return "{}.{}".format(*found.cuda)


def _no_answer(trouble: DriverError) -> Finding:
    if isinstance(trouble, SlowDriverError):
        kind, status, case = "driver-slow", WARN, "the NVIDIA driver is slow or hangs"
        remedy = "Switch on persistence mode, or raise CONDA_XLA_ASK_TIMEOUT."
    else:
        kind, status, case = "driver-broken", FAIL, "the NVIDIA driver does not work"
        remedy = "Run nvidia-smi. After a driver upgrade, the host needs a reboot."
    return finding(status, case, "an answer", str(trouble), remedy)._replace(kind=kind)


def no_gpu(found: Driver | None) -> Finding:
    """The check reports this finding only under --require-gpu."""
    case = "no GPU is visible" if found else "there is no NVIDIA driver"
    remedy = "Run on a GPU node, and check CUDA_VISIBLE_DEVICES and the container's --gpus."
    if found and found.has_empty_mig_card:
        case += ", and a card is in MIG mode but has no instance"
        remedy = "An administrator can create one with nvidia-smi mig, or switch MIG mode off."
    absence = finding(FAIL, case, "a GPU, as --require-gpu is given", "none", remedy)
    return absence._replace(kind="no-gpu" if found else "no-driver")


def _no_plugin(context: Context, case: str) -> list[Finding]:
    if context.cuda_major or context.wants_cpu or context.other_accelerator:
        return []
    link = f"{ISSUES}/24604"
    remedy, wanted = "Set JAX_PLATFORMS=cpu if you want the CPU.", cuda_requirements(context)
    if not wanted:
        remedy = f"{remedy} There is no plugin to add, because {why_none_fits(context.facts)}."
    found = finding(FAIL, case, "a plugin", "none", remedy, link)._replace(kind="no-plugin")
    return [with_changes(found, context.facts, [wanted] if wanted else [])]


def _other_cuda(context: Context) -> str:
    """The wheels of two CUDAs own the same files, so a second CUDA must not be added here."""
    if wanted := requirements_for(context.facts, None):
        return f"Or else make a new environment with {shlex.join(wanted)}."
    return f"Changing only JAX does not help, because {why_none_fits(context.facts)}."


def _too_old(context: Context, found: Driver) -> list[Finding]:
    findings, cuda = [], context.cuda_major or 0
    if found.cuda[0] < cuda:
        expected = f"a driver for CUDA {cuda}"
        got = f"driver {found.version}, for CUDA {_cuda_of(found)}"
        remedy = f"Upgrade the driver. {_other_cuda(context)}"
        old = finding(FAIL, "the driver is too old", expected, got, remedy, INSTALLING)
        findings.append(old._replace(kind="driver-too-old"))
    needed = OLDEST_CARDS.get(cuda, "0")
    for name, capability in {gpu.name: gpu.compute_capability for gpu in context.gpus}.items():
        if release_of(capability) < release_of(needed):
            case = f"{name} is too old for CUDA {cuda}"
            remedy = f"Use another card, and hide this card. {_other_cuda(context)}"
            expected = f"compute capability {needed}"
            old = finding(FAIL, case, expected, capability, remedy, INSTALLING)
            findings.append(old._replace(kind="card-too-old"))
    return findings


def memory(context: Context) -> Observation:
    findings = [
        # The reproducers set their own memory fraction, so only this check can notice that the
        # user's fraction is invalid.
        found._replace(severity="error", link=f"{ISSUES}/17426")
        if found.code == "bad-fraction"
        else found
        for found in jax_variables.check_memory_settings(context.environ)
    ]
    if not context.gpus and not findings:
        return skipped("only an NVIDIA GPU's memory is examined, and there is none")
    fraction = jax_variables.memory_fraction(context.environ) or jax_variables.DEFAULT_FRACTION
    allocator = context.environ.get("XLA_PYTHON_CLIENT_ALLOCATOR", "").lower()
    if (
        not jax_variables.preallocates(context.environ)
        or allocator in NEVER_PREALLOCATE
        or context.wants_cpu
    ):
        return from_findings(findings, "JAX preallocates nothing")
    # JAX refuses to start if both names of the fraction are set.
    name = next(filter(context.environ.__contains__, SYNONYMS), jax_variables.FRACTION)
    for index, gpu in enumerate(context.gpus):
        if gpu.total_bytes and gpu.free_bytes is not None and fraction <= 1:
            wanted, free = gpu.total_bytes * fraction / GIB, gpu.free_bytes / GIB
            if wanted > free:
                case = f"GPU {index} has less free memory than JAX preallocates"
                remedy = f"Use the shared-gpu preset, or lower {name}."
                expected, got = f"{wanted:.1f} GiB free", f"{free:.1f} GiB"
                taken = finding(WARN, case, expected, got, remedy, ALLOCATION)
                findings.append(taken._replace(kind="memory-taken"))
    return from_findings(findings, f"the {fraction:.0%} that JAX preallocates is free")
