"""Searches the source of the installed packages that build on JAX."""

import ast
import os
import re
from collections.abc import Iterator

from conda_xla_env.diagnosis.tracebacks import Frame
from conda_xla_env.environment.packages import Package, recorded_sizes
from conda_xla_env.environment.provenance import contents
from conda_xla_env.environment.stack import Stack


def places_of(pattern: str, words: list[str], stack: Stack) -> Iterator[Frame]:
    """The first match in each package, unless the code there allows for a missing name. Only a file
    with all the `words` is worth a search."""
    for package in map(stack.installed.__getitem__, stack.dependents):
        paths = (path for path in recorded_sizes(package) if path.endswith(".py"))
        for path in (path for path in paths if "test" not in path):
            source = source_of(package, path)
            has_the_words = all(word in source for word in words)
            if has_the_words and (place := _first_unguarded(pattern, source)):
                line, code = place
                yield Frame(path, str(line), "", code, package.name, package)
                break


def _first_unguarded(pattern: str, source: str) -> tuple[int, str] | None:
    """The line and the text of the match."""
    matches = [*re.finditer(pattern, source)]
    guarded = _guarded_lines(source) if matches else set()
    places = ((source.count("\n", 0, found.end()) + 1, found[0]) for found in matches)
    return next((place for place in places if place[0] not in guarded), None)


def _guarded_lines(source: str) -> set[int]:
    """The lines that run only if a name exists, or whose failure to find a name is caught."""
    try:
        nodes = [*ast.walk(ast.parse(source))]
    except (SyntaxError, ValueError):  # the package may be for a later Python than ours
        return set()
    guarded: list[ast.stmt] = []
    for node in nodes:
        if isinstance(node, ast.If) and re.match(r"hasattr\(", ast.unparse(node.test)):
            guarded += node.body
        elif isinstance(node, ast.Try):
            caught = " ".join(ast.unparse(one.type) for one in node.handlers if one.type)
            guarded += node.body if re.search("(Attribute|Import|NotFound)Error", caught) else ()
    return {line for one in guarded for line in range(one.lineno, (one.end_lineno or 0) + 1)}


def source_of(package: Package, path: str) -> str:
    return contents(f"{os.path.dirname(package.metadata)}/{path}").decode(errors="replace")
