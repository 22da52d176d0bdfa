"""Finds the causes of what a log shows, and checks whether the environment has those causes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from conda_xla_env.common.masking import masked_text
from conda_xla_env.diagnosis.evidence import Examiner
from conda_xla_env.diagnosis.evidence import StaticResults as StaticResults
from conda_xla_env.diagnosis.exception_kinds import has_only_frames_of_jax, issue_of_an_exception
from conda_xla_env.diagnosis.failed_use import FailedUse, failed_use
from conda_xla_env.diagnosis.hiding_files import hiding_file
from conda_xla_env.diagnosis.leads import frames_in_words
from conda_xla_env.diagnosis.log_origin import other_release_in_words
from conda_xla_env.diagnosis.message_search import Sighting, find_sightings, status_of
from conda_xla_env.diagnosis.package_at_fault import Blame, blame, wants_a_cuda_build
from conda_xla_env.diagnosis.package_changes import untried_remedy
from conda_xla_env.diagnosis.ranking import Ranked, ranked_causes
from conda_xla_env.diagnosis.request_in_log import request_in_words
from conda_xla_env.diagnosis.results import Cause, Evidence, Observation, PossibleCause
from conda_xla_env.diagnosis.survived_errors import WENT_ON, fatal_error, was_survived
from conda_xla_env.diagnosis.suspects import suspicion_between_packages
from conda_xla_env.diagnosis.tracebacks import crashed_library, exception_in, frames_before
from conda_xla_env.diagnosis.unmet_needs import OF_A_LIBRARY
from conda_xla_env.effective.context import Context
from conda_xla_env.effective.cuda_builds import with_torch_in_step
from conda_xla_env.environment.package_requests import moves, read_requirement
from conda_xla_env.flags import api_history
from conda_xla_env.flags.issues import Issue, issue_named

MAX_LINE = 300


def causes_of(sightings: Sequence[Sighting], examiner: Examiner) -> list[tuple[Issue, Cause]]:
    """One cause for each issue, in the order of the log, with the harmless ones last."""
    found: dict[str, tuple[Issue, Cause]] = {}
    context, blames = examiner.context, [_blamed(seen, examiner) for seen in sightings]
    without_a_place: set[str] = set()  # JAX raises some errors again, then with the user's frames
    wanting_cuda = {u.asker.library for u, _ in blames if u and wants_a_cuda_build(u, context)}
    last = fatal_error(sightings)
    for seen, (use, blamed) in zip(sightings, blames, strict=True):
        if use and use.name and not use.name.spans and use.asker.library in wanting_cuda:
            continue  # the package has looked for this name only to find out whether JAX has CUDA
        if not (issue := _issue_of(seen, use, blamed, context)):
            continue
        _, earlier = found.get(issue.id, (None, None))
        has_gone_on = explains_a_failure(issue) and was_survived(
            seen, last, is_of_a_package=issue.is_of_a_package
        )
        is_better = earlier and (
            (blamed and not earlier.applies_here) or (earlier.was_survived and not has_gone_on)
        )
        if not earlier or is_better or issue.id in without_a_place:
            without_a_place.discard(issue.id)
            if issue.raised_with and has_only_frames_of_jax(seen, context.stack):
                without_a_place.add(issue.id)
            named, evidence = seen._replace(issue=issue), blamed and blamed.evidence
            cause = _cause(named, evidence, sightings, examiner)
            if has_gone_on:
                cause = replace(cause, was_survived=True, notes=[WENT_ON, *cause.notes])
            found[issue.id] = issue, cause
    replaced = {name for issue, _ in found.values() for name in issue.replaces}
    rows = [row for name, row in found.items() if name not in replaced]
    explaining = [i for i, c in rows if explains_a_failure(i) and not c.was_survived]
    first = min(explaining, key=lambda issue: issue.is_a_consequence, default=None)
    rows = [row for row in rows if row[0] is first or not (first and row[0].is_a_consequence)]
    if any(issue.is_at_start and not issue.is_harmless and c.applies_here for issue, c in rows):
        rows = [(i, _without_guesses(cause) if i.is_general else cause) for i, cause in rows]
    # What JAX logs as it starts may explain a later failure, but not a name that is missing.
    is_of_a_package = bool(first and first.is_of_a_package)

    def lateness(row: tuple[Issue, Cause]) -> tuple[bool, ...]:
        issue, cause = row
        says_little = issue.is_general and not cause.applies_here
        is_of_the_start = is_of_a_package and issue.is_at_start
        return issue.is_harmless, cause.was_survived, is_of_the_start, says_little

    return sorted(rows, key=lateness)


def _without_guesses(cause: Cause) -> Cause:
    """For a backend that did not start, when another line and the environment show why."""
    if cause.applies_here:
        return cause
    remedy = "This probably follows from the fault above, so cure that fault first."
    return replace(cause, here=[], remedy=remedy, changes=(), possible_causes=())


def explains_a_failure(issue: Issue) -> bool:
    return not (issue.is_harmless or issue.is_at_start)


def causes_in_log(
    seen: Observation, context: Context, static: StaticResults, *, tests_startup: bool = False
) -> list[Cause]:
    """For a check that failed. A message that JAX logs while it starts cannot explain a failure
    that came later."""
    concerns_startup = seen.failed_to_start or tests_startup
    log = f"{seen.log}\nthe process {seen.ending}" if seen.ending else seen.log
    sightings = find_sightings([log.encode(errors="replace")])
    found = causes_of(sightings, Examiner(context, static, is_local=True))
    survived = [cause for _, cause in found if cause.was_survived]
    found = [row for row in found if not row[1].was_survived]
    if any(issue.is_of_a_package for issue, _ in found):
        concerns_startup = False
    causes = [
        cause
        for issue, cause in found
        if not issue.is_harmless and (concerns_startup or not issue.is_at_start)
    ]
    if seen.failed_to_start and not any(cause.applies_here for cause in causes):
        causes += _unfit_packages(seen, context, static)
    return ([cause for cause in causes if cause.applies_here] or causes) + survived


def _blamed(seen: Sighting, examiner: Examiner) -> tuple[FailedUse | None, Blame | None]:
    """Reads the traceback, unless the message has a cause that is not a matter of versions."""
    context, error = examiner.context, exception_in(seen.line)
    if not error or (seen.issue and not seen.issue.is_of_a_package):
        return None, None
    frames = frames_before(seen.before, context.stack.installed)
    if hiding := hiding_file(error, frames, context.stack):
        return None, Blame(hiding, issue="hidden-module")
    use = failed_use(seen.before, error, context.stack, seen.after)
    # The catalog has the private names from their source, where a name may be defined only under
    # a condition, and it cannot say whether a submodule was imported. So a traceback from this very
    # folder outweighs the catalog for those names.
    is_unsure = bool(use and use.name and ("._" in use.name.module or use.is_of_a_submodule))
    is_from_here = is_unsure and f"{context.facts.prefix}/lib/" in seen.before
    return use, use and blame(use, context, is_local=examiner.is_local or is_from_here)


def _issue_of(
    seen: Sighting, use: FailedUse | None, blamed: Blame | None, context: Context
) -> Issue | None:
    if blamed and blamed.issue:
        return issue_named(blamed.issue)
    if seen.issue:
        return seen.issue
    by_kind = issue_of_an_exception(seen, context.stack)
    if not (use and blamed):
        return by_kind
    # A blame with no name says only that an import has failed, and the error's words say why.
    return by_kind if by_kind and by_kind.raised_with and not use.name else _issue_for(use, context)


def _issue_for(use: FailedUse, context: Context) -> Issue:
    if wants_a_cuda_build(use, context):
        return issue_named("package-needs-cuda")
    if use.is_module_missing:
        return issue_named("missing-module")
    if use.name and use.name.instead:
        return issue_named("refused-use")
    if use.name and api_history.releases(use.used):
        return issue_named("jax-api" if use.used == "jax" else "dependency-api")
    return issue_named("library-api" if use.name and use.used else "package-mismatch")


def _cause(
    seen: Sighting, blamed: Evidence | None, others: Sequence[Sighting], examiner: Examiner
) -> Cause:
    issue, context = seen.issue, examiner.context
    assert issue
    own = Ranked(issue, [blamed] if blamed else examiner.evidence(issue, seen))
    ranked = [] if own.applies else ranked_causes(seen, others, examiner)
    confirmed = [one for one in ranked if one.applies]
    evidence = [*own.evidence, *(found for one in confirmed for found in one.evidence)]
    has_usual_causes = not all(issue_named(name).needs_a_hint for name in issue.causes)
    if has_usual_causes and not ranked and not own.applies:
        evidence.append(Evidence("the checks rule out each of the usual causes", False))
    best = Ranked((confirmed or [own])[0].issue, evidence)
    changes = [c for one in evidence if one.applies or one is blamed for c in one.changes]
    notes = [*_notes(seen, bool(blamed), examiner)]
    remedy = _remedy(best, context)
    if not remedy and issue.causes:
        # If the checks rule out every cause, the job may have run elsewhere, so it gets a remedy.
        likeliest = ranked[0] if ranked else Ranked(issue_named(issue.causes[0]), [])
        remedy = _remedy(likeliest, context)
    if issue.is_of_the_code and (suspicion := suspicion_between_packages(seen, context)):
        notes.append(suspicion.in_words(context))
        changes += suspicion.changes
        remedy = (
            "If the program once worked, try other releases first. Otherwise check what your call "
            f"passes on. {remedy}"
        )
    return Cause(
        issue.id,
        issue.summary,
        seen.line_number,
        _quoted(seen, context),
        best.applies,
        _texts([one for one in evidence if one.applies or not best.applies], context),
        remedy,
        [*dict.fromkeys([*best.issue.links, *issue.links])],
        issue.is_harmless,
        tuple(dict.fromkeys(filter(None, [*changes, _change_for(best.issue, context)]))),
        [_possible_cause(one, context) for one in ranked],
        [masked_text(text, context.environ) for text in notes],
    )


def _quoted(seen: Sighting, context: Context) -> str:
    """The search cuts a long line at a fixed place, which may be within a word."""
    text = masked_text(seen.line, context.environ, before=seen.before)
    if seen.before[-1:].strip():
        text = re.sub(r"^[^\s<]{0,80}\s", "", text)  # the mark of a hidden secret stays
    return text.strip()[:MAX_LINE]


def _possible_cause(ranked: Ranked, context: Context) -> PossibleCause:
    issue, shown = ranked.issue, [one for one in ranked.evidence if one.applies or one.is_a_hint]
    return PossibleCause(
        issue.id, issue.summary, ranked.applies, _texts(shown, context), _remedy(ranked, context)
    )


def _texts(evidence: list[Evidence], context: Context) -> list[str]:
    return [*dict.fromkeys(masked_text(one.text, context.environ) for one in evidence)]


def _remedy(ranked: Ranked, context: Context) -> str:
    shown = (one for one in ranked.evidence if one.applies or not ranked.applies)
    exact = " ".join(dict.fromkeys(one.remedy for one in shown if one.remedy))
    if not exact and _is_installed(ranked.issue, context):
        wanted = " and ".join(ranked.issue.install)
        return (
            f"{ranked.issue.remedy} This environment already has {wanted}, so the job took another "
            "copy, or ran elsewhere."
        )
    if exact or not (change := _change_for(ranked.issue, context)):
        return masked_text(exact, context.environ) or ranked.issue.remedy
    return f"{ranked.issue.remedy} {untried_remedy(context.facts, [change])}"


def _change_for(issue: Issue, context: Context) -> tuple[str, ...]:
    return () if _is_installed(issue, context) else with_torch_in_step(context.facts, issue.install)


def _is_installed(issue: Issue, context: Context) -> bool:
    """Whether the issue's own change of packages would change nothing here."""
    needs = map(read_requirement, issue.install)
    return bool(issue.install) and not any(moves(need, context.facts) for need in needs)


