"""The variables under which reproducers run."""

from collections.abc import Callable

from conda_xla_env.doctor.context import Context
from conda_xla_env.flags import SYNONYMS, XLA_FLAGS, grammar
from conda_xla_env.trials.runner import isolated

HOST_DEVICES = "--xla_force_host_platform_device_count=4"
POOL_BYTES = 384 * 2**20  # leaves room for the CUDA context within 1 GiB
ProbeEnvironment = Callable[[Context], dict[str, str]]


def plain(context: Context) -> dict[str, str]:
    """The policy's variables, less whatever would hurt a job next door or leave files behind."""
    environ = {name: value for name, value in context.environ.items() if name not in SYNONYMS}
    tokens = grammar.tokenize(text := context.flags_text)
    if not grammar.names_a_file(text):
        specs = context.facts.jaxlib.specs or {}
        dumps = [t for t in tokens if t.name.startswith("xla_dump_") and t.name in specs]
        text = grammar.without(text, dumps)
        environ[XLA_FLAGS] = "" if grammar.names_a_file(text) else text
    if sizes := [gpu.total_bytes for gpu in context.gpus if gpu.total_bytes]:
        environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = f"{min(POOL_BYTES / min(sizes), 0.5):.5f}"
    environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # idle threads would spin on needed cores
    environ.pop("JAX_DUMP_IR_TO", None)
    environ.pop("PYTHONSAFEPATH", None)  # the probes import their neighbours
    return isolated(environ, context.facts.prefix)


def with_host_devices(context: Context) -> dict[str, str]:
    environ = plain(context)
    if not grammar.names_a_file(environ[XLA_FLAGS]):
        environ[XLA_FLAGS] = f"{HOST_DEVICES} {environ[XLA_FLAGS]}"
    return environ


def with_graph_logging(context: Context) -> dict[str, str]:
    modules = "cuda_command_buffer=5,gpu_command_buffer=5"
    return plain(context) | {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": modules}
