"""The search on simulated costs, and the guards' comparisons."""

import math
import random
import re
from statistics import fmean

import pytest
from support import simulated_tuning
from support.plans import effective

from conda_xla_env.effective.context import Context
from conda_xla_env.tuning.estimates import speedup_between
from conda_xla_env.tuning.printed import Printed, quantity
from conda_xla_env.tuning.same_results import PrintedResult, difference, widest_spread


@pytest.fixture
def search(env):
    context = Context.of(effective(env))

    def search(seed, speedups, noise=0.1, machine=None, **options):
        program = simulated_tuning.SimulatedProgram(seed, speedups, noise, machine)
        return simulated_tuning.search(context, program, **options)

    return search


def doubling_speed(seed):
    """The machine becomes twice as fast, somewhere between run 5 and run 44."""
    return lambda number: 2 if number < 5 + seed % 40 else 1


def cycling_speed(seed, period):
    """Some steps of the cycle take 30% longer than the other steps."""
    chance = random.Random(-seed)
    slow = chance.sample(range(period), chance.randint(1, period - 1))
    return lambda number: 1.3 if number % period in slow else 1


def test_twenty_candidates_that_do_nothing_rarely_give_a_gain(search):
    assert sum(bool(search(seed, [1] * 20).winners) for seed in range(100)) <= 5


def test_one_gain_of_a_fifth_is_found_in_few_runs_and_its_interval_is_honest(search):
    searches = [search(seed, [1.2] + [1] * 19) for seed in range(100)]
    found = [one.found.speedup for one in searches if 0 in one.winners]
    assert len(found) >= 90
    assert fmean(one.count for one in searches) <= 100
    assert sum(speedup.low <= 1.2 <= speedup.high for speedup in found) >= 0.9 * len(found)


@pytest.mark.parametrize(
    ("speedups", "noise", "winners"),
    [
        ([1.1], 0.03, {0}),
        ([1.03, 1, 1], 0, {0}),
        ([1.3] * 10, 0.03, set(range(10))),  # so that none can stand in for the baseline
        ([2.3, 1.13, 0.5, 0.5, 0.7, 0.9, 0.9, 1, 1, 1], 0.03, {0, 1}),
        ([0.8] * 8 + [1, 1], 0.03, set()),
    ],
)
def test_other_lists(search, speedups, noise, winners):
    assert sum(search(seed, speedups, noise).winners == winners for seed in range(40)) >= 30


def test_a_machine_that_gets_faster_costs_few_more_runs_and_gives_no_gain(search):
    searches = [search(seed, [1] * 12, 0.02, doubling_speed(seed)) for seed in range(80)]
    assert max(one.count for one in searches) <= 180
    assert sum(bool(one.found.changes) for one in searches) <= 3


def test_on_a_machine_that_gets_faster_no_idle_candidate_joins_the_real_winner(search):
    searches = [search(seed, [1.2] + [1] * 11, 0.02, doubling_speed(seed)) for seed in range(80)]
    assert sum(one.winners == {0} for one in searches) >= 70


def test_the_runs_have_a_limit_even_if_the_doctor_refuses_each_winner_in_turn(env):
    program = simulated_tuning.SimulatedProgram(0, [1.3] * 10, 0.02)
    refused = simulated_tuning.search(
        Context.of(effective(env)), program, what_breaks=lambda changes, _: (changes[0], "fails")
    )
    assert (refused.found.ending, refused.winners) == ("run-limit", set())
    assert refused.count <= 140 + 20 * 10


@pytest.mark.parametrize("period", range(2, 9))
def test_a_speed_that_cycles_rarely_gives_a_gain(search, period):
    searches = [
        search(seed, [1] * count, 0.02, cycling_speed(seed, period))
        for seed in range(20)
        for count in (1, 3, 12)
    ]
    assert sum(bool(one.winners) for one in searches) <= 3


def test_one_very_slow_run_rarely_makes_a_candidate_slower(search):
    verdicts = [v for seed in range(40) for v in search(seed, [1] * 20).found.verdicts.values()]
    assert sum(verdict.kind == "slower" for verdict in verdicts) <= len(verdicts) / 50


