"""A failing reproducer as one file that needs only JAX, to go into a bug report."""

import re

from conda_xla_env.common import processes
from conda_xla_env.common.masking import masked_variables
from conda_xla_env.doctor.declarations import Reproducer
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.description import stack_variables

_IMPORT = re.compile(r"^from conda_xla_probes\.([\w.]+) import (?:\([^)]*\)|.*)\n", re.MULTILINE)


def standalone_script(context: Context, check: Reproducer) -> str:
    variables = stack_variables(check.environments[0](context))
    settings = "".join(
        f"os.environ[{name!r}] = {value!r}\n" for name, value in masked_variables(variables).items()
    )
    sources: dict[str, str] = {}
    _add_source(f"reproducers.{check.module}", sources)
    _add_source("reproducers.run_alone", sources)
    last_line = f"raise SystemExit(run_alone(run, {check.runs(context)!r}))\n"
    return "\n\n".join([f"import os\n\n{settings}", *sources.values(), last_line])


def _add_source(module: str, sources: dict[str, str]) -> None:
    """Adds a module of the probes after the modules that it imports, and without those imports."""
    if module not in sources:
        with open(f"{processes.PROBES}/{module.replace('.', '/')}.py", encoding="utf-8") as file:
            text = file.read()
        for imported in _IMPORT.findall(text):
            _add_source(imported, sources)
        sources[module] = _IMPORT.sub("", text)
