"""One whole bisection. It runs with all settings and with none, searches for the culprits,
checks for a second cause, and then confirms the culprits."""

import math
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from conda_xla_env.bisection.confirmation import OPENING, Confirmation, opening_after
from conda_xla_env.bisection.search import Search
from conda_xla_env.flags import SettingKey
from conda_xla_env.trials.runner import Runner


class Bisection(NamedTuple):
    outcome: Literal[
        "found", "unconfirmed", "never-fails", "always-fails", "interrupted", "out-of-time"
    ]
    # The culprits. With any other outcome, the settings that are not yet ruled out.
    suspects: list[SettingKey]
    failure: str = ""  # how the last failing run failed
    has_second_cause: bool = False

    @property
    def culprits(self) -> list[SettingKey]:
        return self.suspects if self.outcome == "found" else []


class _OutOfTimeError(Exception):
    pass


def find_culprits(
    runner: Runner[Any],
    repeat: int = 1,
    on_trial: Callable[[int], None] = lambda settings: None,
    deadline: float = math.inf,
    among: list[SettingKey] | None = None,
    *,
    must_confirm: bool = False,
) -> Bisection:
    """A set of settings passes only if all of `repeat` runs pass. No run starts after the
    deadline. With `among`, only those settings vary, and all others stay in every run.

    Without `must_confirm`, a random failure can put the blame on any setting, so the caller must
    test the culprits itself.
    """
    everything, failures = runner.settings.keys if among is None else among, [""]
    runs_since_first_suspect: list[tuple[list[SettingKey], bool]] = []

    def run_fails(keys: list[SettingKey]) -> bool:
        if time.monotonic() >= deadline:
            raise _OutOfTimeError
        on_trial(len(keys))
        if failure := runner.run(without=set(everything) - set(keys)).failure:
            failures.append(failure)
        if search.needed:
            runs_since_first_suspect.append((keys, bool(failure)))
        return bool(failure)

    def fails(keys: list[SettingKey]) -> bool:
        return any(run_fails(keys) for _ in range(repeat))

    search = Search(everything, fails)
    try:
        if not fails(everything):
            return Bisection("never-fails", [])
        if not everything or fails([]):
            return Bisection("always-fails", [], failures[-1])
        suspects, failure = search.run(), failures[-1]
        has_second_cause = search.fails([key for key in everything if key not in suspects])
        if not must_confirm:
            return Bisection("found", suspects, failure, has_second_cause)
        # With --repeat, the user has said that single runs of the search prove little.
        opening = opening_after(suspects, runs_since_first_suspect) if repeat == 1 else OPENING
        confirmation = Confirmation(suspects, run_fails, repeat)
        if not confirmation.run(opening):
            return Bisection("unconfirmed", confirmation.suspects, failures[-1])
        return Bisection("found", confirmation.suspects, failures[-1], has_second_cause)
    except KeyboardInterrupt:
        return Bisection("interrupted", search.suspects + search.needed)
    except _OutOfTimeError:
        is_found = not search.suspects and search.needed and not must_confirm
        return Bisection("found" if is_found else "out-of-time", search.suspects + search.needed)
