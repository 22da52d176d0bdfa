"""Notes a digest of what goes into each call and of what comes out, to compare two runs."""

import hashlib
import os
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from conda_xla_probes.program import events
from conda_xla_probes.program.interception import CompileRequest, Real, name_of, passed_arguments
from conda_xla_probes.program.journal import Journal
from conda_xla_probes.program.origins import calling_line


class Digests:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.constants: dict[int, str] = {}  # by the id of the module
        self.compiled: dict[int, tuple[str, str]] = {}  # a name and a digest, by executable id

    def lower(self, real: Real, jaxpr: Any, *arguments: Any, **options: Any) -> Any:
        lowered = real(jaxpr, *arguments, **options)
        with self.journal.never_raising():
            self.constants[id(lowered._hlo)] = _digest(getattr(jaxpr, "consts", ()))
        return lowered

    def compile(self, real: Real, backend: Any, module: Any, *rest: Any, **options: Any) -> Any:
        executable = real(backend, module, *rest, **options)
        with self.journal.never_raising():
            # A number from an unseeded generator may be compiled in, so the code is an input too.
            # With a callback the code holds addresses, which differ in every run.
            code = self.constants.pop(id(module), "")
            if not CompileRequest.of(rest).has_callbacks:
                code = hashlib.sha256(str(module).encode()).hexdigest()
            self.compiled[id(executable)] = name_of(module), code
        self.journal.note_compilation()
        return executable

    def call(self, real: Real, executor: Any, *arguments: Any) -> Any:
        self.journal.pause_if_quiet()
        name, code = self.compiled.get(id(executor.xla_executable), (executor.name, ""))
        inputs = ""
        with self.journal.never_raising():  # before the call, which may donate the arguments
            inputs = _digest(passed_arguments(executor, arguments), code)
        results = real(executor, *arguments)
        jax.block_until_ready(results)  # an error of the computation is the program's to see
        with self.journal.never_raising():
            device = executor.xla_executable.local_devices()[0]
            call = name, calling_line(), inputs, _digest(results), executor.has_host_callbacks
            self.journal.write(
                events.Digested(os.getpid(), *call, f"{device.platform}:{device.id}")
            )
        return results


def _digest(values: Iterable[Any], start: str = "") -> str:
    digest = hashlib.sha256(start.encode())
    with jax.transfer_guard("allow"):
        for value in values:
            value = getattr(getattr(value, "_refs", value), "_buf", value)  # a mutable array
            value = getattr(value, "_base_array", value)  # an array of random keys
            for shard in getattr(value, "_arrays", [value]):
                digest.update(np.asarray(shard).tobytes())
    return digest.hexdigest()[:16]
