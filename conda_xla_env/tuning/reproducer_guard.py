"""Puts a winning set of changes through the doctor's reproducers."""

import time
from collections.abc import Sequence
from dataclasses import replace

from conda_xla_env.diagnosis.results import Observation
from conda_xla_env.doctor.checks import CHECKS, reproducers_among
from conda_xla_env.doctor.scheduler import reproduce
from conda_xla_env.effective.context import Context
from conda_xla_env.trials.variation import Variation
from conda_xla_env.tuning.candidates import Candidate, as_changes
from conda_xla_env.tuning.timed_runs import BudgetSpentError


class ReproducerGuard:
    def __init__(self, context: Context, settings: Variation) -> None:
        self.context, self.settings = context, settings
        self.failing_anyway: list[str] = []
        self.deadline = 0.0

    def what_breaks(
        self, changes: Sequence[Candidate], deadline: float
    ) -> tuple[Candidate, str] | None:
        """The change that breaks a check, and how. If no change breaks the check alone, the
        change with the smallest gain is blamed."""
        self.deadline = deadline
        # The saved settings apply only to this device, so the checks that compile for an absent
        # card do not matter.
        ids = [n for n, check in reproducers_among([*CHECKS]).items() if not check.is_cardless]
        failed = self._failures(changes, ids)
        usual = self._failures([], [*failed])
        broken = [
            n for n, result in failed.items() if n not in usual or _is_worse(result, usual[n])
        ]
        self.failing_anyway = [name for name in failed if name not in broken]
        if not broken:
            return None
        alone = (c for c in changes[:-1] if set(self._failures([c], broken)) - set(usual))
        reason = f"fails the doctor's {broken[0]}: {failed[broken[0]].summary}"
        return next(alone, changes[-1]), reason

    def _failures(self, changes: Sequence[Candidate], ids: list[str]) -> dict[str, Observation]:
        left = self.deadline - time.monotonic()
        context = replace(self.context, seconds=min(self.context.seconds, left))
        context = context.with_environ(self.settings.changed(as_changes(changes)).environ())
        results = reproduce(context, reproducers_among(ids)) if left > 0 else {}
        failures = {name: result for name, result in results.items() if result.is_bad}
        if ids and (left <= 0 or (failures and time.monotonic() > self.deadline)):
            raise BudgetSpentError
        return failures


def _is_worse(result: Observation, usual: Observation) -> bool:
    cases, usual_cases = ({found.case_id for found in r.findings} for r in (result, usual))
    return result.status != usual.status or not cases <= usual_cases
