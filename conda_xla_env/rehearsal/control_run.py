"""A trial that passes shows a cure only if the program does not also pass without the change, and
does not fail with the change at another time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import islice

from conda_xla_env.diagnosis.results import Observation, Result, TriedChange
from conda_xla_env.rehearsal.trial_verdict import (
    RUNS_THE_PROGRAM,
    is_the_same_failure,
    problem_of,
    why_not_cured,
)

# A program that fails at the rate p fails twice and then passes all these runs with the chance
# p**2 * (1 - p)**4, which is at most 1 in 45.
REPEATS = 4
AT_RANDOM = (
    "The fault went away in one run, and came back in another run with the same change. So it "
    "comes at random, and no trial could show a cure. Give the program a fixed seed, or make it "
    "repeat the step that fails until the failure is certain."
)
START_AFRESH = (
    "Give --fix a command that starts afresh, such as a script that first removes the checkpoints "
    "and outputs of an earlier run. Input must come from a file, and not from a pipe."
)


def with_a_control_run(result: Result, run_unchanged: Callable[[], Observation]) -> Result:
    if result.id != RUNS_THE_PROGRAM or not result.is_worth_trials:
        return result
    first, second = result.observed, run_unchanged()
    if not why_not_cured(result.id, first, second):
        not_tried = (
            "A second run with no change did not have the fault, so no trial could show a cure. "
            "The program keeps something from run to run, or the fault comes at random. "
            + START_AFRESH
        )
        diagnosed = replace(result.diagnosed, is_unrepeatable=True, not_tried=not_tried)
        return result._replace(diagnosed=diagnosed)
    if first.ending and not is_the_same_failure(first, second):
        note = (
            f"A second run with no change ended in another way: {problem_of(second)}. That may "
            f"hide a cure from the trials. {START_AFRESH}"
        )
        return result._replace(observed=replace(first, notes=[*first.notes, note]))
    return result


def fault_returns(today: Result, runs_with_the_cure: Iterable[Observation]) -> bool:
    """A cause that the environment confirms is no matter of chance. Another failure does not count,
    because a program that has once ended well may refuse to overwrite its output."""
    if today.id != RUNS_THE_PROGRAM or today.diagnosed.has_a_confirmed_cause:
        return False
    return any(
        why_not_cured(today.id, today.observed, run) and is_the_same_failure(today.observed, run)
        for run in islice(runs_with_the_cure, REPEATS)
    )


def without_cures(result: Result, tried: Sequence[TriedChange]) -> Result:
    """For a fault that has returned. What the search by date has found is chance too."""
    rejection = "the program passed once, and then failed as it does today"
    tried = [TriedChange(one.requirements, one.rejection or rejection) for one in tried]
    diagnosed = replace(
        result.diagnosed, tried=tried, by_date="", is_unrepeatable=True, not_tried=AT_RANDOM
    )
    return result._replace(diagnosed=diagnosed)
