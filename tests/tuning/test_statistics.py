"""The search on simulated costs, and the guards' comparisons."""

import math
import random
import re
from statistics import fmean

import pytest
from support.plans import effective

from conda_xla_env.effective.context import Context
from conda_xla_env.flags import variable_key
from conda_xla_env.trials.program import Exit
from conda_xla_env.trials.variation import Variation
from conda_xla_env.tuning.candidates import Candidate
from conda_xla_env.tuning.estimates import speedup_between
from conda_xla_env.tuning.printed import Printed, quantity
from conda_xla_env.tuning.same_results import PrintedResult, difference
from conda_xla_env.tuning.timed_runs import Method, TimedRuns
from conda_xla_env.tuning.tuner import Tuner


class SimulatedProgram:
    """The machine drifts by about 20% in a search, and one run in twenty takes 1.5 to 3 times as long."""

    settings = Variation([], {})

    def __init__(self, seed, speedups, noise):
        self.seed, self.speedups, self.noise = seed, speedups, noise
        self.chance, self.runs = random.Random(seed), 0

    def __call__(self, settings, output):
        self.runs += 1
        drift = 0.0015 * self.runs + 0.05 * math.sin(self.runs / 12 + self.seed)
        outlier = self.chance.uniform(1.5, 3) if self.chance.random() < 0.05 else 1
        speedup = math.prod(self.speedups[int(word.text)] for word in settings.words)
        return Exit(0, None, math.exp(self.chance.gauss(0, self.noise) + drift) * outlier / speedup)


@pytest.fixture
def search(env, monkeypatch):
    """Runs the real Tuner. The program is simulated, and the checks of the candidates are left out."""
    context = Context.of(effective(env))
    monkeypatch.setattr("conda_xla_env.tuning.tuner.objection_to", lambda *_, **__: "")  # slow

    def search(seed, speedups, noise=0.1):
        program = SimulatedProgram(seed, speedups, noise)
        candidates = [Candidate(variable_key(f"NCCL_{n}"), str(n)) for n in range(len(speedups))]
        tuner = Tuner(context, TimedRuns(program, Method(), logs=""), candidates)
        tuner.guard.what_breaks = lambda changes, deadline: None
        found = tuner.run()
        return [int(change.value) for change in found.changes], found.speedup, program.runs

    return search


def test_twenty_candidates_that_do_nothing_rarely_give_a_gain(search):
    assert sum(bool(search(seed, [1] * 20)[0]) for seed in range(100)) <= 5


def test_one_gain_of_a_fifth_is_found_in_few_runs_and_its_interval_is_honest(search):
    searches = [search(seed, [1.2] + [1] * 19) for seed in range(100)]
    found = [speedup for best, speedup, _ in searches if 0 in best]
    assert len(found) >= 90
    assert fmean(runs for *_, runs in searches) <= 100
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
    assert sum(set(search(seed, speedups, noise)[0]) == winners for seed in range(40)) >= 30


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
