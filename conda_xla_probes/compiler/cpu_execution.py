"""Runs a program from the GPU compiler's dump on the CPU."""

import importlib
import re
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from conda_xla_probes.compiler.cardless import NO_SUCH_OPTION

# The marks of a program that is partitioned over several cards.
_PARTITIONING = re.compile(
    r", (channel_id=\d+|use_global_device_ids=true"
    r"|sharding=\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\})"
)


def on_the_cpu(program: str) -> Callable[..., list[Any]]:
    """Turns a dumped program into a function. The dump must be from before layout assignment."""
    executable = _loaded(program, jax.devices("cpu")[:1])
    return lambda *arrays: [*map(np.asarray, executable.execute([*map(jax.device_put, arrays)]))]


def on_cpus(program: str, count: int) -> Callable[[list[list[Any]]], list[list[Any]]]:
    """The same for `count` devices. Each argument and each result is a list of its shards."""
    cpus = jax.devices("cpu")[:count]
    if count > 1:  # The CPU would partition the program again, so the parts run as replicas.
        program = _PARTITIONING.sub("", program).replace("partition-id(", "replica-id(")
        program = program.replace("num_partitions=", "replica_count=")
    executable = _loaded(program, cpus)
    # The tokens of ordered effects come first among the results, and they hold no data.
    tokens = program.partition("\n")[0].partition("->")[2].count("token[]")
    mesh = jax.sharding.Mesh(np.array(cpus), ("devices",))
    on_each = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())

    def placed(shards: list[Any]) -> Any:
        # They are copied, because the program may overwrite a donated argument.
        copies = [jax.device_put(np.array(s), cpu) for s, cpu in zip(shards, cpus, strict=True)]
        return jax.make_array_from_single_device_arrays(shards[0].shape, on_each, copies)

    def run(arguments: list[list[Any]]) -> list[list[Any]]:
        results = executable.execute_sharded([*map(placed, arguments)])
        outputs = results.disassemble_into_single_device_arrays()[tokens:]
        return [[*map(np.asarray, shards)] for shards in outputs]

    return run


def _loaded(program: str, cpus: list[Any]) -> Any:
    library = importlib.import_module("jax._src.lib")
    native, client = getattr(library, "_jax", None) or library.xla_extension, library.xla_client
    parser = native if hasattr(native, "hlo_module_from_text") else client.hlo
    computation = client.XlaComputation(
        parser.hlo_module_from_text(program).as_serialized_hlo_module_proto()
    )
    module = native.mlir.xla_computation_to_mlir_module(computation)
    options = client.CompileOptions()
    debugging = options.executable_build_options.debug_options
    # The program runs only a few times, so optimising it would waste time.
    debugging.xla_backend_optimization_level = 0
    debugging.xla_llvm_disable_expensive_passes = True
    debugging.xla_cpu_enable_fast_math = False
    # jaxlib 0.12 crashes on the output of this pass.
    debugging.xla_disable_hlo_passes = "associative-scan-rewriter"
    options.num_replicas, cpu = len(cpus), cpus[0]
    options.device_assignment = client.DeviceAssignment.create(np.arange(len(cpus))[:, None])

    def load() -> Any:
        if hasattr(cpu.client, "compile_and_load"):
            return cpu.client.compile_and_load(module, client.DeviceList(tuple(cpus)), options)
        return cpu.client.compile(module, options)

    # This option makes the CPU's compiler three times as fast.
    options.env_option_overrides = [("xla_cpu_use_fusion_emitters", False)]
    try:
        return load()
    except Exception as error:
        if NO_SUCH_OPTION not in str(error):
            raise
        options.env_option_overrides = []
        return load()
