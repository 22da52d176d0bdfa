"""Runs the user's command under some changes, and keeps what each run cost and printed."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from conda_xla_env.common.errors import Error
from conda_xla_env.common.masking import masked_text
from conda_xla_env.flags import flag_key
from conda_xla_env.trials.program import Exit, Program
from conda_xla_env.trials.runner import Runner
from conda_xla_env.tuning.candidates import Candidate, as_changes
from conda_xla_env.tuning.printed import Printed, quantity
from conda_xla_env.tuning.same_results import CLOSE_SPREAD, PrintedResult, difference, widest_spread

Changes = tuple[Candidate, ...]
# Without --timeout, a run counts as hung after TIMEOUT_FACTOR times the slowest baseline run, plus
# EXTRA_SECONDS.
TIMEOUT_FACTOR, EXTRA_SECONDS = 5, 5


@dataclass
class Method:
    metric: re.Pattern[str] | None = None  # None means that the wall time is measured
    higher_is_better: bool = False
    results: Sequence[re.Pattern[str]] = ()
    tolerance: float = 0.0
    timeout: float | None = None
    budget: float | None = None


class Rejection(NamedTuple):
    reason: str
    log: str


class BudgetSpentError(Exception):
    pass


class ResultsVaryError(Exception):
    """The baseline's results do not repeat, so they cannot show what a candidate changes."""


class BaselineError(Error):
    code = "baseline-failed"

    def __init__(self, problem: str, remedy: str, last_lines: Sequence[str]) -> None:
        super().__init__(problem, remedy)
        self.last_lines = last_lines


class TimedRuns:
    def __init__(
        self,
        program: Program,
        method: Method,
        logs: str,
    ) -> None:
        self.method, self.program = method, program
        self.runner = Runner(program, program.settings, logs)
        self.start = time.monotonic()
        self.deadline = self.start + (method.budget or math.inf)
        self.before_each: Callable[[Changes], None] = lambda changes: None
        self.rejections: dict[Changes, Rejection] = {}
        self._results: dict[Changes, list[tuple[list[PrintedResult], str]]] = defaultdict(list)
        self._slowest_baseline, self._unit = 0.0, ""
        self._seconds_in_runs = 0.0
        self.result_spread = 0.0  # the widest spread of any result of the baseline

    @property
    def seconds_per_run(self) -> float:
        return self._seconds_in_runs / max(self.runner.count, 1)

    @property
    def has_finished_a_run(self) -> bool:
        return bool(self._results[()])

    def cost(self, candidates: Sequence[Candidate]) -> float | None:
        """Runs the command once, and returns its cost. If the run fails, this adds an entry to
        `rejections` and returns None. A baseline run can raise BaselineError or
        ResultsVaryError."""
        changes, method = tuple(candidates), self.method
        self.before_each(changes)
        usual = self._default_timeout if changes else math.inf
        limit, left = method.timeout or usual, self.deadline - time.monotonic()
        if left <= 0:
            raise BudgetSpentError
        self.program.seconds = min(limit, left)
        printed = Printed(method.metric, method.results)
        start = time.monotonic()
        ended = self.runner.run(changes=as_changes(changes), output=printed.feed)
        self._seconds_in_runs += time.monotonic() - start
        printed.close()
        if ended.failure and time.monotonic() >= self.deadline:
            raise BudgetSpentError
        if why := ended.failure or self._what_is_missing(printed):
            self._reject(changes, why, printed)
            return None
        self._results[changes].append(
            ([*map(PrintedResult.of, printed.results)], self.runner.last_log)
        )
        if not changes:
            self._slowest_baseline = max(self._slowest_baseline, ended.seconds)
            self._require_repeating_results()
        return self._cost_of(ended, printed)

    def survives_a_fatal_flag(self) -> bool:
        """Whether the command passes with an unknown flag, on which XLA would abort. If it
        passes, XLA_FLAGS does not reach XLA, so the flags that were tried had no effect."""
        self.program.seconds = max(
            min(self._default_timeout, self.deadline - time.monotonic()), 0.001
        )
        return not self.runner.run(changes={flag_key("xla_no_such_flag"): "1"}).failure

    @property
    def _default_timeout(self) -> float:
        return round(TIMEOUT_FACTOR * self._slowest_baseline + EXTRA_SECONDS, 1)

    def _what_is_missing(self, printed: Printed) -> str:
        if metric := self.method.metric:
            if printed.metric is None:
                return f"printed nothing that matches --metric {metric.pattern}"
            if not (found := quantity(printed.metric)):
                return (
                    f"printed {printed.metric[:40]!r} as its metric, which is not a number above 0"
                )
            if self._results[()] and found[1] != self._unit:
                return f"printed its metric as {printed.metric[:40]!r}, in another unit"
            self._unit = found[1]
        for pattern, texts in zip(self.method.results, printed.results, strict=True):
            if not texts:
                return f"printed nothing that matches --result {pattern.pattern}"
        return ""

    def _cost_of(self, ended: Exit, printed: Printed) -> float:
        found = quantity(printed.metric or "")
        cost = math.log(found[0] if found else ended.seconds)
        return -cost if self.method.higher_is_better else cost

    def _reject(self, changes: Changes, why: str, printed: Printed) -> None:
        environ, log = self.runner.settings.environ(), self.runner.last_log
        self.rejections[changes] = Rejection(masked_text(why, environ), log)
        if not changes:
            lines = [masked_text(line, environ) for line in printed.last_lines]
            problem = f"with your own settings, the command {self.rejections[changes].reason}"
            ending = f"its last line was {lines[-1]!r}" if lines else "it printed nothing"
            raise BaselineError(problem, f"{ending}, and its log is {log}", lines)

    def _baseline_results(self, index: int) -> list[PrintedResult]:
        return [results[index] for results, _ in self._results[()]]

    def _require_repeating_results(self) -> None:
        for index, pattern in enumerate(self.method.results):
            spread = widest_spread(self._baseline_results(index))
            self.result_spread = max(self.result_spread, spread.size)
            if spread.size > max(CLOSE_SPREAD, self.method.tolerance):
                what = (
                    f"{_name_of(pattern)} was {spread.one} in one run and {spread.other} in another"
                )
                raise ResultsVaryError(masked_text(what, self.runner.settings.environ()))

    def changed_results(self, changes: Changes) -> Rejection | None:
        """Compares the results under `changes` with those of all baseline runs so far."""
        for found, log in self._results[changes]:
            for index, pattern in enumerate(self.method.results):
                baseline, name = self._baseline_results(index), _name_of(pattern)
                if why := difference(found[index], baseline, self.method.tolerance, name):
                    return Rejection(masked_text(why), log)
        return None


def _name_of(pattern: re.Pattern[str]) -> str:
    return re.split(r"[(\[\\]", pattern.pattern)[0].strip("^ =:") or "a result"
