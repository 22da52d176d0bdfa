"""`doctor --with` and `doctor --fix`, which examine throw-away copies of the environment."""

import functools
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call
from conda_xla_env.cli.doctor_session import Report, context_of, examined
from conda_xla_env.common.masking import masked_text
from conda_xla_env.diagnosis.results import Observation, Result
from conda_xla_env.doctor.program.watching import Recordings
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.facts import Facts
from conda_xla_env.policy import names
from conda_xla_env.rehearsal.containment import refuse_other_environment, without_writes
from conda_xla_env.rehearsal.control_run import with_a_control_run
from conda_xla_env.rehearsal.differences import differences
from conda_xla_env.rehearsal.environment_copy import Copy, changed_copy, checked_requirement
from conda_xla_env.rehearsal.package_trials import PackageTrials
from conda_xla_env.rehearsal.setting_trials import with_settings_tried
from conda_xla_env.rehearsal.texts import rewritten
from conda_xla_env.rehearsal.trial_copies import ALWAYS_COMPARED, Baseline, TrialCopies
from conda_xla_env.rehearsal.trial_verdict import RUNS_THE_PROGRAM, calls_to_pass_the_failure
from conda_xla_env.trials.variation import Variation

USES_THE_NETWORK = "This uses the network. No real package is changed."
NOTHING_TO_TRY = (
    "--fix tried no other release, because the failure points to none. --with tries a release "
    "that you choose."
)


class TrialsInterrupted(KeyboardInterrupt):
    """The trials can take many minutes, and what the checks found before them is worth showing."""

    def __init__(self, report: Report) -> None:
        self.report = report


def examined_with_copies(call: Call, ids: list[str]) -> Report:
    requirements = [*map(checked_requirement, call.options.requirements)]
    sys.dont_write_bytecode = True  # this package may be installed in the real environment
    call.environ = without_writes(call.prefix, call.environ)
    context = context_of(call)
    if requirements:
        return _rehearsed(call, context, ids, requirements)
    report = examined(call, context, ids, fixes_in=call.policy_path)
    try:
        for stage in _stages_of_trials(call, report, context.facts, call):
            report = stage
    except KeyboardInterrupt:
        raise TrialsInterrupted(report) from None
    return report


def _rehearsed(call: Call, context: Context, ids: list[str], requirements: list[str]) -> Report:
    options = call.options
    refuse_other_environment(options.command)
    wanted = masked_text(" and ".join(requirements))
    _announce(f"installing {wanted} in a throw-away copy of {call.prefix}. {USES_THE_NETWORK}")
    if options.command:
        _announce("your program runs twice, first in the real environment and then in the copy.")
    with ExitStack() as cleanup:
        with output.status_line() as show:
            copy = cleanup.enter_context(changed_copy(context.facts, requirements, show))
        today = []
        if copy.moves:
            _announce("examining the real environment, to compare the copy with it")
            today = examined(call, context, ids, remedies=False).results
        _announce("examining the copy")
        its_call, path = _call_in(copy, call), call.policy_path if options.fix else ""
        its_call.least_calls = calls_to_pass_the_failure(today)
        report = _examined_in(copy, its_call, context_of(its_call), ids, fixes_in=path)
        row, document = differences(copy, today, report.results)
        if options.fix:
            *_, report = _stages_of_trials(call, report, context.facts, its_call)
        more_json = report.more_json | {"with": document}
        report = report._replace(results=[*report.results, row], more_json=more_json)
        return rewritten(report, copy.relocation.undone)


