"""The files that make every Python of an environment run the start-up hook."""

import importlib.util
import os

from conda_xla_env.environment import packages
from conda_xla_env.installer.shims import Files, PackageCopy, fill

MODULE = "_conda_xla_env_startup"


def contents(site_packages: str, copy: PackageCopy | None) -> Files:
    """The module comes first, so that a Python that starts meanwhile never misses it."""
    module, entry = f"{site_packages}/{MODULE}.py", f"{site_packages}/conda-xla-env"
    if copy is None:
        cache = os.path.dirname(importlib.util.cache_from_source(module))
        compiled = [
            f"{cache}/{name}" for name in packages.listing(cache) if name.startswith(MODULE)
        ]
        return dict.fromkeys([f"{entry}.pth", f"{entry}.start", module, *compiled])
    fields = {name.upper(): ascii(path) for name, path in copy._asdict().items()}
    return {
        module: fill("startup.py.in", fields),
        f"{entry}.pth": f"import {MODULE}; {MODULE}.run()\n".encode(),
        f"{entry}.start": f"{MODULE}:run\n".encode(),  # PEP 829; Python 3.15 runs only this
    }


def is_installed(prefix: str) -> bool:
    return os.path.exists(f"{packages.site_packages(prefix)}/conda-xla-env.pth")
