"""Each function returns the options of a reproducer's runs, or why the reproducer is skipped."""

from collections.abc import Callable

from conda_xla_env.common.releases import in_range, release_of
from conda_xla_env.diagnosis.results import FAIL, WARN
from conda_xla_env.doctor.declarations import Options
from conda_xla_env.effective.context import COMMAND_BUFFERS, Context
from conda_xla_env.effective.cuda_builds import NEEDING_A_CARD, cuda_requirements, why_none_fits
from conda_xla_env.environment.installers import install_command
from conda_xla_env.flags import flag_key, variable_key
from conda_xla_env.flags.variables import GC_GUARD

DETERMINISTIC = flag_key("xla_gpu_deterministic_ops")
SMALLEST_GRAPH = flag_key("xla_gpu_graph_min_graph_size")
STEP_KERNELS = 8  # in conda_xla_probes/cases/graph_steps.py
FIRST_DRIVER_THAT_CAPTURES = (12, 3)
DUMP_NO_COMMAND_BUFFERS = ">=0.7.2,<0.10.1"
CUBLASLT = flag_key("xla_gpu_enable_cublaslt")
ONLY_CUBLASLT = ">=0.10.2"  # these releases ignore that flag
NO_ATOMICS = flag_key("xla_gpu_exclude_nondeterministic_ops")


def backend(context: Context) -> list[Options]:
    if context.require_gpu:
        return [{"accelerator": [FAIL, "--require-gpu is given"]}]
    if context.gpus and not context.wants_cpu:
        return [{"accelerator": [FAIL, f"the driver shows {context.gpus[0].name}"]}]
    if context.plugins and not context.wants_cpu and not context.is_preview:
        return [{"accelerator": [WARN, f"{context.plugins[0].name} is installed"]}]
    return [{}]


def determinism(context: Context) -> list[Options] | str:
    if context.in_effect.is_on(DETERMINISTIC):
        return [{}, {}]
    # This flag does not promise that two compilations give the same results.
    if context.in_effect.is_on(NO_ATOMICS):
        return [{}]
    return "no setting asks for determinism; the deterministic preset turns it on"


def precision(context: Context) -> list[Options]:
    asked = context.environ.get("JAX_DEFAULT_MATMUL_PRECISION")
    return [
        {"matmul_precision": asked, "x64": context.in_effect.is_on(variable_key("JAX_ENABLE_X64"))}
    ]


def arithmetic(context: Context) -> list[Options]:
    return [{"is_preview": context.is_preview}]


def gc_guard(context: Context) -> list[Options] | str:
    # jax[cuda12]==0.4.35 installs jaxlib 0.4.34, and then has no guard.
    if any(in_range(context.facts.version(name), "<0.4.35") for name in ("jax", "jaxlib")):
        return "this JAX has no garbage collection guard"
    return [{"level": context.environ.get(GC_GUARD) or "allow"}]


def _kind_of_products(context: Context) -> str:
    """The kind of command under which a command buffer records a matrix product of a library."""
    has_no_choice = in_range(context.facts.jaxlib.or_newest().version, ONLY_CUBLASLT)
    return "cublaslt" if has_no_choice or context.in_effect.is_on(CUBLASLT) else "cublas"


def graph_settings(context: Context) -> Options:
    kinds = (context.in_effect.value_of(COMMAND_BUFFERS) or "").split(",")
    smallest = context.in_effect.value_of(SMALLEST_GRAPH) or ""
    is_long_enough = smallest.isdecimal() and int(smallest) <= STEP_KERNELS
    driver, never_captures = context.facts.driver, ""
    if _kind_of_products(context) not in kinds or not is_long_enough:
        never_captures = "the settings keep these library calls out of graphs"
    elif driver and driver.cuda < FIRST_DRIVER_THAT_CAPTURES:
        never_captures = "the driver is older than CUDA 12.3"
    return {
        "graphs": context.uses_graphs,
        "records_kernels": "fusion" in kinds and is_long_enough,
        "never_captures": never_captures,
        "rival": context.capture_rival,
    }


def graph_capture(context: Context) -> list[Options] | str:
    if context.other_accelerator and not context.gpus:
        return f"only CUDA's graphs are examined, and this JAX is for {context.other_accelerator}"
    return [graph_settings(context)]


def gpu_graphs(context: Context) -> list[Options] | str:
    runs, jaxlib = cardless("gpu-graphs")(context), context.facts.version("jaxlib")
    if isinstance(runs, str):
        return runs
    if in_range(jaxlib, DUMP_NO_COMMAND_BUFFERS):
        return (
            f"jaxlib {jaxlib} forms command buffers after its last dump; 0.10.1 and later show them"
        )
    return [runs[0] | graph_settings(context.on_card)]


def cardless(name: str) -> Callable[[Context], list[Options] | str]:
    def runs(context: Context) -> list[Options] | str:
        if why := why_not_cardless(context, name in context.named or bool(context.facts.card)):
            return why
        options = {
            "device": f"{context.card.title}, compiled without a card",
            "descriptions": context.card.descriptions(context.cuda_major or 0),
        }
        return [options]

    return runs


def why_not_cardless(context: Context, is_asked_for: bool) -> str:
    jaxlib = context.facts.version("jaxlib")
    if context.cuda_major is None:
        if context.other_accelerator:
            return (
                f"only CUDA's compiler is examined, and this JAX is for {context.other_accelerator}"
            )
        if in_range(jaxlib, NEEDING_A_CARD) and not context.gpus:
            return f"there is no CUDA plugin, and with one, jax {jaxlib} needs a card to start"
        if not (wanted := cuda_requirements(context)):
            return f"there is no CUDA plugin, and {why_none_fits(context.facts)}"
        command = install_command(context.facts, *wanted)
        return f"there is no CUDA plugin; `{command}` adds one, and needs no card"
    if context.gpus and not is_asked_for:
        return "a GPU is visible, so the other reproducers use it; name this check to run it too"
    for plugin in context.plugins:
        if release_of(plugin.version) != release_of(jaxlib or ""):
            return (
                f"{plugin.name} {plugin.version} does not go with jaxlib {jaxlib}; see the "
                "versions check"
            )
    return ""
