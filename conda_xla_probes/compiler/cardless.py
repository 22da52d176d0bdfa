"""XLA's real GPU compiler, which runs here without a card, a driver or a CUDA library.

The compiler is given a card's description in place of a card, and its dump says what it made.
This uses JAX's private modules, so `./dev sweep` tries it on every release.
"""

import importlib
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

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


class LoweredModule(Protocol):
    """The result of `jax.jit(f).lower()` has this type."""

    def compile(self, options: dict[str, object], /) -> object: ...


class Compilation(NamedTuple):
    dump: dict[str, str]  # the text of each file, in the order of their names
    error: str

    def file(self, ending: str) -> str | None:
        return next((text for name, text in self.dump.items() if name.endswith(ending)), None)


class Compiler:
    def __init__(self, descriptions: Sequence[str], count: int = CARDS) -> None:
        """The first description that this release can read is used."""
        from jax.experimental import topologies

        bridge: Any = importlib.import_module("jax._src.xla_bridge")
        jax.devices()  # loads the plugins
        # The original function would look for a working GPU backend.
        canonical = bridge.canonicalize_platform
        bridge.canonicalize_platform = lambda n: "cuda" if n in ("gpu", "cuda") else canonical(n)
        for description in descriptions:
            try:
                self.cards = topologies.get_topology_desc(
                    platform="cuda", target_config=description, topology=f"1x1x{max(count, CARDS)}"
                ).devices
                break
            except Exception as error:
                if "Failed to parse" not in str(error) or description == descriptions[-1]:
                    raise
        # XLA reads some files only once in a process, so only the first compilation fails on them.
        self.first_error = ""
        self.knows_the_driver = "driver_version" in description

    def shaped(self, shape: Sequence[int], dtype: Any, *, sharded: bool = False) -> Any:
        mesh = Mesh(np.array(self.cards[:CARDS] if sharded else self.cards[:1]), ("cards",))
        sharding = NamedSharding(mesh, PartitionSpec("cards") if sharded else PartitionSpec())
        return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)

    def lower(self, function: Callable[..., Any], arguments: Sequence[Any]) -> LoweredModule:
        """`arguments` come from `shaped`."""
        lowered: LoweredModule = jax.jit(function, keep_unused=True).lower(*arguments)
        return lowered

    def trivial_module(self) -> LoweredModule:
        """If even this module does not compile, the fault is not in a particular program."""
        return self.lower(lambda x: x + 1, [self.shaped((4,), np.float32)])

    def compile(self, lowered: LoweredModule, **options: object) -> Compilation:
        error = ""
        with tempfile.TemporaryDirectory() as folder:
            try:
                lowered.compile({"xla_dump_to": folder, **options})
            except Exception as raised:
                error = "" if AFTER_COMPILING in str(raised) else str(raised) or repr(raised)
            paths = sorted(Path(folder).glob("*.txt"))
            return Compilation(
                {path.name: path.read_text(errors="replace") for path in paths}, error
            )


def first_line(error: str) -> str:
    return error.strip().partition("\n")[0][:300]
