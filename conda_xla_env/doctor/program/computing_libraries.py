"""The libraries that have computed with JAX in the program.

A wrong number or a hang has no frame of the library that caused it, so these are the suspects.
"""

from conda_xla_env.diagnosis.package_changes import Change
from conda_xla_env.diagnosis.suspects import other_releases
from conda_xla_env.doctor.program.recording import Recording
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.provenance import owner_of

MOST_TRIED = 2


def computing_libraries(recording: Recording, context: Context) -> list[Package]:
    """The library that had JAX compile last is first."""
    stack = context.stack
    paths = (line.partition("-packages/")[2] for line in reversed(recording.library_lines))
    folders = dict.fromkeys(
        "/".join(path.rpartition(":")[0].split("/")[:2]) for path in paths if path
    )
    owners = dict.fromkeys(owner_of(folder, stack.installed) for folder in folders)
    return [owner for owner in owners if owner and owner.name not in stack.core]


def changes_of(libraries: list[Package], context: Context) -> tuple[Change, ...]:
    return tuple(
        change for one in libraries[:MOST_TRIED] for change in other_releases(one, context)
    )
