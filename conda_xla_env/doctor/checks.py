"""Every check, in the order of the report. Adding one takes a module and a line here."""

from conda_xla_env.doctor.context import Context
from conda_xla_env.doctor.declarations import Isolation, Options, Reproducer, Static
from conda_xla_env.doctor.probe_environments import plain, with_graph_logging, with_host_devices
from conda_xla_env.doctor.result import FAIL, WARN
from conda_xla_env.doctor.static import driver, libraries, settings, versions
from conda_xla_env.errors import UsageError
from conda_xla_env.flags import flag_key, variable_key
from conda_xla_env.flags.variables import GC_GUARD
from conda_xla_env.spelling import suggestion

DETERMINISTIC = flag_key("xla_gpu_deterministic_ops")
NO_ATOMICS = flag_key("xla_gpu_exclude_nondeterministic_ops")


def _backend(context: Context) -> list[Options]:
    if context.require_gpu:
        return [{"accelerator": [FAIL, "--require-gpu is given"]}]
    if context.gpus and not context.wants_cpu:
        return [{"accelerator": [FAIL, f"the driver shows {context.gpus[0].name}"]}]
    if context.plugins and not context.wants_cpu:
        return [{"accelerator": [WARN, f"{context.plugins[0].name} is installed"]}]
    return [{}]


def _determinism(context: Context) -> list[Options] | str:
    if context.is_on(DETERMINISTIC):
        return [{}, {}]
    if context.is_on(NO_ATOMICS):  # this promises nothing between compilations
        return [{}]
    return "nothing asks for it; the deterministic preset does"


def _precision(context: Context) -> list[Options]:
    asked = context.environ.get("JAX_DEFAULT_MATMUL_PRECISION")
    return [{"matmul_precision": asked, "x64": context.is_on(variable_key("JAX_ENABLE_X64"))}]


CHECKS: dict[str, Static | Reproducer] = {
    "policy": Static("the policy files are valid, and nothing is withheld", settings.policy),
    "applied": Static("this shell matches the policy", settings.applied),
    "flags": Static("the real jaxlib takes XLA_FLAGS, and JAX its variables", settings.flags),
    "versions": Static("jax, jaxlib and the GPU plugin belong together", versions.versions),
    "driver": Static("the driver and the cards suit the CUDA build", driver.driver),
    "libraries": Static(
        "CUDA's libraries, ptxas and libdevice are the right ones", libraries.libraries
    ),
    "memory": Static("what JAX preallocates is free", driver.memory),
    "known-issues": Static("no setting is known to misbehave on this release", settings.exposure),
    "co-tenants": Static("DALI and TensorFlow can live with the settings", settings.co_tenants),
    "backend": Reproducer(
        "JAX computes on each device, with no silent fall back to the CPU",
        "backend",
        _backend,
        environments=(plain,),
        advice="Run on a GPU node, or set JAX_PLATFORMS=cpu if the CPU is meant. On one, the "
        f"checks versions, driver and libraries name the usual causes; see {versions.INSTALLING}",
    ),
    "indexing": Reproducer("indexed updates and gathers match NumPy", "indexing", parts=10),
    "graph-capture": Reproducer(
        "CUDA graphs give right results, also while the device is synchronised",
        "graph_capture",
        lambda context: [{"dali": context.has_dali, "graphs": context.uses_graphs}],
        environments=(with_graph_logging,),
        isolation=Isolation.ALONE,
        needs_gpu=True,
    ),
    "determinism": Reproducer(
        "results repeat bit for bit, where that is asked for", "determinism", _determinism
    ),
    "gc-guard": Reproducer(
        "a cycle of arrays is allowed, logged or fatal, as the policy says",
        "gc_guard",
        lambda context: [{"level": context.environ.get(GC_GUARD) or "allow"}],
        isolation=Isolation.LAST,
    ),
    "precision": Reproducer(
        "products, 64-bit types and NaNs are as configured", "precision", _precision
    ),
    "linalg": Reproducer("SVD, Cholesky, eigh and solve have small residuals", "linalg"),
    "convolution": Reproducer("convolutions match NumPy", "convolution"),
    "host-transfer": Reproducer(
        "transfers, callbacks and host offload keep the data", "host_transfer"
    ),
    "collectives": Reproducer(
        "psum and all_gather are right over the local devices",
        "collectives",
        environments=(with_host_devices,),
    ),
}


def check_id(written: str) -> str:
    name = written.lower().replace("_", "-")
    if name not in CHECKS:
        raise UsageError(f"there is no check {written!r}", suggestion(name, CHECKS))
    return name


def reproducers_among(ids: list[str]) -> dict[str, Reproducer]:
    return {name: check for name in ids if isinstance(check := CHECKS[name], Reproducer)}
