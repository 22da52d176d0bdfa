"""Finds a release of jax that cures a fault, when the newest release fails in another way."""

from collections.abc import Callable

from conda_xla_env.environment.stack import Stack
from conda_xla_env.flags import api_history
from conda_xla_env.rehearsal.day_search import Outcome

MOST_LATER_RUNS = 5


def later_releases(stack: Stack) -> list[str]:
    """The releases of jax after the installed one that have wheels, with the earliest first."""
    later = api_history.releases_after("jax", stack.installed["jax"].version)
    return [
        *dict.fromkeys(api_history.first_installable("jax", r.version, stack.python) for r in later)
    ]


def search_between(versions: list[str], outcome_with: Callable[[str], Outcome]) -> None:
    """The releases with today's failure come first, then any that pass, and then those that fail
    in another way. `outcome_with` keeps what it finds."""
    for _ in range(MOST_LATER_RUNS):
        middle = len(versions) // 2
        if not versions or (outcome := outcome_with(versions[middle])) is Outcome.CURED:
            return
        versions = versions[middle + 1 :] if outcome is Outcome.SAME_FAILURE else versions[:middle]
