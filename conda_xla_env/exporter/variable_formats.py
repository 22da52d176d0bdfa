"""Variables in the formats of tools that are not shells. Each format escapes its values."""

import json
import re
from collections.abc import Callable, Mapping

from conda_xla_env.common.errors import Error
from conda_xla_env.common.findings import Finding


def _escaped(value: str, special: str) -> str:
    return '"' + "".join("\\" + c if c in special else c for c in value) + '"'


def _as_utf8(value: str) -> str:
    """Under an ASCII locale, a value holds a surrogate for each byte of a letter such as é."""
    return value.encode(errors="surrogateescape").decode(errors="surrogateescape")


def _needs_double_quotes(value: str) -> bool:
    """Dotenv readers agree on a value in single quotes, unless it has one of these parts."""
    return any(part in value for part in ("'", "\\\\", "\r"))


def _obstacle_to_dotenv(value: str) -> str | None:
    if "${" in value:
        return "python-dotenv expands ${...} even inside quotes"
    if value.endswith("\\"):
        return "some releases of python-dotenv misread a backslash at the end of a value"
    if re.search("[\ud800-\udfff]", _as_utf8(value)):
        return "the value is not UTF-8 text"
    # python-dotenv has no escape for $ or for a backtick.
    if _needs_double_quotes(value) and re.search(r"`|\$[(\[]", value):
        return "the value needs double quotes, in which a shell would run a part of it as a command"
    return None


def _dotenv(name: str, value: str) -> str:
    if obstacle := _obstacle_to_dotenv(value):
        problem = f"{name} cannot be written to a dotenv file, because {obstacle}"
        raise Error(problem, "change the value, or use --format sh or json", setting=name)
    if _needs_double_quotes(value):
        value = _escaped(value, '\\"').replace("\r", "\\r")
    elif not re.fullmatch(r"[\w./:,=+@%-]*", value):
        value = f"'{value}'"
    return f"{name}={value}\n"


def dotenv_warnings(variables: Mapping[str, str]) -> list[Finding]:
    """Names the values that python-dotenv reads back, but that other readers would change."""
    problem = "is written for python-dotenv, but Compose or a shell may read another value"
    remedy = "for those readers, change the value or use another format"
    return [
        Finding("ambiguous-dotenv", "warning", f"{name} {problem}", remedy, name)
        for name, value in variables.items()
        if _needs_double_quotes(value) and re.search(r"[$\r]", value)
    ]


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
        return json.dumps({name: _as_utf8(v) for name, v in variables.items()}, indent=2) + "\n"
    return "".join(_LINES[format_name](name, value) for name, value in variables.items())
