"""Judges the scatters of one computation of a user's program, on the arguments of its calls."""

import functools
import importlib
import pickle
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import jax
import numpy as np

from conda_xla_probes.cases.labels import Label
from conda_xla_probes.compiler.cardless import first_line
from conda_xla_probes.compiler.cpu_execution import on_cpus
from conda_xla_probes.compiler.passes import first_wrong_pass, rewrites_of
from conda_xla_probes.compiler.saved_module import SavedModule
from conda_xla_probes.compiler.twins import add_twins, with_strict
from conda_xla_probes.program import events
from conda_xla_probes.reproducers.compiler_start import compiler_for
from conda_xla_probes.reproducers.harness import Probe, Skip

# These passes turn plain operations into calls that only a card can run.
LIBRARY_PASSES = "conv-rewriter,sort-rewriter,topk-specializer,topk-splitter"
Shards = list[list[Any]]


def run(probe: Probe) -> str:
    compiler, options = compiler_for(probe), probe.options
    folder, name = options["folder"], options["id"]
    deadline = time.monotonic() + options["seconds"]
    jax.config.update("jax_enable_x64", True)  # or else 64-bit arguments would be narrowed
    # The CPU's own module is used, because its calls of LAPACK still run after the GPU's passes.
    paths = events.module_path(folder, name, "cpu"), events.options_path(folder, name)
    saved = SavedModule.read(*paths, compiler.cards)
    saved.disabled_passes = LIBRARY_PASSES
    origins, unsupported = add_twins(saved.module)
    probe.measured = {"origins": origins, "unsupported": unsupported, "calls": 0, "wrong_calls": {}}
    if not origins:
        return "no scatter needs a twin"
    if saved.has_callback_results:
        raise Skip("it uses the result of a host callback, which must not run twice")
    stages, error = rewrites_of(compiler, saved)
    if not stages:
        raise Skip(first_line(error) or "the compiler's dump has no layout assignment")
    program = stages[-1].program
    if "lapack_" in program:
        load_lapack()

    @functools.lru_cache(maxsize=4)
    def loaded(text: str) -> Callable[[Shards], Shards]:
        return on_cpus(text, len(saved.cards))

    def difference(text: str, strict: Iterable[int], arguments: Shards) -> tuple[str, str] | None:
        with ThreadPoolExecutor(2) as pool:  # the two are compiled side by side
            lenient, suspect = pool.map(loaded, [text, with_strict(text, strict)])
        return first_difference(lenient(arguments), suspect(arguments))

    def pass_at_fault(number: int, arguments: Shards) -> str:
        with suppress(Exception):  # the CPU cannot run the program after every pass
            return first_wrong_pass(
                compiler, saved, lambda text: not difference(text, [number], arguments)
            )
        return ""

    right = {number: Label(f"{name}/{number}", "a scatter") for number in range(len(origins))}
    for call in options["calls"]:
        with open(events.arguments_path(folder, name, call), "rb") as file:
            arguments = pickle.load(file)  # the folder is private to this user
        probe.measured["calls"] += 1
        if together := difference(program, right, arguments):
            if difference(program, (), arguments):
                raise Skip("its results differ between two runs on the CPU")
            alone = {number: difference(program, [number], arguments) for number in right}
            wrong = {number: found for number, found in alone.items() if found}
            for number, found in wrong.items():
                probe.measured["wrong_calls"][right[number].id] = call
                probe.expect(right.pop(number), False, *found)
                probe.amend(origin=origins[number])
                if options["finds_the_pass"] and len(probe.mismatches) == 1:
                    probe.amend(after_pass=pass_at_fault(number, arguments))
            if not wrong:  # a result changes only when several scatters are wrong together
                label = next(iter(right.values()))
                probe.measured["wrong_calls"][label.id] = call
                probe.expect(label, False, *together)
                right.clear()
        if not right or time.monotonic() > deadline:
            break
    probe.passed_cases += [label.id for label in right.values()]
    return "every scatter agrees with its twin"


def load_lapack() -> None:
    """JAX does this when it lowers a factorisation, which happened in another process."""
    importlib.import_module("jaxlib.cpu._lapack").initialize()


def first_difference(expected: Shards, got: Shards) -> tuple[str, str] | None:
    """The first element whose bits differ, in the words for "expected" and for "got"."""
    for number, results in enumerate(zip(expected, got, strict=True)):
        for right, found in zip(*results, strict=True):
            differs = (right != found) & ((right == right) | (found == found))  # NaNs are equal
            if differs.any():
                at = np.unravel_index(differs.argmax(), differs.shape)
                place = f"result {number}" + (f" at {[*map(int, at)]}" if at else "")
                return f"{right[at]!s} in {place}", f"{found[at]!s}"
    return None
