"""One examination: static checks, reproducers, and a search for the remedy of each that fails."""

import time
import traceback
from collections.abc import Callable
from typing import NamedTuple

from conda_xla_env.doctor.checks import CHECKS, reproducers_among
from conda_xla_env.doctor.context import Context
from conda_xla_env.doctor.declarations import Static
from conda_xla_env.doctor.remedies import find_cure
from conda_xla_env.doctor.result import ERROR, WARN, Result
from conda_xla_env.doctor.scheduler import reproduce
from conda_xla_env.doctor.standalone import standalone_script


class Watcher(NamedTuple):
    on_result: Callable[[Result], None] = lambda result: None
    on_remedy_search: Callable[[str], None] = lambda check_id: None


def examine(
    context: Context, ids: list[str], watcher: Watcher, *, remedies: bool = True
) -> list[Result]:
    results = {}

    def run_static_checks() -> None:
        for name in ids:
            if isinstance(check := CHECKS[name], Static):
                results[name] = _run_static(name, check, context)
                watcher.on_result(results[name])

    reproducers = reproducers_among(ids)
    for result in reproduce(context, reproducers, watcher.on_result, run_static_checks):
        results[result.id] = result
        if remedies and result.has_started and (result.is_bad or result.status == WARN):
            watcher.on_remedy_search(result.id)
            result.script = standalone_script(context, reproducers[result.id])
            find_cure(context, reproducers[result.id], result)
    return [results[name] for name in ids]


def _run_static(name: str, check: Static, context: Context) -> Result:
    start = time.monotonic()
    try:
        result = check.run(context)
    except Exception as error:
        result = Result(
            name, ERROR, f"the check itself broke: {error!r}", log=traceback.format_exc()
        )
    result.id, result.seconds = name, time.monotonic() - start
    return result
