"""One environment under its policy, as every command sees it."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from conda_xla_env.activation.compile import compile_policy
from conda_xla_env.activation.plan import Plan, is_disabled
from conda_xla_env.common import locations
from conda_xla_env.common.findings import Finding
from conda_xla_env.environment.children import child_environment
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import SettingKey, grammar, template
from conda_xla_env.flags.catalog import accumulates
from conda_xla_env.policy.model import Policy
from conda_xla_env.policy.printed_commands import command_for
from conda_xla_env.policy.resolve import Resolution, resolve

if TYPE_CHECKING:
    from conda_xla_env.environment.cards import Card


class EffectivePolicy:
    """Undoes any inherited activation, resolves the policy again, and plans the changes."""

    def __init__(
        self,
        prefix: str,
        environ: Mapping[str, str],
        *,
        extra: Policy | None = None,
        assume: str | None = None,
        card: "Card | None" = None,
        pinned: bool = False,
        folders: locations.ConfigFolders | None = None,
        drafts: Mapping[str, bytes] | None = None,
        like: "EffectivePolicy | None" = None,
    ) -> None:
        """`extra` is the strongest layer, which comes from a command's options. `drafts` maps
        the paths of policy files to content that is used in place of theirs. With `like`, the files
        and the facts that it has read are not read again."""
        self.prefix, self.extra = prefix, extra
        self.plan = Plan(environ)
        self.own = dict(self.plan.environ)  # the user's variables, without the policy's changes
        self.facts: Facts = Facts(prefix, self.own, assume, card)
        if like:
            vars(self.facts).update(vars(like.facts), environ=self.own)
            sources: list[locations.Source] = like.resolution.sources
        else:
            sources = locations.policy_sources(prefix, self.own, folders)
        if drafts:
            sources = [s._replace(content=drafts.get(s.path, s.content)) for s in sources]
        self.resolution: Resolution = resolve(self.facts, sources, extra)
        self.compiled = compile_policy(self.resolution)
        if not is_disabled(environ):
            self.plan.apply(self.compiled, prefix, os.uname().nodename, pinned=pinned)
        elif self.resolution.used or extra:
            problem = "CONDA_XLA_DISABLE is set, so the policy is not applied"
            self.plan.warn("disabled", problem, "unset the variable to apply the policy")

    @property
    def findings(self) -> list[Finding]:
        return list(dict.fromkeys(self.compiled.findings + self.plan.findings))

    @property
    def is_valid(self) -> bool:
        return not any(finding.is_error for finding in self.findings)

    @property
    def refuses_jobs(self) -> bool:
        """A job does not start under a policy that is invalid or missing."""
        return not self.is_valid or any(f.code == locations.MISSING_PROJECT for f in self.findings)

    def variables(self) -> dict[str, str]:
        """The final value of each variable that the policy addresses."""
        keys = [r.setting.key for r in self.resolution.settings if r.setting.values is not None]
        names = [key.variable for key in sorted(keys, key=lambda key: not key.is_flag)]
        return {name: self.plan.environ[name] for name in names if name in self.plan.environ}

    @property
    def is_hypothetical(self) -> bool:
        """Whether options such as --card change the settings, so that no shell can match them."""
        return bool(self.facts.assumed or self.facts.card or self.extra)

    def on_card(self, card: "Card | None") -> "EffectivePolicy":
        return EffectivePolicy(self.prefix, self.plan.original, extra=self.extra, card=card)

    def command_with_options(self, verb: str, *words: str) -> str:
        """A command to print, with the options that give it the same settings and card."""
        options = []
        if self.extra:
            if profile := self.own.get(locations.PROFILE):
                options += ["--profile", profile]
            for path in filter(None, self.own.get(locations.JOB_POLICY, "").split(os.pathsep)):
                options += ["--policy", path]
            for preset in self.extra.presets:
                options += ["--preset", preset]
        if card := self.facts.card:
            options += ["--card", card.id if card.number == 1 else f"{card.id}:{card.number}"]
        return command_for(self.facts, verb, *words, *options)

    def child_environ(self) -> dict[str, str]:
        return child_environment(self.prefix, self.plan.environ)

    def is_users_own(self, key: SettingKey) -> bool:
        if not key.is_flag:
            return key.name in self.own
        tokens = grammar.live_tokens(self.own.get(key.variable, ""), key.variable)
        return any((token.name or token.raw) == key.name for token in tokens)

    def origin_of(self, key: SettingKey) -> str:
        """Where the value comes from. A flag that accumulates can have several origins."""
        is_applied = self.plan.words.get(key) and key not in self.plan.yielded
        ours = [s for s in self.plan.settings if s.key == key and is_applied]
        origins = [setting.origin for setting in ours]
        if self.is_users_own(key) and not any(setting.enforced_at for setting in ours):
            origins.append(f"your own {key.variable}")
        return " and ".join(origins) or "the default"

    def values_for_a_rule(self, key: SettingKey, value: str | None) -> list[str] | None:
        """A new rule replaces the policy's value. So for a flag that accumulates, the rule must
        repeat the values that the policy already has."""
        if value is None:
            return None
        settings = [r.setting for r in self.resolution.settings if r.setting.key == key]
        kept = [v.text for s in settings if accumulates(key) for v in s.values or () if v.text]
        return [*kept, template.escape(value)]
