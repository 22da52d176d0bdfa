"""Checks of the driver and the cards, through NVML."""

from conda_xla_env.doctor.patient import Patient
from conda_xla_env.doctor.result import FAIL, WARN, Problem, Result, judged, skipped
from conda_xla_env.doctor.static.versions import INSTALLING, ISSUES
from conda_xla_env.lint import variables
from conda_xla_env.policy.conditions import release_of

OLDEST_CARDS = {12: "5.2", 13: "7.5"}  # the compute capability that JAX's build for each CUDA needs
ALLOCATION = "https://docs.jax.dev/en/latest/gpu_memory_allocation.html"
GIB = 2**30


def driver(patient: Patient) -> Result:
    found, cuda = patient.facts.driver, patient.cuda_major
    if trouble := patient.facts.driver_trouble:
        remedy = "Run nvidia-smi. After a driver upgrade, the host needs a reboot."
        return judged(
            [Problem(FAIL, "the NVIDIA driver does not work", "an answer", trouble, remedy)], ""
        )
    if found is None or not patient.gpus:
        why = "no GPU is visible" if found else "there is no NVIDIA driver"
        if patient.require_gpu and not any("rocm" in plugin.name for plugin in patient.plugins):
            remedy = "Run on a GPU node, and check CUDA_VISIBLE_DEVICES and the container's --gpus."
            return judged(
                [Problem(FAIL, why, "a GPU, as --require-gpu is given", "none", remedy)], ""
            )
        return skipped(why)

    problems = []
    newest = "{}.{}".format(*found.cuda)
    if cuda is None and not patient.wants_cpu:
        extra = f"cuda{min(found.cuda[0], max(OLDEST_CARDS))}"
        remedy = f"Run pip install 'jax[{extra}]', or set JAX_PLATFORMS=cpu if the CPU is meant."
        link = f"{ISSUES}/24604"
        problems.append(
            Problem(
                FAIL, "there is a GPU, and JAX has no CUDA plugin", "a plugin", "none", remedy, link
            )
        )
    if cuda and found.cuda[0] < cuda:
        got = f"driver {found.version}, for CUDA {newest}"
        remedy = f"Upgrade the driver, or install JAX for CUDA {found.cuda[0]}."
        problems.append(
            Problem(FAIL, "the driver is too old", f"one for CUDA {cuda}", got, remedy, INSTALLING)
        )
    needed = OLDEST_CARDS.get(cuda or 0, "0")
    for name, capability in dict.fromkeys(
        (gpu.name, gpu.compute_capability) for gpu in patient.gpus
    ):
        if release_of(capability) < release_of(needed):
            case, remedy = (
                f"{name} is too old for CUDA {cuda}",
                "Install JAX for an older CUDA, or hide this card.",
            )
            problems.append(
                Problem(FAIL, case, f"compute capability {needed}", capability, remedy, INSTALLING)
            )
    cards = ", ".join(dict.fromkeys(gpu.name for gpu in patient.gpus))
    return judged(
        problems, f"driver {found.version} (CUDA {newest}), {len(patient.gpus)} x {cards}"
    )


def memory(patient: Patient) -> Result:
    findings = variables.check_memory_settings(patient.environ)
    problems = [Problem.of(finding) for finding in findings]
    for problem, finding in zip(problems, findings, strict=True):
        if finding.code == "bad-fraction":  # the reproducers set their own, so only this shows it
            problem.status, problem.link = FAIL, f"{ISSUES}/17426"
    if not patient.gpus and not problems:
        return skipped("there is no GPU")
    fraction = variables.memory_fraction(patient.environ) or 0.75
    allocator = patient.environ.get("XLA_PYTHON_CLIENT_ALLOCATOR", "").lower()
    if not variables.preallocates(patient.environ) or allocator == "platform" or patient.wants_cpu:
        return judged(problems, "JAX preallocates nothing")
    for index, gpu in enumerate(patient.gpus):
        if gpu.total_bytes and gpu.free_bytes is not None and fraction <= 1:
            wanted, free = gpu.total_bytes * fraction / GIB, gpu.free_bytes / GIB
            if wanted > free:
                case = f"GPU {index} has less free memory than JAX preallocates"
                remedy = "Use the shared-gpu preset, or lower XLA_CLIENT_MEM_FRACTION."
                problems.append(
                    Problem(
                        WARN, case, f"{wanted:.1f} GiB free", f"{free:.1f} GiB", remedy, ALLOCATION
                    )
                )
    return judged(problems, f"the {fraction:.0%} that JAX preallocates is free")
