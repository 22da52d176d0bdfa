"""The start-up hook: a Python that skipped activation behaves as if it had been activated.

Every Python of the environment runs this, and importing the planner would take most of the time. So
the last few results are cached together with their inputs, and a result is reused if its inputs
have not changed. Hooks that are already installed call `run`, so later releases must keep its
signature.
"""

import os
import sys

from conda_xla_env import __version__
from conda_xla_env.common.cache_files import entry_path, read_entry, stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from conda_xla_env.activation.interfaces import Values, Watched
    from conda_xla_env.common.cache_files import Stat

SWITCHED_OFF = "etc/xla/no-startup-hook"  # within the prefix
# The package's hook leaves its prefix here, so that a child also runs the hook after the project's
# file has been deleted, and undoes the settings that it inherits.
HOOKED = "CONDA_XLA_HOOKED"
_has_run = False


def run(prefix: str, python: str) -> None:
    """`python` is an interpreter that can import this package's dependencies."""
    if not _has_run:  # an environment may have both the package's hook and the hook from `init`
        _apply(prefix, python, _Results(prefix, "always"))


def run_for_project() -> None:
    """What the package's own .pth and .start files call. It never stops Python from starting."""
    # The conda-xla command makes its own plan, and must see the shell's variables unchanged.
    if _has_run or sys.flags.no_site or _is_our_command():
        return
    try:
        if os.access(__file__.rsplit("/", 3)[0] + "/conda-xla-env.pth", os.F_OK):
            return  # the hook from `init` runs next, with or without a project
        # A valid result of this kind proves that the project is still there, and saves the search.
        results = _Results(sys.prefix, "project")
        if not results.valid:
            from conda_xla_env.activation import package_hook

            if not package_hook.has_project(SWITCHED_OFF):
                if package_hook.is_needed_without_project(HOOKED):
                    run(sys.prefix, sys.executable)
                return
        os.environ[HOOKED] = sys.prefix
        _apply(sys.prefix, sys.executable, results)
    except Exception as error:
        if sys.stderr:
            print(f"conda-xla: warning: no policy is applied ({error!r})", file=sys.stderr)


def _is_our_command() -> bool:
    """Only the script or the module counts, and never one of its arguments. The template of
    `init`'s hook repeats this test."""
    if sys.argv[0] == "-m":
        return sys.orig_argv[-len(sys.argv)] in ("conda_xla_env", "-mconda_xla_env")
    return sys.argv[0].rpartition("/")[2] == "conda-xla" and os.path.isfile(sys.argv[0])


def _apply(prefix: str, python: str, results: "_Results") -> None:
    global _has_run
    _has_run, watched = True, None
    try:
        if results.valid:
            changes, watched = results.valid
        else:
            from conda_xla_env.activation.startup_plan import plan_startup

            changes, watched, inputs = plan_startup(prefix, python)
            if inputs:
                results.add((*inputs, changes, watched))
        for name, value in changes.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
    finally:  # a strict job must also fail if the hook itself has failed
        if watched or "CONDA_XLA_STRICT" in os.environ:
            from conda_xla_env.activation.watch import Watch, install

            install(Watch(python, *watched) if watched else Watch(python, prefix))


class _Results:
    """The last few results. `valid` is the one whose inputs have not changed, if there is one."""

    def __init__(self, prefix: str, kind: str) -> None:
        self.identity = (__version__, __file__, kind, prefix, sys.prefix, os.uname().nodename)
        self.path = entry_path("startup", self.identity, os.environ)
        stored_identity, *stored = read_entry(self.path) or [None]
        self.stored = stored if stored_identity == self.identity else []
        self.valid: tuple[Values, Watched] | None = None
        for variables, stats, contents, changes, watched in self.stored:
            if _inputs_are_unchanged(variables, stats, contents):
                self.valid = changes, watched
                break

    def add(self, result: object) -> None:
        from conda_xla_env.common.cache_files import write_entry

        write_entry(self.path, (self.identity, result, *self.stored[:3]))


def _inputs_are_unchanged(
    variables: "Values", stats: "dict[str, Stat]", contents: dict[str, bytes]
) -> bool:
    if any(os.environ.get(name) != value for name, value in variables.items()):
        return False
    if any(stat(path) != then for path, then in stats.items()):
        return False
    try:
        for path, content in contents.items():  # a stat can miss an edit, especially over NFS
            with open(path, "rb", buffering=0) as file:
                if file.read() != content:
                    return False
    except OSError:
        return False
    return True
