"""Finds files and hooks that are meant to give the environment a policy, but have no effect."""

import os
import re
from contextlib import suppress

from conda_xla_env.common import aliases, project
from conda_xla_env.common.findings import Finding
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.packages import listing
from conda_xla_env.installer import startup_files
from conda_xla_env.policy.printed_commands import command_for

_TABLE = re.compile(rb"^[ \t]*\[+[ \t]*tool\.[\"']?conda[-_]xla", re.MULTILINE)


def check_hook(facts: Facts) -> list[Finding]:
    if startup_files.left_behind(facts.prefix) and not startup_files.is_in_effect(facts.prefix):
        problem = "an upgrade of Python has left the start-up hook behind"
        return [Finding("lost-hook", "warning", problem, f"run `{command_for(facts, 'init')}`")]
    return []


def check_project(facts: Facts) -> list[Finding]:
    prefix = facts.prefix
    prefix = project.owner_of(prefix)
    found, findings = project.find_project(prefix), aliases.choose(prefix, {}).findings()
    for folder in [os.path.dirname(found.path)] if found.path else project.folders_around(prefix):
        names = listing(folder)
        for name in [] if found.path else names:
            if name.lower() in project.FILE_NAMES:
                command = command_for(facts, "init", "--project", folder)
                remedy = f"put a pyproject.toml beside it, or run `{command}`"
                remedy = remedy if name in project.FILE_NAMES else "rename it to xla.yaml"
                findings.append(_unread("this file is not read", remedy, f"{folder}/{name}:1:1"))
        with suppress(OSError), open(path := f"{folder}/pyproject.toml", "rb") as file:
            if table := _TABLE.search(text := file.read().removeprefix(b"\xef\xbb\xbf")):
                origin = f"{path}:{len(text[: table.end()].splitlines())}:1"
                remedy = "move its settings into xla.yaml, beside this file"
                findings.append(_unread("[tool.conda-xla] is not read", remedy, origin))
        if set(names).intersection(project.SIGNS):
            break
    return findings


def _unread(problem: str, remedy: str, origin: str) -> Finding:
    return Finding("unread-policy", "warning", problem, remedy, origin=origin)