def _notes(seen: Sighting, is_blamed: bool, examiner: Examiner) -> Iterator[str]:
    assert seen.issue
    status = status_of(seen.issue, seen.statuses)
    if status and status.name not in seen.line:
        words = "" if status.description in seen.line else f": {status.description}"
        yield f"This is {status.name}{words}."
    if seen.issue.gives_a_size:
        yield from filter(None, [request_in_words(seen.line)])
    if not is_blamed and (seen.issue.shows_frames or seen.issue.is_of_a_package):
        if frames := frames_in_words(seen, examiner.context):
            yield frames
        elif status and status.name.startswith("SIG") and not examiner.is_local:
            yield "With PYTHONFAULTHANDLER=1, Python prints the frames of a crash."
        if status and status.name.startswith("SIG") and (path := crashed_library(seen.after)):
            yield f"The innermost compiled code outside the system's runtimes is in {path}."
    if exception_in(seen.line) and not examiner.is_local:
        raised_by = frames_before(seen.before, examiner.context.stack.installed)
        yield from filter(None, [other_release_in_words(raised_by)])


def _unfit_packages(result: Observation, context: Context, static: StaticResults) -> list[Cause]:
    """For a JAX that fails to start, and logs nothing that this environment confirms."""
    errors = [f for f in static("versions").findings if f.is_error and f.code != OF_A_LIBRARY]
    if not errors:
        return []
    here, remedy = [found.problem for found in errors], errors[0].remedy
    summary = "The packages that JAX is made of do not fit together"
    message, changes = masked_text(result.summary, context.environ), errors[0].changes
    return [Cause("packages", summary, 0, message, True, here, remedy, [], False, changes)]
