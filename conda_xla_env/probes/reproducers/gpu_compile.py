"""The kinds of program that training needs, compiled to a GPU's machine code."""

import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from cardless import CARDS, NEEDS_THE_CARD, Compiler, compiler_for, first_line
from harness import Probe, Skip, log_so_far

TOOLKIT_REMEDIES = {
    "libdevice": "Install CUDA's nvcc package here, or set xla_gpu_cuda_data_dir to a CUDA folder.",
    "ptxas|nvlink|PTX compil": "Install a newer nvcc package of CUDA here, and unset CUDA_ROOT.",
}
MISSING_PROFILE = re.compile(rb"[^\]\n]*(PGLE profile|profile.*(not exist|Unable to read))[^\n]*")


def loop(x: Any) -> Any:
    return jax.lax.while_loop(lambda y: y.sum() < 1e4, lambda y: jnp.exp(jnp.sin(y)) + y, x)


def training_step(weights: Any, x: Any) -> Any:
    def loss(weights: Any) -> Any:
        return (jnp.tanh(jnp.tanh(x @ weights[0]) @ weights[1]).astype(jnp.float32) ** 2).mean()

    return jax.tree.map(jnp.subtract, weights, jax.grad(loss)(weights))


def programs(compiler: Compiler) -> dict[str, tuple[Callable[..., Any], list[Any]]]:
    square = compiler.shaped((512, 512), jnp.float32)
    image, kernel = (compiler.shaped(s, jnp.float32) for s in ((2, 8, 16, 16), (8, 8, 3, 3)))
    heads = compiler.shaped((2, 128, 4, 64), jnp.float32)
    rows = compiler.shaped((512, 512), jnp.bfloat16, sharded=True)
    return {
        "a product": (jnp.matmul, [square, square]),
        "a convolution": (lambda x, k: jax.lax.conv(x, k, (1, 1), "SAME"), [image, kernel]),
        "attention": (jax.nn.dot_product_attention, [heads] * 3),
        "a loop": (loop, [compiler.shaped((256,), jnp.float32)]),
        f"a step over {CARDS} cards": (training_step, [[rows, rows], rows]),
    }


def run(probe: Probe) -> str:
    compiler = compiler_for(probe)
    compiled, left_out = [], {}
    for name, (function, arguments) in programs(compiler).items():
        error = compiler.first_error or compiler.compile(function, arguments).error
        if NEEDS_THE_CARD.search(error):
            error = compiler.compile(function, arguments, xla_gpu_autotune_level=0).error
        remedies = [text for sign, text in TOOLKIT_REMEDIES.items() if re.search(sign, error)]
        if NEEDS_THE_CARD.search(error) and not remedies:
            left_out[name] = first_line(error)
        elif probe.expect(name, not error, "machine code", first_line(error)):
            compiled.append(name)
        else:
            probe.amend(subject=name, remedy="".join(remedies[:1]))
    if not probe.cases:
        raise Skip(f"under these settings it needs the card: {next(iter(left_out.values()))}")
    logged = MISSING_PROFILE.search(log_so_far())
    got = logged[0].decode(errors="replace").strip() if logged else ""
    probe.expect("the profile for PGLE", not logged, "one that XLA can read", got, "warn")
    unexamined = f"; not examined, as they need the card: {', '.join(left_out)}" * bool(left_out)
    return f"compiles {', '.join(compiled)}{unexamined}"
