"""The names that a release of jax has, read from its source. Old releases no longer run."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

# Libraries use JAX's private modules too, but not these parts, which change in every release.
_LEFT_OUT = re.compile(r"\b(tests?|examples|ops\.tpu|ops\.gpu|\w*test_util|\w+_test)\b")
_TOO_PRIVATE = re.compile(r"_src\.(pallas|cudnn|clusters|debugger|tpu|third_party)|\.mosaic")
_DEFINES_AN_OPTION = re.compile(r"state|flag|DEFINE|add_option")
Function = ast.FunctionDef | ast.AsyncFunctionDef


def names_in(site_packages: Path) -> tuple[set[str], set[str]]:
    """Gives all names, and the private ones among them that a module only imports.

    `jax.lax:` is a module and `jax.lax:cond` is a name in it. `Config.:update` is an attribute of
    a class, `clip():min` is a parameter, and `config:jax_enable_x64` is an option.
    """
    names: set[str] = set()
    imported: set[str] = set()
    for path in sorted(site_packages.glob("jax/**/*.py")):
        parts = path.relative_to(site_packages).with_suffix("").parts
        module = ".".join(parts).removesuffix(".__init__")
        if _LEFT_OUT.search(module) or _TOO_PRIVATE.search(module):
            continue
        tree = ast.parse(path.read_bytes())
        names |= {f"{module}:", f"{module.rpartition('.')[0]}:{module.rpartition('.')[2]}"}
        for name, is_imported in _module_names(tree).items():
            names.add(f"{module}:{name}")
            is_private = "._src" in module and path.name != "__init__.py"
            if is_imported and (is_private or name[0] == "_"):
                imported.add(f"{module}:{name}")
        names.update(_options(tree))
        for node in _statements(tree.body):
            names.update(_members(node, ""))
        names.update(_served_on_request(tree))
    return names - {":jax"}, imported


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Also those under `if`, `try` and `with`, unless only a type checker sees them."""
    for node in body:
        if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            is_negated = isinstance(node.test, ast.UnaryOp)
            yield from _statements(node.body if is_negated else node.orelse)
        elif isinstance(node, ast.If | ast.Try):
            yield from _statements(node.body + node.orelse)
        elif isinstance(node, ast.With):
            yield from _statements(node.body)
        else:
            yield node


def _module_names(tree: ast.Module) -> dict[str, bool]:
    """Maps each name to whether it is only imported."""
    names: dict[str, bool] = {}
    deprecated: list[str] = []
    for node in _statements(tree.body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names |= {(a.asname or a.name).partition(".")[0]: True for a in node.names}
        elif isinstance(node, ast.Delete):
            for target in node.targets:
                names.pop(ast.unparse(target), None)
        elif (defined := _defined_by(node)) == ["_deprecations"]:
            deprecated += _still_served(node)
        else:
            names |= dict.fromkeys(defined, False)
    names |= dict.fromkeys(deprecated, False)
    return {name: how for name, how in names.items() if not name.startswith(("__", "*"))}


def _defined_by(node: ast.stmt) -> list[str]:
    if isinstance(node, Function | ast.ClassDef):
        return [node.name]
    stored = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    is_assignment = isinstance(node, ast.Assign | ast.AnnAssign | ast.TypeAlias)
    return [name.id for name in stored] if is_assignment else []


def _still_served(node: ast.stmt) -> Iterator[str]:
    """JAX's table maps a deprecated name to a message and a value. With no value, it is gone."""
    table = getattr(node, "value", None)
    for key, entry in (
        zip(table.keys, table.values, strict=True) if isinstance(table, ast.Dict) else ()
    ):
        is_gone = isinstance(entry, ast.Tuple) and ast.unparse(entry.elts[-1]) == "None"
        if isinstance(key, ast.Constant) and not is_gone:
            yield str(key.value)


def _members(node: ast.stmt, owner: str) -> Iterator[str]:
    """Python's messages name a class or a function without its module, and so do these names."""
    if isinstance(node, Function) and (node.name[0] != "_" or node.name in ("__init__", "__new__")):
        arguments = [*node.args.args, *node.args.kwonlyargs]
        yield from (f"{owner}{node.name}():{name}" for name in ["", *(a.arg for a in arguments)])
    elif isinstance(node, ast.ClassDef) and not owner and node.name[0] != "_":
        stored = [
            part.attr
            for part in ast.walk(node)
            if isinstance(part, ast.Attribute)
            and isinstance(part.ctx, ast.Store)
            and ast.unparse(part.value) == "self"
        ]
        yield f"{node.name}.:"
        for inner in _statements(node.body):
            stored += _defined_by(inner)
            yield from _members(inner, f"{node.name}.")
        yield from (f"{node.name}.:{name}" for name in stored if name[0] != "_")


def _served_on_request(tree: ast.Module) -> Iterator[str]:
    """A class's __getattr__ may keep deprecated attributes, which a set of its module lists."""
    sets = {
        ast.unparse(node.targets[0]): node.value
        for node in tree.body
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Set)
    }
    for owner in (node for node in tree.body if isinstance(node, ast.ClassDef)):
        lookups = (n for n in owner.body if isinstance(n, Function) and n.name == "__getattr__")
        for listed in re.findall(r"if name in (\w+):", "".join(map(ast.unparse, lookups))):
            names = ast.literal_eval(sets[listed]) if listed in sets else ()
            yield from (f"{owner.name}.:{name}" for name in names)


def _options(tree: ast.Module) -> Iterator[str]:
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        named = [keyword.value for keyword in call.keywords if keyword.arg == "name"]
        for value in [*call.args[:1], *named]:
            is_option = isinstance(value, ast.Constant) and str(value.value).startswith("jax_")
            if is_option and _DEFINES_AN_OPTION.search(ast.unparse(call.func)):
                yield from ("config:", f"config:{ast.literal_eval(value)}")
