"""`ask_names.py PACKAGE` prints the public names and parameters of an installed package.

`dir` leaves out the deprecated names that a module still serves. So stdin lists the names that
earlier releases had, and each of them is tried too. Names such as numpy.float were already
deprecated in the oldest release, which has a table of them.
"""

import importlib
import inspect
import pkgutil
import sys
from collections import defaultdict
from contextlib import suppress

LEFT_OUT = ("conftest", "distutils", "f2py", "setup", "tests")


def has(module: object, member: str) -> bool:
    with suppress(Exception):  # NumPy raises RuntimeError for some removed names
        return hasattr(module, member)
    return False


def parameters(function: object, name: str, earlier: list[str]) -> list[str]:
    """A function with no signature, or with **kwargs, may still take every earlier parameter."""
    with suppress(TypeError, ValueError):
        found = inspect.signature(function).parameters.values()  # type: ignore[arg-type]
        if all(one.kind != one.VAR_KEYWORD for one in found):
            return [f"{name}():{one.name}" for one in found if one.kind != one.POSITIONAL_ONLY]
    return [f"{name}():{parameter}" for parameter in earlier]


def main() -> None:
    top, earlier = sys.argv[1], defaultdict(list)
    for owner, member in (name.split(":") for name in sys.stdin.read().split()):
        earlier[owner].append(member)
    below = [found.name for found in pkgutil.iter_modules(importlib.import_module(top).__path__)]
    for name in [top, *(f"{top}.{n}" for n in below if n[0] != "_" and n not in LEFT_OUT)]:
        with suppress(ImportError):
            module = importlib.import_module(name)
            candidates = {*dir(module), *earlier[name]}
            candidates.update(vars(module).get("__deprecated_attrs__", ()))
            members = [m for m in candidates if m[:1] not in "_" and has(module, m)]
            print(*(f"{name}:{member}" for member in ["", *members]))
            for member in members:
                if callable(function := getattr(module, member)) and not inspect.isclass(function):
                    print(*parameters(function, member, earlier[f"{member}()"]))
            if name != top:
                print(name.replace(".", ":"))


if __name__ == "__main__":
    main()
