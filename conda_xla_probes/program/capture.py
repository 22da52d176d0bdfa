"""Saves each computation before it runs, with what is needed to judge it for a card."""

import io
import itertools
import os
import pickle
import re
import time
import warnings
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from conda_xla_probes.program import events, sizes, zeros
from conda_xla_probes.program.cache_use import CacheWatch
from conda_xla_probes.program.compilations import Compilations
from conda_xla_probes.program.interception import CompileRequest, Real, name_of, passed_arguments
from conda_xla_probes.program.journal import Journal, described
from conda_xla_probes.program.origins import calling_line, is_one_operation
from conda_xla_probes.program.pretended_cards import PretendedCards
from conda_xla_probes.program.signatures import Signature, signature_of

MIB = 2**20
TINY_BYTES = MIB  # a computation with no scatter and fewer bytes than this is only counted
LARGE_BYTES = 64 * MIB  # --compile-only runs no computation that needs more
MOST_BYTES_OF_A_CALL, MOST_BYTES_OF_ALL_CALLS = 256 * MIB, 1024 * MIB  # of saved arguments
LAST_SAVED_CALL = 256
NOT_ON_A_CPU = "Only interpret mode is supported on CPU"
ONLY_FOR_A_CARD = re.compile(r"No FFI handler|No registered implementation|not found for platform")


@dataclass
class Computation:
    total_bytes: int | None = None
    has_scatter: bool = False
    is_operation: bool = False
    for_card: Any = None  # the module as it is lowered for CUDA
    problem: str = ""  # why that lowering failed
    needs_a_card: bool = False  # the CPU got a stand-in
    donated: tuple[bool, ...] = ()
    argument_names: tuple[str, ...] = ()
    signature: Signature | None = None
    lowering_seconds: float = 0.0
    event: events.Compiled | None = None  # None for a computation that is meant for the host
    host_bytes: int = 0  # what a call allocates on the CPU
    least_bytes: int = 0
    is_measured: bool = False
    calls: Counter[str] = field(default_factory=Counter)  # from each line of the program

    @property
    def is_tiny(self) -> bool:
        return (
            self.total_bytes is not None and self.total_bytes < TINY_BYTES and not self.has_scatter
        )

    @property
    def is_large(self) -> bool:
        return max(self.host_bytes, self.least_bytes) > LARGE_BYTES

    @property
    def is_known_to_be_small(self) -> bool:
        is_bounded = self.total_bytes is not None and self.total_bytes <= LARGE_BYTES
        return (self.is_measured or is_bounded) and not self.is_large


