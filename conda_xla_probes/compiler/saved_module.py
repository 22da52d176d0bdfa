"""A module that a user's program has saved, as something that the GPU compiler can take."""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

library: Any = importlib.import_module("jax._src.lib")
mlir: Any = importlib.import_module("jax._src.interpreters.mlir")
ir: Any = importlib.import_module("jaxlib.mlir.ir")
hlo: Any = importlib.import_module("jaxlib.mlir.dialects.stablehlo")

# What the program chose for a compilation. Not every release has all of these. XLA's flags are not
# among them: they come from this process's XLA_FLAGS, so that a remedy can be tried.
BUILD_OPTIONS = (
    *("use_spmd_partitioning", "use_shardy_partitioner"),
    *("allow_spmd_sharding_propagation_to_output", "allow_spmd_sharding_propagation_to_parameters"),
    *("exec_time_optimization_effort", "memory_fitting_effort"),
    *("optimization_level", "memory_fitting_level"),
)


@dataclass
class SavedModule:
    module: Any
    saved_options: Any
    cards: Sequence[Any]
    has_callback_results: bool  # they have become zeros
    disabled_passes: str = ""

    @classmethod
    def read(cls, module_path: str, options_path: str, cards: Sequence[Any]) -> "SavedModule":
        with open(options_path, "rb") as file:
            options = library.xla_client.CompileOptions.ParseFromString(file.read())
        with open(module_path, "rb") as file, mlir.make_ir_context():
            module = ir.Module.parse(file.read())
            has_callback_results = _remove_callbacks(module)
        used = cards[: options.num_replicas * options.num_partitions]
        return cls(module, options, used, has_callback_results)

    @property
    def custom_calls(self) -> str:
        """The names of their targets."""
        return " ".join(map(_target_of, operations_in(self.module.operation)))

    def compile(self, flags: dict[str, object], /) -> object:
        saved, compiler = self.saved_options, importlib.import_module("jax._src.compiler")
        shape = saved.num_replicas, saved.num_partitions
        options = compiler.get_compile_options(*shape, np.arange(len(self.cards)).reshape(shape))
        options.parameter_is_tupled_arguments = saved.parameter_is_tupled_arguments
        options.env_option_overrides = [*saved.env_option_overrides, *flags.items()]
        build = options.executable_build_options
        for name in BUILD_OPTIONS:
            with suppress(AttributeError, TypeError):  # a release may lack it, or fail to read it
                setattr(build, name, getattr(saved.executable_build_options, name))
        # Old releases cannot override a flag that holds a list.
        disabled = filter(None, [build.debug_options.xla_disable_hlo_passes, self.disabled_passes])
        build.debug_options.xla_disable_hlo_passes = ",".join(disabled)

        client = self.cards[0].client
        if not hasattr(client, "compile_and_load"):
            return client.compile(mlir.module_to_bytecode(self.module), options)
        devices = library.xla_client.DeviceList(tuple(self.cards))
        try:
            return client.compile(self.module, devices, options)
        except TypeError:  # the releases in between take a list of devices, but no parsed module
            return client.compile(mlir.module_to_bytecode(self.module), devices, options)


def operations_in(operation: Any) -> Iterator[Any]:
    for region in operation.regions:
        for block in region.blocks:
            for inner in [*block.operations]:
                yield from operations_in(inner.operation)
                yield inner.operation


def _target_of(call: Any) -> str:
    return str(call.attributes["call_target_name"].value) if "custom_call" in call.name else ""


def _remove_callbacks(module: Any) -> bool:
    """A callback's Python is in the program's process, and it must not run a second time."""
    has_results = False
    for call in [*operations_in(module.operation)]:
        target = _target_of(call)
        if "python" in target and "callback" in target:
            with ir.InsertionPoint(call), call.location:
                for result in call.results:
                    is_token = "tensor<" not in str(result.type)
                    has_results |= not is_token and any(True for _ in result.uses)
                    result.replace_all_uses_with(_zeros(result.type))
            call.erase()
    return has_results


def _zeros(kind: Any) -> Any:
    if isinstance(kind, ir.TupleType):
        return hlo.tuple([_zeros(kind.get_type(index)) for index in range(kind.num_types)])
    if not isinstance(kind, ir.RankedTensorType):
        return hlo.create_token()
    zero = hlo.convert(ir.RankedTensorType.get((), kind.element_type), mlir.ir_constant(np.int8(0)))
    return hlo.broadcast_in_dim(kind, zero, ir.DenseI64ArrayAttr.get([]))
