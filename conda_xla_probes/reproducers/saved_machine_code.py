"""Compiles one computation of a user's program to the card's machine code."""

import re
import sys

from conda_xla_probes.cases.labels import Label
from conda_xla_probes.compiler.cardless import NEEDS_THE_CARD, first_line
from conda_xla_probes.reproducers.compiler_start import compiler_for
from conda_xla_probes.reproducers.harness import Probe, Skip
from conda_xla_probes.reproducers.saved_compilation import (
    NO_AUTOTUNING,
    NO_TRITON,
    module_for_the_card,
)

# Old releases ask these libraries for the size of a workspace, and the libraries need a card.
NEEDS_A_LIBRARY = re.compile(
    r"cuSolver|cuSparse|cuBlas|loading CUDA libraries|: Cub\w+ error", re.I
)


def run(probe: Probe) -> str:
    compiler = compiler_for(probe)
    saved = module_for_the_card(probe, compiler)
    if "mosaic_gpu" in saved.custom_calls:
        raise Skip("a kernel of Mosaic GPU becomes machine code only on a card")
    error = compiler.first_error or compiler.compile(saved).error
    if NEEDS_THE_CARD.search(error):
        error = compiler.compile(saved, **NO_AUTOTUNING).error
        # On a card, the autotuner passes over a Triton kernel that does not compile.
        if error and not compiler.compile(saved, **NO_TRITON).error:
            raise Skip("only the autotuner, which needs the card, can choose its Triton kernels")
    if NEEDS_THE_CARD.search(error) or NEEDS_A_LIBRARY.search(error):
        raise Skip(first_line(error))
    print(error, file=sys.stderr, flush=True)  # the doctor reads the causes from the log
    probe.expect(Label("machine-code", "it"), not error, "machine code", first_line(error))
    return "it compiles"
