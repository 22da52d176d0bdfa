"""Whether a change of packages has cured a check, and whether it has harmed another check."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from conda_xla_env.diagnosis.evidence import OLD_RELEASE
from conda_xla_env.diagnosis.results import (
    ERROR,
    FAIL,
    PASS,
    SKIP,
    WARN,
    Observation,
    Result,
    from_findings,
)
from conda_xla_env.doctor.checks import program_checks_among
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.static.imports import NOT_IMPORTED
from conda_xla_env.environment.stack import JAX_ITSELF, Stack

RUNS_THE_PROGRAM = "program-run"
OF_THIS_SHELL = "applied"  # no shell has activated a copy, so this check is not compared
_VERBS = {FAIL: "fails", ERROR: "breaks", WARN: "warns", SKIP: "is skipped"}


def why_not_cured(name: str, before: Observation, after: Observation) -> str:
    """It is empty if the check is cured. A check that failed may still warn, of an old fault or
    of one that no package can cure. A warning with a log and no finding stands for a crash."""
    failed_at, stopped_at = _calls_until_failure(before), after.function_calls
    if failed_at and after.was_cut_short and stopped_at is not None and stopped_at <= failed_at:
        return (
            f"the program was stopped after {stopped_at:,} calls of jitted functions, and it fails "
            f"only after {failed_at:,}. A larger --timeout lets it get further"
        )
    old = {
        f.problem for f in before.findings if not f.is_error and (before.is_bad or not f.changes)
    }
    new = [found for found in after.findings if found.problem not in old]
    if before.is_bad:
        is_mild = not any(found.changes for found in new) and bool(after.findings or not after.log)
    else:
        is_mild = bool(after.findings) and not new and not after.is_stuck
    if after.status == PASS or (after.status == WARN and is_mild):
        return ""
    if before.is_bad and after.status == SKIP and after.has_ended_well:
        return ""  # a program that only imports packages makes no computation
    when = "still" if after.status == before.status else "then"
    return f"{name} {when} {_VERBS[after.status]}: {problem_of(after)}"


def calls_to_pass_the_failure(today: Iterable[Result]) -> int:
    """A slower release must not seem to cure a late failure because the doctor stops it sooner.
    Other releases may need more calls for the same work, so there is a margin."""
    return 2 * max((_calls_until_failure(result.observed) for result in today), default=0)


def _calls_until_failure(seen: Observation) -> int:
    return (seen.function_calls or 0) if seen.ending else 0


def doubt_about_the_work(before: Observation, after: Observation) -> str:
    """A sentence, if the program has ended well and may have skipped its work. A solver that now
    converges also makes fewer calls, so this is only a doubt."""
    calls, earlier = after.function_calls, before.function_calls or 0
    if not after.has_ended_well or calls is None or 2 * calls >= earlier:
        return ""
    return (
        f"The program then makes {wording.counted(calls, 'call')} of jitted functions in place of "
        f"{earlier:,}. "
        "Check that it has not skipped tests, or resumed from a file of an earlier run."
    )


def is_the_same_failure(before: Observation, after: Observation) -> bool:
    """Versions, line numbers and addresses may differ."""
    texts = (
        " ".join([problem_of(seen), *(f.got for f in seen.findings)]) for seen in (before, after)
    )
    return len({re.sub(r"\w*\d[\w.]*", "", text) for text in texts}) == 1


def with_the_usual_other_error(result: Result, trials: Iterable[Result]) -> Result:
    """A library may hide the user's own error behind a general one, and another release may not.
    An error that a change of packages explains is left out, because the trial has caused it."""
    seen = result.observed
    others = Counter(
        problem_of(one.observed)
        for one in trials
        if one.observed.ending and not is_the_same_failure(seen, one.observed)
        if not one.diagnosed.has_a_confirmed_cause
    )
    is_explained = result.diagnosed.has_a_confirmed_cause
    if is_explained or not (seen.ending and others) or max(others.values()) < 2:
        return result
    error, count = others.most_common(1)[0]
    note = (
        f"In {count} trials with other releases, {error}. That error may say better what is wrong."
    )
    return result._replace(observed=replace(seen, notes=[*seen.notes, note]))


def harm_done(before: Mapping[str, Result], after: Mapping[str, Result]) -> str:
    """Names the first check that is worse than before. It is empty if there is none."""
    for name, (_, new, _) in after.items():
        old = before[name].observed
        if is_comparable(name, before) and _is_worse(old, _without_limits_of_checks(new)):
            return f"{name} then {_VERBS[new.status]}: {problem_of(new, old)}"
    return ""


def is_comparable(name: str, before: Mapping[str, Result]) -> bool:
    """If the program has failed or was stuck, the other checks of it have seen only its start."""
    run = before.get(RUNS_THE_PROGRAM)
    had_a_fault = run and (run.is_worth_trials or run.diagnosed.is_unrepeatable)
    saw_a_part = had_a_fault and name != RUNS_THE_PROGRAM and program_checks_among([name])
    return name != OF_THIS_SHELL and not saw_a_part


def _without_limits_of_checks(seen: Observation) -> Observation:
    """That the checks were not written for an old jax is no fault of that jax."""
    faults = [found for found in seen.findings if found.kind != OLD_RELEASE]
    return seen if len(faults) == len(seen.findings) else from_findings(faults)


def lost_package(before: Stack, after: Stack, *, runs_a_program: bool) -> str:
    """The checks do not examine a package that is gone, or that no longer requires JAX. A program
    still uses such a package, so the program's run does examine it."""
    direct = [n for n, by_extra in before.dependents.items() if not (by_extra or runs_a_program)]
    for name in (*filter(JAX_ITSELF.fullmatch, before.installed), *before.dependents):
        if name in before.installed and name not in after.installed:
            return f"it removes {name}"
        if name in direct and name not in after.dependents:
            return f"{name} then does not require JAX, so it is not examined"
    return ""


def _is_worse(old: Observation, new: Observation) -> bool:
    if new.status == SKIP:
        return old.status in (PASS, WARN)
    if _only_old_import_faults(old, new):
        return False
    if new.status == PASS or old.is_bad != new.is_bad:
        return new.is_bad
    if new.is_bad:
        return sum(f.is_error for f in new.findings) > sum(f.is_error for f in old.findings)
    return old.status == PASS or (old.status == WARN and len(new.findings) > len(old.findings))


def _only_old_import_faults(old: Observation, new: Observation) -> bool:
    """A change can turn an unused package that does not import into a finding."""
    before, after = (set(seen.measured.get(NOT_IMPORTED, ())) for seen in (old, new))
    return bool(after) and after <= before and all(found.is_error for found in new.findings)


def problem_of(seen: Observation, old: Observation | None = None) -> str:
    """The summary may hold a remedy, which was not tried."""
    known = {found.problem for found in old.findings} if old else set()
    findings = sorted(seen.findings, key=lambda f: (not f.is_error, f.problem in known))
    return findings[0].problem if seen.leading and findings else seen.summary
