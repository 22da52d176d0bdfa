"""Checks of the policy and of the flags in an environment. verdict.py puts them together."""

from collections.abc import Mapping
from typing import NamedTuple

from conda_xla_env.common.findings import USERS_OWN, Finding
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.environment import config_vars
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import XLA_FLAGS, advice, variable_key
from conda_xla_env.lint.flag_text import check_flags
from conda_xla_env.lint.unused import check_hook, check_project
from conda_xla_env.policy.fix_rules import lapsed_fixes
from conda_xla_env.policy.layers import stale_tunings
from conda_xla_env.policy.printed_commands import command_for

OTHER_XLAS = {"tensorflow": "TensorFlow", "tf-nightly": "TensorFlow", "torch-xla": "torch_xla"}


class DefaultChange(NamedTuple):
    name: str
    old: str
    new: str


def check_policy(effective: EffectivePolicy) -> list[Finding]:
    findings = [finding for finding in effective.findings if finding.code != USERS_OWN]
    stale = stale_tunings(effective.resolution.tuned, effective.facts)
    findings += [finding for finding in stale if finding not in findings]
    findings += lapsed_fixes(effective.resolution.rules, effective.facts)
    findings += _config_vars_in_the_way(effective)
    findings += check_hook(effective.facts) + check_project(effective.facts)
    jaxlib = effective.facts.jaxlib.or_newest()
    for setting in effective.compiled.settings:
        name, words = setting.key.name, effective.plan.words.get(setting.key)
        if not (setting.key.is_xla_flag and words):
            continue
        if effective.facts.jaxlib.version is None and name not in (jaxlib.entries or {}):
            code, remedy = advice.for_unknown_flag(name, jaxlib)
            found = [Finding(code, "warning", f"the newest {jaxlib} has no {name}", remedy, name)]
        else:
            found = check_flags(" ".join(words), jaxlib)
        findings += [one._replace(severity="warning", origin=setting.origin) for one in found]
    return findings


def _config_vars_in_the_way(effective: EffectivePolicy) -> list[Finding]:
    findings = []
    for name, value in config_vars.stack_entries(effective.prefix).items():
        if value == config_vars.UNSET_MARKER:
            problem = (
                f"`conda env config vars unset` has left {name} behind, so conda sets it to an "
                "empty text at each deactivation"
            )
            remedy = f"run `{command_for(effective.facts, 'init')}`, then open a new shell"
        elif variable_key(name) in effective.plan.words:
            problem = (
                f"`conda env config vars` sets {name} as your own value, which overrides the policy"
            )
            remedy = f"unset it there, then run `{command_for(effective.facts, 'init')}`"
        else:
            continue
        findings.append(Finding("conda-config-vars", "warning", problem, remedy, name))
    return findings


def check_live_flags(effective: EffectivePolicy, environ: Mapping[str, str]) -> list[Finding]:
    """A shell that was activated earlier may still hold a flag from the policy that makes the
    current jaxlib abort."""
    findings = check_flags(environ.get(XLA_FLAGS, ""), effective.facts.jaxlib.or_newest())
    ours = {key.name for key in effective.plan.words if not effective.is_users_own(key)}
    # check_policy already reports the warnings about the policy's own flags.
    findings = [f for f in findings if f.is_error or f.setting not in ours]
    # Without jaxlib, no flag can cause a failure yet.
    if effective.facts.jaxlib.version is None:
        return [finding._replace(severity="warning") for finding in findings]
    return findings


def check_other_xlas(effective: EffectivePolicy) -> list[Finding]:
    if not effective.plan.environ.get(XLA_FLAGS):
        return []
    variants = ("-cpu", "-gpu", "-rocm", "-macos", "-base", "")
    return [
        Finding(
            "other-xla",
            "warning",
            f"{title} reads XLA_FLAGS too, and aborts on a flag that its own XLA lacks",
            "run it under `env -u XLA_FLAGS`, or give it an environment of its own",
            XLA_FLAGS,
        )
        for name, title in OTHER_XLAS.items()
        if any(name + variant in effective.facts.packages for variant in variants)
    ]


def changed_defaults(old: Facts, new: Facts) -> list[DefaultChange]:
    changes = []
    for before, after in ((old.jaxlib, new.jaxlib), (old.jax, new.jax)):
        for name, entry in (after.entries or {}).items():
            earlier = (before.entries or {}).get(name)
            if earlier is None or earlier.default is None or entry.default is None:
                continue
            if _meaning(earlier.default) != _meaning(entry.default):
                changes.append(DefaultChange(name, earlier.default, entry.default))
    return changes


def _meaning(default: str) -> object:
    """Releases print one number in several ways, and a list in several orders."""
    try:
        return int(default) if default.lstrip("-").isdecimal() else float(default)
    except ValueError:
        return set(default.lower().split(","))
