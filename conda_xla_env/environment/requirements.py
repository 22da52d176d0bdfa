"""What a package requires, according to its wheel's metadata or its conda record."""

import json
import os
import re
from contextlib import suppress
from typing import NamedTuple

from conda_xla_env.common.errors import Mistake
from conda_xla_env.common.releases import in_range, read_range, release_of
from conda_xla_env.environment.packages import Package, normalized

_HEAD_BYTES = 2**18  # the rest of a conda record can be megabytes of file names
_FIELD = re.compile(r"^Requires-Dist:(.*)", re.MULTILINE | re.IGNORECASE)
_NAME = re.compile(r"\s*([\w.-]*)")


class BrokenMetadataError(Exception):
    pass


class Need(NamedTuple):
    name: str
    range: str  # empty for any version
    extra: str = ""  # the extra of the requiring package that this requirement belongs to
    extras: tuple[str, ...] = ()  # the extras that are requested of the required package
    is_optional: bool = False  # conda's `constrains`
    has_an_address: bool = False  # as in `name @ git+https://...`, so a stranger may own the name

    def __str__(self) -> str:
        return f"{self.name}{self.range}"

    @property
    def lower_limits(self) -> list[str]:
        return re.findall(r">=\s*([\d.]+)", self.range)

    def allows(self, version: str) -> bool:
        """If the version or the range cannot be parsed, the version counts as allowed."""
        return not release_of(version) or any(_fits(version, r) for r in self.range.split("|"))


def _fits(version: str, clauses: str) -> bool:
    """Compares release numbers first, so that a nightly fits. If that fails, pip's rules decide."""
    from packaging.specifiers import SpecifierSet

    is_known = False
    with suppress(Mistake):
        if in_range(version, read_range(clauses, suffixes=True)):
            return True
        is_known = True
    with suppress(ValueError):
        return SpecifierSet(clauses).contains(version, prereleases=True)
    return not is_known


def written_needs(package: Package) -> list[str]:
    """The requirements as unparsed text. Parsing them for every package would take too long."""
    path = package.metadata
    try:
        if path.endswith(".json"):
            return _of_conda_record(path)
        if os.path.isdir(path):
            path += "/METADATA" if path.endswith(".dist-info") else "/PKG-INFO"
        with open(path, encoding="utf-8", errors="replace") as file:
            head = file.read(_HEAD_BYTES).partition("\n\n")[0]
    except OSError as error:
        raise BrokenMetadataError(f"{path} cannot be read ({error.strerror})") from None
    if not re.search(r"^\W?(Metadata-Version|Name|Requires-Dist):", head, re.MULTILINE | re.I):
        raise BrokenMetadataError(f"{path} holds no metadata")
    return _FIELD.findall(head) or _of_egg(package.metadata)


def _of_egg(folder: str) -> list[str]:
    with suppress(OSError), open(f"{folder}/requires.txt", errors="replace") as file:
        return ("\n" + file.read()).partition("\n[")[0].split()
    return []


def _of_conda_record(path: str) -> list[str]:
    """In the result, an entry from `constrains` starts with a question mark."""
    with open(path, encoding="utf-8", errors="replace") as file:
        text = file.read(_HEAD_BYTES // 8)
        text += "" if re.search(r'"depends":[^\]]*\]', text) else file.read()
    needs: list[str] = []
    try:
        for key, mark in (("depends", ""), ("constrains", "?")):
            if found := re.search(rf'"{key}":\s*(?=\[)', text):
                needs += (
                    mark + need for need in json.JSONDecoder().raw_decode(text, found.end())[0]
                )
        if not needs and len(text) < _HEAD_BYTES // 8:
            json.loads(text)
    except (ValueError, TypeError):
        raise BrokenMetadataError(f"{path} is not a valid conda record") from None
    return needs


def name_in(written: str) -> str:
    found = _NAME.match(written.removeprefix("?"))
    return normalized(found[1]) if found else ""


def needs_of(package: Package, python: str) -> list[Need]:
    """The requirements that apply to this version of Python on this platform."""
    if package.metadata.endswith(".json"):
        return [_conda_need(written) for written in written_needs(package)]
    from packaging.requirements import Requirement

    minor = ".".join(python.split(".")[:2])
    markers = {"python_version": minor, "python_full_version": python} if python else {}
    needs = []
    for written in written_needs(package):
        try:
            asked = Requirement(written.strip())
            for extra in ["", *re.findall(r"""extra\s*==\s*['"](.*?)['"]""", written)]:
                if asked.marker is None or asked.marker.evaluate(markers | {"extra": extra}):
                    extras = tuple(map(normalized, asked.extras))
                    name, clauses = normalized(asked.name), str(asked.specifier)
                    need = Need(name, clauses, normalized(extra), extras)
                    needs.append(need._replace(has_an_address=bool(asked.url)))
                    break
        except ValueError:
            problem = f"{package.metadata} has the invalid requirement {written.strip()[:80]!r}"
            raise BrokenMetadataError(problem) from None
    return needs


def _conda_need(written: str) -> Need:
    clauses = "".join(_NAME.sub("", written.removeprefix("?"), count=1).split()[:1])
    clauses = "" if clauses == "*" else f"=={clauses}" if clauses[:1].isdigit() else clauses
    return Need(name_in(written), clauses, is_optional=written.startswith("?"))
