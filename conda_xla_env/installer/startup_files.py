"""The files that make every Python of an environment run the start-up hook."""

import os

from conda_xla_env import jax_plugin
from conda_xla_env.activation.startup import SWITCHED_OFF
from conda_xla_env.common.project import find_project, owner_of
from conda_xla_env.environment import packages
from conda_xla_env.installer.shims import Files, PackageCopy, fill

MODULE = "_conda_xla_env_startup"
PTH, PACKAGES_PTH = "conda-xla-env.pth", "conda-xla-env-project.pth"
JAX_PLUGIN = "jax_plugins/_conda_xla_env_init"


def contents(site_packages: str, copy: PackageCopy | None) -> Files:
    """The module is listed before the .pth file that imports it, so that a Python which starts
    while the files are being written always finds the module."""
    module, plugin = (f"{site_packages}/{name}.py" for name in (MODULE, JAX_PLUGIN))
    entry = f"{site_packages}/{PTH.removesuffix('.pth')}"
    if copy is None:
        compiled = [path for source in (module, plugin) for path in _compiled(source)]
        return dict.fromkeys([f"{entry}.pth", f"{entry}.start", module, plugin, *compiled])
    fields = {name.upper(): ascii(path) for name, path in copy._asdict().items()}
    with open(jax_plugin.__file__, "rb") as file:
        plugin_source = file.read()
    return {
        module: fill("startup.py.in", fields),
        plugin: plugin_source,
        f"{entry}.pth": f"import {MODULE}; {MODULE}.run()\n".encode(),
        f"{entry}.start": f"{MODULE}:run\n".encode(),  # PEP 829; Python 3.15 runs only this
    }


def _compiled(source: str) -> list[str]:
    folder, name = os.path.split(source.removesuffix(".py"))
    cached = packages.listing(f"{folder}/__pycache__")
    return [f"{folder}/__pycache__/{entry}" for entry in cached if entry.startswith(f"{name}.")]


def is_installed(prefix: str) -> bool:
    """Whether `init` has installed the start-up hook."""
    return _has_file(prefix, PTH)


def has_packages_hook(prefix: str) -> bool:
    """Whether the hook that comes with the package is there. That hook runs only for a project."""
    return _has_file(prefix, PACKAGES_PTH)


def _has_file(prefix: str, name: str) -> bool:
    folders = [packages.site_packages(prefix), *packages.folders_under_overlay(prefix)]
    return any(os.path.exists(f"{folder}/{name}") for folder in folders)


def is_switched_off(prefix: str) -> bool:
    return os.path.exists(f"{owner_of(prefix)}/{SWITCHED_OFF}")


def is_in_effect(prefix: str) -> bool:
    is_for_project = has_packages_hook(prefix) and not is_switched_off(prefix)
    return is_installed(prefix) or (is_for_project and bool(find_project(prefix).path))


def left_behind(prefix: str) -> list[str]:
    """The site-packages folders of earlier Python versions that still hold the hook, as happens
    after an upgrade such as 3.12 to 3.13."""
    libraries = [
        f"{prefix}/lib/{name}"
        for name in packages.listing(f"{prefix}/lib")
        if name.startswith("python3.")
    ]
    folders = [f"{library}/site-packages" for library in libraries if not os.path.islink(library)]
    return [
        f for f in folders if f != packages.site_packages(prefix) and os.path.exists(f"{f}/{PTH}")
    ]
