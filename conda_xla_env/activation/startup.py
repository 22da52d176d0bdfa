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
_has_run = False


def run(prefix: str, python: str) -> None:
    """`python` is an interpreter that can import this package's dependencies."""
    global _has_run
    if _has_run:  # an environment may have both the package's hook and the hook from `init`
        return
    _has_run = True
    changes, watched = _result(prefix, python)
    for name, value in changes.items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value
    if watched:
        from conda_xla_env.activation.watch import Watch, install

        install(Watch(prefix, python, *watched))


def run_for_project() -> None:
    """What the package's own .pth and .start files call. It never stops Python from starting."""
    # The conda-xla command makes its own plan, and must see the shell's variables unchanged.
    is_ours = any(a.endswith(("/conda-xla", "conda_xla_env")) for a in sys.orig_argv[1:3])
    if _has_run or is_ours or sys.flags.no_site or os.path.exists(f"{sys.prefix}/{SWITCHED_OFF}"):
        return
    try:
        from conda_xla_env.common.project import find_project

        if find_project(sys.prefix).path:
            run(sys.prefix, sys.executable)
    except Exception as error:
        if sys.stderr:
            print(f"conda-xla: warning: no policy is applied ({error!r})", file=sys.stderr)


def _result(prefix: str, python: str) -> "tuple[Values, Watched]":
    identity = (__version__, __file__, prefix, os.uname().nodename)
    path = entry_path("startup", identity, os.environ)
    stored_identity, *results = read_entry(path) or [None]
    results = results if stored_identity == identity else []
    for variables, stats, contents, *result in results:
        if _inputs_are_unchanged(variables, stats, contents):
            return result[0], result[1]

    from conda_xla_env.activation.startup_plan import plan_startup
    from conda_xla_env.common.cache_files import write_entry

    changes, watched, inputs = plan_startup(prefix, python)
    if inputs:
        write_entry(path, (identity, (*inputs, changes, watched), *results[:3]))
    return changes, watched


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
