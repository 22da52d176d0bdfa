"""Python's errors name a function or a class without its module. Other code has functions and
classes with the names of JAX's, such as sort(), adam() and Mesh."""

import os
import re
from collections.abc import Sequence

from conda_xla_env.diagnosis.package_source import places_of, source_of
from conda_xla_env.diagnosis.tracebacks import Frame
from conda_xla_env.environment.packages import normalized
from conda_xla_env.environment.provenance import contents
from conda_xla_env.environment.stack import Stack


def is_defined_by_the_user(name: str, frames: Sequence[Frame]) -> bool:
    """It searches the user's files in the traceback, and the user's modules that those import."""
    definition = re.compile(rf"\b(class|def) {re.escape(name)}\b")
    own = [frame for frame in frames if not frame.library]
    beside = (
        f"{os.path.dirname(frame.path) or '.'}/{module.strip('.').replace('.', '/')}.py"
        for frame in own
        for module in re.findall(r"(?m)^\s*(?:from|import) ([\w.]+)", _source(frame))
    )
    return any(definition.search(_own_source(path)) for path in {*beside, *(f.path for f in own)})


def package_called(function: str, frames: Sequence[Frame], stack: Stack) -> str:
    """The package whose function the failing line calls, or "" for the caller's own function. It
    is "jax" unless the line and its file show otherwise."""
    caller = next((f for f in frames[::-1] if f.library not in ("jax", "jaxlib")), None)
    call = rf"(?<![\w.])((?:\w+\.)*){re.escape(function)}\("
    paths = re.findall(call, caller.code) if caller else []
    packages = {_package_of(path + function, caller, stack) for path in paths if caller}
    return packages.pop() if len(packages) == 1 else "jax"


def _package_of(dotted: str, caller: Frame, stack: Stack) -> str:
    first, function = dotted.partition(".")[0], dotted.rpartition(".")[2]
    module = _imported_as(first, _source(caller))
    package = normalized((module or first).partition(".")[0])
    if {"jax", "jnp", "lax"} & {*f"{module}.{dotted}".split(".")}:
        return "jax"
    if package not in stack.installed:
        return "" if is_defined_by_the_user(function, [caller]) else "jax"
    # A library that builds on JAX may offer JAX's own function under its name.
    places = places_of(rf"(?m)^(class|def) {function}\b", [function], stack)
    is_its_own = package not in stack.dependents or any(one.library == package for one in places)
    return package if is_its_own else "jax"


def _imported_as(name: str, source: str) -> str:
    """The module that an import in the source has given this name, or has taken the name from."""
    imports = (
        rf"(?m)^\s*(?:import (?:.*, *)?([\w.]+) as {name}\b|from (\w[\w.]*) import .*\b{name}\b)"
    )
    modules = {"".join(found) for found in re.findall(imports, source)}
    return min(modules, key=lambda module: "jax" not in module, default="")


def _source(frame: Frame) -> str:
    if frame.package:
        return source_of(frame.package, frame.path)
    return _own_source(frame.path)


def _own_source(path: str) -> str:
    is_readable = path.endswith(".py") and os.path.isfile(path)
    return contents(path).decode("utf-8-sig", "replace") if is_readable else ""
