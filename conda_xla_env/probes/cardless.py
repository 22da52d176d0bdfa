"""XLA's real GPU compiler, on a machine that need have no card, driver or CUDA library.

The compiler is given a card's description in place of a card, and its dump says what it made.
This uses JAX's private modules, so `./dev sweep` tries it on every release.
"""

import functools
import importlib
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from harness import Probe, Skip
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from messages import Started, Starting

CARDS = 8
# What a compilation says when it needs the card itself, as autotuning does.
NEEDS_THE_CARD = re.compile(
    r"deviceless|stream[ _]?exec|could not find registered platform|no visible gpu|cuInit"
    r"|cuDNN|cuda_error|cuda driver|requires a (gpu|device)|without a (gpu|device)",
    re.IGNORECASE,
)
# JAX's Python raises this on some releases after XLA has finished.
AFTER_COMPILING = "Could not find memory addressable"
NO_SUCH_OPTION = "No such compile option"


class Compilation(NamedTuple):
    dump: dict[str, str]  # the text of each file, in the order of their names
    error: str

    def file(self, ending: str) -> str | None:
        return next((text for name, text in self.dump.items() if name.endswith(ending)), None)


class Compiler:
    def __init__(self, descriptions: Sequence[str]) -> None:
        """The first description that this release can read is used."""
        from jax.experimental import topologies

        bridge: Any = importlib.import_module("jax._src.xla_bridge")
        jax.devices()  # loads the plugins
        canonical = bridge.canonicalize_platform  # it would look for a live GPU backend
        bridge.canonicalize_platform = lambda n: "cuda" if n in ("gpu", "cuda") else canonical(n)
        for description in descriptions:
            try:
                self.cards = topologies.get_topology_desc(
                    platform="cuda", target_config=description, topology=f"1x1x{CARDS}"
                ).devices
                break
            except Exception as error:
                if "Failed to parse" not in str(error) or description == descriptions[-1]:
                    raise
        self.first_error = ""  # XLA reads some files, and so fails on them, once in a process
        self.knows_the_driver = "driver_version" in description

    def shaped(self, shape: Sequence[int], dtype: Any, *, sharded: bool = False) -> Any:
        mesh = Mesh(np.array(self.cards if sharded else self.cards[:1]), ("cards",))
        sharding = NamedSharding(mesh, PartitionSpec("cards") if sharded else PartitionSpec())
        return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)

    def compile(
        self, function: Callable[..., Any], arguments: Sequence[Any], **options: object
    ) -> Compilation:
        lowered, error = jax.jit(function, keep_unused=True).lower(*arguments), ""
        with tempfile.TemporaryDirectory() as folder:
            try:
                lowered.compile({"xla_dump_to": folder, **options})
            except Exception as raised:
                error = "" if AFTER_COMPILING in str(raised) else str(raised) or repr(raised)
            paths = sorted(Path(folder).glob("*.txt"))
            return Compilation({path.name: path.read_text() for path in paths}, error)


def compiler_for(probe: Probe) -> Compiler:
    """A crash or hang in here is the plugin's, and counts once for all the checks that need it."""
    probe.send(Starting("the CUDA plugin"))
    probe.device = probe.options["device"]
    try:
        return started_compiler(tuple(probe.options["descriptions"]))
    finally:
        probe.send(Started(probe.device))


@functools.cache
def started_compiler(descriptions: tuple[str, ...]) -> Compiler:
    way_out = "another release of JAX may work, and the docs on determinism list them"
    try:
        compiler = Compiler(descriptions)
        error = compiler.compile(lambda x: x + 1, [compiler.shaped((4,), np.float32)]).error
    except Exception as raised:
        error = first_line(f"{type(raised).__name__}: {raised}")
        raise Skip(
            f"jax {jax.__version__} does not compile without a card ({error}); {way_out}"
        ) from None
    if NEEDS_THE_CARD.search(error):
        raise Skip(
            f"jax {jax.__version__} needs a card to compile ({first_line(error)}); {way_out}"
        )
    compiler.first_error = error
    return compiler


def first_line(error: str) -> str:
    return error.strip().partition("\n")[0][:300]


def on_the_cpu(program: str) -> Callable[..., list[Any]]:
    """A dumped program as a function. It must be from before layouts are assigned."""
    library = importlib.import_module("jax._src.lib")
    native, client = getattr(library, "_jax", None) or library.xla_extension, library.xla_client
    parser = native if hasattr(native, "hlo_module_from_text") else client.hlo
    computation = client.XlaComputation(
        parser.hlo_module_from_text(program).as_serialized_hlo_module_proto()
    )
    module = native.mlir.xla_computation_to_mlir_module(computation)
    options = client.CompileOptions()
    debugging = options.executable_build_options.debug_options
    debugging.xla_backend_optimization_level = 0  # it runs a few times only
    debugging.xla_llvm_disable_expensive_passes = True
    debugging.xla_cpu_enable_fast_math = False
    debugging.xla_disable_hlo_passes = "associative-scan-rewriter"  # 0.12 crashes in what it makes
    cpu = jax.devices("cpu")[0]

    def load() -> Any:
        if hasattr(cpu.client, "compile_and_load"):
            return cpu.client.compile_and_load(module, client.DeviceList((cpu,)), options)
        return cpu.client.compile(module, options)

    options.env_option_overrides = [("xla_cpu_use_fusion_emitters", False)]  # three times as fast
    try:
        executable = load()
    except Exception as error:
        if NO_SUCH_OPTION not in str(error):
            raise
        options.env_option_overrides = []
        executable = load()
    return lambda *arrays: [*map(np.asarray, executable.execute([*map(jax.device_put, arrays)]))]
