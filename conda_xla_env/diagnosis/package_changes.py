"""Changes of packages that may cure a fault, as data for `--fix` and as a remedy in words."""

from collections.abc import Iterable, Sequence

from conda_xla_env.common.findings import Finding
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.installers import install_command, note_on_older_pythons

Change = tuple[str, ...]  # requirements that are installed together
MOST_OFFERED = 2  # `--fix` tries every change, but a remedy in words names only the first ones


def untried_remedy(facts: Facts, changes: Sequence[Sequence[str]]) -> str:
    commands = (f"`{install_command(facts, *change)}`" for change in changes[:MOST_OFFERED])
    return f"Run {', or else '.join(commands)} (not tried). {note_on_older_pythons(facts)}".strip()


def with_changes(found: Finding, facts: Facts, changes: Iterable[Sequence[str]]) -> Finding:
    """Each change is a group of requirements, with the smallest change first. The commands come
    before the remedy that the finding already has."""
    distinct = tuple(dict.fromkeys(map(tuple, changes)))
    if not distinct:
        return found
    remedy = f"{untried_remedy(facts, distinct)} {found.remedy}".strip()
    return found._replace(remedy=remedy, changes=distinct)
