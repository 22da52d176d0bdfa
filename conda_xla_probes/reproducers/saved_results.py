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
    probe.measured = {"origins": origins, "unsupported": unsupported, "calls": 0}
    if not origins:
        return "no scatter needs a twin"
    if saved.has_callback_results:
        raise Skip("it uses the result of a host callback, which must not run twice")
    stages, error = rewrites_of(compiler, saved)
    if not stages:
        raise Skip(first_line(error) or "the compiler's dump has no layout assignment")
    program, everything = stages[-1].program, range(len(origins))
    if "lapack_" in program:
        load_lapack()

    @functools.lru_cache(maxsize=4)
    def loaded(text: str) -> Callable[[Shards], Shards]:
        return on_cpus(text, len(saved.cards))

    def difference(text: str, strict: Iterable[int], arguments: Shards) -> tuple[str, str] | None:
        with ThreadPoolExecutor(2) as pool:  # the two are compiled side by side
            lenient, suspect = pool.map(loaded, [text, with_strict(text, strict)])
        return first_difference(lenient(arguments), suspect(arguments))

    labels = [Label(f"{name}/{number}", "a scatter") for number in everything]
    for call in options["calls"]:
        with open(events.arguments_path(folder, name, call), "rb") as file:
            arguments = pickle.load(file)  # the folder is private to this user
        probe.measured["calls"] += 1
        differs = difference(program, everything, arguments)
        if differs or time.monotonic() > deadline:
            break
    if not differs:
        probe.passed_cases += [label.id for label in labels]
        return "every scatter agrees with its twin"

    if difference(program, (), arguments):
        raise Skip("it gives different results in two runs on the CPU, so nothing can be compared")
    probe.measured["wrong_call"] = call

    def pass_at_fault(number: int) -> str:
        with suppress(Exception):  # the CPU cannot run the program after every pass
            return first_wrong_pass(
                compiler, saved, lambda text: not difference(text, [number], arguments)
            )
        return ""

    for number, label in enumerate(labels):
        found = difference(program, [number], arguments)
        if not probe.expect(label, not found, *(found or ("", ""))):
            probe.amend(origin=origins[number])
            if options["finds_the_pass"] and len(probe.mismatches) == 1:
                probe.amend(after_pass=pass_at_fault(number))
    if not probe.mismatches:  # the results differ only when several scatters are wrong together
        probe.expect(labels[0], False, *differs)
    return ""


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
