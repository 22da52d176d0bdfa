"""Reading text in any common encoding and newline style, and writing files atomically."""

import codecs
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from conda_xla_env.common.errors import Mistake, cannot_write

BYTE_ORDER_MARK = "\ufeff"


class UndecodableError(Mistake):
    def __init__(self, line: int, column: int, encoding: str) -> None:
        super().__init__(f"this is not {encoding.upper()} text", "save the file as UTF-8")
        self.line, self.column = line, column


class Text(NamedTuple):
    """A file's text with plain newlines, and the details needed to save it in its original form."""

    content: str
    encoding: str = "utf-8"
    mark: str = ""  # a byte order mark that the encoding does not write by itself
    newline: str = "\n"

    @classmethod
    def decode(cls, data: bytes) -> "Text":
        encoding: str = json.detect_encoding(data)  # YAML has the same encodings as JSON
        if data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
            encoding += "-be"  # or else the file would be saved in this machine's byte order
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            readable = error.object[: error.start].decode(error.encoding, "replace")
            lines = readable.lstrip(BYTE_ORDER_MARK).split("\n")
            raise UndecodableError(len(lines), len(lines[-1]) + 1, error.encoding) from None
        mark = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
        newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
        text = text.lstrip(BYTE_ORDER_MARK).rstrip("\x1a")  # DOS editors end a file with \x1a
        return cls(text.replace("\r\n", "\n").replace("\r", "\n"), encoding, mark, newline)

    def encode(self, content: str) -> bytes:
        return (self.mark + content.replace("\n", self.newline)).encode(self.encoding)


def write_atomically(path: str, data: bytes, *, durable: bool = True) -> None:
    """Replaces the file by a rename. Copies that conda has hard-linked to it do not change."""
    path = os.path.realpath(path)
    folder, name = os.path.split(path)
    os.makedirs(folder, exist_ok=True)
    draft = f"{folder}/.{name}.{os.urandom(4).hex()}.tmp"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666), "wb") as file:
            file.write(data)
            if durable:
                with suppress(OSError):
                    old = os.stat(path)
                    os.chmod(draft, old.st_mode)
                    os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def save(path: str, text: str) -> None:
    """For a report that the user asked for, whose path may also be a pipe or /dev/stderr."""
    data = text.encode(errors="backslashreplace")
    try:
        if os.path.exists(path) and (path.startswith("/dev/") or not os.path.isfile(path)):
            with open(path, "ab") as file:
                file.write(data)
        else:
            write_atomically(path, data)
    except OSError as error:
        raise cannot_write(path, error, "name another file") from None


@contextmanager
def locked(path: str, seconds: float) -> Iterator[None]:
    """Keeps other writers of `path` waiting. The kernel frees the lock if its holder is killed."""
    import filelock  # imported here because it is slow, and only writers need it

    folder, name = os.path.split(os.path.realpath(path))
    lock_path = f"{folder}/.{name}.lock"
    try:
        # The mode lets other users take the lock, because they may edit the same file.
        lock = filelock.FileLock(lock_path, mode=0o666).acquire(seconds)
    except filelock.Timeout:
        raise TimeoutError(0, f"another process has held {lock_path} for {seconds:g} s") from None
    with lock:
        try:
            yield
        finally:
            with suppress(OSError):
                os.unlink(lock_path)  # it would otherwise stay in the user's repository
