"""JAX, its dependencies, the packages that depend on it, and their unmet requirements."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from conda_xla_env.environment import packages
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.installers import project_tool
from conda_xla_env.environment.manifests import manifest_of, real_prefix
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.provenance import contents, installer_of, module_folder
from conda_xla_env.environment.requirements import (
    BrokenMetadataError,
    Need,
    name_in,
    needs_of,
    written_needs,
)

JAX_ITSELF = re.compile(r"jax|jaxlib|jax-(cuda|rocm)\d*-(plugin|pjrt)|libtpu(-nightly)?")
_FOR_DEVELOPERS = re.compile(r"dev|test|doc|example|bench|lint|typ|^ci$|^all$|minimum|nightly")


class Unmet(NamedTuple):
    asker: Package
    need: Need
    found: Package | None


class Stack:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.records = packages.conda_packages(facts.prefix)
        self.folders = [*facts.import_folders, *_added_by_pth_files(facts.import_folders)]
        self.installed = facts.packages
        if self.folders != facts.import_folders:
            self.installed = packages.installed(facts.prefix, self.folders)
        self.broken: dict[Package, str] = {}
        self._needs: dict[Package, list[Need]] = {}

    @cached_property
    def _recorded(self) -> list[Package]:
        return [package for folder in self.folders for package in packages.recorded_in(folder)]

    def copies_of(self, name: str) -> list[Package]:
        return [package for package in self._recorded if package.name == name]

    def is_condas(self, package: Package) -> bool:
        return installer_of(package, self.facts.prefix) == "conda"

    def is_from_an_index(self, package: Package) -> bool:
        """A package from a repository or a folder may have nothing to do with the package that
        has its name in an index. conda's packages often record the folder of their build."""
        return self.is_condas(package) or not os.path.exists(f"{package.metadata}/direct_url.json")

    def is_the_projects_own(self, package: Package) -> bool:
        """The commands that are printed for a project rewrite the requirements of such a package,
        so those requirements stand in the way of no change."""
        tool = None if self.is_from_an_index(package) else project_tool(self.facts, package.name)
        return bool(tool and package.name in manifest_of(tool, self.facts).own_packages)

    @cached_property
    def _is_a_copy(self) -> bool:
        return real_prefix(self.facts) != self.facts.prefix

    @cached_property
    def python(self) -> str:
        config = packages.venv_config(self.facts.prefix) or {}
        minor = (packages.library_name(self.facts.prefix) or "").removeprefix("python").rstrip("t")
        full = config.get("version_info") or config.get("version") or self.facts.version("python")
        return ".".join(full.split(".")[:3]) if full and full.startswith(f"{minor}.") else minor

    def needs(self, package: Package) -> list[Need]:
        if package not in self._needs:
            self._needs[package] = []
            try:
                self._needs[package] = needs_of(package, self.python)
            except BrokenMetadataError as error:
                self.broken[package] = str(error)
            if self._is_a_copy and self.is_the_projects_own(package):
                self._needs[package] = [need._replace(range="") for need in self._needs[package]]
        return self._needs[package]

    def range_of(self, asker: Package, name: str) -> Need | None:
        return next((need for need in self.needs(asker) if need.name == name), None)

    def pinning(self, name: str) -> list[Package]:
        """The packages that require one exact release of this one, as torch does of cuDNN."""
        needs = ((package, self.range_of(package, name)) for package in self.installed.values())
        return [asker for asker, need in needs if need and not need.extra and "==" in need.range]

    def excluding(self, versions: Mapping[str, str]) -> Iterator[tuple[Package, Need]]:
        """The packages that allow the installed version of a package, and not its new version."""
        for name, package in self.installed.items():
            if name in versions or ("jax" in versions and JAX_ITSELF.fullmatch(name)):
                continue  # it moves anyway
            for need in self.needs(package):
                is_met = not need.extra and need.allows(self.facts.version(need.name) or "")
                breaks = need.name in versions and is_met and not need.allows(versions[need.name])
                if breaks and not self.is_the_projects_own(package):
                    yield package, need

    def _sources(self, name: str) -> list[Package]:
        """A conda package has its record, and often a wheel's metadata too."""
        package, record = self.installed[name], self.records.get(name)
        has_both = record and record != package and self.is_condas(package)
        return [record, package] if record and has_both else [package]

    @cached_property
    def core(self) -> list[str]:
        """JAX's own packages, and the Python packages that they require."""
        found = [name for name in self.installed if JAX_ITSELF.fullmatch(name)]
        for name in found:
            needed = [n.name for n in self.needs(self.installed[name]) if not n.extra]
            found += [n for n in dict.fromkeys(needed) if n in self.installed and n not in found]
        return found

    @cached_property
    def dependents(self) -> dict[str, bool]:
        """Maps each package that depends on JAX to whether only one of its extras does so."""
        askers: dict[str, set[Package]] = {}
        for package in {*self.installed.values(), *self.records.values()}:
            try:
                for written in written_needs(package):
                    askers.setdefault(name_in(written), set()).add(package)
            except BrokenMetadataError as error:
                self.broken[package] = str(error)
        found: dict[str, bool] = {}
        queue = ["jax", "jaxlib"]
        for needed in queue:
            for package in sorted(askers.get(needed, ())):
                name = packages.normalized(package.name)
                if name in (*self.core, "conda-xla-env") or found.get(name) is False:
                    continue
                needs = [n for n in self.needs(package) if n.name == needed and not n.is_optional]
                if any(not need.extra for need in needs):
                    found[name] = False
                    queue.append(name)
                elif {need.extra for need in needs} & self._extras_in_use(package):
                    found[name] = True
        return dict(sorted(found.items()))

    def _extras_in_use(self, package: Package) -> set[str]:
        """Installers do not record which extras the user asked for. So an extra counts as in use if
        every package that it requires is installed."""
        needs = [need for need in self.needs(package) if not _FOR_DEVELOPERS.search(need.extra)]
        lacking = {need.extra for need in needs if need.name not in self.installed}
        return {need.extra for need in needs} - lacking - {""}

    def unmet(self) -> list[Unmet]:
        found: dict[tuple[str, str], Unmet] = {}
        for name in (*self.core, *self.dependents):
            for asker in self._sources(name):
                for one in self._unmet_of(asker, name):
                    found.setdefault((name, one.need.name), one)
        return list(found.values())

    def _unmet_of(self, asker: Package, name: str) -> Iterator[Unmet]:
        needs, is_condas = self.needs(asker), self.is_condas(asker)
        is_record = asker.metadata.endswith(".json")
        for need in needs if not self.dependents.get(name) else ():
            package = self._as_seen_by(is_record, need.name)
            if need.extra or need.name.startswith("--"):  # conda's __glibc and the like
                continue
            if package and not need.allows(package.version):
                yield Unmet(asker, need, package)
            # conda-forge leaves out some of a wheel's requirements, and renames others.
            elif not (package or need.is_optional or (is_condas and not is_record)):
                is_there = module_folder(need.name, self.folders)
                yield from [] if is_there else [Unmet(asker, need, None)]
        yield from self._unmet_extras(asker, name)

    @cached_property
    def _loads_cuda(self) -> bool:
        """Beside a JAX for the CPU, NVIDIA's wheels belong to another package, such as torch."""
        builds = (*self.installed, self.facts.version("jaxlib") or "")
        return any(re.search(r"^jax-cuda|\+cuda", name) for name in builds)

    def _unmet_extras(self, asker: Package, name: str) -> Iterator[Unmet]:
        """A JAX for CUDA loads the plugins and NVIDIA libraries of its extras whenever they are
        installed, so their versions always matter. For the extras of other packages, only
        requirements on JAX's own packages are checked."""
        needs, in_use = self.needs(asker), self._extras_in_use(asker)
        for other in dict.fromkeys(need.name for need in needs if need.extra):
            choices = [n for n in needs if n.name == other]
            if JAX_ITSELF.fullmatch(name):
                # An old jax names its oldest jaxlib, and its newest one, only in its extras.
                oldest = [
                    n._replace(range=f">={n.range.lstrip('= ')},<={asker.version}")
                    for n in choices
                    if n.extra == "minimum-jaxlib" and all(one.extra for one in choices)
                ]
                choices = oldest + [n for n in choices if not _FOR_DEVELOPERS.search(n.extra)]
                is_relevant = bool(JAX_ITSELF.fullmatch(other)) or (
                    self._loads_cuda and other.startswith("nvidia-")
                )
            else:
                choices = [need for need in choices if need.extra in in_use]
                is_relevant = bool(JAX_ITSELF.fullmatch(other))
            package = self._as_seen_by(False, other) if is_relevant and choices else None
            if package and not any(need.allows(package.version) for need in choices):
                yield Unmet(asker, choices[0], package)

    def _as_seen_by(self, is_record: bool, name: str) -> Package | None:
        """conda's version of its own package can differ from the one in the wheel's metadata."""
        package = self.installed.get(name)
        if package and name in self.records and self.is_condas(package):
            return self.records[name] if is_record or package.version == "0.0.0" else package
        if is_record and name in self.records and name not in (*self.core, *self.dependents):
            return self.records[name]  # pip's package of that name may be a different project
        return package


def _added_by_pth_files(folders: Iterable[str]) -> Iterator[str]:
    for folder in folders:
        for name in packages.listing(folder):
            lines = contents(f"{folder}/{name}").splitlines() if name.endswith(".pth") else []
            for line in lines:
                with suppress(ValueError):
                    path = os.path.join(folder, os.fsdecode(line.strip()))
                    if line.strip() and os.path.isdir(path):
                        yield path
