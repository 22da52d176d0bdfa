"""Variables in the formats of tools that are not shells. Each format escapes its values."""

import json
import re
from collections.abc import Callable, Mapping

from conda_xla_env.common.errors import Error


def _escaped(value: str, special: str) -> str:
    return '"' + "".join("\\" + c if c in special else c for c in value) + '"'


def _dotenv(name: str, value: str) -> str:
    if not re.fullmatch(r"[\w./:,=+@%-]*", value):
        # All dotenv readers treat single quotes alike, but a value in single quotes cannot contain
        # a single quote.
        value = _escaped(value, '\\"$`') if "'" in value else f"'{value}'"
    return f"{name}={value}\n"


def _dockerfile(name: str, value: str) -> str:
    if "\n" in value or "\r" in value:
        raise Error(
            f"{name} holds a line break, which a Dockerfile's ENV cannot hold",
            "take it out of the policy",
        )
    return "ENV {}={}\n".format(name, _escaped(value, '\\"$'))


def _github(name: str, value: str) -> str:
    if "\n" not in value and "\r" not in value:
        return f"{name}={value}\n"
    end = "CONDA_XLA_END"
    while end in value:
        end += "_"
    return f"{name}<<{end}\n{value}\n{end}\n"


_LINES: dict[str, Callable[[str, str], str]] = {
    "dotenv": _dotenv,
    "dockerfile": _dockerfile,
    "github": _github,
}
FORMATS = ("json", *_LINES)


def write(format_name: str, variables: Mapping[str, str]) -> str:
    if format_name == "json":
        return json.dumps(variables, indent=2) + "\n"
    return "".join(_LINES[format_name](name, value) for name, value in variables.items())
