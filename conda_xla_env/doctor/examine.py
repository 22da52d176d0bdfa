"""One visit: the static checks, the reproducers, and a search for the remedy of each that fails."""

import time
import traceback
from collections.abc import Callable
from typing import NamedTuple

from conda_xla_env.doctor.checks import CHECKS, Static
from conda_xla_env.doctor.lab import reproduce
from conda_xla_env.doctor.lane import NO_START
from conda_xla_env.doctor.patient import Patient
from conda_xla_env.doctor.remedies import find_cure
from conda_xla_env.doctor.result import ERROR, WARN, Result
from conda_xla_env.doctor.script import standalone_script


class Watcher(NamedTuple):
    on_result: Callable[[Result], None] = lambda result: None
    on_remedy_search: Callable[[str], None] = lambda check_id: None


def examine(
    patient: Patient, ids: list[str], watcher: Watcher, *, remedies: bool = True
) -> list[Result]:
    results = {}

    def run_static_checks() -> None:
        for name in ids:
            if isinstance(check := CHECKS[name], Static):
                results[name] = _run_static(name, check, patient)
                watcher.on_result(results[name])

    reproducers = [name for name in ids if not isinstance(CHECKS[name], Static)]
    for result in reproduce(patient, reproducers, watcher.on_result, run_static_checks):
        results[result.id] = result
        if (
            remedies
            and (result.is_bad or result.status == WARN)
            and not result.summary.startswith(NO_START)
        ):
            watcher.on_remedy_search(result.id)
            result.script = standalone_script(patient, result.id)
            find_cure(patient, result)
    return [results[name] for name in ids]


def _run_static(name: str, check: Static, patient: Patient) -> Result:
    start = time.monotonic()
    try:
        result = check.run(patient)
    except Exception as error:
        result = Result(
            name, ERROR, f"the check itself broke: {error!r}", log=traceback.format_exc()
        )
    result.id, result.seconds = name, time.monotonic() - start
    return result
