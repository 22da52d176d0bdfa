"""What `docker inspect`, `skopeo inspect` and `conda env config vars list` print."""

import json
import re
from collections import defaultdict
from typing import Any

from conda_xla_env.common.errors import Error
from conda_xla_env.environment.config_vars import UNSET_MARKER
from conda_xla_env.importer.found import NOWHERE, Found, lines
from conda_xla_env.importer.readers.manifests import read_yaml


def parse_json(found: Found) -> Any:
    try:
        return json.loads(re.sub(r"^[ \t]*(#|//).*", "", found.text, flags=re.MULTILINE))
    except (ValueError, RecursionError) as error:
        problem = f"{found.label} is not valid JSON ({error})"
        raise Error(problem, "save the complete output again") from None


def read_json(found: Found) -> None:
    data = parse_json(found)
    if isinstance(data, dict) and ("apiVersion" in data or "services" in data):
        return read_yaml(found)  # as kubectl and Compose print it
    if isinstance(data, list) and data and all(isinstance(item, dict) for item in data):
        if len(data) > 1:
            problem = f"{found.label} describes {len(data)} images"
            raise Error(problem, "inspect only the one to import")
        data = data[0]
    for key in ("Config", "config", "Env", "env_vars", "variables"):
        if isinstance(data, dict) and key in data:
            data = data[key] or {}
    if isinstance(data, list):
        data = dict(str(entry).partition("=")[::2] for entry in data)
    if not isinstance(data, dict):
        problem = f"{found.label} lists no variables"
        raise Error(problem, "give the output of docker or skopeo inspect")

    places = defaultdict(list)  # json does not tell where a value stood
    for number, line in enumerate(found.text.split("\n"), 1):
        for name in re.findall(r'"(\w+)[="]', line):
            places[name].append(lines(number))
    for name, value in data.items():
        if value == UNSET_MARKER:
            found.explained[name].update(places[name])
        elif isinstance(value, str | int | float):
            text = value if isinstance(value, str) else json.dumps(value)
            for where in places[name] or [NOWHERE]:
                found.add_literals({name: text}, where)


def read_config_vars(found: Found) -> None:
    for number, line in enumerate(found.text.split("\n"), 1):
        if match := re.fullmatch(r"[ \t]*(\w+) =(?: (.*))?", line):
            found.add_literals({match[1]: match[2] or ""}, lines(number))
