"""The way out for an environment that has NVIDIA's wheels for two releases of CUDA.

Installing a wheel that is already installed does nothing, and uninstalling a wheel deletes the
files that it shares with another. So one CUDA's wheels go first, and the damaged ones are then
reinstalled. `Finding.changes` cannot express that, so this remedy is only words and commands.
"""

import functools
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from conda_xla_env.diagnosis.library_table import Cuda, libraries_for
from conda_xla_env.effective.cuda_builds import OLDEST_CARDS, obstacle, requirements_for
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.installers import install_command, wheel_installer
from conda_xla_env.environment.packages import Package, recorded_sizes
from conda_xla_env.environment.stack import JAX_ITSELF

_PART_OF_CUDA = re.compile(r"(nvidia|cuda)-.*")


class Pip(NamedTuple):
    """The starts of two commands of pip or uv."""

    install: str
    uninstall: str


@functools.lru_cache(maxsize=1)  # several findings have this remedy, and it reads much metadata
def remedy_for_two_cudas(cuda: Cuda) -> str:
    facts, libraries = cuda.context.facts, cuda.libraries.values()
    others = [wheel for library in libraries for wheel in cuda.other_wheels(library)]
    ours = [facts.packages[one.wheel] for one in libraries if one.wheel in facts.packages]
    pip = _pip_for(others[0], facts)
    users = _users_of(others, cuda)
    who = " and ".join(user.name for user in users)
    if not users:
        goal = f"Keep only the wheels for CUDA {cuda.major}"
        return _run(goal, pip and _keep_only(cuda.major, ours, others, pip, cuda))
    major = _major_of(others)
    if major and not obstacle(facts, major) and not _users_of(ours, cuda):
        # The pins make the first command fail, and change nothing, if JAX cannot go with them.
        install = install_command(facts, *requirements_for(facts, major), *map(_pinned, users))
        goal = f"Move JAX to CUDA {major}, the CUDA of {who}"
        return _run(goal, pip and f"{install} && {_keep_only(major, others, ours, pip, cuda)}")
    remedy = f"Install a build of {who} for CUDA {cuda.major}, or use two environments."
    if pip and (reinstall := _reinstall(ours, others, pip)):
        remedy += f" Until then, `{reinstall}` gives JAX its files back, at the cost of {who}."
    return remedy


def _run(goal: str, command: str | None) -> str:
    if not command:
        return f"{goal}: change the project's dependencies, and then make its environment anew."
    return f"{goal}: run `{command}` (not tried)."


def _pip_for(wheel: Package, facts: Facts) -> Pip | None:
    """None if a lock file rules the environment, because the next sync would undo the change."""
    install = wheel_installer(facts, wheel.name)
    if " pip install" not in install:
        return None
    verb = " pip uninstall" if install.startswith("uv ") else " pip uninstall -y"
    return Pip(install, install.replace(" pip install", verb, 1))


def _keep_only(
    major: int, kept: Sequence[Package], removed: Sequence[Package], pip: Pip, cuda: Cuda
) -> str:
    plugins = [plugin for plugin in cuda.context.plugins if f"cuda{major}" not in plugin.name]
    uninstall = f"{pip.uninstall} {shlex.join(one.name for one in (*plugins, *removed))}"
    return " && ".join(filter(None, [uninstall, _reinstall(kept, removed, pip)]))


def _reinstall(kept: Sequence[Package], removed: Sequence[Package], pip: Pip) -> str:
    """Empty if no kept wheel has a file in common with a removed wheel."""
    deleted = {path for wheel in removed for path in recorded_sizes(wheel)}
    damaged = [_pinned(wheel) for wheel in kept if deleted & recorded_sizes(wheel).keys()]
    return f"{pip.install} --force-reinstall --no-deps {shlex.join(damaged)}" if damaged else ""


def _pinned(wheel: Package) -> str:
    return f"{wheel.name}=={wheel.version}"


def _major_of(wheels: Sequence[Package]) -> int | None:
    """The release of CUDA that all these wheels are for, if JAX has a plugin for it."""
    names = {wheel.name for wheel in wheels}
    for major in OLDEST_CARDS:
        if names <= {library.wheel for library in libraries_for(major).values()}:
            return major
    return None


def _users_of(wheels: Sequence[Package], cuda: Cuda) -> list[Package]:
    """The packages, other than JAX and CUDA themselves, that require one of these wheels. An extra
    counts if all that it requires is installed, because installers do not record extras."""
    stack, names = cuda.context.stack, {wheel.name for wheel in wheels}
    users = []
    for name, package in stack.installed.items():
        if not (JAX_ITSELF.fullmatch(name) or _PART_OF_CUDA.fullmatch(name)):
            needs = stack.needs(package)
            unused = {need.extra for need in needs if need.name not in stack.installed} - {""}
            if any(need.name in names and need.extra not in unused for need in needs):
                users.append(package)
    return sorted(users)
