"""Finds a file beside the user's script that Python has imported in place of another module."""

import os
import re
import sys
from collections.abc import Sequence
from itertools import pairwise

from conda_xla_env.common.findings import Finding
from conda_xla_env.diagnosis.results import FAIL, finding
from conda_xla_env.diagnosis.tracebacks import Frame
from conda_xla_env.environment.provenance import module_folder, owner_of
from conda_xla_env.environment.stack import Stack

_MODULE_IN_THE_ERROR = re.compile(
    r"module '(\w+)[\w.]*'.* has no attribute|import name '\w+' from [a-z ]*'(\w+)"
    r"|'(\w+)' is not a package"
)


def hiding_file(error: str, frames: Sequence[Frame], stack: Stack) -> Finding | None:
    """The file must take part in the failure, because such a file often does no harm."""
    if not frames or frames[0].library or not frames[0].path.endswith(".py"):
        return None
    folder = os.path.dirname(frames[0].path)
    named = ["".join(groups) for groups in _MODULE_IN_THE_ERROR.findall(error)]
    imported_by_a_package = [
        os.path.basename(inner.path).removesuffix(".py")
        for outer, inner in pairwise(frames)
        if outer.library and inner.is_importing and os.path.dirname(inner.path) == folder
    ]
    for module in (*named, *imported_by_a_package):
        paths = (os.path.join(folder, name) for name in (f"{module}.py", f"{module}/__init__.py"))
        path = next((one for one in paths if f"({one})" in error or os.path.isfile(one)), "")
        if path and (owner := _owner_of_the_hidden(module, stack)):
            shown = path.removesuffix("/__init__.py")
            problem = f"{shown} hides the module {module} of {owner}"
            return finding(FAIL, problem, remedy=f"Rename {shown}, or move it to another folder.")
    return None


def _owner_of_the_hidden(module: str, stack: Stack) -> str:
    """An editable package has no files in site-packages, so its own folder hides nothing."""
    if module in sys.stdlib_module_names:
        return "" if module in sys.builtin_module_names else "Python"
    package = module_folder(module, stack.facts.import_folders) and owner_of(
        module, stack.installed
    )
    return f"{package.name} {package.version}" if package else ""
