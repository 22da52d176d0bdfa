"""A failing reproducer as one file that needs only JAX, to go into a bug report."""

import os
import re

from conda_xla_env import processes
from conda_xla_env.doctor.context import Context
from conda_xla_env.doctor.declarations import Reproducer
from conda_xla_env.environment.description import stack_variables
from conda_xla_env.masking import masked_variables

_IMPORT = re.compile(r"^from ([\w.]+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)


def standalone_script(context: Context, check: Reproducer) -> str:
    variables = stack_variables(check.environments[0](context))
    settings = "".join(
        f"os.environ[{name!r}] = {value!r}\n" for name, value in masked_variables(variables).items()
    )
    sources: dict[str, str] = {}
    _add_source(f"reproducers.{check.module}", sources)
    _add_source("run_alone", sources)
    last_line = f"raise SystemExit(run_alone(run, {check.runs(context)!r}))\n"
    return "\n\n".join([f"import os\n\n{settings}", *sources.values(), last_line])


def _add_source(module: str, sources: dict[str, str]) -> bool:
    """Adds a module of the probes after those that it imports. False for any other module."""
    path = os.path.join(processes.PROBES, module.replace(".", "/") + ".py")
    if module not in sources and os.path.isfile(path):
        with open(path, encoding="utf-8") as file:
            text = file.read()
        sources[module] = _IMPORT.sub(lambda i: "" if _add_source(i[1], sources) else i[0], text)
    return module in sources
