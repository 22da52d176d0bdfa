"""Reads a traceback to find the package that failed, and the package that it tried to use."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.provenance import owner_of

_FRAME = re.compile(r"""File (?:"([^"\n]{1,999})", line|([^\s"]{1,999}):)\s?\d""")
_IN_A_PACKAGE = re.compile(r"(?:site|dist)-packages/(.*)")
_OF_PYTHON = re.compile(r"^<frozen|/lib/python3[\d.t]*/(?!site-packages|dist-packages)")
_WANTED = re.compile(r"(?:module|from|named) '([\w.]+)'|Error: ((?:jax|numpy)\.[\w.]+)|`(np)\.")
_NUMPY_ABI = ("_ARRAY_API", "numpy.dtype size")


class Blame(NamedTuple):
    user: Package | None  # None for code outside the installed packages
    file: str
    used: Package | None
    missing_module: str


def blame(traceback: str, error: str, installed: Mapping[str, Package]) -> Blame | None:
    """`error` is the line that names the exception. The paths may be another machine's."""
    wanted = _WANTED.search(error)
    module = next(filter(None, wanted.groups()), "") if wanted else ""
    module = "numpy" if module == "np" or any(words in error for words in _NUMPY_ABI) else module
    used = owner_of(module.replace(".", "/"), installed) if module else None
    parts = traceback.split("Traceback (most recent call last)")
    # A mismatch with NumPy prints two tracebacks.
    frames = _FRAME.findall("".join(parts[-2 if module == "numpy" else -1 :]))
    for path in reversed([quoted or bare for quoted, bare in frames]):
        within = _IN_A_PACKAGE.search(path)
        user = owner_of(within[1], installed) if within else None
        # When a caller asks a package for a name that it lacks, the package itself raises the
        # error. So the fault is with the caller.
        if not _OF_PYTHON.search(path) and (user is None or user != used):
            return Blame(user, path, used, module if "No module named" in error else "")
    return None
