"""Whether the compiled program holds command buffers as the settings say, and what is in them."""

import re
from typing import Any, NamedTuple

import numpy as np

from conda_xla_probes.cases.graph_steps import BY_CUBLAS, SIZE, library_calls, own_kernels
from conda_xla_probes.cases.labels import Label
from conda_xla_probes.compiler.cardless import Compiler, first_line
from conda_xla_probes.reproducers.compiler_start import compiler_for
from conda_xla_probes.reproducers.harness import Probe, Skip

# The dump indents what a command buffer holds, or on old releases leaves it out.
OUTERMOST_THUNK = re.compile(r"^(?:\d+: )?k(\w+)", re.MULTILINE)
LIBRARY_THUNKS = {"Gemm", "CublasLtMatmul"}


class Step(NamedTuple):
    has_buffer: bool
    has_library_call_in_buffer: bool


def read_step(compiler: Compiler, step: Any) -> Step:
    lowered = compiler.lower(step, [compiler.shaped((SIZE, SIZE), np.float32)] * 2)
    compilation = compiler.compile(lowered, **BY_CUBLAS)
    listing = compilation.file("after_thunk_passes.txt") or compilation.file("thunk_sequence.txt")
    if compilation.error or listing is None:
        why = first_line(compilation.error) or "the dump lists no thunks"
        raise Skip(f"there is no compiled program to read ({why}); see gpu-compile")
    outermost = set(OUTERMOST_THUNK.findall(listing))
    has_buffer = "CommandBuffer" in outermost
    calls_a_library = "__cublas" in (compilation.file("after_optimizations.txt") or "")
    return Step(has_buffer, has_buffer and calls_a_library and not outermost & LIBRARY_THUNKS)


def run(probe: Probe) -> str:
    compiler, options = compiler_for(probe), probe.options
    kernels, calls = (read_step(compiler, step) for step in (own_kernels, library_calls))
    holds_calls = calls.has_library_call_in_buffer
    if rival := options["rival"]:
        expected = f"none, as {rival} is installed and breaks their capture"
        probe.expect(
            Label("library-calls", "the capture of library calls"),
            not holds_calls,
            expected,
            "cuBLAS calls",
        )
    if not options["graphs"]:
        has_none = not (kernels.has_buffer or calls.has_buffer)
        probe.expect(
            Label("no-buffers", "the absence of command buffers"),
            has_none,
            "none, as they are off",
            "some",
        )
        return "there are no command buffers, as the settings say"
    if options["records_kernels"]:
        expected = "a command buffer for XLA's own kernels, as the settings allow it"
        probe.expect(
            Label("buffers", "the use of command buffers"),
            kernels.has_buffer,
            expected,
            "none",
            "warn",
        )
    own = "XLA's own kernels" if kernels.has_buffer else "none of XLA's own kernels"
    if holds_calls:
        return f"command buffers hold {own}, and library calls, which need a stream capture"
    if not compiler.knows_the_driver:
        return f"command buffers hold {own}; this release adds library calls only with a driver"
    return f"command buffers hold {own}, and no library calls"
