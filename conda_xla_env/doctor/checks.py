"""Every check, in the order of the report. Adding one takes a module and a line here."""

from collections.abc import Callable
from typing import Any, NamedTuple

from conda_xla_env.doctor.patient import Patient
from conda_xla_env.doctor.result import FAIL, WARN, Result
from conda_xla_env.doctor.static import gpu, libraries, settings, versions
from conda_xla_env.flags.variables import GC_GUARD

Options = dict[str, Any]
DETERMINISTIC, NO_ATOMICS = "xla_gpu_deterministic_ops", "xla_gpu_exclude_nondeterministic_ops"


class Static(NamedTuple):
    summary: str
    run: Callable[[Patient], Result]


class Reproducer(NamedTuple):
    """Its code is in probes/reproducers. `runs` gives the options of each run of it, each in a
    different process, or says why it does not apply."""

    summary: str
    runs: Callable[[Patient], list[Options] | str] = lambda patient: [{}]
    parts: int = 1  # a long one comes in parts that any process may take


def _backend(patient: Patient) -> list[Options]:
    if patient.require_gpu:
        return [{"accelerator": [FAIL, "--require-gpu is given"]}]
    if patient.gpus and not patient.wants_cpu:
        return [{"accelerator": [FAIL, f"the driver shows {patient.gpus[0].name}"]}]
    if patient.plugins and not patient.wants_cpu:
        return [{"accelerator": [WARN, f"{patient.plugins[0].name} is installed"]}]
    return [{}]


def _determinism(patient: Patient) -> list[Options] | str:
    if patient.is_on(DETERMINISTIC):
        return [{}, {}]
    if patient.is_on(NO_ATOMICS):  # this promises nothing between compilations
        return [{}]
    return "nothing asks for it; the deterministic preset does"


def _precision(patient: Patient) -> list[Options]:
    asked = patient.environ.get("JAX_DEFAULT_MATMUL_PRECISION")
    return [{"matmul_precision": asked, "x64": patient.is_on("JAX_ENABLE_X64")}]


CHECKS: dict[str, Static | Reproducer] = {
    "policy": Static("the policy files are valid, and nothing is withheld", settings.policy),
    "applied": Static("this shell matches the policy", settings.applied),
    "flags": Static("the real jaxlib takes XLA_FLAGS, and JAX its variables", settings.flags),
    "versions": Static("jax, jaxlib and the GPU plugin belong together", versions.versions),
    "driver": Static("the driver and the cards suit the CUDA build", gpu.driver),
    "libraries": Static(
        "CUDA's libraries, ptxas and libdevice are the right ones", libraries.libraries
    ),
    "memory": Static("what JAX preallocates is free", gpu.memory),
    "known-issues": Static("no setting is known to misbehave on this release", settings.exposure),
    "co-tenants": Static("DALI and TensorFlow can live with the settings", settings.co_tenants),
    "backend": Reproducer(
        "JAX computes on each device, with no silent fall back to the CPU", _backend
    ),
    "indexing": Reproducer("indexed updates and gathers match NumPy", parts=6),
    "graph-capture": Reproducer(
        "CUDA graphs give right results, also while the device is synchronised",
        lambda patient: [{"dali": patient.has_dali, "graphs": patient.uses_graphs}],
    ),
    "determinism": Reproducer("results repeat bit for bit, where that is asked for", _determinism),
    "gc-guard": Reproducer(
        "a cycle of arrays is allowed, logged or fatal, as the policy says",
        lambda patient: [{"level": patient.environ.get(GC_GUARD) or "allow"}],
    ),
    "precision": Reproducer("products, 64-bit types and NaNs are as configured", _precision),
    "linalg": Reproducer("SVD, Cholesky, eigh and solve have small residuals"),
    "convolution": Reproducer("convolutions match NumPy"),
    "host-transfer": Reproducer("transfers, callbacks and host offload keep the data"),
    "collectives": Reproducer("psum and all_gather are right over the local devices"),
}
