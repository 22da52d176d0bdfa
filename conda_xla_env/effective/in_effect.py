"""The values that XLA and JAX end up with, and the known issues that those values trigger."""

import re
from collections.abc import Mapping
from functools import cached_property

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import in_range
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.flags import XLA_FLAGS, SettingKey, values
from conda_xla_env.flags.fold import final_value
from conda_xla_env.flags.grammar import inlined
from conda_xla_env.flags.issues import CONFLICTS, Issue, known_issues
from conda_xla_env.policy import conditions, names


class InEffect:
    def __init__(self, effective: EffectivePolicy, environ: Mapping[str, str]) -> None:
        self.effective, self.facts, self.environ = effective, effective.facts, environ

    @cached_property
    def flags_text(self) -> str:
        return inlined(self.environ.get(XLA_FLAGS, ""))

    def value_of(self, key: SettingKey) -> str | None:
        """The value of the setting, in lower case."""
        if key.is_flag:
            return final_value(key.name, self.flags_text, self.facts.jaxlib.or_newest())
        return self.environ[key.name].lower() if key.name in self.environ else None

    def is_on(self, key: SettingKey) -> bool:
        return values.respell(values.SWITCH, self.value_of(key) or "") == "true"

    def triggers(self, issue: Issue) -> list[str]:
        """The settings (with origins) and packages that trigger the issue. Empty if none do."""
        for exposure in issue.exposed:
            if not all(self._first_match(*item) for item in exposure.settings.items()):
                continue
            when = {n: (conditions.READERS.get(n, str)(text),) for n, text in exposure.when.items()}
            versions = {name: self.facts.version(name) for name in exposure.packages}
            if (
                not (exposure.unless_equal and self._are_equal(exposure.settings))
                and all(in_range(versions[name], text) for name, text in exposure.packages.items())
                and not any(self._first_match(*item) for item in exposure.unless.items())
                and conditions.hold(when, self.facts)
            ):
                found = [self._first_match(*item) for item in exposure.settings.items()]
                found += [f"{name} {version}" for name, version in versions.items()]
                return found or [conditions.describe(when) or "the defaults"]
        return []

    def _are_equal(self, settings: Mapping[str, str]) -> bool:
        return len({self.value_of(names.classify(name).key) for name in settings}) == 1

    def _first_match(self, alternatives: str, pattern: str) -> str:
        for key in (names.classify(name).key for name in alternatives.split(" or ")):
            if (value := self.value_of(key)) is not None and re.fullmatch(pattern, value):
                written = value if key.is_flag else self.environ[key.name]
                return f"{key.name}={written} ({self.effective.origin_of(key)})"
        return ""

    def conflicts(self) -> list[Finding]:
        return [
            Finding(
                "cancelled",
                "warning",
                f"{issue.summary}, with {' and '.join(triggers)}",
                issue.remedy,
                issue.settings[0],
            )
            for issue in known_issues(CONFLICTS)
            if (triggers := self.triggers(issue))
        ]
