"""The real Tuner on a simulated program and a simulated clock."""

import math
import random
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from conda_xla_env.flags import variable_key
from conda_xla_env.trials.program import Exit
from conda_xla_env.trials.variation import Variation
from conda_xla_env.tuning.candidates import Candidate
from conda_xla_env.tuning.timed_runs import Method, TimedRuns
from conda_xla_env.tuning.tuner import Tuner, Tuning


class SimulatedProgram:
    """`machine` gives the seconds of each run, by its number, before noise and settings act.

    By default the machine drifts by about 20% in a search, and one run in twenty takes 1.5 to 3
    times as long.
    """

    settings = Variation([], {})

    def __init__(self, seed, speedups, noise=0.1, machine=None):
        self.seed, self.speedups, self.noise = seed, speedups, noise
        self.machine = machine or self._drifting_machine
        self.chance, self.runs, self.clock = random.Random(seed), 0, 0.0
        self.seconds = math.inf  # the time limit, which TimedRuns sets before each run

    def _drifting_machine(self, number):
        outlier = self.chance.uniform(1.5, 3) if self.chance.random() < 0.05 else 1
        return math.exp(0.0015 * number + 0.05 * math.sin(number / 12 + self.seed)) * outlier

    def __call__(self, settings, output):
        self.runs += 1
        speedup = math.prod(self.speedups[int(word.text)] for word in settings.words)
        seconds = self.machine(self.runs) * math.exp(self.chance.gauss(0, self.noise)) / speedup
        self.clock += min(seconds, self.seconds)
        return Exit(0, "ran too long" if seconds > self.seconds else None, seconds)


class Search(NamedTuple):
    found: Tuning
    runs: TimedRuns

    @property
    def winners(self):
        """The numbers of the candidates that were confirmed."""
        return {int(change.value) for change in self.found.changes if self.found.is_confirmed}

    @property
    def count(self):
        return self.runs.runner.count


def search(context, program, budget=None, what_breaks=lambda changes, deadline: None, **callbacks):
    """The checks of the candidates and of the winners are left out, because they are slow."""
    clock = SimpleNamespace(monotonic=lambda: program.clock)
    candidates = [
        Candidate(variable_key(f"NCCL_{n}"), str(n)) for n in range(len(program.speedups))
    ]
    with (
        patch("conda_xla_env.tuning.tuner.objection_to", lambda *_, **__: ""),
        patch("conda_xla_env.tuning.tuner.time", clock),
        patch("conda_xla_env.tuning.timed_runs.time", clock),
    ):
        runs = TimedRuns(program, Method(budget=budget), logs="")
        tuner = Tuner(context, runs, candidates)
        tuner.guard.what_breaks = what_breaks
        return Search(tuner.run(**callbacks), runs)
