"""Imports point one way, and the heavy ones stay where they belong."""

import ast
import sys

from support.tools import ROOT

PACKAGE = ROOT / "conda_xla_env"
# Each may import only from those before it.
ORDER = [
    *("__init__", "errors", "findings", "locations", "files", "processes", "probes", "flags"),
    *("environment", "policy", "activation", "hooks", "survey", "lint", "exchange", "doctor"),
    *("culprits", "api", "cli", "plugin", "launch", "__main__"),
]


def imports():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((part, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((part, [*node.module.split("."), alias.name]) for alias in node.names)


def importers_of(*packages):
    return {part for part, name in imports() if name[0] in packages}


def test_only_the_plugin_imports_conda():
    assert importers_of("conda") == {"plugin"}


def test_only_the_probes_import_jax():
    assert importers_of("jax", "jaxlib", "numpy") == {"probes"}


def test_the_probes_need_none_of_our_dependencies():
    siblings = {path.stem for path in (PACKAGE / "probes").rglob("*.py")} | {"reproducers"}
    allowed = {*sys.stdlib_module_names, *siblings, "jax", "jaxlib", "numpy", "nvidia"}
    assert {name[0] for part, name in imports() if part == "probes"} <= allowed


def test_imports_point_one_way():
    backwards = {
        (part, name[1])
        for part, name in imports()
        if name[0] == "conda_xla_env" and name[1:2] and name[1] in ORDER and part != "__init__"
        if ORDER.index(name[1]) > ORDER.index(part)
    }
    assert backwards == set()
