"""The value of a Python expression, as far as it is known without running the program."""

import ast
from collections import ChainMap

from conda_xla_env.flags import MAX_VARIABLE_BYTES
from conda_xla_env.importer.found import NO_FLAGS_YET, UNKNOWABLE, or_default

Known = str | int | float | list["Known"] | dict[str, "Known"]  # text is in a policy's own syntax


def last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def is_environ(node: ast.AST) -> bool:
    return last_name(node) == "environ"


def is_lookup(call: ast.Call) -> bool:
    function = call.func
    is_of_environ = isinstance(function, ast.Attribute) and is_environ(function.value)
    return last_name(function) == ("get" if is_of_environ else "getenv")


def as_text(value: Known) -> str:
    text = UNKNOWABLE if isinstance(value, list | dict) else str(value)
    return text if len(text) <= MAX_VARIABLE_BYTES else UNKNOWABLE


def added(left: Known, right: Known) -> Known:
    if isinstance(left, list) and isinstance(right, list) and len(left + right) < 10_000:
        return left + right
    return as_text(left + right) if isinstance(left, str) and isinstance(right, str) else UNKNOWABLE


class Evaluator:
    def __init__(self) -> None:
        self.names: dict[str, Known] = {}
        self.environ = ChainMap[str, str | None]({**NO_FLAGS_YET})  # None is unset

    def text(self, node: ast.AST) -> str:
        return as_text(self.value(node))

    def value(self, node: ast.AST) -> Known:
        match node:
            case ast.Constant(value=str(text)):
                return text.replace("$", "$$")
            case ast.Constant(value=int(number) | float(number)) if abs(number) < 1e99:
                return number
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int())):
                return "-" + self.text(node.operand)
            case ast.Name(id=name):
                return self.names.get(name, UNKNOWABLE)
            case ast.JoinedStr(values=parts):
                return self._joined("", [self.value(part) for part in parts])
            case ast.FormattedValue(value=inner, conversion=-1, format_spec=None):
                return self.text(inner)
            case ast.BinOp(op=ast.Add(), left=left, right=right):
                return added(self.value(left), self.value(right))
            case ast.BoolOp(op=ast.Or(), values=[ast.Call() as call, other]) if is_lookup(call):
                return or_default(self.text(call), self.text(other))
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self.value(item) for item in items]
            case ast.Dict(keys=keys, values=values) if None not in keys:
                return {self.text(k): self.value(v) for k, v in zip(keys, values, strict=True) if k}
            case ast.Subscript(value=holder, slice=key) if is_environ(holder):
                return self.variable(self.text(key), None)
            case ast.Call():
                return self._called(node)
        return UNKNOWABLE

    def variable(self, name: str, default: str | None) -> str:
        if not name.isidentifier():
            return UNKNOWABLE
        if name not in self.environ:
            return f"${{{name}}}" if default is None else or_default(f"${{{name}}}", default)
        value = self.environ[name]
        return (default or "") if value is None else value

    def _called(self, call: ast.Call) -> Known:
        arguments = [self.value(argument) for argument in call.args]
        texts = [*map(as_text, arguments), None]
        if is_lookup(call) and texts[0] and not call.keywords:
            return self.variable(texts[0], texts[1])
        match call.func, arguments:
            case ast.Name(id="str"), [one]:
                return as_text(one)
            case ast.Name(id="dict"), [] if all(keyword.arg for keyword in call.keywords):
                return {str(keyword.arg): self.value(keyword.value) for keyword in call.keywords}
            case ast.Attribute(attr="join", value=ast.Constant(value=str()) as gap), [list(items)]:
                return self._joined(self.text(gap), items)
            case ast.Attribute(attr="strip", value=inner), []:
                return self.text(inner).strip()
            case ast.Attribute(attr="expanduser"), [str(path)] if path.startswith("~/"):
                return "${HOME}" + path[1:]
        return UNKNOWABLE

    def _joined(self, gap: str, items: list[Known]) -> str:
        texts = [as_text(item) for item in items]
        is_short = sum(map(len, texts)) + len(gap) * len(texts) <= MAX_VARIABLE_BYTES
        return gap.join(texts) if is_short else UNKNOWABLE
