"""What the GPU compiler has made of each scatter: atomic operations, a serial loop, or neither."""

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from conda_xla_probes.compiler.hlo_text import HloText, Instruction
from conda_xla_probes.compiler.saved_module import ir, operations_in

ATOMIC, DETERMINISTIC, SERIAL = "atomic", "deterministic", "serial"
SCATTER = "stablehlo.scatter"
_ORDER_NEVER_MATTERS = {"maximum", "minimum", "and", "or", "xor"}
_SCATTER_NAME = r'op_name="(?:[^"]*/)?((?:select.and.)?scatter[\w-]*)[^"/]*"'


class Scatter(NamedTuple):
    origin: str
    kind: str
    steps: int | None = None  # of a serial loop
    gradient_of: str = ""  # "indexing" or "pooling", if the line itself has no scatter


def scatters_in(module: Any) -> list[tuple[Any, str]]:
    """Each scatter with its origin.

    Several lines may share a function of jax.numpy, and on new releases only the calls of that
    function have the user's line. So this gives each call its own copy of the function.
    """
    functions = {
        function.attributes["sym_name"].value: function
        for function in (one.operation for one in module.body)
        if function.name == "func.func"
    }
    used: set[str] = set()

    def callee_of(call: Any) -> str:
        return str(call.attributes["callee"].value) if call.name == "func.call" else ""

    @functools.cache
    def has_scatter(name: str) -> bool:
        inside = operations_in(functions[name]) if name else ()
        return any(one.name == SCATTER or has_scatter(callee_of(one)) for one in inside)

    def found_in(name: str, caller: str) -> Iterator[tuple[Any, str]]:
        used.add(name)
        for operation in operations_in(functions[name]):
            if operation.name == SCATTER:
                yield operation, origin_of(operation) or caller
            elif has_scatter(callee := callee_of(operation)):
                if callee in used:
                    copy = functions[callee].clone(ir.InsertionPoint(module.body)).operation
                    functions[callee := f"{callee}_copy_{len(functions)}"] = copy
                    copy.attributes["sym_name"] = ir.StringAttr.get(callee)
                    operation.attributes["callee"] = ir.FlatSymbolRefAttr.get(callee)
                yield from found_in(callee, origin_of(operation) or caller)

    with module.context:
        return [*found_in("main", "")]


def origin_of(operation: Any) -> str:
    """The innermost of the user's frames comes first in a location."""
    found = re.search(r'"((?:[^"\\]|\\.)+)":(\d+)', str(operation.location))
    if not found:
        return ""
    escaped = found[1].replace("\\\\", "\\5C").encode()  # MLIR escapes a byte as \ and two digits
    path = re.sub(rb"\\([0-9A-F]{2})", lambda digits: bytes.fromhex(digits[1].decode()), escaped)
    return f"{path.decode(errors='surrogateescape')}:{found[2]}"


def read_scatters(module: Any, program: HloText) -> list[Scatter]:
    found = [*_in_compiled(program)]
    lines = {scatter.origin for scatter in found}
    if "" not in lines:
        # The compiler has replaced the others, for example by the update of one slice.
        written = dict.fromkeys(origin for _, origin in scatters_in(module))
        found += [Scatter(origin, DETERMINISTIC) for origin in written if origin not in lines]
    return found


def _in_compiled(program: HloText) -> Iterator[Scatter]:
    for instruction in program.instructions.values():
        name = instruction.attribute(r'op_name="([^"]*)"')
        gradient_of = "indexing" if "transpose(" in name else ""
        gradient_of = "pooling" if re.search("select.and.scatter", name) else gradient_of
        if instruction.operation == "select-and-scatter":  # old releases have a kernel for it
            yield Scatter(program.origin(instruction), ATOMIC, None, gradient_of)
        elif instruction.operation == "scatter":
            kind = ATOMIC if _order_matters(instruction, program) else DETERMINISTIC
            yield Scatter(program.origin(instruction), kind, None, gradient_of)
        elif instruction.operation == "while" and instruction.attribute(_SCATTER_NAME):
            steps = instruction.attribute(r'"known_trip_count":\{"n":"(\d+)"')
            yield Scatter(program.origin(instruction), SERIAL, int(steps or 0) or None, gradient_of)


def _order_matters(scatter: Instruction, program: HloText) -> bool:
    """Whether two updates of one element can give different results in a different order."""
    if "unique_indices=true" in scatter.rest:
        return False
    combiner = program.bodies[scatter.attribute(r"to_apply=%?([\w.-]+)")]
    steps = {step.operation for step in combiner} - {"parameter", "convert"}
    is_exact = re.match(r"[su]\d|pred", scatter.shape)  # integers do not round
    harmless = _ORDER_NEVER_MATTERS | ({"add", "subtract", "multiply"} if is_exact else set())
    return not steps or not steps <= harmless
