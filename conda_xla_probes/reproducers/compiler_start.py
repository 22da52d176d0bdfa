"""Starts the GPU compiler once for all the reproducers of a process."""

import functools

import jax

from conda_xla_probes.compiler.cardless import NEEDS_THE_CARD, Compiler, first_line
from conda_xla_probes.reproducers.harness import Probe, Skip
from conda_xla_probes.transport.messages import Started, Starting


def compiler_for(probe: Probe) -> Compiler:
    """A crash or hang in this function is blamed on the plugin. The doctor reports it once for
    all the checks that need the plugin."""
    probe.send(Starting("the CUDA plugin"))
    probe.device = probe.options["device"]
    try:
        return started_compiler(tuple(probe.options["descriptions"]), probe.options.get("cards", 1))
    finally:
        probe.send(Started(probe.device))


@functools.cache
def started_compiler(descriptions: tuple[str, ...], count: int) -> Compiler:
    way_out = (
        "another release of JAX may work, and the docs on determinism list the releases that do"
    )
    try:
        compiler = Compiler(descriptions, count)
        error = compiler.compile(compiler.trivial_module()).error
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
