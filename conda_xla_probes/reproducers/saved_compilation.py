"""Compiles one computation of a user's program for the card, and reads its memory and scatters."""

from conda_xla_probes.compiler.buffers import read_memory
from conda_xla_probes.compiler.cardless import Compiler, first_line
from conda_xla_probes.compiler.hlo_text import HloText
from conda_xla_probes.compiler.saved_module import SavedModule
from conda_xla_probes.compiler.scatters import read_scatters
from conda_xla_probes.program import events
from conda_xla_probes.reproducers.compiler_start import compiler_for
from conda_xla_probes.reproducers.harness import Probe, Skip

NO_AUTOTUNING: dict[str, object] = {"xla_gpu_autotune_level": 0}
NO_TRITON = NO_AUTOTUNING | {"xla_gpu_enable_triton_gemm": False}
# Each attempt has flags, and passes that it disables. With no card no kernel can be timed, so the
# first does without the autotuner, which would be half of the time. The compiler may then fail on
# a kernel, but only after its dump. The others do without more of what may need CUDA's libraries.
ATTEMPTS = [
    (NO_AUTOTUNING, "autotuner"),
    (NO_AUTOTUNING, ""),
    (NO_TRITON, ""),
    (NO_TRITON, "sort-rewriter,gpusolver-rewriter"),
]


def module_for_the_card(probe: Probe, compiler: Compiler) -> SavedModule:
    folder, name = probe.options["folder"], probe.options["id"]
    paths = events.module_path(folder, name, "cuda"), events.options_path(folder, name)
    return SavedModule.read(*paths, compiler.cards)


def run(probe: Probe) -> str:
    compiler = compiler_for(probe)
    saved, error = module_for_the_card(probe, compiler), compiler.first_error
    for flags, saved.disabled_passes in ATTEMPTS[-1:] if probe.options["has_crashed"] else ATTEMPTS:
        compilation = compiler.compile(saved, **flags)
        text = compilation.file("after_optimizations.txt")
        assignment = compilation.file("buffer-assignment.txt")
        if text and assignment:
            program = HloText(text)
            probe.measured = {
                "memory": read_memory(assignment, program),
                "scatters": read_scatters(saved.module, program),
            }
            return "it compiles"
        error = compilation.error or error
    raise Skip(first_line(error) or "the compiler's dump has no buffer assignment")
