"""One environment under its policy, as every command sees it."""

import os
from collections.abc import Mapping, Sequence
from typing import cast

from conda_xla_env import locations
from conda_xla_env.activation.compile import compile_policy
from conda_xla_env.activation.plan import Plan, is_disabled
from conda_xla_env.environment import target
from conda_xla_env.environment.facts import Facts
from conda_xla_env.findings import Finding, Severity
from conda_xla_env.flags import XLA_FLAGS
from conda_xla_env.policy.model import Origin, Policy
from conda_xla_env.policy.resolve import resolve


class Survey:
    """Undoes the inherited state, then plans for the prefix, with no help from the cache."""

    def __init__(
        self,
        prefix: str,
        environ: Mapping[str, str],
        *,
        presets: Sequence[str] = (),
        assume: str | None = None,
        pinned: bool = False,
    ) -> None:
        self.prefix, self.presets = prefix, presets
        self.plan = Plan(environ)
        self.own = dict(self.plan.environ)  # the user's variables, with nothing of ours in them
        self.facts = Facts(prefix, self.own, assume)
        extra = Policy(dict.fromkeys(presets, Origin("--preset")), [], {})
        self.resolution = resolve(self.facts, locations.policy_sources(prefix, self.own), extra)
        self.policy = compile_policy(self.resolution)
        if not is_disabled(environ):
            self.plan.apply(self.policy, prefix, os.uname().nodename, pinned=pinned)
        elif self.resolution.used or presets:
            message = "CONDA_XLA_DISABLE is set, so the policy is not applied; unset it to apply it"
            self.plan.notes.append(("disabled", "warning", message))

    @property
    def findings(self) -> list[Finding]:
        notes = dict.fromkeys(self.policy.notes + self.plan.notes)
        return [Finding(code, cast(Severity, level), text) for code, level, text in notes]

    @property
    def is_valid(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    def variables(self) -> dict[str, str]:
        """The final value of each variable that the policy addresses."""
        settings = [r.choice.setting for r in self.resolution.settings]
        names = [XLA_FLAGS if s.is_flag else s.name for s in settings if s.values is not None]
        names.sort(key=lambda name: name != XLA_FLAGS)
        return {name: self.plan.environ[name] for name in names if name in self.plan.environ}

    def child_environ(self) -> dict[str, str]:
        return target.entered(self.prefix, self.plan.environ)
