"""One result from those of a reproducer's runs and parts."""

from dataclasses import replace

from conda_xla_env.doctor.declarations import Reproducer
from conda_xla_env.doctor.result import FAIL, PASS, SKIP, Result, finding, worst

SECOND_PROCESS = "a second process"


def combined(check: Reproducer, results: list[Result]) -> Result:
    statuses = {result.status for result in results}
    status = SKIP if statuses == {SKIP, PASS} else worst(statuses)  # half a check is no pass
    result = replace(
        next(result for result in results if result.status == status),
        findings=[found for result in results for found in result.findings],
        held=[case for result in results for case in result.held],
        subjects=list(dict.fromkeys(subject for result in results for subject in result.subjects)),
        cases=sum(result.cases for result in results),
        seconds=sum(result.seconds for result in results),
    )
    fingerprints = [result.fingerprint for result in results if result.fingerprint]
    if not result.summary:
        _summarise(check, result)
    elif status == PASS and len(set(fingerprints)) > 1:
        result.status, result.summary = FAIL, "results differ between processes"
        bits = f"the bits {fingerprints[0]}"
        result.findings = [finding(FAIL, SECOND_PROCESS, bits, fingerprints[1])]
    elif status == PASS and len(fingerprints) > 1:
        result.summary += ", in two processes"
        result.held = [*result.held, SECOND_PROCESS]
    return result


def _summarise(check: Reproducer, result: Result) -> None:
    if result.subjects:
        *others, last = result.subjects
        result.summary = check.verdict.format(f"{', '.join(others)} and {last}" if others else last)
    elif len(result.findings) == 1:
        result.leading = result.findings[0]
        result.summary = f"{result.leading.problem} is not as expected"
    else:
        result.summary = f"{len(result.findings)} of {result.cases} cases are not as expected"
