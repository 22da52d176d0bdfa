"""Calls a function just before JAX's own code first runs.

The guard is installed only if there is work to do at that moment, so other programs do not pay for
it. A JAX plugin cannot do this job: JAX has read its JAX_ variables by then, and it also swallows
a plugin's exceptions.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class ImportGuard:
    """A finder for sys.meta_path. It acts when JAX is loaded, and not when JAX is found, because
    many libraries look for JAX without importing it."""

    def __init__(self, action: "Callable[[], None]") -> None:
        self.action = action

    def find_spec(self, name: str, *arguments: "Any") -> "ModuleSpec | None":
        if name != "jax":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (f.find_spec(name, *arguments) for f in later if hasattr(f, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and spec.origin:
            self._guard(spec.loader)
        return spec

    def _guard(self, loader: "Any") -> None:
        load = loader.exec_module

        def act_and_load(module: "ModuleType") -> None:
            if module.__name__ == "jax":  # one loader serves all the modules of a zip file
                self.action()
            load(module)

        loader.exec_module = act_and_load
