"""The cache folder, and its entries, which carry a checksum. On the hot path.

The folder is found without platformdirs, which is too slow to import on the hot path.
"""

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

APP = "conda-xla-env"
MARSHAL_VERSION = 4  # every supported Python reads it, so two Pythons may share an entry
DAY_SECONDS = 86400
KEPT_DAYS = 30
Stat = tuple[int, int, int, int] | None


def cache_dir(environ: "Mapping[str, str]") -> str:
    chosen = environ.get("XDG_CACHE_HOME", "").strip()
    if not chosen.startswith("/"):
        chosen = os.path.expanduser("~/Library/Caches" if sys.platform == "darwin" else "~/.cache")
    # The path is still relative if the user has no home folder. Then nothing is cached.
    return os.path.join(chosen, APP) if chosen.startswith("/") else os.devnull


def may_write_in(folder: str) -> bool:
    """Root may write only inside a folder that root owns. sudo can keep the user's HOME, and the
    user could not write to a cache folder that root created there."""
    while os.geteuid() == 0:
        if found := stat(folder):
            return found[3] == 0
        folder = os.path.dirname(folder)
    return True


def entry_path(kind: str, identity: object, environ: "Mapping[str, str]") -> str:
    return f"{cache_dir(environ)}/{kind}-{digest(ascii(identity).encode()):x}"


def digest(data: bytes) -> int:
    """A checksum for naming cache files and detecting damage. It does not detect forgery. hashlib
    is too slow to import."""
    prime = 2**30 - 35  # fits in one internal digit of a Python int, so the division is fast
    return int.from_bytes(b"\1" + data, "big") % prime


def stat(path: str) -> Stat:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_mtime_ns, found.st_ino, found.st_size, found.st_uid


def read_entry(path: str) -> "Any":
    """Returns None if the file is missing or damaged, or belongs to another user."""
    try:
        with open(path, "rb", buffering=0) as file:
            # sudo can keep HOME, and another user's entry could set any variable.
            if os.fstat(file.fileno()).st_uid != os.geteuid():
                return None
            data = file.read()
        is_whole = digest(data[8:]).to_bytes(8, "big") == data[:8]
        return marshal.loads(data[8:]) if is_whole else None
    except (OSError, ValueError, EOFError, TypeError):
        return None


def write_entry(path: str, payload: "Any") -> None:
    """Writes the entry atomically. Errors are ignored, because a missing entry only costs time."""
    if not may_write_in(os.path.dirname(path)):
        return
    data = marshal.dumps(payload, MARSHAL_VERSION)
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(digest(data).to_bytes(8, "big") + data)
        os.replace(draft, path)
        _prune(os.path.dirname(path))
    except OSError:
        if os.path.exists(draft):
            os.unlink(draft)


def can_keep(environ: "Mapping[str, str]") -> bool:
    """Whether an entry that is written now can be read again. Only an attempt shows that, because
    the disk may be full, or NFS may give the file to another user."""
    path = entry_path("attempt", os.urandom(8), environ)
    write_entry(path, True)
    is_kept = bool(read_entry(path))
    try:
        os.unlink(path)
    except OSError:
        pass
    return is_kept


def _prune(folder: str) -> None:
    """Deletes the entries that nothing has read for KEPT_DAYS. It looks at most once a day."""
    import time

    now, marker = time.time(), f"{folder}/last-pruned"
    if (last := stat(marker)) and now - last[0] / 1e9 < DAY_SECONDS:
        return
    with open(marker, "w") as file:
        file.write("conda-xla-env deletes old entries of this folder once a day.\n")
    for name in os.listdir(folder):
        try:
            found = os.lstat(f"{folder}/{name}")
            if now - max(found.st_atime, found.st_mtime) > KEPT_DAYS * DAY_SECONDS:
                os.unlink(f"{folder}/{name}")
        except OSError:  # another process is pruning too
            pass
