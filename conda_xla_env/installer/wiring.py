"""Adds the hooks to an environment, or removes them. If one file fails, no file is changed."""

import os
import subprocess
from contextlib import suppress

from conda_xla_env.activation.hook import has_shims
from conda_xla_env.activation.startup import SWITCHED_OFF
from conda_xla_env.common import aliases, files
from conda_xla_env.common.errors import Error, remedy_for
from conda_xla_env.common.findings import PROGRAM
from conda_xla_env.common.project import LINK, find_project
from conda_xla_env.environment import config_vars, packages, target
from conda_xla_env.installer import shims, startup_files, venv
from conda_xla_env.installer.shims import Files


def wire(prefix: str, *, startup_hook: bool | None, project_file: str = "") -> list[str]:
    """Returns the paths that changed.

    If `startup_hook` is None, a venv or a newly linked project gets the start-up hook. Any other
    conda environment keeps the hook only if it already had it.
    """
    # A venv's scripts know only its real path, from which such a project cannot be found.
    project_file = project_file or aliases.project_behind_link(prefix)
    copy = shims.copy_for(prefix)
    is_venv = _is_venv(prefix)
    if is_venv:
        wanted = venv.venv_files(prefix, copy)
    else:
        wanted = shims.conda_files(prefix, None if shims.has_package_shims(prefix) else copy)
        if cleaned := config_vars.without_unset_markers(prefix):
            wanted[config_vars.state_path(prefix)] = cleaned
    site_packages = packages.site_packages(prefix)
    if project_file:
        wanted[f"{prefix}/{LINK}"] = os.fsencode(project_file + "\n")
    if startup_hook is not None or is_venv or project_file:
        wanted |= _off_switch(prefix, is_off=startup_hook is False)
    if startup_hook is None:
        had_it = startup_files.is_installed(prefix) or startup_files.left_behind(prefix)
        is_new_project = project_file or (find_project(prefix).path and not has_shims(prefix))
        startup_hook = bool(site_packages and (is_venv or had_it or is_new_project))
    for folder in startup_files.left_behind(prefix):
        wanted |= startup_files.contents(folder, None)
    if site_packages:
        wanted |= startup_files.contents(site_packages, copy if startup_hook else None)
    elif startup_hook:
        raise Error(f"{prefix} has no Python for a start-up hook", "install Python there first")
    changed = _write_all(wanted)
    if startup_hook:
        _compile(prefix, [f"{site_packages}/{startup_files.MODULE}.py"], copy.home)
    return changed


def unwire(prefix: str) -> list[str]:
    wanted = (venv.venv_files if _is_venv(prefix) else shims.conda_files)(prefix, None)
    site_packages = packages.site_packages(prefix)
    for folder in filter(None, [site_packages, *startup_files.left_behind(prefix)]):
        wanted |= startup_files.contents(folder, None)
    wanted |= _off_switch(prefix, is_off=True) | {f"{prefix}/{aliases.NOTED}": None}
    changed = _write_all(wanted)
    for folder in sorted({os.path.dirname(path) for path in changed}, reverse=True):
        with suppress(OSError):
            if "/site-packages" not in folder.removeprefix(prefix):
                os.removedirs(folder)
            elif not folder.endswith("/site-packages"):
                os.rmdir(folder)
    return changed


def _off_switch(prefix: str, *, is_off: bool) -> Files:
    """The package's own hook cannot be deleted, so it looks for this file."""
    text = b"While this file is here, Python starts without the project's xla.yaml.\n"
    is_needed = is_off and startup_files.has_packages_hook(prefix)
    return {f"{prefix}/{SWITCHED_OFF}": text if is_needed else None}


def _is_venv(prefix: str) -> bool:
    if not target.is_venv(prefix) and not target.is_conda(prefix):
        raise Error(
            f"{prefix} is a system Python, which has no activation to hook into",
            f"make a venv, or start programs with `{PROGRAM} run`",
        )
    return target.is_venv(prefix)


def _read(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return None


def _write(path: str, content: bytes | None) -> None:
    if content is None:
        os.unlink(path)
    else:
        files.write_atomically(path, content)


def _write_all(wanted: Files) -> list[str]:
    done: Files = {}
    path = ""
    try:
        for path, content in wanted.items():
            if (old := _read(path)) != content:
                _write(path, content)
                done[path] = old
    except BaseException as error:
        for written in reversed(done):
            _write(written, done[written])
        if not isinstance(error, OSError):
            raise
        raise Error(
            f"cannot write {path} ({error.strerror}), so nothing was changed",
            remedy_for(
                error,
                f"ask the environment's owner to run this, or start programs with `{PROGRAM} run`",
            ),
        ) from None
    return list(done)


def _compile(prefix: str, modules: list[str], home: str) -> None:
    """uv writes no bytecode, and under PYTHONDONTWRITEBYTECODE Python does not write any either."""
    python = packages.python_of(prefix)
    command = [python, "-I", "-S", "-m", "compileall", "-q", *modules, f"{home}/conda_xla_env"]
    with suppress(OSError, subprocess.SubprocessError):
        subprocess.run(command, capture_output=True, timeout=60, check=False)
