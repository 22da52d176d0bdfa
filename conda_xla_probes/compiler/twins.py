"""Gives each scatter a twin, which shows whether the GPU compiler changes the scatter's result.

The twin is a copy that is marked `unique_indices`. The passes that make a scatter deterministic
skip such a copy, and the CPU ignores the mark. The program goes on with the twin's value, unless
the two differ by more than rounding explains and that scatter is switched to strict. Rounding is
thereby removed where it arises. So the outputs of a strict and of a lenient program are equal bit
for bit, even after a chaotic loop, unless a scatter is wrong.
"""

import functools
import importlib
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from conda_xla_probes.compiler.saved_module import hlo, ir, mlir
from conda_xla_probes.compiler.scatters import scatters_in

func: Any = importlib.import_module("jaxlib.mlir.dialects.func")
_DTYPES = {
    **{
        f"{ours}{bits}": f"{numpys}{bits}"
        for bits in (8, 16, 32, 64)
        for ours, numpys in (("i", "int"), ("ui", "uint"))
    },
    **{"i1": "bool", "bf16": "bfloat16", "f16": "float16", "f32": "float32", "f64": "float64"},
    **{"complex<f32>": "complex64", "complex<f64>": "complex128"},
}
STRICT = "0.5"


def switch_of(number: int) -> str:
    """The constant with which that scatter's verdict, a 0 or a 1, is compared.

    It is an unusual number, so it can be found and replaced in the compiler's dump. All variants
    of the program then come from one compilation.
    """
    return f"{731_001 + number}.5"


def with_strict(program: str, numbers: Iterable[int]) -> str:
    for number in numbers:
        program = program.replace(switch_of(number), STRICT)
    return program


def add_twins(module: Any) -> tuple[list[str], list[str]]:
    """Returns the origins of the scatters that got a twin, and of those that cannot get one."""
    twinned: list[str] = []
    unsupported = []
    for scatter, origin in scatters_in(module):
        attributes = scatter.attributes
        if "unique_indices" in attributes and ir.BoolAttr(attributes["unique_indices"]).value:
            continue  # it is its own twin
        if len(scatter.results) > 1 or str(scatter.results[0].type.element_type) not in _DTYPES:
            unsupported.append(origin)
            continue
        twinned.append(origin)
        with module.context, scatter.location, ir.InsertionPoint(scatter):
            chosen = _twinned(module, scatter, len(twinned) - 1)
        scatter.results[0].replace_all_uses_with(chosen)
        scatter.erase()
    return twinned, unsupported


def _twinned(module: Any, scatter: Any, number: int) -> Any:
    def computed(function: Any, *values: Any) -> Any:
        shapes = [
            jax.ShapeDtypeStruct(v.type.shape, _DTYPES[str(v.type.element_type)]) for v in values
        ]
        helper = ir.Module.parse(jax.jit(function, keep_unused=True).lower(*shapes).as_text())
        name = mlir.merge_mlir_modules(module, f"twin_{number}_{len([*module.body])}", helper)
        return func.CallOp([values[0].type], ir.FlatSymbolRefAttr.get(name), [*values]).results[0]

    def copy(operand: Any, updates: Any, combine: Any = None) -> Any:
        other = scatter.clone().operation
        other.attributes["unique_indices"] = ir.BoolAttr.get(True)
        other.operands[0], other.operands[2] = operand, updates
        if combine:
            block = other.regions[0].blocks[0]
            last = [*block.operations][-1].operation
            with ir.InsertionPoint(last):
                last.operands[0] = combine(*block.arguments)
        return other.results[0]

    operand, _, updates = scatter.operands
    got, twin = scatter.clone().operation.results[0], copy(operand, updates)
    steps = [step.operation.name for step in scatter.regions[0].blocks[0].operations][:-1]
    dtype = jnp.dtype(_DTYPES[str(operand.type.element_type)])
    rounds = jnp.issubdtype(dtype, jnp.inexact) and not {
        "stablehlo.maximum",
        "stablehlo.minimum",
    } & {*steps}
    if not steps and not jnp.issubdtype(dtype, jnp.complexfloating):
        # It sets values. Which of two updates of one element wins is undefined.
        is_wrong: Any = _is_outside
        bounds = copy(twin, updates, hlo.minimum), copy(twin, updates, hlo.maximum)
    elif rounds:
        is_wrong = functools.partial(_is_beyond_rounding, sets_values=not steps)
        count = copy(computed(jnp.zeros_like, operand), computed(jnp.ones_like, updates), hlo.add)
        bounds = count, copy(computed(_magnitude, operand), computed(_magnitude, updates), hlo.add)
    else:
        is_wrong, bounds = _is_outside, (twin, twin)

    def choose(got: Any, twin: Any, *bounds: Any) -> Any:
        verdict = is_wrong(got, twin, *bounds).astype(np.float32)
        return jnp.where(verdict > np.float32(switch_of(number)), got, twin)

    return computed(choose, got, twin, *bounds)


def _magnitude(values: Any) -> Any:
    return abs(values).astype(values.dtype)


def _is_outside(got: Any, twin: Any, lowest: Any, highest: Any) -> Any:
    return ~((lowest <= got) & (got <= highest)) & (lowest == lowest)  # a NaN allows anything


def _is_beyond_rounding(got: Any, twin: Any, count: Any, size: Any, *, sets_values: bool) -> Any:
    """In any order, a sum of n terms is off by at most n * eps times the sum of their sizes."""
    limits, count = jnp.finfo(got.dtype), abs(count)
    share = (count + 1) * limits.eps
    allowed = 4 * share * (abs(size) + abs(twin)) + (count + 1) * limits.tiny
    is_defined = (count <= 1) if sets_values else (share < 0.25)  # or else rounding is all there is
    return ~(abs(got - twin) <= allowed) & is_defined & jnp.isfinite(allowed)