def _stages_of_trials(
    call: Call, report: Report, real: Facts, examined_call: Call
) -> Iterator[Report]:
    """The report after the trials of packages, and then after the trials of settings.
    `examined_call` gave the report. It is for the copy of --with, if there is one."""
    if not any(result.is_worth_trials for result in report.results):
        yield report._replace(results=[*map(_saying_that_nothing_was_tried, report.results)])
        return
    context = _trial_context(examined_call)
    run_with = functools.partial(_run_with, examined_call, context, report.results)
    controlled = [with_a_control_run(one, lambda: run_with([])) for one in report.results]
    report = report._replace(results=controlled)
    if not any(result.is_worth_trials for result in controlled):
        yield report
        return
    _announce(f"trying other packages in throw-away copies of {call.prefix}. {USES_THE_NETWORK}")
    if call.options.command:
        _announce("your program runs again for each trial, and its output is not shown.")
    results = {r.id: r for r in report.results}
    if missing := [name for name in ALWAYS_COMPARED if name not in results]:
        more = examined(examined_call, context, missing, remedies=False).results
        results |= {result.id: result for result in more}
    baseline = Baseline(real, tuple(call.options.requirements), context.stack, results)
    examine_in = functools.partial(_results_of_trial, call, report.results)
    trials = PackageTrials(TrialCopies(baseline, examine_in, _announce))
    report = report._replace(results=[*map(trials.with_trials, report.results)])
    yield report
    if trials.copies.was_interrupted:
        raise KeyboardInterrupt
    tried = [
        with_settings_tried(one, trials.curing_jax(one), context, run_with)
        if one.id == RUNS_THE_PROGRAM and not one.diagnosed.is_unrepeatable
        else one
        for one in report.results
    ]
    yield report._replace(results=tried)


def _saying_that_nothing_was_tried(result: Result) -> Result:
    if result.id != RUNS_THE_PROGRAM or not result.observed.is_bad:
        return result
    return result._replace(diagnosed=replace(result.diagnosed, not_tried=NOTHING_TO_TRY))


def _run_with(
    call: Call, context: Context, today: list[Result], assignments: list[str]
) -> Observation:
    """A setting needs no copy, because it changes nothing on the disk."""
    _announce(f"trying {' '.join(assignments) or 'the program again, with no change'}")
    environ = context.facts.environ
    keys = (names.classify(one.partition("=")[0]).key for one in assignments)
    if winning := [*filter(context.effective.is_users_own, keys)]:
        environ = Variation.of(environ).without(winning).environ()
    its_call = call.in_copy(call.prefix, environ, call.options.command)
    its_call.options.set = assignments
    _prepare_for_a_trial(its_call, today)
    report = examined(its_call, context_of(its_call), [RUNS_THE_PROGRAM], remedies=False)
    return report.results[0].observed


def _results_of_trial(call: Call, today: list[Result], copy: Copy, ids: list[str]) -> list[Result]:
    refuse_other_environment(call.options.command)
    its_call = _call_in(copy, call)
    _prepare_for_a_trial(its_call, today)
    report = _examined_in(copy, its_call, _trial_context(its_call), ids, remedies=False)
    return rewritten(report.results, copy.relocation.undone)


def _prepare_for_a_trial(call: Call, today: list[Result]) -> None:
    call.may_run_unwatched = any(one.diagnosed.needs_unwatched_runs for one in today)
    call.hides_program_output = True  # there may be many runs, and the report quotes each error
    call.least_calls = calls_to_pass_the_failure(today)


def _trial_context(call: Call) -> Context:
    """Unless it is named, `imports` skips an environment in which no package builds on JAX."""
    context = context_of(call)
    return replace(context, named=[*context.named, *ALWAYS_COMPARED])


def _call_in(copy: Copy, call: Call) -> Call:
    command = [*map(copy.relocation.in_path, call.options.command)]
    return call.in_copy(copy.prefix, copy.environ, command)


def _examined_in(
    copy: Copy, call: Call, context: Context, ids: list[str], fixes_in: str = "", **options: Any
) -> Report:
    def require_in_copy(recordings: Recordings) -> None:
        for run in filter(None, [recordings.preview, *(recordings.repeats or ())]):
            compiling = (computation.compiled.pid for computation in run.computations.values())
            copy.containment.require_in_copy([*run.variables, *compiling])

    return examined(
        call,
        context,
        ids,
        fixes_in=fixes_in,
        after_fixing=lambda: copy.take_again(fixes_in),
        after_program=require_in_copy,
        **options,
    )


def _announce(text: str) -> None:
    output.print_wrapped(text, "conda-xla: ", indent=2, stream=sys.stderr)
