"""Where the manifest of a uv, Poetry or pixi project declares each of its packages.

A project's tool resolves all parts of the manifest together. So a command must change a package in
the part that declares it, or else the old declaration and the new one conflict.
"""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from conda_xla_env.common.pixi_features import features_of
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.packages import normalized
from conda_xla_env.environment.provenance import contents
from conda_xla_env.environment.requirements import name_in

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

UV, POETRY, PIXI = "uv", "poetry", "pixi"
# In a throw-away copy of an environment, this file holds the prefix of the real environment.
ORIGINAL = "etc/xla/copy-of"
Part = tuple[str, ...]  # the options that choose a part of the manifest; empty for the main part
MEMBER = "--package"  # starts a part that is in a member of a uv workspace


class Manifest(NamedTuple):
    path: str = ""  # empty if it was not found
    parts: Mapping[str, list[Part]] = {}  # those that declare each package, the main part first
    pythons: str = ""  # the range of Pythons for which the tool resolves the project
    usual_part: Part = ()  # for a package that no part declares
    own_packages: frozenset[str] = frozenset()  # those that the project and its members build

    @property
    def is_in_the_current_folder(self) -> bool:
        with suppress(OSError):
            return _nearest(os.getcwd(), os.path.basename(self.path)) == os.path.realpath(self.path)
        return False


def real_prefix(facts: Facts) -> str:
    return os.fsdecode(contents(f"{facts.prefix}/{ORIGINAL}")) or facts.prefix


def manifest_of(tool: str, facts: Facts) -> Manifest:
    """The tool itself reports a manifest that cannot be read, so that one declares nothing here."""
    with suppress(OSError, ValueError, TypeError, AttributeError, KeyError):
        path = _path_of(tool, real_prefix(facts))
        document = _document(Path(path))
        if tool == PIXI:
            return _of_pixi(path, document, os.path.basename(real_prefix(facts)))
        pythons = str(document.get("project", {}).get("requires-python", ""))
        of_members = [*_of_members(Path(path).parent, document)]
        parts = _by_name([*_of_python(document), *of_members])
        # The root of a workspace need not be a project, and can then declare nothing.
        usual_part = parts.get("jax", [of_members[0][0]])[0] if of_members else ()
        named = document.get("project") or document.get("tool", {}).get("poetry", {})
        own = {named.get("name", ""), *(part[1] for part, _ in of_members)}
        return Manifest(path, parts, pythons, usual_part, frozenset(map(normalized, own)))
    return Manifest()


def _document(path: Path) -> Any:
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def _by_name(declarations: Iterable[tuple[Part, str]]) -> dict[str, list[Part]]:
    parts: dict[str, list[Part]] = {}
    for part, name in dict.fromkeys(declarations):
        parts.setdefault(name, []).append(part)
    return parts


def _path_of(tool: str, prefix: str) -> str:
    if tool == PIXI:
        return str(json.loads(contents(f"{prefix}/conda-meta/pixi"))["manifest_path"])
    beside = os.path.dirname(prefix)
    if tool == UV or os.path.exists(f"{beside}/poetry.lock"):
        return f"{beside}/pyproject.toml"
    # Poetry's own venvs do not record their project, and its commands act on the current folder.
    return _nearest(os.getcwd(), "pyproject.toml")


def _nearest(folder: str, name: str) -> str:
    paths = (one / name for one in (Path(folder), *Path(folder).parents))
    return next((os.path.realpath(path) for path in paths if path.exists()), "")


def _of_python(document: Any) -> Iterator[tuple[Part, str]]:
    project, tools = document.get("project", {}), document.get("tool", {})
    poetry = tools.get("poetry", {})
    lists: list[tuple[Part, Any]] = [
        ((), project.get("dependencies", ())),
        ((), poetry.get("dependencies", ())),
        *((("--optional", n), one) for n, one in project.get("optional-dependencies", {}).items()),
        *((("--group", n), one) for n, one in document.get("dependency-groups", {}).items()),
        *(
            (("--group", n), one.get("dependencies", ()))
            for n, one in poetry.get("group", {}).items()
        ),
        (("--dev",), tools.get("uv", {}).get("dev-dependencies", ())),
    ]
    for part, written in lists:  # a group may include another group, and that entry is a table
        yield from ((part, name_in(one)) for one in written if isinstance(one, str))


def _of_members(root: Path, document: Any) -> Iterator[tuple[Part, str]]:
    for member in map(_document, _members(root, document)):
        chosen = (MEMBER, str(member["project"]["name"]))
        yield from (((*chosen, *part), name) for part, name in _of_python(member))


def _members(root: Path, document: Any) -> list[Path]:
    """The manifests of the other projects in a uv workspace."""
    workspace = document.get("tool", {}).get("uv", {}).get("workspace", {})
    members, excluded = (
        {
            path
            for pattern in workspace.get(key, ())
            for path in root.glob(f"{pattern}/pyproject.toml")
        }
        for key in ("members", "exclude")
    )
    return sorted(members - excluded - {root / "pyproject.toml"})


def _of_pixi(path: str, document: Any, environment: str) -> Manifest:
    """A change of the default feature would reach the project's other environments too."""
    features = features_of(document, environment)
    tables = {("--feature", name) if name else (): table for name, table in features[::-1]}
    declarations = (
        (part, normalized(name))
        for part, table in tables.items()
        for name in (*table.get("dependencies", ()), *table.get("pypi-dependencies", ()))
    )
    return Manifest(path, _by_name(declarations), usual_part=max(tables, default=()))
