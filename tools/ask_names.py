"""`ask_names.py PACKAGE` prints the public names of an installed package and its subpackages.

`dir` leaves out the deprecated names that a module still serves. So stdin lists the names that
earlier releases had, and each of them is tried too. Names such as numpy.float were already
deprecated in the oldest release, which has a table of them.
"""

import importlib
import pkgutil
import sys
from contextlib import suppress

LEFT_OUT = ("conftest", "distutils", "f2py", "setup", "tests")


def has(module: object, member: str) -> bool:
    with suppress(Exception):  # NumPy raises RuntimeError for some removed names
        return hasattr(module, member)
    return False


def main() -> None:
    top, earlier = sys.argv[1], [name.split(":") for name in sys.stdin.read().split()]
    below = [found.name for found in pkgutil.iter_modules(importlib.import_module(top).__path__)]
    for name in [top, *(f"{top}.{n}" for n in below if n[0] != "_" and n not in LEFT_OUT)]:
        with suppress(ImportError):
            module = importlib.import_module(name)
            candidates = {*dir(module), *(member for owner, member in earlier if owner == name)}
            candidates.update(vars(module).get("__deprecated_attrs__", ()))
            members = [m for m in candidates if m[:1] not in "_" and has(module, m)]
            print(*(f"{name}:{member}" for member in ["", *members]))
            if name != top:
                print(name.replace(".", ":"))


if __name__ == "__main__":
    main()
