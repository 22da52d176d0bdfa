"""The CUDA libraries that JAX uses, and the installed packages that supply them."""

import fnmatch
import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import in_range
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.packages import Package, listing, recorded_sizes
from conda_xla_env.flags.data_files import read_data

TABLE = os.path.join(os.path.dirname(__file__), "libraries.yaml")  # it explains the fields
FOR_CUDNN_8 = "<0.4.29"  # these releases of the plugin open libcudnn.so.8, and require no cuDNN


class Library(NamedTuple):
    name: str
    title: str
    soname: str
    wheel: str
    conda: Sequence[str]
    module: str = ""
    version: str = ""
    version_needs_driver: bool = False
    parts: str = ""
    opens_later: Mapping[str, Sequence[str]] = {}
    needed_for: str = ""
    is_indirect: bool = False

    @property
    def requirement(self) -> str:
        """The newest wheel of cuDNN has another soname than cuDNN 8."""
        return self.wheel + ("<9" if self.soname == "libcudnn.so.8" else "")

    def has_file(self, path: str) -> bool:
        """The file may have a longer version in its name than its soname has."""
        name = os.path.basename(path)
        patterns = (self.soname, self.parts)
        return any(fnmatch.fnmatchcase(f"{name}.", f"{pattern}.*") for pattern in patterns)

    def is_in_wheel(self, package_name: str) -> bool:
        """Whether the package is this library's wheel for any release of CUDA."""
        return _without_cuda(package_name) == _without_cuda(self.wheel)


def _without_cuda(wheel: str) -> str:
    return re.sub(r"-cu\d+$", "", wheel)


def of_kind(kind: str, subject: str, found: Finding) -> Finding:
    """`subject` is the short name of a library or a tool, such as cublas or ptxas."""
    return found._replace(kind=kind, setting=subject)


def titled(package: Package) -> str:
    return f"{package.name} {package.version}"


class Cuda:
    """The libraries of the CUDA that this environment's JAX was built for."""

    def __init__(self, context: Context, major: int) -> None:
        self.context, self.major = context, major
        self.libraries = dict(libraries_for(major))
        if self.libraries and any(in_range(one.version, FOR_CUDNN_8) for one in context.plugins):
            self.libraries["cudnn"] = self.libraries["cudnn"]._replace(
                soname="libcudnn.so.8", parts="libcudnn_*.so.8"
            )
        self._files: dict[tuple[str, Package], list[str]] = {}

    def library_of(self, path: str) -> Library | None:
        return next((one for one in self.libraries.values() if one.has_file(path)), None)

    def package_of(self, library: Library) -> Package | None:
        """The package that is meant to supply the library. JAX prefers a wheel to conda's."""
        return self.context.facts.packages.get(library.wheel) or self._conda_package(library)

    def other_wheels(self, library: Library) -> list[Package]:
        """The installed wheels of this library for other releases of CUDA."""
        return [p for p in self._wheels if p.name != library.wheel and library.is_in_wheel(p.name)]

    def files_of(self, library: Library, package: Package) -> list[str]:
        """The real paths at which the package has, or should have, the library and its parts."""
        if package.metadata.endswith(".json"):
            folder = f"{self.context.facts.prefix}/lib"
            names = [library.soname, *parts_in(folder, library)]
        else:
            folder, names = os.path.dirname(package.metadata), [*recorded_sizes(package)]
        return [os.path.realpath(f"{folder}/{name}") for name in names if library.has_file(name)]

    def owner_of(self, path: str) -> Package | None:
        """The package of this environment that has the file, given by its real path."""
        for library in self.libraries.values():
            own = [self.context.facts.packages.get(library.wheel), self._conda_package(library)]
            for package in filter(None, [*own, *self.other_wheels(library)]):
                if (library.name, package) not in self._files:
                    self._files[library.name, package] = self.files_of(library, package)
                if path in self._files[library.name, package]:
                    return package
        return None

    def describe(self, path: str) -> str:
        """The package that has the file, or else the file itself."""
        owner = self.owner_of(path)
        return titled(owner) if owner else path

    @cached_property
    def _wheels(self) -> list[Package]:
        return [p for name, p in self.context.facts.packages.items() if name.startswith("nvidia-")]

    def _conda_package(self, library: Library) -> Package | None:
        """conda uses one name for every CUDA, so the package's version must fit the soname."""
        records, major = self.context.stack.records, library.soname.rpartition(".")[2]
        found = (records[name] for name in library.conda if name in records)
        return next((one for one in found if one.version.startswith(f"{major}.")), None)


def libraries_for(major: int) -> Mapping[str, Library]:
    """Empty for a release of CUDA that the table does not know."""
    return {
        name: Library(name, **row)._replace(
            soname=row["soname"][major],
            wheel=row["wheel"][major],
            parts=row.get("parts", "").format(cuda=major),
        )
        for name, row in read_data(TABLE).items()
        if major in row["soname"]
    }


def version_in_name(path: str) -> str:
    """The real names of a system's libraries have their release. Those of wheels do not."""
    version = os.path.basename(path).partition(".so.")[2]
    return version if "." in version else ""


def release_in_number(number: int, library: Library) -> tuple[int, int]:
    """cuBLAS 12.3.4 calls itself 120304, cuDNN 9.10.2 91002, cuDNN 8.9.6 8906, cuSOLVER 11.5.4
    11504, and the runtime of CUDA 12.3 12030."""
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)
    return major, rest // (10 if library.name == "cudart" else 100)


def parts_in(folder: str, library: Library) -> list[str]:
    return fnmatch.filter(listing(folder), library.parts)
