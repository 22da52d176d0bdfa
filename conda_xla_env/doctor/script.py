"""A failing reproducer as one file that needs only JAX, to go into a bug report."""

import os
import re

from conda_xla_env import processes
from conda_xla_env.doctor.checks import CHECKS, Reproducer
from conda_xla_env.doctor.lane import probe_environ
from conda_xla_env.doctor.patient import Patient
from conda_xla_env.environment.description import stack_variables


def standalone_script(patient: Patient, check_id: str) -> str:
    check = CHECKS[check_id]
    assert isinstance(check, Reproducer)
    variables = stack_variables(probe_environ(patient, host_devices=check_id == "collectives"))
    settings = "".join(f"os.environ[{name!r}] = {value!r}\n" for name, value in variables.items())
    reproducer = _source(f"reproducers/{check_id.replace('-', '_')}.py")
    return "\n\n".join(
        [
            f"import os\n\n{settings}",
            _source("harness.py"),
            re.sub(r"from harness import .*\n", "", reproducer),
            f"raise SystemExit(run_alone(run, {check.runs(patient)[0]!r}))\n",
        ]
    )


def _source(name: str) -> str:
    with open(os.path.join(processes.PROBES, name), encoding="utf-8") as file:
        return file.read()
