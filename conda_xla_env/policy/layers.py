"""Folds the layers, their presets and their rules into one winner for each setting."""

from typing import NamedTuple

from conda_xla_env import locations
from conda_xla_env.environment.facts import Facts
from conda_xla_env.findings import Finding, nearest
from conda_xla_env.locations import Source
from conda_xla_env.policy import conditions, document, load
from conda_xla_env.policy.model import Origin, Policy, PolicyError, Setting


class Choice(NamedTuple):
    setting: Setting
    overrode: tuple[Setting, ...] = ()
    enforced_at: Origin | None = None


class Layers:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.choices: dict[str, Choice] = {}
        self.blocked: list[tuple[Setting, Choice]] = []  # what an enforced setting beat
        self.findings: list[Finding] = []
        self._mentioned: set[str] = set()

    def add_file(self, layer: str, path: str, content: bytes | str) -> None:
        try:
            if isinstance(content, str):
                raise PolicyError(Origin(path), content)
            policy = load.load(path, document.decode(path, content).content)
        except PolicyError as error:
            self.findings.append(Finding(error.code, "error", str(error)))
        else:
            self.add(layer, policy)

    def add(self, layer: str, policy: Policy) -> None:
        for preset, origin in policy.presets.items():
            self._add_rules(load.load_preset(preset), layer=layer, preset=preset, origin=origin)
        self._add_rules(policy, layer=layer)
        for name, origin in policy.enforce.items():
            key = load.identity(name)
            if key in self.choices:
                choice = self.choices[key]
                self.choices[key] = choice._replace(enforced_at=choice.enforced_at or origin)
            elif key not in self._mentioned:
                close = nearest(name, self._mentioned)
                way_out = f"did you mean {close}?" if close else "give it a value in this file"
                message = f"{origin}: {name} is enforced but never set; {way_out}"
                self.findings.append(Finding("nothing-enforced", "warning", message))

    def _add_rules(self, policy: Policy, **provenance: str | Origin) -> None:
        for rule in policy.rules:
            self._mentioned.update(load.identity(setting.name) for setting in rule.settings)
            if conditions.hold(rule.when, self.facts):
                for setting in rule.settings:
                    self._choose(setting._replace(**provenance))  # type: ignore[arg-type]

    def _choose(self, setting: Setting) -> None:
        key = load.identity(setting.name)
        earlier = self.choices.get(key)
        if earlier is None:
            self.choices[key] = Choice(setting)
        elif earlier.enforced_at:
            self.blocked.append((setting, earlier))
        else:
            self.choices[key] = Choice(setting, (*earlier.overrode, earlier.setting))


def applicable(sources: list[Source], facts: Facts) -> list[Source]:
    """Site and user layers skip an environment with no stake in JAX, such as a plain base."""
    own = (locations.PACKAGES, locations.ENVIRONMENT)
    present = [source for source in sources if source[2] is not None]
    if any(layer in own for layer, _, _ in present) or facts.version("jaxlib"):
        return present
    return [source for source in present if source[0] == locations.JOB]
