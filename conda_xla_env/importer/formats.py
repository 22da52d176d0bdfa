"""Chooses the reader for a file, by its name and then by its structure."""

import os
import re
from collections.abc import Callable
from functools import partial

from conda_xla_env.importer.found import NOWHERE, Found, lines
from conda_xla_env.importer.readers.dockerfile import read_dockerfile
from conda_xla_env.importer.readers.dotenv_file import read_dotenv
from conda_xla_env.importer.readers.listings import read_config_vars, read_json
from conda_xla_env.importer.readers.manifests import read_yaml
from conda_xla_env.importer.readers.notebook import read_notebook
from conda_xla_env.importer.readers.python_code import is_python, read_python
from conda_xla_env.importer.readers.shell_script import read_script
from conda_xla_env.policy.names import DASH_LOOKALIKES


def _read_flags(found: Found) -> None:
    text = re.sub(r"\\$|^[ \t]*(#|//).*", "", found.text, flags=re.MULTILINE)
    found.add_literals({"XLA_FLAGS": text.strip()}, lines(1, text.count("\n") + 1))


READERS: dict[str, Callable[[Found], None]] = {
    **{dialect: partial(read_script, dialect=dialect) for dialect in ("sh", "csh", "fish")},
    "dockerfile": read_dockerfile,
    "dotenv": read_dotenv,
    "python": read_python,
    "notebook": read_notebook,
    "yaml": read_yaml,
    "json": read_json,
    "config-vars": read_config_vars,
    "flags": _read_flags,
}
# The first pattern that matches the whole file name wins. For a format that has no reader, the
# message to the user shows the name that is written here.
_BY_NAME = (
    (r".*\.(sh|bash|zsh|ksh|def)|\.(envrc|(bash|zsh)rc|(bash_|z)?profile|zshenv)", "sh"),
    (r".*\.t?csh|\.t?cshrc", "csh"),
    (r".*\.fish", "fish"),
    (r".*\.py", "python"),
    (r".*\.ipynb", "notebook"),
    (r".*\.ya?ml", "yaml"),
    (r".*\.env|\.env\..*", "dotenv"),
    (r".*(docker|container)file.*", "dockerfile"),
    (r".*\.lua", "Lua"),
    (r".*\.toml", "TOML"),
    (r".*\.(ini|cfg|service)", "INI"),
    (r".*\.ps1", "PowerShell"),
    (r".*\.(bat|cmd)", "Windows batch"),
    (r".*\.mk|(gnu)?makefile", "Make"),
    (r".*\.nix", "Nix"),
    (r".*\.xsh|\.xonshrc", "xonsh"),
)
_BY_INTERPRETER = (("python", "python"), ("fish", "fish"), ("csh", "csh"), (r"sh\b", "sh"))
_SHELL_FORMS = {
    "sh": r"export \w|\w+=",
    "csh": r"setenv \w|set \w+ ?=",
    "fish": r"set (-\S+ )*(-[gUl]*x[gUl]*|--export) ",
}


def read(label: str, text: str, chosen: str | None = None) -> Found:
    found = Found(label, re.sub(r"^```\w*[ \t]*$", "", text, flags=re.MULTILINE))  # from a web page
    name = chosen or _by_first_line(text) or _by_name(label) or _by_structure(found.text)
    if name in READERS:
        READERS[name](found)
    else:
        remedy = "name another format with --format, or use `set`"
        found.remark(NOWHERE, f"this is {name}, a format that `import` cannot read", remedy)
    return found


def _by_first_line(text: str) -> str | None:
    first = text.partition("\n")[0] if text.startswith("#!") else ""
    return next((name for pattern, name in _BY_INTERPRETER if re.search(pattern, first)), None)


def _by_name(path: str) -> str | None:
    base = os.path.basename(path).lower()
    return next((name for pattern, name in _BY_NAME if re.fullmatch(pattern, base)), None)


def _by_structure(text: str) -> str:
    """Guesses the format from the first statement, or from all statements together. A single later
    line never decides the format."""
    stripped = (line.strip() for line in text.split("\n"))
    statements = [line for line in stripped if line and not line.startswith(("#", "//"))] or [""]
    first = statements[0]
    if re.match(r'\{\s*["}]|\[\s*[{"\]]', " ".join(statements[:2])):
        return "notebook" if '"nbformat"' in text and '"cells"' in text else "json"
    if first.startswith(("{{", "{%")):  # the YAML reader explains that this is a template
        return "yaml"
    if first == "---" or (re.match(r"[\w-]+:( |$)", first) and not first.startswith("Bootstrap:")):
        return "yaml"
    if first[:1] in "-" + DASH_LOOKALIKES:
        return "flags"
    if re.match(r"(FROM|ENV|ARG|from(?! \S+ import))\s", first):
        return "dockerfile"
    if is_python(text):
        return "python"
    if all(re.match(r"\w+ =( |$)", line) for line in statements):
        return "config-vars"
    counts = {
        dialect: sum(bool(re.match(form, line)) for line in statements)
        for dialect, form in _SHELL_FORMS.items()
    }
    return max(counts, key=counts.__getitem__)