def test_a_budget_for_four_runs_ends_after_one_and_names_a_budget_that_is_enough(search):
    program = (0, [1.2] + [1] * 11, 0.02, lambda number: 60)
    short = search(*program, budget=270)
    assert (short.count, short.found.ending, short.found.is_confirmed) == (1, "budget", False)
    assert {verdict.kind for verdict in short.found.verdicts.values()} == {"undecided"}
    whole = search(*program, budget=short.found.seconds_needed)
    assert (whole.found.ending, whole.winners) == ("finished", {0})


@pytest.mark.parametrize(("budget", "warnings"), [(1200, [5235]), (6000, []), (None, [])])
def test_a_tight_budget_gets_a_warning_and_the_search_goes_on(search, budget, warnings):
    said = []
    done = search(0, [1] * 12, 0, lambda number: 60, budget=budget, on_small_budget=said.append)
    assert said == warnings
    assert done.count >= 20


def test_the_interval_is_mann_and_whitneys():
    """For nine of each, the tables give 17 as the critical U."""
    before, after = [n * 9 / 100 for n in range(9)], [-n / 100 for n in range(9)]
    assert [round(100 * math.log(x)) for x in speedup_between(before, after)] == [40, 17, 63]


@pytest.mark.parametrize(
    ("baseline", "found", "tolerance", "words"),
    [
        (["4.3e-06"], "0.00014", 0, "changes loss from 4.3e-06 to 0.00014"),
        (["0.50,"], "5e-1,", 0, ""),
        (["1.0"], "1.001", 0, "by 1.0e-03"),
        (["1.0"], "1.001", 0.002, ""),
        (["1.00", "1.02"], "1.03", 0, ""),
        (["1.00", "1.02"], "1.2", 0, "to 1.2"),
        (["1.0", "2.0"], "3.3", 0.5, "to 3.3"),
        (["1.0"], "nan", 1e6, "to nan"),
        (["NaN"], "1.0", 1e6, "from NaN"),
        (["nan"], "nan", 0, ""),
        (["inf"], "-inf", 1e6, "to -inf"),
        (["0"], "1e-30", 0.1, "to 1e-30"),
        (["[1. 2. 3.]"], "[1.  2.5 3. ]", 0, "to 2.5"),
        (["1 2"], "1", 0, "prints 1 numbers for loss, not 2"),
        (["3e5f"], "3e6f", 1, "to 3e6f"),
        (["9007199254740993"], "9007199254740992", 0, "changes loss"),
    ],
)
def test_results(baseline, found, tolerance, words):
    said = difference(
        PrintedResult.of([found]),
        [PrintedResult.of([text]) for text in baseline],
        tolerance,
        "loss",
    )
    assert words in said
    assert bool(words) == bool(said)


@pytest.mark.parametrize(
    ("baseline", "size"),
    [
        (["0.5", "5e-1"], 0),
        (["0", "-0.0"], 0),
        (["nan", "NaN", "-nan"], 0),
        (["7 1.0", "7 0.9", "7 0.8"], 0.2),
        (["-1", "1"], 2),
        (["1.0", "nan"], math.inf),
        (["inf", "-inf"], math.inf),
        (["3e5f", "3e6f"], math.inf),
        (["1 2", "1"], math.inf),
    ],
)
def test_the_spread_of_a_baseline(baseline, size):
    assert widest_spread([PrintedResult.of([text]) for text in baseline]).size == pytest.approx(
        size
    )


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("12.5ms,", (12.5, "ms")),
        ("1,234.5", (1234.5, "")),
        ("1e-3", (0.001, "")),
        ("7.", (7, "")),
        ("3 it/s", (3, "it/s")),
    ]
    + [(text, None) for text in ("12,5", "nan", "inf", "0", "-1", "", "1m30s", "1e999")],
)
def test_a_metric(text, read):
    assert quantity(text) == read


def test_output_in_pieces_with_colours_and_progress_lines():
    printed = Printed(re.compile(r"ms (\S+)$"), [re.compile(r"loss=(\S+)")])
    for byte in b"\xff ms 900\rloss=1 ms 12\r\nloss=\x1b[1m2\x1b[0m ms 11":
        printed.feed(bytes([byte]))
    printed.close()
    assert (printed.metric, [*printed.results[0]]) == ("11", ["1", "2"])
