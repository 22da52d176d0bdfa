"""Finds the cause of a message in a log, and checks whether the environment has that cause."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from conda_xla_env.common.findings import PROGRAM
from conda_xla_env.common.masking import masked, masked_text
from conda_xla_env.diagnosis.message_search import Sighting, find_messages
from conda_xla_env.diagnosis.package_at_fault import package_to_change
from conda_xla_env.diagnosis.results import PASS, SKIP, Cause, Observation, has_details, headline
from conda_xla_env.diagnosis.tracebacks import blame
from conda_xla_env.diagnosis.unmet_needs import OF_A_LIBRARY
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.installers import install_command
from conda_xla_env.flags import LIBTPU_FLAGS, advice, grammar
from conda_xla_env.flags.issues import Issue
from conda_xla_env.lint.tpu_flags import judge_tpu_flag
from conda_xla_env.policy import names

MAX_LINE, MAX_FLAGS = 300, 10
_FLAG = re.compile(r"(?:--|flag '?)((?:xla|megascale)_\w+)")
StaticResults = Callable[[str], Observation]


class Evidence(NamedTuple):
    text: str
    applies: bool | None  # whether the environment has the cause; None if this evidence cannot tell


def cause_of(sighting: Sighting, context: Context, static: StaticResults) -> Cause:
    issue = sighting.issue
    evidence = [
        *_flags_in_line(sighting, context, static),
        *_evidence_from_checks(sighting, static),
        *_evidence_from_settings(sighting, context),
    ]
    if issue.is_of_a_package:
        found = blame(sighting.before, sighting.line, context.stack.installed)
        if found and (change := package_to_change(found, context)):
            evidence = [Evidence(f"{change.problem}. {change.remedy}", True)]
        elif found and found.used and not any(one.applies for one in evidence):
            where = f"it is raised in {found.file}, which belongs to no installed package"
            evidence = [Evidence(f"{where}; {found.used.name} is {found.used.version} here", None)]
    if issue.needs_cuda:
        evidence[:0] = _lack_of_cuda(context)
    verdicts = [one.applies for one in evidence if one.applies is not None]
    texts = dict.fromkeys(one.text for one in evidence if one.applies or not any(verdicts))
    return Cause(
        issue.id,
        issue.summary,
        sighting.line_number,
        masked_text(sighting.line, context.environ, before=sighting.before).strip()[:MAX_LINE],
        any(verdicts) if verdicts else None,
        [masked_text(text, context.environ) for text in texts],
        remedy_of(issue, context),
        list(issue.links),
        issue.is_harmless,
    )


def causes_in_log(
    seen: Observation, context: Context, static: StaticResults, *, tests_startup: bool = False
) -> list[Cause]:
    """A message that JAX logs while it starts cannot explain a failure that came later."""
    concerns_startup = seen.failed_to_start or tests_startup
    causes = [
        cause_of(sighting, context, static)
        for sighting in find_messages([seen.log.encode(errors="replace")])
        if not sighting.issue.is_harmless and (concerns_startup or not sighting.issue.is_at_start)
    ]
    is_explained = any(cause.applies_here for cause in causes)
    if seen.failed_to_start and not is_explained:
        causes += unlisted_cause(seen, context, static)
    return [cause for cause in causes if cause.applies_here] or causes


def remedy_of(issue: Issue, context: Context) -> str:
    if not issue.install:
        return issue.remedy
    return f"{issue.remedy} Run `{install_command(context.facts, *issue.install)}`."


def unlisted_cause(result: Observation, context: Context, static: StaticResults) -> list[Cause]:
    """Looks for packages that do not fit, when JAX fails to start and logs no known message."""
    errors = [f for f in static("versions").findings if f.is_error and f.code != OF_A_LIBRARY]
    here = [f"{found.problem}. {found.remedy}" for found in errors]
    found = blame(result.log, result.summary, context.stack.installed)
    if not here and found and found.user and (found.used or found.user.name != "jax"):
        change = package_to_change(found, context)
        here = [f"{change.problem}. {change.remedy}"] if change else []
    if not here:
        return []
    summary = "The packages that JAX is made of do not fit together"
    message = masked_text(result.summary, context.environ)
    return [Cause("packages", summary, 0, message, True, here, "", [], False)]


def _lack_of_cuda(context: Context) -> Iterator[Evidence]:
    jax, jaxlib = map(context.facts.packages.get, ("jax", "jaxlib"))
    if jax and jaxlib and context.cuda_major is None:
        is_condas = context.stack.is_condas(jaxlib)
        wanted = "jaxlib=*=cuda*" if is_condas else f"jax[cuda12]=={jax.version}"
        command = install_command(context.facts, wanted)
        yield Evidence(f"this JAX has no CUDA plugin. Run `{command}`.", True)


def _flags_in_line(
    sighting: Sighting, context: Context, static: StaticResults
) -> Iterator[Evidence]:
    """Checks the flags that the log line names. They may come from a job script, so the
    variables of this shell need not contain them."""
    if "flags" not in sighting.issue.judged_by:
        return
    jaxlib, already_found = (
        context.facts.jaxlib.or_newest(),
        {f.setting for f in static("flags").findings},
    )
    for name in [
        name for name in _FLAG.findall(sighting.line)[:MAX_FLAGS] if name not in already_found
    ]:
        if LIBTPU_FLAGS in sighting.issue.settings:
            if found := judge_tpu_flag(grammar.tokenize(f"--{name}")[0], context.facts):
                yield Evidence(found.reason, True)
        elif name not in (jaxlib.entries or {}):
            remedy = advice.for_unknown_flag(name, jaxlib).remedy
            yield Evidence(f"{jaxlib} has no flag --{name}; {remedy}", True)
        else:
            yield Evidence(f"{jaxlib} has --{name}; `{PROGRAM} explain {name}` describes it", None)


def _evidence_from_checks(sighting: Sighting, static: StaticResults) -> Iterator[Evidence]:
    for name in sighting.issue.judged_by:
        result = static(name)
        if result.status == SKIP:
            yield Evidence(f"{name} cannot be checked: {result.summary}", None)
        elif result.status == PASS:
            yield Evidence(f"{name} passes: {result.summary}", False)
        for found in result.findings:
            named = found.setting.lower()
            is_named = found.setting in sighting.issue.settings or named in sighting.line.lower()
            is_related = found.code != OF_A_LIBRARY or sighting.issue.is_of_a_package
            if found.code != "no-answer" and is_named and is_related:
                remedy = f". {found.remedy}" if found.remedy and has_details(found) else ""
                # A warning that names no setting may be about something else, so it neither
                # confirms nor rules out the cause.
                yield Evidence(headline(found) + remedy, bool(found.is_error or named) or None)


def _evidence_from_settings(sighting: Sighting, context: Context) -> Iterator[Evidence]:
    issue = sighting.issue
    if issue.exposed:
        triggers = context.in_effect.triggers(issue)
        text = (
            f"it follows from {' and '.join(triggers)}"
            if triggers
            else "no setting or package here triggers it"
        )
        yield Evidence(text, bool(triggers))
    for key in (names.classify(name).key for name in issue.settings):
        if not key.is_flag and key.name in context.environ:
            value = masked(key.name, context.environ[key.name])
            yield Evidence(f"{key.name}={value} ({context.effective.origin_of(key)})", None)
