"""Reads a user's log in chunks, so that a log of any size fits in memory."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from conda_xla_env.common.errors import Error

CHUNK_BYTES = 2**20


def chunks_of(path: str) -> Iterator[bytes]:
    """The path `-` means stdin. A damaged gzip file is unpacked up to the damage."""
    with ExitStack() as open_files:
        try:
            file: Any = (
                sys.stdin.buffer if path == "-" else open_files.enter_context(open(path, "rb"))
            )
        except OSError as error:
            remedy = "name a file, or pipe the text into `--log -`"
            raise Error(f"cannot read {path[:200]} ({error.strerror})", remedy) from None
        is_packed = file.peek(2)[:2] == b"\x1f\x8b"
        read = open_files.enter_context(gzip.open(file)).read1 if is_packed else file.read
        has_any = False
        try:
            while chunk := read(CHUNK_BYTES):
                has_any = True
                yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            if not has_any:
                raise Error(
                    f"cannot unpack {path[:200]} ({error})", "copy the file again"
                ) from None
