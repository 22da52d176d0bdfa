"""Notes what a program assigns to the policy's variables, and acts on it when JAX starts.

Every Python under the start-up hook imports this module. To keep that fast, the real work is in
restore.py, which is imported only when it is needed.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

HOME = __file__.rsplit("/", 3)[0]


class Watch:
    def __init__(self, prefix: str, python: str, flag_variables: list[str], enforced: list[str]):
        self.prefix, self.python = prefix, python
        self.flag_variables, self.enforced = flag_variables, enforced
        self.before = {name: os.environ.get(name) for name in (*flag_variables, *enforced)}
        self.changed_at: dict[str, str] = {}  # the program's file and line, for each variable
        self.has_started = self.is_paused = False

    def note(self, name: str) -> None:
        if self.is_paused or os.environ.get(name) == self.before[name]:
            return
        frame = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        self.changed_at[name] = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        if name in self.flag_variables:
            if self.has_started and name in os.environ:
                self._call("after_backend_start", name)
        elif name in self.enforced and name in os.environ:
            # Restore the value at once, because `import jax` reads some variables. A deleted
            # variable is restored only later, because os.environ.clear() would otherwise never end.
            self._call("put_back_enforced")

    def forget(self) -> None:
        self.before, self.changed_at = {name: os.environ.get(name) for name in self.before}, {}

    def on_backend_start(self) -> None:
        if self.changed_at and not self.has_started:
            self._call("at_backend_start")
        self.before |= {name: os.environ.get(name) for name in self.flag_variables}
        self.has_started = True

    def _call(self, function: str, *arguments: str) -> None:
        """Calls a function of restore.py. If the environment does not have this package, the
        package is hidden again afterwards, so that the program cannot import it."""
        path, self.is_paused = sys.path[:], True
        sys.path.append(HOME)
        try:
            restore: ModuleType = __import__("conda_xla_env.activation.restore", fromlist=["*"])
            getattr(restore, function)(self, *arguments)
        except Exception as error:
            if sys.stderr:
                print(f"conda-xla: warning: cannot compare the flags ({error!r})", file=sys.stderr)
        finally:
            sys.path[:], self.is_paused = path, False
            if HOME not in path:
                for name in [name for name in sys.modules if name.startswith("conda_xla_env")]:
                    del sys.modules[name]


def install(watch: Watch) -> None:
    """jax_plugin.py finds the watch as os.environ.conda_xla_watch."""

    class WatchedEnviron(os._Environ):  # type: ignore[type-arg]
        conda_xla_watch = watch

        def __setitem__(self, name: str, value: str) -> None:
            super().__setitem__(name, value)
            if name in watch.before:
                watch.note(name)

        def __delitem__(self, name: str) -> None:
            super().__delitem__(name)
            if name in watch.before:
                watch.note(name)

    if type(os.environ) is os._Environ:
        os.environ.__class__ = WatchedEnviron
