"""Checks of the driver and the cards, through NVML."""

from conda_xla_env.common.releases import release_of
from conda_xla_env.diagnosis.results import FAIL, WARN, Observation, finding, from_findings, skipped
from conda_xla_env.doctor.static.versions import INSTALLING, ISSUES
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.gpus import SlowDriverError
from conda_xla_env.lint import jax_variables

OLDEST_CARDS = {12: "5.2", 13: "7.5"}  # the compute capability that JAX's build for each CUDA needs
ALLOCATION = "https://docs.jax.dev/en/latest/gpu_memory_allocation.html"
GIB = 2**30


def driver(context: Context) -> Observation:
    found, cuda = context.facts.driver, context.cuda_major
    if trouble := context.facts.driver_trouble:
        if isinstance(trouble, SlowDriverError):
            remedy = "Switch on persistence mode, or raise CONDA_XLA_ASK_TIMEOUT."
            return from_findings(
                [
                    finding(
                        WARN,
                        "the NVIDIA driver is slow or hangs",
                        "an answer",
                        str(trouble),
                        remedy,
                    )
                ]
            )
        remedy = "Run nvidia-smi. After a driver upgrade, the host needs a reboot."
        return from_findings(
            [finding(FAIL, "the NVIDIA driver does not work", "an answer", str(trouble), remedy)]
        )
    if not context.gpus and context.other_accelerator:
        return skipped(
            f"only NVIDIA's driver is examined, and this JAX is for {context.other_accelerator}"
        )
    if found is None or not context.gpus:
        why = "no GPU is visible" if found else "there is no NVIDIA driver"
        if context.require_gpu:
            remedy = "Run on a GPU node, and check CUDA_VISIBLE_DEVICES and the container's --gpus."
            return from_findings(
                [finding(FAIL, why, "a GPU, as --require-gpu is given", "none", remedy)]
            )
        return skipped(why)

    findings = []
    newest = "{}.{}".format(*found.cuda)
    if cuda is None and not context.wants_cpu and not context.other_accelerator:
        extra = f"cuda{min(found.cuda[0], max(OLDEST_CARDS))}"
        remedy = f"Run `pip install 'jax[{extra}]'`, or set JAX_PLATFORMS=cpu if you want the CPU."
        link = f"{ISSUES}/24604"
        findings.append(
            finding(
                FAIL, "there is a GPU, and JAX has no CUDA plugin", "a plugin", "none", remedy, link
            )
        )
    if cuda and found.cuda[0] < cuda:
        got = f"driver {found.version}, for CUDA {newest}"
        remedy = f"Upgrade the driver, or install JAX for CUDA {found.cuda[0]}."
        findings.append(
            finding(
                FAIL, "the driver is too old", f"a driver for CUDA {cuda}", got, remedy, INSTALLING
            )
        )
    needed = OLDEST_CARDS.get(cuda or 0, "0")
    for name, capability in dict.fromkeys(
        (gpu.name, gpu.compute_capability) for gpu in context.gpus
    ):
        if release_of(capability) < release_of(needed):
            case, remedy = (
                f"{name} is too old for CUDA {cuda}",
                "Install JAX for an older CUDA, or hide this card.",
            )
            findings.append(
                finding(FAIL, case, f"compute capability {needed}", capability, remedy, INSTALLING)
            )
    cards = ", ".join(dict.fromkeys(gpu.name for gpu in context.gpus))
    return from_findings(
        findings, f"driver {found.version} (CUDA {newest}), {len(context.gpus)} x {cards}"
    )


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
    fraction = jax_variables.memory_fraction(context.environ) or 0.75
    allocator = context.environ.get("XLA_PYTHON_CLIENT_ALLOCATOR", "").lower()
    if (
        not jax_variables.preallocates(context.environ)
        or allocator == "platform"
        or context.wants_cpu
    ):
        return from_findings(findings, "JAX preallocates nothing")
    for index, gpu in enumerate(context.gpus):
        if gpu.total_bytes and gpu.free_bytes is not None and fraction <= 1:
            wanted, free = gpu.total_bytes * fraction / GIB, gpu.free_bytes / GIB
            if wanted > free:
                case = f"GPU {index} has less free memory than JAX preallocates"
                remedy = "Use the shared-gpu preset, or lower XLA_CLIENT_MEM_FRACTION."
                findings.append(
                    finding(
                        WARN, case, f"{wanted:.1f} GiB free", f"{free:.1f} GiB", remedy, ALLOCATION
                    )
                )
    return from_findings(findings, f"the {fraction:.0%} that JAX preallocates is free")
