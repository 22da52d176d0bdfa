"""Combines the results of a reproducer's runs and parts into one result."""

from dataclasses import replace

from conda_xla_env.diagnosis.results import FAIL, PASS, SKIP, Observation, finding, worst
from conda_xla_env.doctor.declarations import Reproducer

SECOND_PROCESS = "second-process"  # the id of the case that compares two runs


def combined(check: Reproducer, results: list[Observation]) -> Observation:
    statuses = {result.status for result in results}
    # A check that was partly skipped does not count as passed.
    status = SKIP if statuses == {SKIP, PASS} else worst(statuses)
    whole = replace(
        next(result for result in results if result.status == status),
        findings=[found for result in results for found in result.findings],
        passed_cases=[case for result in results for case in result.passed_cases],
        subjects=list(dict.fromkeys(subject for result in results for subject in result.subjects)),
        cases=sum(result.cases for result in results),
        seconds=sum(result.seconds for result in results),
    )
    fingerprints = [result.fingerprint for result in results if result.fingerprint]
    if not whole.summary:
        return _with_summary(check, whole)
    if status != PASS or len(fingerprints) < 2:
        return whole
    if len(set(fingerprints)) == 1:
        passed = [*whole.passed_cases, SECOND_PROCESS]
        return replace(whole, summary=f"{whole.summary}, in two processes", passed_cases=passed)
    differs = finding(FAIL, "a second process", f"the bits {fingerprints[0]}", fingerprints[1])
    findings = [differs._replace(case_id=SECOND_PROCESS)]
    return replace(
        whole, status=FAIL, summary="results differ between processes", findings=findings
    )


def _with_summary(check: Reproducer, whole: Observation) -> Observation:
    if whole.subjects:
        *others, last = whole.subjects
        subjects = f"{', '.join(others)} and {last}" if others else last
        return replace(whole, summary=check.verdict.format(subjects))
    if len(whole.findings) == 1:
        (only,) = whole.findings
        return replace(whole, summary=f"{only.problem} is not as expected", leading=only)
    summary = f"{len(whole.findings)} of {whole.cases} cases are not as expected"
    return replace(whole, summary=summary)