class Capture:
    def __init__(self, journal: Journal, cards: PretendedCards, cache: CacheWatch) -> None:
        self.journal, self.cards, self.cache = journal, cards, cache
        self.compilations = Compilations()
        self.is_compile_only = journal.instructions.mode == events.COMPILE_ONLY
        # By the id of the module, and then of the executable. Keeping those objects themselves
        # would keep memory that the program has freed.
        self.lowered: dict[int, Computation] = {}
        self.compiled: dict[int, Computation] = {}
        self.numbers = itertools.count()
        self.next_measurement = 0.0
        self.has_callbacks = False  # a computation that may still be running calls Python

    def lower(self, real: Real, jaxpr: Any, *arguments: Any, **options: Any) -> Any:
        if options.get("lowering_platforms"):  # the program exports it, and does not run it here
            return real(jaxpr, *arguments, **options)
        computation = Computation()

        def lower_for_card() -> Exception | None:
            try:
                with warnings.catch_warnings(), self.cards.with_compute_capability():
                    warnings.simplefilter("ignore")  # the program hears each warning once
                    for_card = real(
                        jaxpr, *arguments, **options | {"lowering_platforms": ("cuda",)}
                    )
                computation.for_card = for_card._hlo
            except Exception as error:
                computation.problem = described(error)
                return error
            return None

        with self.journal.never_raising():
            found = sizes.survey(jaxpr)
            computation.total_bytes, computation.has_scatter = found.total_bytes, found.has_scatter
            # The CPU's compiler does not count the buffers that its libraries allocate.
            computation.host_bytes = found.largest_bytes
            computation.donated = tuple(arguments[6])
            computation.is_operation = is_one_operation(jaxpr)
            names = getattr(getattr(jaxpr, "jaxpr", jaxpr).debug_info, "arg_names", None)
            computation.argument_names = tuple(names or ())
        with self.journal.never_raising():
            computation.signature = signature_of(jaxpr, in_shardings=arguments[2])
        start = time.monotonic()
        try:
            lowered = real(jaxpr, *arguments, **options)
            computation.lowering_seconds = time.monotonic() - start
        except Exception as error:
            if of_the_card := lower_for_card():
                # The CPU refuses every Pallas kernel, so only the card's error says what is wrong.
                # An AttributeError only means that the pretended card lacks a property.
                is_of_a_kernel = self.cards.count and NOT_ON_A_CPU in str(error)
                if is_of_a_kernel and not isinstance(of_the_card, AttributeError):
                    raise of_the_card from None
                raise
            computation.needs_a_card = True  # such as a Pallas kernel
            lowered = real(zeros.stand_in_for(jaxpr), *arguments, **options | {"keep_unused": True})
        is_wanted = self.journal.instructions.saves_tiny_computations or not computation.is_tiny
        if is_wanted and not computation.needs_a_card:
            lower_for_card()
        self.lowered[id(lowered._hlo)] = computation
        return lowered

    def compile(self, real: Real, backend: Any, module: Any, *rest: Any, **options: Any) -> Any:
        self.journal.note_compilation()
        computation = self.lowered.pop(id(module), None)
        if computation is None:  # the pmap of older releases has a lowering of its own
            has_scatter = "stablehlo.scatter" in str(module)
            computation = Computation(has_scatter=has_scatter, for_card=module)
        with self.journal.never_raising():
            compile_options, devices, has_callbacks = CompileRequest.of(rest)
            self.has_callbacks |= has_callbacks
            if self.cards.is_card(devices[0]) and not self.cards.is_host_the_default:
                self._save(computation, module, compile_options, len(devices))
        start, attempt = time.monotonic(), self.cache.new_attempt()
        try:
            executable = real(backend, module, *rest, **options)
        except Exception as error:
            if not ONLY_FOR_A_CARD.search(str(error)):
                raise
            wish = events.StopWanted(events.NEEDS_A_CARD, name_of(module), calling_line())
            self.journal.stop_before(wish)
        self.compiled[id(executable)] = computation
        seconds = computation.lowering_seconds + time.monotonic() - start
        signature, computation.signature = computation.signature or Signature(), None
        with self.journal.never_raising():
            compilation = self.compilations.add(name_of(module), signature, seconds)
            compilation = compilation._replace(
                computation=computation.event.id if computation.event else ""
            )
            self.journal.write(compilation)
            self.journal.write(self.cache.use_in(attempt, compilation))
        self.journal.note_compilation()
        return executable

    def _save(self, computation: Computation, module: Any, options: Any, devices: int) -> None:
        folder, name = self.journal.folder, f"{os.getpid()}-{next(self.numbers)}"
        for_card, computation.for_card = computation.for_card, None
        try:
            if for_card is not None:
                _write(events.options_path(folder, name), options.SerializeAsString())
                _write(events.module_path(folder, name, "cuda"), _bytecode(for_card))
            if for_card is not None and computation.has_scatter:
                _write(events.module_path(folder, name, "cpu"), _bytecode(module))
        except OSError as error:
            computation.problem = f"it could not be saved ({error.strerror})"
        computation.event = events.Compiled(
            name,
            os.getpid(),
            name_of(module if for_card is None else for_card),
            calling_line(),
            devices,
            computation.total_bytes,
            computation.has_scatter,
            is_saved=for_card is not None and not computation.problem,
            problem=computation.problem,
            is_operation=computation.is_operation,
        )
        self.journal.write(computation.event)

    def call(self, real: Real, executor: Any, *arguments: Any) -> Any:
        computation = self.compiled.get(id(executor.xla_executable))
        if computation is None:
            return real(executor, *arguments)
        if not computation.is_operation:  # a loop of single operations may only prepare the data
            self.journal.pause_if_quiet()
        origin = calling_line()
        computation.calls[origin] += 1
        # The program's guard against transfers is meant for the program's own transfers.
        with self.journal.never_raising(), jax.transfer_guard("allow"):
            if computation.calls.total() == 1:
                _measure_once(computation, executor, arguments)
            cannot_run = computation.is_large or computation.needs_a_card
            gives_zeros = self.is_compile_only and cannot_run
            if computation.event:
                called = self._record(computation, executor, arguments, origin)
                self.journal.write(called._replace(gave_zeros=gives_zeros))
            if gives_zeros:
                return self._zeros_in_place_of_a_call(computation, executor, arguments)

        name = computation.event.name if computation.event else executor.name
        if computation.needs_a_card:
            self.journal.stop_before(events.StopWanted(events.NEEDS_A_CARD, name, origin))
        if self.is_compile_only and not computation.is_known_to_be_small:  # the lines above failed
            self.journal.stop_before(events.StopWanted(events.NO_ZEROS, name, origin))
        if computation.is_large and computation.host_bytes > 0.8 * sizes.spare_host_bytes():
            wish = events.StopWanted(events.TOO_LARGE, name, origin, computation.host_bytes)
            self.journal.stop_before(wish)
        results = real(executor, *arguments)
        if computation.is_large:  # or else several calls would hold their memory at once
            jax.block_until_ready(results)
        return results

    def _record(
        self, computation: Computation, executor: Any, arguments: tuple[Any, ...], origin: str
    ) -> events.Called:
        assert computation.event
        number, passed = computation.calls.total(), passed_arguments(executor, arguments)
        called = events.Called(computation.event.id, number, origin, computation.least_bytes)
        # Counting the live arrays may take a tenth of the time, and the first calls of each
        # computation that is not tiny are always measured.
        start = time.monotonic()
        if start >= self.next_measurement or (number <= 3 and not computation.is_tiny):
            devices = executor.xla_executable.local_devices()
            other_bytes = sizes.other_live_bytes(passed, devices, may_wait=not self.has_callbacks)
            called = called._replace(other_bytes=other_bytes)
            self.next_measurement = start + 10 * (time.monotonic() - start)
        if number == 1 and not (computation.is_tiny or computation.is_operation):
            called = called._replace(donatable=_donatable(computation, executor, arguments))
        if self._wants_arguments(computation, computation.calls[origin]):
            with self.journal.never_raising():
                path = events.arguments_path(self.journal.folder, computation.event.id, number)
                called = called._replace(has_saved_arguments=self._saved(path, executor, passed))
        return called

    def _wants_arguments(self, computation: Computation, calls_from_line: int) -> bool:
        """The first four calls from each line are saved, then calls 8, 16, 32 and so on."""
        is_due = calls_from_line <= 4 or calls_from_line.bit_count() == 1
        can_be_judged = not (self.is_compile_only or computation.needs_a_card)
        return (
            computation.has_scatter
            and can_be_judged
            and is_due
            and calls_from_line <= LAST_SAVED_CALL
        )

    def _saved(self, path: str, executor: Any, passed: list[Any]) -> bool:
        """Saves each argument's shard on each device now, because the call may donate it."""
        devices = executor.xla_executable.local_devices()
        size = _argument_bytes(executor, passed) * len(devices)
        with os.scandir(self.journal.folder) as entries:  # other processes save arguments too
            used = sum(e.stat().st_size for e in entries if e.name.endswith(".arguments"))
        if size > min(MOST_BYTES_OF_A_CALL, MOST_BYTES_OF_ALL_CALLS - used):
            return False
        shards = [[np.zeros(0, bool)] * len(devices) for _ in executor.ordered_effects]  # tokens
        for array in executor.in_handler(passed):
            on_device = {next(iter(shard.devices())): shard for shard in array._arrays}
            shards.append([np.array(on_device[device]) for device in devices])
        _write(path, pickle.dumps(shards))
        return True

    def _zeros_in_place_of_a_call(
        self, computation: Computation, executor: Any, arguments: tuple[Any, ...]
    ) -> list[Any]:
        results = zeros.zero_results(executor)
        for argument, is_donated in zip(arguments[::-1], computation.donated[::-1], strict=False):
            if is_donated and isinstance(argument, jax.Array):
                argument.delete()  # as the real call would, so that it does not count as alive
        return results


