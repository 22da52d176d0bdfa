"""The flags of the installed libtpu, read from its symbol table.

The library is never loaded. Loading it may query a cloud's metadata address, and takes the TPU away
from the job that needs it.
"""

import mmap
import os
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from conda_xla_env.common import cache_files

_ELF_64 = b"\x7fELF\x02\x01"
_STRING_TABLE = 3
# Abseil's symbols, plain or in a C++ namespace.
_SYMBOL = re.compile(rb"FLAGS_(\w+?)E?\0")


class Libtpu(NamedTuple):
    flags: frozenset[str]
    retired: frozenset[str]  # these are accepted, and do nothing


def find_libtpu(import_folders: list[str], environ: Mapping[str, str]) -> Libtpu | None:
    """Returns None if there is no libtpu, or if its symbols have been stripped."""
    paths = [environ.get("TPU_LIBRARY_PATH"), *(f"{f}/libtpu/libtpu.so" for f in import_folders)]
    path = next((path for path in paths if path and os.path.isfile(path)), None)
    if path is None:
        return None
    build, entry = (path, cache_files.stat(path)), cache_files.entry_path("libtpu", path, environ)
    saved = cache_files.read_entry(entry)
    if not saved or saved[0] != build:
        saved = build, *_read_names(path)
        cache_files.write_entry(entry, saved)
    found = Libtpu(*(frozenset(names.split()) for names in saved[1:]))
    return found if any(name.startswith("xla_tpu_") for name in found.flags) else None


def _read_names(path: str) -> tuple[str, str]:
    flags: list[str] = []
    retired: list[str] = []
    with (
        suppress(OSError, ValueError, OverflowError, struct.error),
        open(path, "rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
    ):
        for start, size in _string_tables(data):
            for found in _SYMBOL.finditer(data, start, start + size):
                is_retired = data[found.start() - 8 : found.start()] == b"RETIRED_"
                (retired if is_retired else flags).append(found[1].decode())
    return " ".join(flags), " ".join(retired)


def _string_tables(data: mmap.mmap) -> Iterator[tuple[int, int]]:
    if data[:6] == _ELF_64:
        headers, header_size, count = struct.unpack_from("<Q10xHH", data, 0x28)
        for index in range(count):
            kind, start, size = struct.unpack_from("<4xI16xQQ", data, headers + index * header_size)
            if kind == _STRING_TABLE:
                yield start, size
