"""What Python code sets through os.environ, jax.config.update and %env."""

import ast
import re
import warnings
from collections.abc import Iterator

from conda_xla_env.importer.found import UNKNOWABLE, Found, FoundValue, lines, with_literal_tilde
from conda_xla_env.importer.readers.python_values import (
    Evaluator,
    Known,
    added,
    as_text,
    is_environ,
    is_lookup,
    last_name,
)

_MAGIC = re.compile(r"([ \t]*)(?:%(?:set_)?env +(\w+)(?: *= *| +)(.*)|[%!].*)")
_SIGNS = re.compile(
    r"^(import \w|from \S+ import |%(set_)?env )|environ\b|config\.update\(", re.MULTILINE
)
_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_MAIN_GUARD = "__name__ == '__main__'"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def is_python(text: str) -> bool:
    try:
        return bool(_SIGNS.search(text) and _parsed(text))
    except _UNPARSABLE:
        return False


def read_python(found: Found) -> None:
    Program(found).follow(found.text, 0)


def _parsed(code: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(code)
        except _UNPARSABLE:
            return ast.parse("\n".join(map(_magic_as_python, code.split("\n"))))


def _magic_as_python(line: str) -> str:
    if not (magic := _MAGIC.fullmatch(line)):
        return line
    indent, name, value = magic.groups()
    if not name:
        return f"{indent}pass"
    # IPython would fill these in from the notebook's Python variables.
    is_expanded = "$" in value or "{" in value
    return f"{indent}environ[{name!r}] = {'...' if is_expanded else repr(value.strip())}"


class Program:
    def __init__(self, found: Found) -> None:
        self.found, self.known = found, Evaluator()
        self.offset = 0
        self.has_jax = False
        self.literals: dict[int, range] = {}  # where each dictionary was written
        self.globals: set[str] = set()  # a call may change these at any time

    def follow(self, code: str, lines_before: int) -> None:
        self.offset = lines_before
        try:
            tree = _parsed(code)
            nodes = list(ast.walk(tree))
            self.globals.update(
                n for one in nodes if isinstance(one, ast.Global) for n in one.names
            )
            for node in (read for one in nodes for read in _reads_in(one)):
                text = last_name(node) or getattr(node, "arg", "") or getattr(node, "value", "")
                for word in re.findall(r"\w+", text) if isinstance(text, str) else ():
                    if "_" in word:
                        self.found.only_reads(word, self._lines(node))
            self._block(tree.body, "")
        except _UNPARSABLE as error:
            where = lines(lines_before + (getattr(error, "lineno", None) or 1))
            problem = (
                f"this code is not read, as Python cannot parse it ({getattr(error, 'msg', error)})"
            )
            self.found.remark(where, problem, "fix the code, or name another --format")

    def _lines(self, node: ast.AST) -> range:
        return lines(self.offset + vars(node)["lineno"], self.offset + vars(node)["end_lineno"])

    def _block(self, statements: list[ast.stmt], scope: str) -> None:
        for node in statements:
            if isinstance(node, ast.If) and _is_main_guard(node.test):
                self._block(node.body, scope)
            elif isinstance(node, ast.With):
                self._forget(*node.items)
                self._block(node.body, scope)
            elif bodies := _bodies_of(node):
                inner = f"in the function {node.name}" if isinstance(node, _FUNCTIONS) else scope
                if not isinstance(node, ast.If):  # a loop's body may have run before
                    self._forget(node)
                outer, changed = self.known.environ, set[str]()
                for body in bodies:
                    self.known.environ = outer.new_child()
                    self._block(body, inner or "under a condition")
                    changed.update(self.known.environ.maps[0])
                    self._forget(*body)
                self.known.environ, kept = outer, self.found.variables
                outer.update({name: kept[name].value for name in changed if name in kept})
            else:
                self._statement(node, scope)

    def _forget(self, *nodes: ast.AST) -> None:
        """Names that this code may bind or change have no known value from here on."""
        for node in (inner for one in nodes for inner in ast.walk(one)):
            name = node.arg if isinstance(node, ast.arg) else getattr(node, "id", "")
            is_read = isinstance(getattr(node, "ctx", None), ast.Load)
            if name and (not is_read or _may_change(node, self.known)):
                self.known.names.pop(name, None)

    def _statement(self, node: ast.stmt, scope: str) -> None:
        known, where = self.known, self._lines(node)
        match node:
            case ast.Import(names=modules):
                self.has_jax |= any(one.name.partition(".")[0] == "jax" for one in modules)
            case ast.ImportFrom(module=str(module)):
                self.has_jax |= module.partition(".")[0] == "jax"
            case (
                ast.Assign(targets=[target], value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
            ):
                self._store(target, known.value(value), where, scope)
            case ast.AugAssign(target=target, op=ast.Add(), value=value):
                self._store(target, added(known.value(target), known.value(value)), where, scope)
            case ast.AugAssign(target=target, op=ast.BitOr(), value=value) if is_environ(target):
                self._update(known.value(value), where, scope)
            case ast.Delete(targets=[ast.Subscript(value=holder, slice=key)]) if is_environ(holder):
                self._unset(known.text(key), where, scope)
            case ast.Expr(value=ast.Call() as call):
                self._call(call, where, scope)
            case _:
                self._forget(node)

    def _store(self, target: ast.expr, value: Known, where: range, scope: str) -> None:
        if isinstance(target, ast.Subscript) and is_environ(target.value):
            self._set(self.known.text(target.slice), as_text(value), where, scope)
        elif isinstance(target, ast.Name) and target.id not in self.globals:
            self.known.names[target.id] = value
            self._saw_local(value, where)
        else:
            self._forget(target)

    def _saw_local(self, value: Known, where: range) -> None:
        if isinstance(value, dict):
            self.literals[id(value)] = where
            value = list(value.values())
        items = value if isinstance(value, list) else [value]
        self.found.saw("", FoundValue(" ".join(map(as_text, items)), where))

    def _call(self, call: ast.Call, where: range, scope: str) -> None:
        known, method = self.known, last_name(call.func)
        holder = getattr(call.func, "value", call)
        arguments = [known.value(argument) for argument in call.args]
        name, value, *_ = [*map(as_text, arguments), UNKNOWABLE, UNKNOWABLE]
        items = known.names.get(getattr(holder, "id", ""))
        if method == "putenv":
            self._set(name, value, where, scope)
        elif is_environ(holder) and method == "setdefault":
            is_set = known.environ.get(name) is not None
            self._set(name, known.variable(name, value) if is_set else value, where, scope)
        elif is_environ(holder) and method == "update":
            keywords = [
                known.value(k.value) if not k.arg else {k.arg: known.value(k.value)}
                for k in call.keywords
            ]
            for mapping in [*arguments, *keywords]:
                self._update(mapping, where, scope)
        elif is_environ(holder) and method == "pop":
            self._unset(name, where, scope)
        elif last_name(holder).endswith("config") and method == "update" and name.startswith("jax"):
            self.found.only_reads(name, where)
            value = value.lower() if value in ("True", "False") else value
            self.found.assign(name.upper(), with_literal_tilde(value), where, scope)
        elif isinstance(items, list) and method in ("append", "extend") and len(arguments) == 1:
            more = arguments[0] if method == "extend" else arguments
            self._store(holder, added(items, more), where, scope)
        else:
            self._forget(call)

    def _update(self, mapping: Known, where: range, scope: str) -> None:
        for name, value in mapping.items() if isinstance(mapping, dict) else ():
            self._set(name, as_text(value), self.literals.get(id(mapping), where), scope)

    def _set(self, name: str, value: str, where: range, scope: str) -> None:
        if not name.isidentifier():
            return
        self.known.environ[name] = value
        self.found.assign(name, with_literal_tilde(value), where, scope)
        if self.has_jax and name.startswith("JAX_"):
            problem = (
                f"{name} is set after `import jax`, too late for JAX, but in the policy it applies"
            )
            self.found.remark(where, problem, "unset it if the program needs its default", name)

    def _unset(self, name: str, where: range, scope: str) -> None:
        if not scope and name in self.found.variables:
            del self.found.variables[name]
            self.known.environ[name] = None
            self.found.only_reads(name, where)


def _may_change(node: ast.AST, known: Evaluator) -> bool:
    return isinstance(known.names.get(last_name(node)), list | dict)


def _is_main_guard(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and ast.unparse(test) == _MAIN_GUARD


def _bodies_of(node: ast.stmt) -> list[list[ast.stmt]]:
    clauses = [*getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    bodies = [getattr(node, name, []) for name in ("body", "orelse", "finalbody")]
    return [body for body in [*bodies, *(clause.body for clause in clauses)] if body]


def _reads_in(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of a node that may hold a setting's name without setting it."""
    match node:
        case ast.Name() | ast.arg():
            yield node
        case ast.Attribute(ctx=ast.Load()):
            yield node
        case ast.Expr(value=ast.Constant() as docstring):
            yield docstring
        case ast.Subscript(ctx=ast.Load(), value=holder, slice=key) if is_environ(holder):
            yield key
        case ast.Compare(left=ast.Constant() as left, ops=[ast.In() | ast.NotIn()]):
            yield left
        case ast.Call(args=[first, *_]) if is_lookup(node):
            yield first
        case ast.Call(func=ast.Name(id="print"), keywords=[]):
            yield from (inner for inner in ast.walk(node) if isinstance(inner, ast.Constant))
