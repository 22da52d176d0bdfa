"""The start-up hook: a Python that skipped activation behaves as if it had been activated.

Every Python of the environment runs this, and importing the planner would be most of the cost. So
the last few results are kept with all that they depend on, and one that still holds is repeated.

Installed hooks call `run`, so later releases must keep its signature.
"""

import os

from conda_xla_env import __version__
from conda_xla_env.cache_files import entry_path, read_entry, stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from conda_xla_env.cache_files import Stat

    Values = dict[str, str | None]


def run(prefix: str, python: str) -> None:
    """`python` is an interpreter that can import this package's dependencies."""
    identity = (__version__, __file__, prefix, os.uname().nodename)
    path = entry_path("startup", identity, os.environ)
    stored_identity, *results = read_entry(path) or [None]
    results = results if stored_identity == identity else []
    for variables, stats, contents, changes in results:
        if _still_hold(variables, stats, contents):
            return _carry_out(changes)

    from conda_xla_env.activation.startup_plan import plan_startup
    from conda_xla_env.cache_files import write_entry

    changes, inputs = plan_startup(prefix, python)
    if inputs:
        write_entry(path, (identity, (*inputs, changes), *results[:3]))
    return _carry_out(changes)


def _still_hold(variables: "Values", stats: "dict[str, Stat]", contents: dict[str, bytes]) -> bool:
    if any(os.environ.get(name) != value for name, value in variables.items()):
        return False
    if any(stat(path) != then for path, then in stats.items()):
        return False
    try:
        for path, content in contents.items():  # a stat can miss an edit, above all over NFS
            with open(path, "rb", buffering=0) as file:
                if file.read() != content:
                    return False
    except OSError:
        return False
    return True


def _carry_out(changes: "Values") -> None:
    for name, value in changes.items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value
