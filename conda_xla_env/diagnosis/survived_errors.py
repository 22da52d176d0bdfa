"""Tells an error that the program caught and printed from the error that ended the program."""

import re
from collections.abc import Sequence

from conda_xla_env.diagnosis.message_search import Sighting
from conda_xla_env.diagnosis.tracebacks import (
    HEADER,
    IGNORED_ERROR,
    exception_in,
    frames_before,
    hides_frames_of_jax,
    is_ignored,
)

WENT_ON = "This error has not ended the program. Another error has."
_IN_A_HANDLER, _AS_ITS_CAUSE = "During handling of the above", "The above exception was the direct"
_RAISES = re.compile(r"\braise\b|\bexit\(")
# Such an error may only say that a name was not imported, or that a process or a device has failed.
_MAY_FOLLOW = re.compile(
    r"^(Name|UnboundLocal)Error|(Xla|Jax)RuntimeError|NoneType|import|process|worker|child"
    r"|\b(job|rank|trial|task|exit)|fail|connect|pipe|time(d )?out|gpu|cuda|device|\bnan\b",
    re.IGNORECASE,
)


def was_survived(seen: Sighting, last: Sighting | None, *, is_of_a_package: bool) -> bool:
    """In doubt the answer is no, because the earlier error may still be the cause. pytest goes on
    after every failed test, and each of those is a failure. `last` is the log's `fatal_error`."""
    link = seen.after.partition(HEADER)[0]
    if last is None or last is seen or seen.line.startswith("E ") or _AS_ITS_CAUSE in link:
        return False
    if is_ignored(seen.before):
        return True
    if last.line_number < seen.line_number or (last.issue and not last.issue.is_of_a_package):
        return False
    frames, error = frames_before(last.before, {}), exception_in(last.line)
    is_in_own_code = not (frames[-1].library or hides_frames_of_jax(last.after))
    if _IN_A_HANDLER in link:
        is_an_accident = is_in_own_code and not _RAISES.search(frames[-1].code)
        return is_an_accident and not _MAY_FOLLOW.search(error)
    # A fault of a device or of a job can break any later call of a package, or any result.
    if not is_of_a_package:
        return is_in_own_code and not (_MAY_FOLLOW.search(error) or "AssertionError" in error)
    its_own = frames_before(seen.before, {})
    if any(frame.library and frame.is_importing for frame in frames):
        # A package that has failed to import may fail again in other words.
        return bool(its_own) and not any(frame.library not in ("", "jax") for frame in its_own)
    return bool(exception_in(seen.line)) and not _MAY_FOLLOW.search(error)


def fatal_error(sightings: Sequence[Sighting]) -> Sighting | None:
    """The search gives a repeated error only once, so a traceback may come after the last one that
    it has given. The end of the program is then not known."""
    raised = (one for one in sightings[::-1] if exception_in(one.line))
    with_frames = (one for one in raised if frames_before(one.before, {}))
    last = next((one for one in with_frames if not is_ignored(one.before)), None)
    return last if last and HEADER not in IGNORED_ERROR.sub("", last.after) else None
