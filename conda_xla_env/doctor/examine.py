"""One examination: static checks, reproducers, and a search for the remedy of each that fails."""

import functools
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from conda_xla_env.doctor.causes import StaticResults, cause_of, unlisted_cause
from conda_xla_env.doctor.checks import CHECKS, reproducers_among
from conda_xla_env.doctor.context import Context
from conda_xla_env.doctor.declarations import Reproducer, Static
from conda_xla_env.doctor.remedies import RemedySearch
from conda_xla_env.doctor.result import ERROR, FAIL, WARN, Cause, Result
from conda_xla_env.doctor.scheduler import reproduce
from conda_xla_env.doctor.standalone import standalone_script
from conda_xla_env.doctor.views import MAX_PROBLEMS
from conda_xla_env.findings import Finding
from conda_xla_env.logs.message_search import find_messages
from conda_xla_env.masking import masked_text


class Watcher(NamedTuple):
    on_result: Callable[[Result], None] = lambda result: None
    on_remedy_search: Callable[[str], None] = lambda check_id: None


def examine(
    context: Context, ids: list[str], watcher: Watcher, *, remedies: bool = True
) -> list[Result]:
    results, static = {}, static_results(context)

    def run_static_checks() -> None:
        for name in ids:
            if isinstance(CHECKS[name], Static):
                results[name] = static(name)
                watcher.on_result(results[name])

    reproducers, search = reproducers_among(ids), RemedySearch(context.seconds)
    for result in reproduce(context, reproducers, watcher.on_result, run_static_checks):
        results[result.id] = result
        check = reproducers[result.id]
        if result.is_bad:
            result.causes = _causes_in_log(context, check, result, static)
        is_explained = result.unstarted and any(cause.applies_here for cause in result.causes)
        if remedies and (result.is_bad or result.status == WARN) and not is_explained:
            watcher.on_remedy_search(result.id)
            result.script = "" if result.unstarted else standalone_script(context, check)
            if check.pass_finder and result.status == FAIL and context.gpus and result.findings:
                _name_the_pass(context, check.pass_finder, result)
            search.find_cure(check.context_for(context), check, result)
    return [_masked(results[name], context.environ) for name in ids]


def static_results(context: Context) -> StaticResults:
    """Runs each static check once, when it is first asked for."""
    return functools.cache(lambda name: _run_static(name, context))


def _causes_in_log(
    context: Context, check: Reproducer, result: Result, static: StaticResults
) -> list[Cause]:
    """What is logged at every start explains no failure that came later."""
    is_of_the_start = result.unstarted or check.judges_the_start
    causes = [
        cause_of(sighting, context, static)
        for sighting in find_messages([result.log.encode(errors="replace")])
        if not sighting.issue.is_harmless and (is_of_the_start or not sighting.issue.is_at_start)
    ]
    is_explained = any(cause.applies_here for cause in causes)
    if result.unstarted and not is_explained:
        causes += unlisted_cause(result, context, static)
    return [cause for cause in causes if cause.applies_here] or causes


def _masked(result: Result, environ: Mapping[str, str]) -> Result:
    """Logs and error messages repeat the variables, and reports are posted in public."""

    def of(found: Finding) -> Finding:
        names = ("problem", "remedy", "expected", "got")
        texts: dict[str, Any] = {n: masked_text(getattr(found, n), environ) for n in names}
        return found._replace(**texts)

    result.summary, result.log = (masked_text(t, environ) for t in (result.summary, result.log))
    result.findings, result.leading = (
        [*map(of, result.findings)],
        result.leading and of(result.leading),
    )
    return result


def _name_the_pass(context: Context, finder: str, result: Result) -> None:
    """Puts the first cases that failed on a GPU through its compiler, one pass at a time."""
    check, context = reproducers_among([finder])[finder], replace(context, named=[finder])
    if isinstance(runs := check.runs(context), str):
        return
    only = [runs[0] | {"only": [found.problem for found in result.findings[:MAX_PROBLEMS]]}]
    (traced,) = reproduce(context, {finder: check._replace(runs=lambda context: only)})
    passes = {found.problem: found.after_pass for found in traced.findings}
    result.findings = [f._replace(after_pass=passes.get(f.problem, "")) for f in result.findings]


def _run_static(name: str, context: Context) -> Result:
    start, check = time.monotonic(), CHECKS[name]
    assert isinstance(check, Static)
    try:
        result = check.run(context)
    except Exception as error:
        result = Result(
            name, ERROR, f"the check itself broke: {error!r}", log=traceback.format_exc()
        )
    result.id, result.seconds = name, time.monotonic() - start
    return result
