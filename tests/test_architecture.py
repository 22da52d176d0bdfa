"""Imports point one way, and the heavy ones stay where they belong."""

import ast
import re
import sys
from collections import Counter

from support.tools import ROOT

from conda_xla_env.doctor.checks import CHECKS

PACKAGE = ROOT / "conda_xla_env"
# Each may import only from those before it.
ORDER = [
    *("__init__", "record", "errors", "findings", "spelling", "releases", "masking", "cache_files"),
    *(
        "wildcards",
        "project",
        "jax_plugin",
        "locations",
        "files",
        "processes",
        "probes",
        "flags",
        "environment",
        "policy",
        "activation",
    ),
    *(
        "installer",
        "effective_policy",
        "explanation",
        "lint",
        "logs",
        "importer",
        "exporter",
        "trials",
    ),
    *("bisection", "gc_cycles", "doctor", "tuning", "api", "cli", "plugin", "launch", "__main__"),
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


def test_every_part_has_its_place_in_the_order():
    assert {part for part, _ in imports()} <= set(ORDER)


def test_no_two_modules_or_classes_have_one_name():
    paths = [path for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
    nodes = [node for path in paths for node in ast.parse(path.read_text()).body]
    names = [path.name for path in paths] + [n.name for n in nodes if isinstance(n, ast.ClassDef)]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_the_scheduler_and_the_worker_name_no_check():
    for name in ("scheduler", "worker", "remedies", "standalone"):
        nodes = ast.walk(ast.parse((PACKAGE / f"doctor/{name}.py").read_text()))
        assert not {node.value for node in nodes if isinstance(node, ast.Constant)} & set(CHECKS)


def test_the_docs_list_every_finding_code():
    source = "".join(path.read_text() for path in PACKAGE.rglob("*.py"))
    made = r"(?:Finding|\.warn|Fault|Advice|\.withheld)\(\s*|code = |USERS_OWN = |TAIL = |why = "
    codes = set(re.findall(rf'(?:{made})"([a-z-]+)"', source))
    assert len(codes) > 40
    assert codes - set(re.findall("`([a-z-]+)`", (ROOT / "docs/findings.md").read_text())) == set()
