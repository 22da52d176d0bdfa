"""`python start.py MODULE [ARGUMENT...]` runs a module of this package in any Python.

The folder that holds the package must not go on sys.path, because it may be the site-packages of
another environment, with another NumPy. So the package is loaded by its path.
"""

import importlib
import importlib.util
import os
import sys

NAME, FOLDER = "conda_xla_probes", os.path.dirname(os.path.realpath(__file__))


def load_package() -> None:
    spec = importlib.util.spec_from_file_location(NAME, f"{FOLDER}/__init__.py")
    assert spec
    assert spec.loader
    sys.modules[NAME] = package = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)


def watch_program(is_starting: bool = False) -> None:
    """For the process of a user's program, whose computations the doctor wants to see."""
    if NAME not in sys.modules:
        load_package()
        importlib.import_module(f"{NAME}.program.attach").attach(is_starting)


if __name__ == "__main__":
    # Python puts a script's folder first, where our subpackages would hide the user's modules.
    sys.path[:] = [path for path in sys.path if path != FOLDER]
    load_package()
    importlib.import_module(f"{NAME}.{sys.argv.pop(1)}").main()
