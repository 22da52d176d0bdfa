"""Prints, as JSON, the JAX_* variables of this interpreter's jax: each option with its type and
whether it reads the environment, and the variables that jax reads without an option.

`help NAME` prints one option's help.
"""

import enum
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

TYPE_NAMES = {bool: "bool", int: "int64", float: "float"}
# Options of modules that `import jax` does not load are defined later, by one of these calls.
LATE_OPTION = r"""_state\(\s*(?:name=)?['"](jax\w+)['"]"""
VARIABLE = r"""['"](JAX_[A-Z0-9_]+)['"]"""


def import_jax_noting_reads() -> tuple[Any, set[str]]:
    read: set[str] = set()
    environ_type: Any = type(os.environ)
    look_up = environ_type.__getitem__

    def noting(environ: Any, name: str) -> Any:
        read.add(name)
        return look_up(environ, name)

    environ_type.__getitem__ = noting
    import jax

    environ_type.__getitem__ = look_up
    return jax, read


def spelled(value: object) -> str:
    if isinstance(value, enum.Enum):
        value = value.value
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def describe_option(meta: tuple[Any, Any, dict[str, Any]], default: object) -> dict[str, Any]:
    kind, arguments, keywords = meta
    option: dict[str, Any] = {"type": TYPE_NAMES.get(kind, "string"), "default": spelled(default)}
    members = keywords.get("enum_values") or keywords.get("enum_class")
    if kind == "enum" and not members and arguments and isinstance(arguments[0], list):
        members = arguments[0]
    # An enum of numbers accepts spellings that its members do not show, so it counts as a string.
    values = [getattr(member, "value", member) for member in members or () if member is not None]
    if values and all(isinstance(value, str) for value in values):
        option |= {"type": "enum", "members": values}
    return option


def main() -> None:
    jax, read = import_jax_noting_reads()
    if sys.argv[1:2] == ["help"]:
        _, arguments, keywords = jax.config.meta.get(sys.argv[2].lower(), (None, (), {}))
        texts = [text for text in (keywords.get("help"), *arguments) if isinstance(text, str)]
        print("\n" + json.dumps(" ".join("".join(texts[:1]).split())))
        return
    source = "\n".join(
        path.read_text(errors="replace")
        for folder in (*jax.__path__, Path(jax.__path__[0]).with_name("jax_plugins"))
        for path in Path(folder).rglob("*.py")
    )
    read |= {*re.findall(VARIABLE, source)}
    variables = {name: {"type": "string"} for name in read if name.startswith("JAX")}
    variables |= {name.upper(): {"type": "string"} for name in re.findall(LATE_OPTION, source)}
    for name, meta in jax.config.meta.items():
        option = describe_option(meta, jax.config.values[name])
        if name.upper() not in read:
            option["traits"] = ["ignored"]
        if name.startswith("jax"):
            variables[name.upper()] = option
    print("\n" + json.dumps(dict(sorted(variables.items()))))


if __name__ == "__main__":
    main()
