"""Finds the variables that a file sets, whichever of the supported kinds it is."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from conda_xla_env.environment.config_vars import UNSET_MARKER
from conda_xla_env.errors import Error
from conda_xla_env.importer.found import Found, FoundValue
from conda_xla_env.importer.shell_script import read_script
from conda_xla_env.importer.shell_words import Scanner
from conda_xla_env.policy import document
from conda_xla_env.policy.names import DASH_LOOKALIKES


def read(label: str, text: str) -> Found:
    found = Found()
    text = re.sub(r"^```\w*[ \t]*$", "", text, flags=re.MULTILINE)  # pasted from a web page
    content = re.sub(r"^[ \t]*(#|//).*", "", text, flags=re.MULTILINE).strip()
    is_dockerfile = re.search("(docker|container)file", os.path.basename(label), re.IGNORECASE)
    if re.match(r'\{\s*["}]|\[\s*[{"\]]', content):
        _read_json(label, content, found)
    elif re.search(
        r"^(variables|dependencies|channels)\s*:", content, re.MULTILINE | re.IGNORECASE
    ):
        _read_environment_yml(label, text, found)
    elif content[:1] in "-" + DASH_LOOKALIKES:
        found.add_literals(label, {"XLA_FLAGS": content})
    elif is_dockerfile or re.search(r"^\s*(FROM|ENV|from(?! \S+ import))\s", content, re.MULTILINE):
        _read_dockerfile(label, text, found)
    elif all(re.match(r"\w+ =( |$)", line) for line in content.splitlines()):
        pairs = (line.partition(" =") for line in content.splitlines())  # conda env config vars
        found.add_literals(label, {name: value[1:] for name, _, value in pairs})
    else:
        read_script(label, text, found)
    return found


def _read_json(label: str, text: str, found: Found) -> None:
    try:
        data: Any = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Error(f"{label} is not valid JSON ({error})", "save the whole output again") from None
    if isinstance(data, list) and data and all(isinstance(item, dict) for item in data):
        if len(data) > 1:
            raise Error(f"{label} describes {len(data)} images", "inspect only the one to import")
        data = data[0]
    for key in ("Config", "config", "Env", "env_vars", "variables"):
        if isinstance(data, dict) and key in data:
            data = data[key] or {}
    if isinstance(data, list):
        data = dict(str(entry).partition("=")[::2] for entry in data)
    if not isinstance(data, dict):
        raise Error(f"{label} lists no variables", "give the output of docker or skopeo inspect")
    kept = {n: v for n, v in data.items() if isinstance(v, str | int | float) and v != UNSET_MARKER}
    found.add_literals(
        label, {n: json.dumps(v) if v in (True, False) else v for n, v in kept.items()}
    )


def _read_environment_yml(label: str, text: str, found: Found) -> None:
    root = document.parse(label, text)
    for key, section in root.pairs() if root and root.kind == document.MAPPING else ():
        if key.text.lower() != "variables" or section.is_blank:
            continue
        if section.kind != document.MAPPING:
            raise section.error("expected a mapping", "write lines of `NAME: value`")
        for name, value in section.pairs():
            if value.kind == document.SCALAR:
                found.add_literals(f"{label}:{name.origin.line}", {name.text: value.text})
            else:
                found.remark(
                    str(name.origin), f"{name.text} is {value.kind}", "make it text", name.text
                )


def _read_dockerfile(label: str, text: str, found: Found) -> None:
    stages: dict[str, dict[str, FoundValue]] = {}
    arguments: dict[str, str] = {}
    for line, instruction in _instructions(text):
        keyword, rest = [*instruction.split(None, 1), ""][:2]
        keyword, place = keyword.upper(), f"{label}:{line}"
        known = {"XLA_FLAGS": ""} | arguments | {n: a.value for n, a in found.variables.items()}
        if keyword == "FROM":
            words = [word.lower() for word in rest.split() if not word.startswith("--")] or [""]
            found.variables = stages[words[-1]] = dict(stages.get(words[0], {}))
        elif keyword in ("ENV", "ARG"):
            words = [
                word for command in Scanner(rest, known, "").commands() for word in command.words
            ]
            if keyword == "ENV" and words and "=" not in words[0]:  # ENV NAME the rest
                words = [f"{words[0]}={' '.join(words[1:])}"]
            for name, _, value in (word.partition("=") for word in words if "=" in word):
                if keyword == "ARG":
                    arguments[name] = value
                else:
                    found.variables[name] = FoundValue(value, place)
        elif "XLA_FLAGS" in rest:
            found.remark(
                place, f"XLA_FLAGS in a {keyword} line is not read", "use `set`", "XLA_FLAGS"
            )


def _instructions(text: str) -> Iterator[tuple[int, str]]:
    """Docker joins continued lines before it looks at quotes, and drops comments among them."""
    start, joined = 0, ""
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        start = start if joined else number
        joined += line.rstrip().removesuffix("\\")
        if not line.rstrip().endswith("\\") and joined.strip():
            yield start, joined
            joined = ""
    if joined.strip():
        yield start, joined
