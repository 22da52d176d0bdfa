"""Two packages that install the same module, such as a library and its fork."""

import os
import re

from conda_xla_env.common.cache_files import stat
from conda_xla_env.common.findings import Finding
from conda_xla_env.diagnosis.failed_use import FailedUse
from conda_xla_env.diagnosis.package_source import source_of
from conda_xla_env.diagnosis.results import FAIL, finding
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.installers import reinstall_command
from conda_xla_env.environment.packages import Package, recorded_sizes
from conda_xla_env.environment.provenance import modules_of
from conda_xla_env.environment.stack import Stack


def overwritten_module(use: FailedUse, context: Context) -> Finding | None:
    """An installer does not warn when the files of one wheel replace those of another."""
    stack = context.stack
    for victim in _involved(use, stack):
        if not (changed := _changed_files(victim)):
            continue
        for other in stack.installed.values():
            if other != victim and changed.items() <= recorded_sizes(other).items():
                problem = (
                    f"{other.name} {other.version} has overwritten files of {victim.name} "
                    f"{victim.version}, such as {min(changed)}, because both install that module"
                )
                remedy = (
                    f"An environment can have only one of the two. If you do not need "
                    f"{other.name}, uninstall it, and then run "
                    f"`{reinstall_command(context.facts, victim)}` (not tried)."
                )
                return finding(FAIL, problem, remedy=remedy)
    return None


def _involved(use: FailedUse, stack: Stack) -> list[Package]:
    """Many such pairs do no harm, as two builds of OpenCV do not. So if the frames do not show
    which package was asked, only the packages that the failing file imports count."""
    asker = use.asker.package
    if asker is None or use.used_package:
        return [*filter(None, [asker, use.used_package])]
    imported = re.findall(r"(?m)^(?:from|import) (\w+)", source_of(asker, use.asker.path))
    needed = filter(None, (stack.installed.get(need.name) for need in stack.needs(asker)))
    return [asker, *(one for one in needed if {*modules_of(one)} & {*imported})]


def _changed_files(package: Package) -> dict[str, str]:
    """The size on the disk of each source file whose record gives another size. The parts of a
    namespace often share an __init__.py, and that does no harm."""
    folder = os.path.dirname(package.metadata)
    modules = tuple(f"{module.replace('.', '/')}/" for module in modules_of(package))
    return {
        path: str(found[2])
        for path, size in recorded_sizes(package).items()
        if path.startswith(modules) and path.endswith(".py") and not path.endswith("__init__.py")
        if size and (found := stat(f"{folder}/{path}")) and str(found[2]) != size
    }
