"""The marked blocks in a venv's activation scripts. A venv has no folder for hooks."""

import os
import re
import zlib
from typing import NamedTuple

from conda_xla_env.common.errors import Error
from conda_xla_env.environment.packages import listing
from conda_xla_env.installer.shims import EXTENSIONS, Files, PackageCopy, shim

HOOKS = "etc/xla/hooks"
_BEGIN, _END = "# >>> conda-xla-env", "# <<< conda-xla-env <<<"
_BLOCK = re.compile(rf"\n{_BEGIN} (\w{{8}}) >>>\n(.*?)\n{_END}(?=\r?\n|\Z)", re.DOTALL)


class Script(NamedTuple):
    dialect: str
    source: str  # how to source one of our scripts; {} stands for its path within the venv
    deactivate: str  # the line that opens the deactivate function, or else the end of the file
    on_leaving: str  # the code that goes after that line; {} stands for `source`


_SCRIPTS = {
    "activate": Script(
        "sh",
        'if [ -f "${{VIRTUAL_ENV:-}}/{0}" ]; then . "$VIRTUAL_ENV/{0}"; fi',
        r"deactivate *\(\) *\{.*",
        'if [ "${{1:-}}" != nondestructive ]; then {}; fi',
    ),
    "activate.fish": Script(
        "fish",
        'if test -f "$VIRTUAL_ENV/{0}"; source "$VIRTUAL_ENV/{0}"; end',
        r"function deactivate\b.*",
        'if test "$argv[1]" != nondestructive; {}; end',
    ),
    "activate.ps1": Script(
        "powershell",
        'if ([IO.File]::Exists("$env:VIRTUAL_ENV/{0}")) {{ . "$env:VIRTUAL_ENV/{0}" }}',
        r"function global:deactivate\b.*\{.*",
        "if (-not $NonDestructive) {{ {} }}",
    ),
    "activate.csh": Script(
        "csh",
        "test ! -f $VIRTUAL_ENV:q/{0} || source $VIRTUAL_ENV:q/{0}",
        r".*$(?=\n?\Z)",  # here deactivate is an alias, which is extended once it is defined
        "alias deactivate '{}; '\"`alias deactivate`\"",
    ),
}


def venv_files(prefix: str, copy: PackageCopy | None) -> Files:
    files: Files = {}
    for dialect, extension in EXTENSIONS.items():
        for action in ("activate", "leave"):
            content = shim(dialect, action, "VIRTUAL_ENV", copy) if copy else None
            files[f"{prefix}/{HOOKS}/{action}.{extension}"] = content
    for name in listing(f"{prefix}/bin"):
        if script := _SCRIPTS.get(name.lower()):
            path = f"{prefix}/bin/{name}"
            with open(path, "rb") as file:
                text = _without_blocks(path, os.fsdecode(file.read()))
            files[path] = os.fsencode(_with_blocks(path, text, script) if copy else text)
    return files


def is_wired(prefix: str) -> bool:
    try:
        with open(f"{prefix}/bin/activate", "rb") as file:
            return _BEGIN.encode() in file.read()
    except OSError:
        return False


def _checksum(body: str) -> str:
    return f"{zlib.crc32(os.fsencode(body)):08x}"


def _block(body: str) -> str:
    return f"\n{_BEGIN} {_checksum(body)} >>>\n{body}\n{_END}"


def _with_blocks(path: str, text: str, script: Script) -> str:
    opening = re.search(f"^{script.deactivate}", text, re.MULTILINE)
    if opening is None:
        raise Error(
            f"{path} has no `deactivate` function that can be extended", "re-create the venv"
        )
    enter, leave = (
        script.source.format(f"{HOOKS}/{action}.{EXTENSIONS[script.dialect]}")
        for action in ("activate", "leave")
    )
    at, end = opening.end(), len(text.removesuffix("\n"))
    inner = _block(script.on_leaving.format(leave))
    return text[:at] + inner + text[at:end] + _block(enter) + text[end:]


def _without_blocks(path: str, text: str) -> str:
    rest = _BLOCK.sub(lambda found: "" if _checksum(found[2]) == found[1] else found[0], text)
    if marker := re.search(f"{_BEGIN}|{_END}", rest):
        line = rest.count("\n", 0, marker.start()) + 1
        raise Error(
            f"the conda-xla-env block in {path} (near line {line}) was edited by hand, so nothing "
            "was changed",
            "move your lines out of it, delete it with its markers, and try again",
        )
    return rest
