"""The variables under which reproducers run."""

from collections.abc import Callable

from conda_xla_env.effective.context import Context
from conda_xla_env.environment.children import Settings, child_environment
from conda_xla_env.flags import SYNONYMS, XLA_FLAGS, grammar

HOST_DEVICES = "--xla_force_host_platform_device_count=4"
POOL_BYTES = 384 * 2**20  # leaves room for the CUDA context within 1 GiB
_AUTOTUNING_CACHE = "xla_gpu_per_fusion_autotune_cache_dir"
_WRITE_FILES = (
    *("xla_gpu_dump_autotune_results_to", "xla_gpu_dump_autotune_logs_to"),
    *("xla_gpu_kernel_cache_file", _AUTOTUNING_CACHE),
)
_HOLD_AUTOTUNING = ("xla_gpu_load_autotune_results_from", _AUTOTUNING_CACHE)
_COMPLETE_AUTOTUNING = "xla_gpu_require_complete_aot_autotune_results"
ProbeEnvironment = Callable[[Context], dict[str, str]]


def plain(context: Context) -> dict[str, str]:
    """The policy's variables, except those that would disturb other jobs or leave files behind."""
    environ = {name: value for name, value in context.environ.items() if name not in SYNONYMS}
    tokens = grammar.tokenize(text := context.in_effect.flags_text)
    if not grammar.names_a_file(text):
        specs = context.facts.jaxlib.specs or {}
        unwanted: tuple[str, ...] = ("xla_dump_", *_WRITE_FILES)
        if any(token.name in _HOLD_AUTOTUNING and token.value for token in tokens):
            # The saved autotuning results cover the user's program, but not the reproducers.
            unwanted += (_COMPLETE_AUTOTUNING,)
        text = grammar.without(
            text, [t for t in tokens if t.name.startswith(unwanted) and t.name in specs]
        )
        environ[XLA_FLAGS] = "" if grammar.names_a_file(text) else text
    if sizes := [gpu.total_bytes for gpu in context.gpus if gpu.total_bytes]:
        environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = f"{min(POOL_BYTES / min(sizes), 0.5):.5f}"
    environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    environ.setdefault("MALLOC_TOP_PAD_", str(2**25))  # saves the compiler many page faults
    # Otherwise idle OpenBLAS threads keep busy the cores that the reproducers need.
    environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    environ.pop("JAX_DUMP_IR_TO", None)
    if context.is_preview:  # the policy may ask for the GPU that this machine does not have
        environ = _for_the_cpu(environ)
    return child_environment(context.facts.prefix, environ, Settings.EXACT_UNCACHED)


def with_host_devices(context: Context) -> dict[str, str]:
    environ = plain(context)
    if not grammar.names_a_file(environ[XLA_FLAGS]):
        environ[XLA_FLAGS] = f"{HOST_DEVICES} {environ[XLA_FLAGS]}"
    return environ


def with_graph_logging(context: Context) -> dict[str, str]:
    modules = "cuda_command_buffer=5,gpu_command_buffer=5"
    return plain(context) | {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": modules}


def on_the_cpu(context: Context) -> dict[str, str]:
    return _for_the_cpu(plain(context)) | {"CUDA_VISIBLE_DEVICES": ""}


def without_a_card(context: Context) -> dict[str, str]:
    return on_the_cpu(context.on_card)


def _for_the_cpu(environ: dict[str, str]) -> dict[str, str]:
    """Before jax 0.9.2, the plugin checks CUDA's versions even for the CPU, and that can crash."""
    kept = {name: value for name, value in environ.items() if name != "JAX_PLATFORM_NAME"}
    return kept | {"JAX_PLATFORMS": "cpu", "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"}
