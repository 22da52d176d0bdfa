"""What differs between the environment of today and its copy, as one more result of the report."""

from collections.abc import Iterator, Sequence
from typing import Any

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.masking import masked_text
from conda_xla_env.diagnosis.results import PASS, WARN, Diagnosis, Observation, Result, finding
from conda_xla_env.doctor.program import wording
from conda_xla_env.environment.installers import note_on_older_pythons
from conda_xla_env.environment.package_requests import read_requirement
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.stack import Stack
from conda_xla_env.lint.environment import changed_defaults
from conda_xla_env.rehearsal.environment_copy import Copy
from conda_xla_env.rehearsal.moves import in_words, newly_unmet
from conda_xla_env.rehearsal.trial_verdict import (
    OF_THIS_SHELL,
    RUNS_THE_PROGRAM,
    doubt_about_the_work,
)

DIFFERENCES = "differences"
MOST_DEFAULTS = 8


def differences(
    copy: Copy, today: Sequence[Result], then: Sequence[Result]
) -> tuple[Result, dict[str, Any]]:
    """The result for the report, and the part "with" of the JSON."""
    stack, statuses = copy.stack(), {result.id: result.observed.status for result in today}
    command = copy.command(stack)
    verdicts = [
        {"id": name, "before": statuses[name], "after": seen.status}
        for name, seen, _ in then
        if name != OF_THIS_SHELL and statuses.get(name, seen.status) != seen.status
    ]
    document: dict[str, Any] = {
        "requirements": [*map(masked_text, copy.requirements)],
        "command": command or None,
        "packages": [{"name": m.name, "before": m.before, "after": m.after} for m in copy.moves],
        "checks": verdicts,
        "peak_bytes": {"before": _peak_bytes(today), "after": _peak_bytes(then)},
        "changed_defaults": [one._asdict() for one in changed_defaults(copy.real, stack.facts)],
    }
    if not copy.moves:
        name = read_requirement(copy.requirements[0]).name
        summary = "no package changes, because the environment already has what --with asks for"
        advice = f"To try a newer release, write --with '{name}>{copy.real.version(name)}'."
        return Result(DIFFERENCES, Observation(PASS, summary), Diagnosis(advice=advice)), document

    findings = [
        finding(WARN, in_words(one), remedy=_how_to_move(one.asker, stack))
        for one in newly_unmet(Stack(copy.real), stack)
    ]
    findings += _skipped_work(today, then)
    notes = [*_notes(document, then)]
    summary = ", ".join(map(str, copy.moves))
    seen = Observation(WARN if findings else PASS, summary, findings, notes=notes)
    advice = (
        f"No real package was changed. To make this change, run `{command}`. The other "
        f"remedies of this report apply after that. {note_on_older_pythons(copy.real)}"
    ).strip()
    return Result(DIFFERENCES, seen, Diagnosis(advice=advice)), document


def _how_to_move(package: Package, stack: Stack) -> str:
    if stack.is_from_an_index(package):
        return f"add `--with {package.name}` so that this package may move too"
    return f"{package.name} came from a repository or a folder, so change its requirement there"


def _skipped_work(today: Sequence[Result], then: Sequence[Result]) -> list[Finding]:
    """Today's run comes first, so the copy's run may find its output and skip the work."""
    runs = [one.observed for one in (*today, *then) if one.id == RUNS_THE_PROGRAM]
    if not (len(runs) == 2 and (doubt := doubt_about_the_work(*runs))):
        return []
    return [finding(WARN, "the copy's run has examined less of the program", remedy=doubt)]


def _peak_bytes(results: Sequence[Result]) -> int | None:
    peaks = (result.observed.measured.get("peak_bytes") for result in results)
    return next((peak for peak in peaks if peak is not None), None)


def _notes(document: dict[str, Any], then: Sequence[Result]) -> Iterator[str]:
    fixed = {r.id for r in then if r.diagnosed.cure and r.diagnosed.cure.written_to}
    for verdict in document["checks"]:
        cause = "this change and the new rule" if verdict["id"] in fixed else "this change"
        yield f"{verdict['id']}: {verdict['before']} today, {verdict['after']} with {cause}"
    if not document["checks"]:
        compared = sum(result.id != OF_THIS_SHELL for result in then)
        yield f"The verdicts are the same as today, in {wording.counted(compared, 'check')}."
    peaks = document["peak_bytes"].values()
    if any(peak is not None for peak in peaks):
        before, after = ("not known" if peak is None else wording.size(peak) for peak in peaks)
        yield f"The program's peak memory: {before} today, {after} with this change"
    defaults = [[*one.values()] for one in document["changed_defaults"]]
    for name, old, new in defaults[:MOST_DEFAULTS]:
        yield f"The default of {name}: {old or '(empty)'} -> {new or '(empty)'}"
    if len(defaults) > MOST_DEFAULTS:
        yield f"{len(defaults) - MOST_DEFAULTS} more defaults change, which --json lists."
