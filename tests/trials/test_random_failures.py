"""The real search of `bisect`, on simulated programs that do not fail every time."""

import itertools
import random

import pytest

from conda_xla_env.bisection.culprits import find_culprits
from conda_xla_env.trials.program import Exit
from conda_xla_env.trials.runner import Runner
from conda_xla_env.trials.variation import Variation

SEEDS = range(400)


def bisect(fails, count=8, repeat=1, *, must_confirm=True):
    """`fails` gets the numbers of a run's settings. Returns the blamed numbers and the runs."""

    def program(settings, output):
        failed = fails({int(word.text) for word in settings.words})
        return Exit(int(failed), "failed" if failed else None)

    runner = Runner(program, Variation.of({f"NCCL_{n:02}": str(n) for n in range(count)}))
    found = find_culprits(runner, repeat, must_confirm=must_confirm)
    return {int(key.name.removeprefix("NCCL_")) for key in found.culprits}, runner.count


def blamed(seed, rate, rate_with_culprit, count=8, repeat=1):
    """The culprit is the setting with the number `seed % count`."""
    chance = random.Random(seed)

    def fails(numbers):
        return chance.random() < (rate_with_culprit if seed % count in numbers else rate)

    return bisect(fails, count, repeat)[0]


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5, 0.7, 0.9])
@pytest.mark.parametrize(("count", "repeat"), [(1, 1), (8, 1), (8, 3)])
def test_random_failures_blame_a_setting_in_at_most_1_search_of_50(rate, count, repeat):
    assert sum(bool(blamed(seed, rate, rate, count, repeat)) for seed in SEEDS) <= len(SEEDS) / 50


@pytest.mark.parametrize(
    ("rate", "repeat", "least_found"), [(0.5, 1, 0.4), (0.8, 1, 0.7), (0.3, 5, 0.7), (0.5, 5, 0.9)]
)
def test_a_culprit_that_fails_only_sometimes_is_named_alone(rate, repeat, least_found):
    answers = [(blamed(seed, 0, rate, repeat=repeat), {seed % 8}) for seed in SEEDS]
    assert sum(bool(named - culprit) for named, culprit in answers) <= len(SEEDS) / 50
    assert sum(named == culprit for named, culprit in answers) >= least_found * len(SEEDS)


@pytest.mark.parametrize("count", [1, 2, 8, 32])
def test_a_failure_that_returns_every_few_runs_blames_no_setting(count):
    for period in range(2, 9):
        for step in range(period):
            cycle = itertools.cycle(n == step for n in range(period))
            assert bisect(lambda numbers, cycle=cycle: next(cycle), count)[0] == set()


def test_a_steady_culprit_among_32_takes_at_most_12_runs():
    for culprit in range(32):
        named, runs = bisect(lambda numbers, culprit=culprit: culprit in numbers, 32)
        assert named == {culprit}
        assert runs <= 12


def test_steady_culprits_are_confirmed_together_and_beside_a_second_cause():
    assert bisect(lambda numbers: {1, 4, 6} <= numbers)[0] == {1, 4, 6}
    assert bisect(lambda numbers: bool({2, 5} & numbers))[0] == {2}


def test_a_caller_that_tests_the_culprit_itself_pays_for_no_confirmation():
    assert bisect(lambda numbers: 13 in numbers, 32, must_confirm=False) == ({13}, 9)
