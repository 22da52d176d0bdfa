"""Folds the layers, their presets and their rules into one winner for each setting."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from conda_xla_env.common import locations
from conda_xla_env.common.findings import Finding
from conda_xla_env.common.locations import Source
from conda_xla_env.common.spelling import nearest
from conda_xla_env.common.wildcards import Question
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import LIBTPU_FLAGS, SettingKey, Spec, flag_key, variable_key
from conda_xla_env.flags.grammar import tokenize, without
from conda_xla_env.flags.values import respell
from conda_xla_env.policy import conditions, document, load
from conda_xla_env.policy.model import Origin, Policy, PolicyError, Rule, Setting, Value
from conda_xla_env.policy.printed_commands import command_for

# `check` resolves the same files once for each profile.
_load_once = functools.lru_cache(maxsize=32)(load.load)


class Choice(NamedTuple):
    setting: Setting
    overrode: tuple[Setting, ...] = ()
    enforced_at: Origin | None = None
    # The earlier settings whose values stay in front of this setting's.
    adds_to: tuple[Setting, ...] = ()

    @property
    def values(self) -> tuple[Value, ...] | None:
        if not self.adds_to:
            return self.setting.values
        parts = (*self.adds_to, self.setting)
        return tuple({value.text: value for part in parts for value in part.values or ()}.values())


class Layers:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.choices: dict[SettingKey, Choice] = {}
        # Each setting that lost to an enforced setting, with the winner.
        self.blocked: list[tuple[Setting, Choice]] = []
        self.findings: list[Finding] = []
        self.invalid: list[Source] = []
        self.program_flags = load.PROGRAM_FLAGS[0]
        self.chosen_profiles = (
            facts.environ.get(locations.PROFILE, "").lower().replace(",", " ").split()
        )
        self.known_profiles: set[str] = set()
        self.tuned: dict[str, list[Rule]] = {}  # by profile
        # The rules of the files and of the chosen profiles, whether or not their conditions hold.
        self.rules: list[Rule] = []
        self.questions: list[Question] = []
        # True if a rule could ask about GPUs on any host, even if it did not on this host.
        self.may_ask_about_gpus = False
        self._mentioned: set[SettingKey] = set()

    def add_file(self, source: Source) -> None:
        try:
            policy = _load_once(source.path, document.text_of(source).content)
        except PolicyError as error:
            found = Finding.of(error)._replace(code=source.code)
            is_gone = source.code == locations.MISSING_PROJECT
            self.findings.append(found._replace(severity="warning") if is_gone else found)
            self.invalid.append(source)
            return
        self.add(source.layer, policy)
        self.known_profiles.update(policy.profiles)
        for name, profile in policy.profiles.items():
            if tuned := [rule for rule in profile.rules if rule.is_tuned]:
                self.tuned.setdefault(name, []).extend(tuned)
        for name in self.chosen_profiles:
            if name in policy.profiles:
                self.add(source.layer, policy.profiles[name], name)

    def check_profiles(self) -> None:
        known = ", ".join(sorted(self.known_profiles))
        for name in self.chosen_profiles:
            # The profile may be defined in a file that could not be read.
            if name not in self.known_profiles and not self.invalid:
                remedy = f"choose from {known}" if known else "the policy has no profiles"
                problem = f"there is no profile {name!r}"
                self.findings.append(Finding("unknown-profile", "error", problem, remedy))
        chosen = {name: self.tuned[name] for name in self.chosen_profiles if name in self.tuned}
        self.findings += stale_tunings(chosen, self.facts)

    def add(self, layer: str, policy: Policy, profile: str = "") -> None:
        self.program_flags = policy.program_flags or self.program_flags
        self._add_rule(Rule({}, [], presets=policy.presets), layer=layer, profile=profile)
        for rule in policy.rules:
            settings = [s._replace(layer=layer, profile=profile) for s in rule.settings]
            self.rules.append(rule._replace(settings=settings))
            self._add_rule(rule, layer=layer, profile=profile)
        for enforced, origin in policy.enforce.items():
            key, name = enforced.identity, enforced.name
            if key in self.choices:
                choice = self.choices[key]
                self.choices[key] = choice._replace(enforced_at=choice.enforced_at or origin)
            elif key not in self._mentioned:
                close = nearest(name, (known.name for known in self._mentioned))
                remedy = f"did you mean {close}?" if close else "give it a value in this file"
                problem = f"{name} is enforced but never set"
                self.findings.append(
                    Finding("nothing-enforced", "warning", problem, remedy, name, str(origin))
                )

    def _add_rule(self, rule: Rule, **provenance: str | Origin) -> None:
        self.findings += rule.findings
        with_presets = [rule, *(r for name in rule.presets for r in load.load_preset(name).rules)]
        self._mentioned.update(s.key.identity for one in with_presets for s in one.settings)
        if questions := conditions.questions_in(rule.when):
            self.questions += questions
            asked = {name for one in with_presets for name in one.when}
            self.may_ask_about_gpus |= bool(conditions.HARDWARE_CONDITIONS & asked)
        if not conditions.hold(rule.when, self.facts):
            return
        for preset, origin in rule.presets.items():
            for inner in load.load_preset(preset).rules:
                self._add_rule(inner, **provenance, preset=preset, origin=origin)
        for setting in rule.settings:
            self._choose(setting._replace(**provenance))  # type: ignore[arg-type]

    def _choose(self, setting: Setting) -> None:
        key = setting.key.identity
        earlier = self.choices.get(key)
        if key == variable_key(LIBTPU_FLAGS):
            self._drop_flags_within(setting)
        elif key.variable == LIBTPU_FLAGS and setting.values is None:
            self._withdraw_from_whole(key)
        if earlier is None:
            self.choices[key] = Choice(setting)
        elif kept := self._kept_under(setting, earlier):
            overridden = [one for one in (*earlier.adds_to, earlier.setting) if one not in kept]
            overrode = (*earlier.overrode, *overridden)
            self.choices[key] = Choice(setting, overrode, earlier.enforced_at, kept)
        elif earlier.enforced_at:
            self.blocked.append((setting, earlier))
        else:
            self.choices[key] = Choice(
                setting, (*earlier.overrode, *earlier.adds_to, earlier.setting)
            )

    def _drop_flags_within(self, whole: Setting) -> None:
        """A stronger layer wins, also where it sets the variable as one text."""
        for value in whole.values or ():
            for token in tokenize(value.text or "", whole.name):
                key = flag_key(token.name, whole.name)
                if key in self.choices and not self.choices[key].enforced_at:
                    del self.choices[key]

    def _withdraw_from_whole(self, flag: SettingKey) -> None:
        whole = self.choices.get(variable_key(flag.variable))
        if whole and whole.setting.values and not whole.enforced_at:
            text = ",".join(value.text or "" for value in whole.setting.values)
            rest = without(text, [t for t in tokenize(text, flag.variable) if t.name == flag.name])
            setting = whole.setting._replace(values=(Value(rest),))
            self.choices[setting.key] = whole._replace(setting=setting)

    def _kept_under(self, setting: Setting, earlier: Choice) -> tuple[Setting, ...]:
        """The earlier settings whose values are kept together with this setting's values.

        If a flag accumulates, a preset adds to the flag's list, and later layers keep the preset's
        items. Otherwise a user who disables one more pass would bring back the bug that the preset
        avoids.
        """
        spec = self.facts.jaxlib.spec(setting.name) if setting.key.is_xla_flag else None
        if not (spec and "accumulates" in spec.traits and _has_items(setting, spec)):
            return ()
        so_far = [one for one in (*earlier.adds_to, earlier.setting) if _has_items(one, spec)]
        return tuple(
            one for one in so_far if setting.preset or (one.preset and not earlier.enforced_at)
        )


def stale_tunings(tuned: Mapping[str, list[Rule]], facts: Facts) -> list[Finding]:
    """A profile may have been tuned on several machines, and then one matching rule is enough."""
    findings = []
    for name, rules in tuned.items():
        if not any(conditions.hold(rule.when, facts) for rule in rules):
            when, origin = rules[-1].when, str(rules[-1].settings[0].origin)
            unmet = {
                n: wanted for n, wanted in when.items() if not conditions.hold({n: wanted}, facts)
            }
            problem = (
                f"the profile {name} no longer applies: it is for {conditions.describe(unmet)}"
            )
            command = command_for(facts, "tune", "--save", name, "--", "YOUR_PROGRAM")
            remedy = f"run `{command}` again, or delete the rule"
            findings.append(Finding("stale-tuning", "warning", problem, remedy, origin=origin))
    return findings


def _has_items(setting: Setting, spec: Spec) -> bool:
    return any(respell(spec, value.text or "") for value in setting.values or ())


def beats(setting: Setting, layer: str) -> bool:
    """Whether the setting wins over the keys and rules of that layer."""
    order = locations.LAYERS.index
    return (order(setting.layer), bool(setting.profile)) > (order(layer), False)


def applicable(sources: list[Source], facts: Facts) -> list[Source]:
    """The sources that apply. The site and user layers do not apply to an environment that has
    neither jaxlib nor a policy of its own, such as conda's base."""
    own = (locations.PACKAGES, locations.PROJECT, locations.ENVIRONMENT)
    present = [source for source in sources if not source.is_absent]
    if any(source.layer in own for source in present) or facts.version("jaxlib"):
        return present
    return [source for source in present if source.layer == locations.JOB]
