"""The doctor on a program: the samples in tests/programs/, and a reader of the report."""

import json
import shlex
import sys
import textwrap

from support.tools import ROOT, run

PROGRAMS = ROOT / "tests/programs"


def marked_line(name, mark):
    """The origin of the line of a sample that ends with the comment `mark`."""
    lines = (PROGRAMS / name).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))
    return f"{PROGRAMS / name}:{number}"


def run_the_remedy(problem):
    for command in problem["remedy"].split("`")[1].split(" && "):
        run(sys.executable, "-m", "conda_xla_env", *shlex.split(command)[1:])


def written(folder, code, name="program.py"):
    """The program's first line imports what they all need, so `code` starts at line 2."""
    imports = "import os, sys, time, jax, jax.numpy as jnp, numpy as np"
    (folder / name).write_text(imports + textwrap.dedent(code))
    return folder / name


class Report:
    def __init__(self, environment, *arguments, status=0, **options):
        done = environment.cli("doctor", "--json", *arguments, status=status, **options)
        document = json.loads(done.stdout)
        self.checks = {check["id"].removeprefix("program-"): check for check in document["checks"]}
        self.program, self.stderr = document.get("program"), done.stderr

    def status(self, *names):
        return [self.checks[name]["status"] for name in names]

    def text(self, name):
        check = self.checks[name]
        return "\n".join([check["summary"], *check["notes"], check["advice"]])

    def origins(self, name):
        return [problem["origin"] for problem in self.checks[name]["problems"]]

    def computation(self, name):
        (found,) = (one for one in self.program["computations"] if one["name"] == name)
        return found
