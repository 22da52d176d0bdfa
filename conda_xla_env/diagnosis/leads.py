"""What can still be said of a failure whose cause is not known."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from conda_xla_env.common.masking import masked_text
from conda_xla_env.diagnosis.evidence import OLD_RELEASE, StaticResults
from conda_xla_env.diagnosis.log_origin import other_release_in_words
from conda_xla_env.diagnosis.message_search import Sighting
from conda_xla_env.diagnosis.results import PASS
from conda_xla_env.diagnosis.suspects import is_own_assertion, suspicion_of
from conda_xla_env.diagnosis.tracebacks import (
    BEFORE_TRANSFORMATION,
    Frame,
    exception_in,
    frames_after,
    frames_before,
    hides_frames_of_jax,
    is_ignored,
)
from conda_xla_env.effective.context import Context

CHECKS = ("flags", "versions", "driver", "libraries", "memory", "known-issues", "co-tenants")
MAX_ERROR, MAX_FINDINGS = 200, 5
ONLY_A_LEAD = "No cause is confirmed, so this is only a lead. "
_ASSERTION = re.compile(r"^ +assert\b.*", re.MULTILINE)
_OF_A_CALLBACK = re.compile(r"RuntimeError: .*(CpuCallback error|calling callback)")
_OF_XLA = re.compile(r"[\w.]*(Xla|Jax)RuntimeError")


class Lead(NamedTuple):
    error: str
    frames: str  # what they show, in words
    changes: tuple[tuple[str, ...], ...]  # of packages, which only a run of the program can judge
    is_outside_jax: bool  # the error was raised by the user's code or by a library
    has_a_package: bool  # the code of a package took part, so its release may matter
    is_of_a_test: bool  # an assertion of the user has failed


def lead_from_frames(sightings: Sequence[Sighting], context: Context) -> Lead | None:
    """The last exception of a log is usually the one that ended the program."""
    unlisted = [seen for seen in sightings if seen.issue is None]
    if not unlisted:
        return None
    unlisted = [seen for seen in unlisted if not _is_ignored_or_repeated(seen)] or unlisted
    seen = next((s for s in unlisted[::-1] if frames_in_words(s, context)), unlisted[-1])
    seen = _source_of_the_operation(seen, unlisted, context)
    words = frames_in_words(seen, context)
    frames = frames_before(seen.before, context.stack.installed)
    error = exception_in(seen.line)
    if error == "AssertionError" and frames and (failed := _ASSERTION.search(frames[-1].code)):
        error += f", from `{failed[0].strip()}`"  # it has no message, so only its code says why
    elif error.endswith(":"):  # the message goes on in the next line
        error += " " + seen.after.strip().partition("\n")[0]
    error = masked_text(error.strip(), context.environ)[:MAX_ERROR]
    changes: tuple[tuple[str, ...], ...] = ()
    has_a_package = any(frame.package for frame in frames) or hides_frames_of_jax(seen.after)
    if suspicion := suspicion_of(frames, seen, context):
        words, changes = f"{words} {suspicion.in_words(context)}", suspicion.changes
    is_outside_jax = bool(frames) and frames[-1].library not in context.stack.core
    words = masked_text(f"{words} {other_release_in_words(frames)}".strip(), context.environ)
    quoted, is_of_a_test = f"Line {seen.line_number} has {error}", is_own_assertion(error, frames)
    return Lead(quoted, words, changes, is_outside_jax, has_a_package, is_of_a_test)


def _is_ignored_or_repeated(seen: Sighting) -> bool:
    """XLA repeats the error of a callback, which JAX has already logged with its own frames."""
    return is_ignored(seen.before) or bool(_OF_A_CALLBACK.search(seen.line))


def _source_of_the_operation(
    seen: Sighting, unlisted: Sequence[Sighting], context: Context
) -> Sighting:
    """If JAX fails while it transforms an operation, the last traceback may end at the user's call
    of grad or vmap. JAX then also prints the frames that made the operation."""
    frames, error = frames_before(seen.before, context.stack.installed), exception_in(seen.line)
    if frames and frames[-1].library not in ("", "jax"):
        return seen
    sources = (one for one in unlisted[::-1] if BEFORE_TRANSFORMATION in one.line)
    return next((one for one in sources if exception_in(one.line) == error), seen)


def leads_from_checks(context: Context, static: StaticResults) -> list[str]:
    results = {name: static(name) for name in CHECKS}
    findings = [(name, found) for name, result in results.items() for found in result.findings]
    findings = [row for row in findings if row[1].kind != OLD_RELEASE]
    findings.sort(key=lambda row: not row[1].is_error)
    leads = [f"The check {name} found: {found.message}" for name, found in findings]
    if passed := [
        name for name, result in results.items() if result.status == PASS and not result.is_partial
    ]:
        leads[MAX_FINDINGS:] = [f"These checks found nothing: {', '.join(passed)}."]
    return [masked_text(lead, context.environ) for lead in leads[: MAX_FINDINGS + 1]]


def frames_in_words(seen: Sighting, context: Context) -> str:
    """Says where the error arose, which package called that code, and the user's last line."""
    installed = context.stack.installed
    is_raised = bool(exception_in(seen.line))
    frames = (
        frames_before(seen.before, installed) if is_raised else frames_after(seen.after, installed)
    )
    if not frames:
        return ""
    if frames[-1].library not in ("jax", "jaxlib") and _OF_XLA.match(exception_in(seen.line)):
        return place_in_words("XLA raised it during a call", frames)
    if BEFORE_TRANSFORMATION in seen.line:
        return place_in_words("JAX raised it while it transformed an operation made", frames)
    text = place_in_words("It is raised" if is_raised else "The process was", frames)
    if frames[-1].library != "jax" and hides_frames_of_jax(seen.before + seen.after):
        text += " JAX has hidden its own frames, so the error may come from below these frames."
    return text


def place_in_words(subject: str, frames: Sequence[Frame]) -> str:
    last = frames[-1]
    function = f" in {last.function}" if last.function not in ("", "<module>") else ""
    text = f"{subject} in {last.owner}, at {last.place}{function}"
    if not last.library:
        return f"{text}."
    caller = next((frame for frame in frames[::-1] if frame.library != last.library), None)
    own = next((frame for frame in frames[::-1] if not frame.library), None)
    if caller and caller.library:
        text += f", which {caller.owner} called at {caller.place}"
    return f"{text}." + (f" The last line of your own code is {own.place}." if own else "")
