"""A reproducer, as the subject of trials."""

from collections.abc import Mapping
from dataclasses import dataclass

from conda_xla_env.doctor import views
from conda_xla_env.doctor.context import Context
from conda_xla_env.doctor.declarations import Reproducer
from conda_xla_env.doctor.result import Result
from conda_xla_env.doctor.scheduler import reproduce
from conda_xla_env.trials.runner import Output


@dataclass
class CheckTrial:
    context: Context
    id: str
    check: Reproducer

    def __call__(self, environ: Mapping[str, str], output: Output) -> Result:
        (result,) = reproduce(self.context.with_environ(environ), {self.id: self.check})
        lines = [f"{result.status}: {result.summary}", *map(" ".join, views.details(result))]
        output("\n".join([*lines, result.log]).encode(errors="replace"))
        return result
