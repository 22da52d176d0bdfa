"""Libraries that the loader took from somewhere other than the package that should supply them."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from conda_xla_env.common.cache_files import stat
from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import release_of
from conda_xla_env.diagnosis.library_table import Cuda, Library, of_kind, titled, version_in_name
from conda_xla_env.diagnosis.results import FAIL, WARN, finding
from conda_xla_env.doctor.cuda.one_cuda import remedy_for_two_cudas
from conda_xla_env.environment.installers import reinstall_command
from conda_xla_env.environment.packages import listing


class Source(NamedTuple):
    """Why the loader found a file."""

    title: str
    remedy: str = ""  # empty if no variable or package is behind it


def source_of(path: str, cuda: Cuda) -> Source:
    environ = cuda.context.environ
    for entry in re.split("[: ]", environ.get("LD_PRELOAD", "")):
        if entry and os.path.realpath(entry) == path:
            return Source("LD_PRELOAD", f"Take {entry} out of LD_PRELOAD.")
    if owner := cuda.owner_of(path):
        is_other = any(owner in cuda.other_wheels(one) for one in cuda.libraries.values())
        return Source(titled(owner), remedy_for_two_cudas(cuda) if is_other else "")
    stem = os.path.basename(path).partition(".so")[0]
    variable = environ.get("LD_LIBRARY_PATH")
    for folder in re.split("[:;]", variable) if variable else ():
        names = [name for name in listing(folder or ".") if name.startswith(f"{stem}.so")]
        if path in (os.path.realpath(os.path.join(folder, name)) for name in names):
            entry = folder or "the empty entry, which means the current folder,"
            return Source("LD_LIBRARY_PATH", f"Take {entry} out of LD_LIBRARY_PATH.")
    # A conda Python has its own lib folder in its RPATH, and so has every venv that is made of it.
    base = os.path.dirname(os.path.dirname(os.path.realpath(cuda.context.facts.python)))
    if os.path.isdir(f"{base}/conda-meta") and path.startswith(f"{base}/"):
        return Source("the conda environment that this Python belongs to")
    return Source("ld.so's cache or the system's folders")


def foreign_copies(files: Mapping[str, str], cuda: Cuda) -> Iterator[Finding]:
    """`files` gives the real path of each soname that is loaded."""
    for library in cuda.libraries.values():
        loaded = {soname: path for soname, path in files.items() if library.has_file(soname)}
        foreign = {s: path for s, path in loaded.items() if _is_foreign(s, loaded, library, cuda)}
        if foreign:
            yield _foreign_copy(library, foreign, len(foreign) < len(loaded), cuda)


def _is_foreign(soname: str, loaded: Mapping[str, str], library: Library, cuda: Cuda) -> bool:
    path, package = loaded[soname], cuda.package_of(library)
    if owner := cuda.owner_of(path):
        return owner in cuda.other_wheels(library)
    if package:
        own = [p for p in cuda.files_of(library, package) if os.path.basename(p).startswith(soname)]
        return not any(_is_same_release(path, one, package.version) for one in own)
    # The system supplies this library, so only a mixture of two releases is a fault.
    main = loaded.get(library.soname, path)
    if os.path.dirname(main) == os.path.dirname(path):
        return False
    return not _is_same_release(path, f"{os.path.dirname(main)}/{soname}", version_in_name(main))


def _is_same_release(path: str, expected: str, version: str) -> bool:
    """The expected file must exist. If it is gone, the copy only hides a broken package."""
    ours, theirs = stat(expected), stat(path)
    if named := release_of(version_in_name(path)):
        return bool(ours) and release_of(version)[: len(named)] == named
    return bool(ours and theirs and ours[2] == theirs[2])


def _foreign_copy(
    library: Library, foreign: Mapping[str, str], is_mixed: bool, cuda: Cuda
) -> Finding:
    """A whole library from elsewhere may work. Parts of two releases of one library do not."""
    soname, path = next(iter(foreign.items()))
    source, package = source_of(path, cuda), cuda.package_of(library)
    if is_mixed:
        case = f"{library.title} is a mixture of two releases, because {soname} comes from"
    else:
        case = f"JAX loads {library.title} from"
    case += f" {source.title}"
    if package and not is_mixed:
        case += f", and not from {titled(package)}"
    elif not is_mixed:
        case += f", which is not for CUDA {cuda.major}"
    remedy = source.remedy
    if not remedy and package:
        remedy = f"Run `{reinstall_command(cuda.context.facts, package)}`."
    elif not remedy:
        remedy = f"Put the folder of one whole {library.title} first in LD_LIBRARY_PATH."
    expected = titled(package) if package else f"one {library.title}, for CUDA {cuda.major}"
    got = path + (f", and {len(foreign) - 1} more of its files" if len(foreign) > 1 else "")
    found = finding(FAIL if is_mixed else WARN, case, expected, got, remedy)
    return of_kind("foreign-library", library.name, found)
