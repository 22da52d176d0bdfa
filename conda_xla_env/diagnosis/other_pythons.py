"""Recognises a package that was written for an earlier or a later Python."""

import re
import sys

from conda_xla_env.diagnosis.failed_use import FailedUse

EARLIER, LATER = "an earlier", "a later"
_REMOVED_MODULES = ("imp", "distutils", "asyncore", "cgi", "imghdr", "pipes", "lib2to3", "audioop")
_ADDED_MODULES = ("tomllib", "annotationlib")
# Nearly every name that one of these modules lacks came in a later Python.
_WITH_LATER_NAMES = ("typing", "types", "enum", "itertools", "functools", "dataclasses", "datetime")
# A union of types came in Python 3.10. A release has been tested, so some Python reads its syntax.
_OF_A_LATER_PYTHON = re.compile(r"^SyntaxError|for \|: .*'(type|NoneType|ABCMeta|types\.\w+)'")


def python_wanted(use: FailedUse) -> str:
    """EARLIER or LATER. It is empty if the failure does not show that Python's release matters."""
    if use.name is None:
        return LATER if _OF_A_LATER_PYTHON.search(use.error) else ""
    top = use.name.module.partition(".")[0]
    if use.is_module_missing:  # a build of Python may lack any other module, such as _bz2
        return EARLIER if top in _REMOVED_MODULES else LATER if top in _ADDED_MODULES else ""
    if top not in sys.stdlib_module_names:
        return ""
    return (
        LATER if top in _WITH_LATER_NAMES else EARLIER if top in ("collections", "inspect") else ""
    )
