"""The one verdict on an environment's settings.

`check`, `show`, `run`, the verbs that edit and the doctor's static checks all take their findings
from here. A new test of the settings belongs in one of the parts below, and never in a verb.
"""

from functools import cached_property

from conda_xla_env.common import locations
from conda_xla_env.common.findings import Finding
from conda_xla_env.effective.in_effect import InEffect
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.flags import variables
from conda_xla_env.lint import shell_state
from conda_xla_env.lint.environment import check_live_flags, check_other_xlas, check_policy
from conda_xla_env.lint.jax_variables import (
    check_jax_variables,
    check_memory_settings,
    check_variables,
)
from conda_xla_env.lint.known_issues import check_known_issues
from conda_xla_env.lint.other_hosts import check_rules_for_other_hosts
from conda_xla_env.lint.paths import check_paths
from conda_xla_env.lint.platforms import check_platforms
from conda_xla_env.lint.tpu_flags import check_tpu_flags
from conda_xla_env.policy.resolve import troubles

# A profile that is not chosen may be meant for another host, which has other paths and variables.
_OF_THIS_HOST = ("bad-path", "unset-name")


class Verdict:
    def __init__(self, effective: EffectivePolicy, *, for_a_job: bool = False) -> None:
        """A job gets the policy applied again, so the state of this shell does not concern it."""
        self.effective, self.facts, self.environ = (
            effective,
            effective.facts,
            effective.plan.environ,
        )
        self.for_a_job = for_a_job
        self.in_effect = InEffect(self.facts, self.environ, effective.origin_of)

    @property
    def findings(self) -> list[Finding]:
        found = self.of_this_run + self.unchosen + self.shell
        return list(dict.fromkeys(found + troubles(self.facts)))

    @property
    def of_this_run(self) -> list[Finding]:
        """The findings about the settings that a program gets here and now."""
        found = self.policy + self.flags + self.variables + self.platforms + self.memory
        return list(dict.fromkeys(found + self.known_issues + self.other_xlas))

    @cached_property
    def policy(self) -> list[Finding]:
        found = check_policy(self.effective)
        return shell_state.with_overridden(found, self.effective) if self._is_live else found

    @cached_property
    def flags(self) -> list[Finding]:
        """The findings about the flags that do not come from the present policy."""
        environ = self.effective.plan.original if self._is_live else self.effective.own
        return check_live_flags(self.effective, environ)

    @cached_property
    def variables(self) -> list[Finding]:
        """What jaxlib's catalog does not cover, in the policy's settings and the user's own."""
        found = check_variables(self.environ, self.facts) + check_tpu_flags(self.effective)
        found += check_paths(self.effective) + self.in_effect.conflicts()
        return found + check_jax_variables(self.environ, self.facts.jax.or_newest())

    @cached_property
    def platforms(self) -> list[Finding]:
        return check_platforms(self.environ, self.facts)

    @cached_property
    def memory(self) -> list[Finding]:
        return check_memory_settings(self.environ)

    @cached_property
    def known_issues(self) -> list[Finding]:
        return check_known_issues(self.in_effect)

    @cached_property
    def other_xlas(self) -> list[Finding]:
        return check_other_xlas(self.effective)

    @cached_property
    def shell(self) -> list[Finding]:
        return [] if self.for_a_job else shell_state.check_shell(self.effective)

    @cached_property
    def unchosen(self) -> list[Finding]:
        """The findings about the profiles that are not chosen, and about the rules for other hosts.
        They are warnings, because nothing fails until that profile or rule applies."""
        resolution = self.effective.resolution
        found = check_rules_for_other_hosts(resolution)
        profiles = [name for name in resolution.profiles if name not in resolution.chosen_profiles]
        known = {*self._under_profile(""), *self.policy} if profiles else set()
        for name in profiles:
            found += [
                one._replace(severity="warning", problem=f"{one.problem} (in the profile {name})")
                for one in self._under_profile(name)
                if one not in known and one.code not in _OF_THIS_HOST
            ]
        return found

    def _under_profile(self, name: str) -> list[Finding]:
        """The user's own settings are left out, because they could hide those of the profile."""
        effective = self.effective
        environ = {n: text for n, text in effective.own.items() if not variables.is_setting(n)}
        chosen = EffectivePolicy(
            effective.prefix, environ | {locations.PROFILE: name}, like=effective
        )
        verdict = Verdict(chosen, for_a_job=True)
        # The environment that the profile is meant for may have other plugins.
        verdict.platforms = check_platforms(verdict.environ, chosen.facts, only_names=True)
        return verdict.of_this_run + check_rules_for_other_hosts(chosen.resolution)

    @cached_property
    def _is_live(self) -> bool:
        return not self.for_a_job and shell_state.sees_the_shell_as_it_is(self.effective)


def with_errors_of_the_policy_only(
    findings: list[Finding], effective: EffectivePolicy
) -> list[Finding]:
    """For the verbs whose job is not to judge. Without --strict, they fail only if the policy is
    invalid, so every other finding becomes a warning."""
    invalid = effective.findings
    return [found if found in invalid else found._replace(severity="warning") for found in findings]
