"""One whole bisection. It runs with all settings and with none, searches for the culprits, and
then checks for a second cause."""

import math
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from conda_xla_env.bisection.search import Search
from conda_xla_env.flags import SettingKey
from conda_xla_env.trials.runner import Runner


class Bisection(NamedTuple):
    outcome: Literal["found", "never-fails", "always-fails", "interrupted", "out-of-time"]
    # The culprits. If the search ended early, the settings that are not yet ruled out.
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
) -> Bisection:
    """A set of settings passes only if all of `repeat` runs pass. No run starts after the
    deadline. With `among`, only those settings vary, and all others stay in every run."""
    everything, failures = runner.settings.keys if among is None else among, [""]

    def fails(keys: list[SettingKey]) -> bool:
        for _ in range(repeat):
            if time.monotonic() >= deadline:
                raise _OutOfTimeError
            on_trial(len(keys))
            if failure := runner.run(without=set(everything) - set(keys)).failure:
                failures.append(failure)
                return True
        return False

    search = Search(everything, fails)
    try:
        if not fails(everything):
            return Bisection("never-fails", [])
        if not everything or fails([]):
            return Bisection("always-fails", [], failures[-1])
        found = Bisection("found", search.run(), failures[-1])
        rest = [key for key in everything if key not in found.culprits]
        return found._replace(has_second_cause=search.fails(rest))
    except KeyboardInterrupt:
        return Bisection("interrupted", search.suspects + search.needed)
    except _OutOfTimeError:
        is_found = not search.suspects and search.needed
        return Bisection("found" if is_found else "out-of-time", search.suspects + search.needed)
