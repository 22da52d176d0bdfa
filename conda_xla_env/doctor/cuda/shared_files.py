"""Wheels that own the same files. The wheel that was installed last has overwritten the other."""

import base64
import csv
import hashlib
import os
from collections.abc import Iterator
from typing import NamedTuple

from conda_xla_env.common.cache_files import stat
from conda_xla_env.common.findings import Finding
from conda_xla_env.diagnosis.library_table import Cuda, Library, of_kind, titled
from conda_xla_env.diagnosis.results import FAIL, WARN, finding
from conda_xla_env.doctor.cuda.one_cuda import remedy_for_two_cudas
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.provenance import contents


class Recorded(NamedTuple):
    checksum: str
    size: str


def shared_files(cuda: Cuda) -> Iterator[Finding]:
    """Only the libraries count. Headers and empty __init__.py files do not affect JAX."""
    for library in cuda.libraries.values():
        ours = cuda.context.facts.packages.get(library.wheel)
        for other in cuda.other_wheels(library):
            if ours and (found := _conflict(library, ours, other, cuda)):
                yield found


def _recorded(package: Package, library: Library) -> dict[str, Recorded]:
    folder = os.path.dirname(package.metadata)
    lines = contents(f"{package.metadata}/RECORD").decode(errors="replace").splitlines()
    rows = csv.reader(line for line in lines if ".so" in line)
    return {
        f"{folder}/{row[0]}": Recorded(*row[1:])
        for row in rows
        if len(row) == 3 and library.has_file(row[0])
    }


def _is_on_disk(path: str, recorded: Recorded, rival: Recorded) -> bool:
    """These files have up to a gigabyte, so one is read only if its size cannot tell."""
    found = stat(path)
    if not found or str(found[2]) != recorded.size:
        return False
    if recorded.size != rival.size:
        return True
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents(path)).digest())
    return recorded.checksum == f"sha256={digest.decode().rstrip('=')}"


def _conflict(library: Library, ours: Package, other: Package, cuda: Cuda) -> Finding | None:
    our_files, their_files = _recorded(ours, library), _recorded(other, library)
    shared = [path for path in our_files if their_files.get(path) not in (None, our_files[path])]
    if not shared:
        return None
    of_ours = sum(_is_on_disk(path, our_files[path], their_files[path]) for path in shared)
    of_theirs = sum(_is_on_disk(path, their_files[path], our_files[path]) for path in shared)
    case = f"{ours.name} and {other.name} own the same files, and "
    if of_ours == len(shared):
        case += f"JAX's have overwritten those of {other.name}"
    elif of_theirs == len(shared):
        case += f"JAX gets the {library.title} of {other.name}, which is not for CUDA {cuda.major}"
    else:
        case += f"neither wheel's {library.title} is whole"
    counts = {
        titled(ours): of_ours,
        titled(other): of_theirs,
        "neither": len(shared) - of_ours - of_theirs,
    }
    on_disk = ", ".join(f"{count} from {owner}" for owner, count in counts.items() if count)
    got = f"of the shared files in {os.path.dirname(shared[0])}, {on_disk}"
    # JAX can compute without an indirect library, such as NVSHMEM.
    status = WARN if of_ours == len(shared) or library.is_indirect else FAIL
    expected = f"one wheel of {library.title}"
    found = finding(status, case, expected, got, remedy_for_two_cudas(cuda))
    return of_kind("shared-files", library.name, found)
