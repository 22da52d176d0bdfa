"""Runs a program from the GPU compiler's dump on the CPU."""

import importlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from conda_xla_probes.compiler.cardless import NO_SUCH_OPTION


def on_the_cpu(program: str) -> Callable[..., list[Any]]:
    """Turns a dumped program into a function. The dump must be from before layout assignment."""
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
    cpu = jax.devices("cpu")[0]

    def load() -> Any:
        if hasattr(cpu.client, "compile_and_load"):
            return cpu.client.compile_and_load(module, client.DeviceList((cpu,)), options)
        return cpu.client.compile(module, options)

    # This option makes the CPU's compiler three times as fast.
    options.env_option_overrides = [("xla_cpu_use_fusion_emitters", False)]
    try:
        executable = load()
    except Exception as error:
        if NO_SUCH_OPTION not in str(error):
            raise
        options.env_option_overrides = []
        executable = load()
    return lambda *arrays: [*map(np.asarray, executable.execute([*map(jax.device_put, arrays)]))]
