"""`program-results`: whether the GPU compiler changes the result of any scatter of the program."""

from dataclasses import replace
from typing import Any

from conda_xla_env.common.findings import Finding
from conda_xla_env.diagnosis.results import (
    FAIL,
    PASS,
    SKIP,
    WARN,
    Diagnosis,
    Observation,
    Result,
    finding,
    skipped,
)
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.judge import Judge, LeftOut, left_out_notes
from conda_xla_env.doctor.program.recording import Computation
from conda_xla_env.doctor.program.saved_remedies import remedy_for
from conda_xla_env.flags.issues import ISSUES, known_issues

ID, MODULE = "program-results", "saved_results"
ONLY_SCATTERS = "Only scatters are judged, and only on the data of those calls."


def program_results(judge: Judge) -> tuple[Observation, Diagnosis]:
    if judge.recording.is_compile_only:
        return skipped("--compile-only gives the program no real data"), Diagnosis()
    if why := judge.obstacle():
        return skipped(why), Diagnosis()
    with_scatters = [c for c in judge.computations if c.compiled.has_scatter]
    findings: list[Finding] = []
    wrong: list[tuple[Computation, Observation]] = []
    left_out, scatters, calls, all_calls = [], 0, 0, 0
    for computation in with_scatters:
        if not computation.saved_calls:
            why = "its arguments were too large to save" if computation.calls else "it was not run"
            left_out.append(LeftOut(computation, why))
            continue
        judge.on_step(f"judging the scatters of {computation.title}")
        seen = judge.ask(
            MODULE, computation, _options(judge, computation, finds_the_pass=not wrong)
        )
        if seen.status not in (PASS, FAIL) or seen.failed_to_start:
            left_out.append(LeftOut(computation, seen.summary))
            continue
        if origins := seen.measured["unsupported"]:
            lines = wording.listed(map(wording.line, origins))
            left_out.append(LeftOut(computation, f"the scatter at {lines} has an unusual type"))
        if seen.measured["origins"]:
            scatters += len(seen.measured["origins"])
            calls, all_calls = calls + seen.measured["calls"], all_calls + computation.calls
        findings += [_in_words(found, computation, seen) for found in seen.findings]
        wrong += [(computation, seen)] if seen.findings else []

    notes = left_out_notes(left_out)
    if findings:
        lines = wording.listed(wording.line(found.origin) for found in findings)
        summary = f"the GPU compiler changes the result of {lines}"
        observed = Observation(FAIL, summary, findings, judge.device, notes=notes)
        return observed, _diagnosis(judge, *wrong[0])
    if scatters:
        judged = wording.counted(calls, "call")
        summary = f"{wording.counted(scatters, 'scatter')} kept the right result in {judged}"
        if calls < all_calls:
            summary += f", a sample of {all_calls:,}"
        notes.append(ONLY_SCATTERS)
    elif left_out:
        summary = "no scatter was judged"
    elif with_scatters:
        summary = "each scatter has unique indices, so the faulty pass leaves it alone"
    else:
        summary = "the program has no scatter"
    if left_out:
        summary = f"{wording.counted(len(left_out), 'computation')} could not be judged; {summary}"
    warnings = _known_faults_of_own_flags(judge)
    status = WARN if warnings else SKIP if left_out else PASS
    return Observation(status, summary, warnings, judge.device, notes=notes), Diagnosis()


def _known_faults_of_own_flags(judge: Judge) -> list[Finding]:
    """The check known-issues cannot see the flags that the program sets itself."""
    found = []
    for computation in {c.compiled.pid: c for c in judge.computations}.values():
        own, in_effect = judge.own_flags(computation), judge.context_of(computation).in_effect
        for issue in known_issues(ISSUES) if own else ():
            if in_effect.triggers(issue) and not judge.context.in_effect.triggers(issue):
                problem = f"Other data may meet a known issue: {issue.summary}"
                got = f"{' '.join(own)} (set by your program)"
                found.append(finding(WARN, problem, "", got, issue.remedy, issue.link))
    return [*dict.fromkeys(found)]


def _options(judge: Judge, computation: Computation, *, finds_the_pass: bool) -> dict[str, Any]:
    return judge.options_for(computation) | {
        "calls": [call.number for call in computation.saved_calls],
        "seconds": judge.context.seconds / 3,  # after that, no further call is started
        "finds_the_pass": finds_the_pass,
    }


def _in_words(found: Finding, computation: Computation, seen: Observation) -> Finding:
    number = seen.measured["wrong_calls"][found.case_id]
    call = next(call for call in computation.saved_calls if call.number == number)
    origin = found.origin
    # An operation outside jit is compiled once for all the lines that use it with equal shapes.
    if origin in ("", computation.compiled.origin):
        origin = call.origin
    problem = f"{wording.line(origin)}, in call {call.number} of {computation.title}"
    return found._replace(problem=problem, origin=origin)


def _diagnosis(judge: Judge, computation: Computation, seen: Observation) -> Diagnosis:
    summary = f"The GPU compiler changes a result of {computation.title}"
    options = _options(judge, computation, finds_the_pass=False)
    return remedy_for(
        Result(ID, replace(seen, summary=summary)), judge, computation, MODULE, options
    )
