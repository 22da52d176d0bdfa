"""Reading text as people save it, and writing files whole or not at all."""

import codecs
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from conda_xla_env.errors import Mistake, cannot_write

UNREADABLE_LOCK_SECONDS = 10  # longer than an edit takes, so its holder has gone
# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class UndecodableError(Mistake):
    def __init__(self, line: int, column: int, encoding: str) -> None:
        super().__init__(f"this is not {encoding.upper()} text", "save the file as UTF-8")
        self.line, self.column = line, column


class Text(NamedTuple):
    """A file's text with plain newlines, and what it takes to save it the way it was."""

    content: str
    encoding: str = "utf-8"
    mark: bytes = b""
    newline: str = "\n"

    @classmethod
    def decode(cls, data: bytes) -> "Text":
        unmarked = {0: "utf-16-be", 1: "utf-16-le"}.get(data.find(b"\0", 0, 2), "utf-8")
        mark, encoding = next((m for m in _MARKS if data.startswith(m[0])), (b"", unmarked))
        data = data[len(mark) :]
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError as error:
            lines = data[: error.start].decode(encoding, "replace").split("\n")
            raise UndecodableError(len(lines), len(lines[-1]) + 1, encoding) from None
        newline = "\r\n" if "\r\n" in text else "\r" if "\r" in text else "\n"
        text = text.lstrip("\ufeff").rstrip("\x1a")  # a doubled mark; DOS's end of file
        return cls(text.replace("\r\n", "\n").replace("\r", "\n"), encoding, mark, newline)

    def encode(self, content: str) -> bytes:
        return self.mark + content.replace("\n", self.newline).encode(self.encoding)


def write_atomically(path: str, data: bytes, *, durable: bool = True) -> None:
    """Replaces the file by a rename, which also leaves conda's hard-linked copies alone."""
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
    folder, name = os.path.split(os.path.realpath(path))
    os.makedirs(folder, exist_ok=True)
    lock_path = f"{folder}/.{name}.lock"
    deadline = time.monotonic() + seconds
    while (lock := _try_lock(lock_path)) is None:
        if time.monotonic() > deadline:
            raise TimeoutError(0, f"another process has held {lock_path} for {seconds:g} s")
        time.sleep(0.02)
    try:
        yield
    finally:
        with suppress(OSError):
            os.unlink(lock_path)
        os.close(lock)


def _open_lock(path: str) -> int | None:
    """Whoever may write in the folder must be able to take over a lock that another user left."""
    try:
        lock = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    except PermissionError:
        if not os.access(os.path.dirname(path), os.W_OK):
            raise
        with suppress(FileNotFoundError):
            with suppress(PermissionError):
                return os.open(path, os.O_RDONLY)
            if time.time() - os.stat(path).st_mtime > UNREADABLE_LOCK_SECONDS:
                os.unlink(path)
        return None
    with suppress(OSError):
        os.fchmod(lock, 0o666)
    return lock


def _try_lock(path: str) -> int | None:
    if (lock := _open_lock(path)) is None:
        return None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(lock), os.stat(path)):  # its last holder unlinks it
            return lock
    except (BlockingIOError, FileNotFoundError):
        pass
    except OSError:  # some cluster file systems have no locks
        return lock
    os.close(lock)
    return None
