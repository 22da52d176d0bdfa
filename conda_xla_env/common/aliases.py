"""Finds the project of an environment that is stored elsewhere, with a link in the project.

On clusters, `.venv` is often a link to a scratch disk. A Python that starts by the real path cannot
see the project from its prefix, so it needs the path of the link, which is called an alias here.
"""

import os

from conda_xla_env.common import Record
from conda_xla_env.common.cache_files import may_write_in
from conda_xla_env.common.project import find_project

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from conda_xla_env.common.findings import Finding

NOTED = "etc/xla/aliases"  # within the prefix; it holds one alias on each line
VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX")


class Choice(Record):
    prefix: str  # the path of the environment from which its project is found
    rivals: list[str]  # the policy files of several projects, if nothing says which one is meant
    probed: list[str]  # the paths that the answer depends on

    def findings(self) -> "list[Finding]":
        if not self.rivals:
            return []
        from conda_xla_env.common.findings import PROGRAM, Finding

        problem = (
            f"several projects link to this environment, so none of {', '.join(self.rivals)} "
            "is read"
        )
        remedy = f"start Python through one project's link, or run `{PROGRAM} init --project DIR`"
        return [Finding("unread-policy", "warning", problem, remedy)]


def choose(prefix: str, environ: "Mapping[str, str]") -> Choice:
    """An alias counts only while it still leads to this environment."""
    own = find_project(prefix)
    if own.path:
        return Choice(prefix, [], own.probed)
    probed = [*own.probed, f"{prefix}/{NOTED}"]
    active = [environ.get(name, "") for name in VARIABLES]
    for aliases in (active, [os.path.realpath(prefix), _installed_as(prefix), *_noted(prefix)]):
        found: dict[str, str] = {}
        for alias in aliases:
            if alias.startswith("/") and alias != prefix and _is_same(alias, prefix):
                project = find_project(alias := os.path.normpath(alias))
                probed += [alias, *project.probed]
                if project.path:
                    found.setdefault(os.path.realpath(project.path), alias)
        if len(found) > 1:
            return Choice(prefix, sorted(found), probed)
        if found:
            return Choice(found.popitem()[1], [], probed)
    return Choice(prefix, [], probed)


def project_behind_link(prefix: str) -> str:
    """The project's policy file, if it cannot be found from the environment's real path."""
    path, is_linked, _ = find_project(prefix)
    if not path or is_linked or _is_same(path, find_project(os.path.realpath(prefix)).path):
        return ""
    return path


def note(prefix: str) -> None:
    """Writes the alias down, for a later Python that starts by the real path."""
    if not project_behind_link(prefix) or prefix in _noted(prefix) or not may_write_in(prefix):
        return
    try:
        os.makedirs(os.path.dirname(f"{prefix}/{NOTED}"), exist_ok=True)
        with open(f"{prefix}/{NOTED}", "ab") as file:
            file.write(os.fsencode(prefix + "\n"))
    except OSError:
        pass  # the environment is read-only, and its owner can link it with `init`


def _is_same(one: str, other: str) -> bool:
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False


def _lines(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).splitlines()
    except OSError:
        return []


def _noted(prefix: str) -> list[str]:
    return _lines(f"{prefix}/{NOTED}")


def _installed_as(prefix: str) -> str:
    """The path by which pip or uv knew the environment. They write it at the top of each command:
    on the first line, or in quotes on the second line if the path is long or has a space."""
    for line in _lines(f"{prefix}/bin/conda-xla")[:2]:
        if "/bin/python" in line:
            return line[line.index("/") : line.rindex("/bin/python")]
    return ""
