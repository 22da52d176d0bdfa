"""The environment under examination, with the facts that several checks need."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from conda_xla_env.environment import packages
from conda_xla_env.environment.gpus import Gpu
from conda_xla_env.flags import XLA_FLAGS, values
from conda_xla_env.flags.fold import effective
from conda_xla_env.flags.grammar import inlined
from conda_xla_env.flags.issues import Issue
from conda_xla_env.lint.environment import judge
from conda_xla_env.policy import conditions
from conda_xla_env.survey import Survey

CHECK_SECONDS = 120.0
COMMAND_BUFFERS = "xla_gpu_enable_command_buffer"


@dataclass
class Patient:
    survey: Survey
    require_gpu: bool = False
    seconds: float = CHECK_SECONDS

    def __post_init__(self) -> None:
        self.facts = self.survey.facts
        self.environ = self.survey.child_environ()
        self.gpus: list[Gpu] = self.facts.driver.gpus if self.facts.driver else []

    def with_environ(self, environ: Mapping[str, str]) -> "Patient":
        changed = replace(self)
        changed.environ = dict(environ)
        return changed

    def value_of(self, name: str) -> str | None:
        """What XLA or JAX ends up with, in lower case."""
        if not name.isupper():
            return effective(name, self.flags_text, judge(self.facts.jaxlib))
        return self.environ[name].lower() if name in self.environ else None

    def is_on(self, name: str) -> bool:
        return values.respell(values.SWITCH, self.value_of(name) or "") == "true"

    def origin_of(self, name: str) -> str:
        plan = self.survey.plan
        if name in plan.words and name not in plan.yielded:
            return next(
                origin for known, _, _, origin, _ in self.survey.policy.items if known == name
            )
        is_set = name in self.environ if name.isupper() else f"--{name}" in self.flags_text
        return f"your own {name if name.isupper() else XLA_FLAGS}" if is_set else "the default"

    def triggers(self, issue: Issue) -> list[str]:
        """The settings that expose it to the issue, each with its origin. Empty if it is not."""
        when = {name: (conditions.READERS[name](wanted),) for name, wanted in issue.when.items()}
        found = {name: self.value_of(name) for name in issue.trigger}
        holds = all(v is not None and re.fullmatch(issue.trigger[n], v) for n, v in found.items())
        if not holds or not conditions.hold(when, self.facts):
            return []
        return [f"{name}={value} ({self.origin_of(name)})" for name, value in found.items()]

    @cached_property
    def flags_text(self) -> str:
        return inlined(self.environ.get(XLA_FLAGS, ""))

    @property
    def has_dali(self) -> bool:
        return any(name.startswith("nvidia-dali") for name in self.facts.packages)

    @property
    def uses_graphs(self) -> bool:
        text = self.flags_text
        level_0_is_last = text.rfind("--xla_gpu_graph_level=0") > text.rfind(f"--{COMMAND_BUFFERS}")
        return self.value_of(COMMAND_BUFFERS) != "" and not level_0_is_last

    @property
    def wants_cpu(self) -> bool:
        chosen = self.environ.get("JAX_PLATFORMS") or self.environ.get("JAX_PLATFORM_NAME", "")
        return chosen.split(",")[0].lower() == "cpu"

    @cached_property
    def plugins(self) -> list[packages.Package]:
        pattern = re.compile(r"jax-(cuda|rocm)\d*-(plugin|pjrt)")
        return [package for name, package in self.facts.packages.items() if pattern.fullmatch(name)]

    @cached_property
    def cuda_major(self) -> int | None:
        """Of the CUDA that JAX was built for here, or None for a build with no CUDA."""
        names = [plugin.name for plugin in self.plugins]
        record = packages.conda_packages(self.facts.prefix).get("jaxlib")
        names += [record.metadata.rpartition("/")[2]] if record else []
        majors = [int(found[1]) for name in names if (found := re.search(r"-cuda(\d\d)", name))]
        return max(majors, default=None)
