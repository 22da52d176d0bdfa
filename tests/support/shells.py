"""Scripts that do the same steps in each real shell, with a child process as the witness."""

import json
import os
import sys
from typing import NamedTuple

from support.environments import ours
from support.tools import run, tool

REPORT = """\
import json, os, sys
with open(sys.argv[1], "a") as file:
    print(json.dumps([sys.argv[2], dict(os.environ)]), file=file)
"""


class Shell(NamedTuple):
    arguments: tuple[str, ...]
    extension: str
    prologue: str
    conda_hook: str
    set_form: str
    unset_form: str
    reference: str = '"${}"'  # how to use a variable's value as one word
    call: str = ""
    source: str = "source"


_POSIX = {"set_form": 'export {}="{}"', "unset_form": "unset {}", "source": "."}
SHELLS = {
    "bash": Shell(("--norc",), "sh", "set -euo pipefail", 'eval "$({} shell.bash hook)"', **_POSIX),
    "dash": Shell((), "sh", "set -eu", 'eval "$({} shell.dash hook)"', **_POSIX),
    "zsh": Shell(("-f",), "sh", "set -euo pipefail", 'eval "$({} shell.zsh hook)"', **_POSIX),
    "fish": Shell(
        ("-N",), "fish", "", "{} shell.fish hook | source", 'set -gx {} "{}"', "set -e {}"
    ),
    "tcsh": Shell(
        ("-f",),
        "csh",
        "set prompt=''",
        'eval "`{} shell.tcsh hook`"',
        'setenv {} "{}"',
        "unsetenv {}",
        "${}:q",
    ),
    "pwsh": Shell(
        ("-NoProfile", "-File"),
        "ps1",
        "$ErrorActionPreference = 'Stop'",
        "& {} shell.powershell hook | Out-String | Invoke-Expression",
        '$env:{} = "{}"',
        "Remove-Item Env:{}",
        '"$env:{}"',
        "& ",
        ".",
    ),
    "xonsh": Shell(
        ("--no-rc",),
        "xsh",
        "",
        "execx($({} shell.xonsh hook), 'exec', __xonsh__.ctx)",
        '${} = "{}"',
        "del ${}",
    ),
}


def command_for(name):
    return [tool(name, "xonsh" if name == "xonsh" else "tools"), *SHELLS[name].arguments]


class Script:
    def __init__(self, name, folder, title="script"):
        self.name, self.shell, self.folder = name, SHELLS[name], folder
        self.path = folder / f"{title}.{self.shell.extension}"
        self.lines = [self.shell.prologue]
        (folder / "report.py").write_text(REPORT)

    def add(self, *lines):
        self.lines += lines

    def call(self, *words):
        program, *arguments = map(str, words)
        self.add(" ".join([self.shell.call + program, *(f'"{word}"' for word in arguments)]))

    def set(self, name, value):
        self.add(self.shell.set_form.format(name, value))

    def append(self, name, text):
        if self.name == "xonsh":
            self.add(f'${name} = ${name} + "{text}"')
        else:
            self.set(name, f"$env:{name}{text}" if self.name == "pwsh" else f"${name}{text}")

    def unset(self, name):
        self.add(self.shell.unset_form.format(name))

    def source_path_in(self, variable):
        self.add(f"{self.shell.source} {self.shell.reference.format(variable)}")

    def report(self, label):
        self.call(
            sys.executable, "-I", "-S", self.folder / "report.py", self.folder / "reports", label
        )

    def save(self):
        self.path.write_text("\n".join(self.lines) + "\n")
        return [*command_for(self.name), self.path]

    def run(self, **variables):
        """Returns our variables at each report, and the finished process."""
        done = run(*self.save(), env={**os.environ, **variables})
        reports = dict(map(json.loads, (self.folder / "reports").read_text().splitlines()))
        (self.folder / "reports").unlink()
        return {label: ours(environ) for label, environ in reports.items()}, done


def without_state(variables):
    return {name: value for name, value in variables.items() if name != "CONDA_XLA_STATE"}
