"""Runs one reproducer under different settings, for bisecting and for testing remedies."""

from dataclasses import dataclass

from conda_xla_env.diagnosis.results import Observation, Result
from conda_xla_env.doctor import views
from conda_xla_env.doctor.declarations import Reproducer
from conda_xla_env.doctor.scheduler import reproduce
from conda_xla_env.effective.context import Context
from conda_xla_env.trials.runner import Output
from conda_xla_env.trials.variation import Variation


@dataclass
class CheckTrial:
    context: Context
    id: str
    check: Reproducer

    def __call__(self, settings: Variation, output: Output) -> Observation:
        context = self.context.with_environ(settings.environ())
        seen = reproduce(context, {self.id: self.check})[self.id]
        details = map(" ".join, views.details(Result(self.id, seen)))
        output(
            "\n".join([f"{seen.status}: {seen.summary}", *details, seen.log]).encode(
                errors="replace"
            )
        )
        return seen