def _measure_once(computation: Computation, executor: Any, arguments: tuple[Any, ...]) -> None:
    handler, passed = executor.out_handler, passed_arguments(executor, arguments)
    given = _argument_bytes(executor, passed)
    made = sum(map(sizes.bytes_of, handler.out_avals, handler.out_shardings))
    may_reuse_arguments = any(computation.donated) or executor.mut
    computation.least_bytes = max(given, made) if may_reuse_arguments else given + made
    if not computation.is_tiny:
        stats = executor.xla_executable.get_compiled_memory_stats()
        on_each = stats.temp_size_in_bytes + stats.output_size_in_bytes - stats.alias_size_in_bytes
        on_all = on_each * len(executor.xla_executable.local_devices())
        computation.host_bytes = max(computation.host_bytes, on_all)
    computation.is_measured = True


def _argument_bytes(executor: Any, passed: list[Any]) -> int:
    """On one device. An array that is passed twice counts twice, as it does for the compiler."""
    return sum(map(sizes.bytes_of, map(sizes.aval_of, passed), executor.in_handler.in_shardings))


def _donatable(
    computation: Computation, executor: Any, arguments: tuple[Any, ...]
) -> dict[str, int]:
    """Finds the arguments that are not donated, and have the shape and type of a result."""
    arrays = (aval for aval in executor.out_handler.out_avals if hasattr(aval, "dtype"))
    free = Counter((aval.shape, aval.dtype) for aval in arrays)
    # New releases pass constants before the arguments, so the lists are aligned at their ends.
    lists = (computation.donated, computation.argument_names, arguments)
    rows = [*zip(*map(reversed, lists), strict=False)][::-1]
    found: Counter[str] = Counter()
    for is_donated, name, argument in sorted(rows, key=lambda row: not row[0]):
        if isinstance(argument, jax.Array) and free[argument.shape, argument.dtype] > 0:
            free[argument.shape, argument.dtype] -= 1
            if name and not is_donated:
                found[re.split(r"[\[.]", name)[0]] += sizes.bytes_of(argument, argument.sharding)
    return dict(found)


def _bytecode(module: Any) -> bytes:
    module.operation.write_bytecode(file := io.BytesIO())
    return file.getvalue()


def _write(path: str, data: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
