"""Tells an error that the program caught and printed from the error that ended the program."""

import re
from collections.abc import Sequence

from conda_xla_env.diagnosis.message_search import Sighting
from conda_xla_env.diagnosis.tracebacks import HEADER, exception_in, frames_before

WENT_ON = "The program went on after this error, and another error has ended it."
_CHAINED = re.compile("During handling of the above exception|The above exception was the direct")
# Such an error may only report that a name was not imported, or that another process has failed.
_MAY_FOLLOW = re.compile(
    r"^(Name|UnboundLocal)Error|(Xla|Jax)RuntimeError|NoneType|import|process|worker|child"
    r"|\b(job|rank|trial|task|exit)|fail|connect|pipe|time(d )?out",
    re.IGNORECASE,
)


def was_survived(seen: Sighting, sightings: Sequence[Sighting], *, is_of_a_package: bool) -> bool:
    """In doubt the answer is no, because the earlier error may still be the cause. pytest goes on
    after every failed test, and each of those is a failure."""
    if seen.line.startswith("E ") or _CHAINED.search(seen.after.partition(HEADER)[0]):
        return False
    last = next((one for one in sightings[::-1] if _has_a_traceback(one)), seen)
    # The search gives a repeated error only once, so a later traceback may repeat the earlier one.
    if last is seen or last.line_number < seen.line_number or HEADER in last.after:
        return False
    if last.issue and not last.issue.is_of_a_package:
        return False
    frames = frames_before(last.before, {})
    # A fault of a device or of a job can break any later call of a package.
    is_of_the_own_code = _has_a_traceback(seen) and not frames[-1].library
    if not (is_of_the_own_code or (is_of_a_package and exception_in(seen.line))):
        return False
    is_of_an_import = any(frame.library and frame.is_importing for frame in frames)
    return not (is_of_an_import or _MAY_FOLLOW.search(exception_in(last.line)))


def _has_a_traceback(seen: Sighting) -> bool:
    return bool(exception_in(seen.line) and frames_before(seen.before, {}))
