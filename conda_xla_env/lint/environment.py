"""All that `check` looks at in an environment."""

from typing import NamedTuple

from conda_xla_env.activation.merge import USERS_OWN
from conda_xla_env.environment import config_vars
from conda_xla_env.environment.facts import Facts
from conda_xla_env.findings import Finding
from conda_xla_env.flags import XLA_FLAGS, advice
from conda_xla_env.flags.catalog import catalog
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.lint import shell
from conda_xla_env.lint.flags import check_flags
from conda_xla_env.lint.variables import check_jax_variables, check_memory_settings
from conda_xla_env.survey import Survey

OTHER_XLAS = {"tensorflow": "TensorFlow", "tf-nightly": "TensorFlow", "torch-xla": "torch_xla"}


class DefaultChange(NamedTuple):
    name: str
    old: str
    new: str


def judge(known: Knowledge) -> Knowledge:
    """With nothing installed, the newest release is the best guess at what will be."""
    if known.version:
        return known
    return Knowledge(known.package, catalog(known.package).releases[-1])


def check_environment(survey: Survey) -> list[Finding]:
    findings = check_policy(survey) + check_live_flags(survey)
    findings += check_jax_variables(survey.plan.environ, judge(survey.facts.jax))
    findings += check_memory_settings(survey.plan.environ)
    return findings + check_other_xlas(survey) + shell.check_shell(survey)


def check_policy(survey: Survey) -> list[Finding]:
    findings = [finding for finding in survey.findings if finding.code != USERS_OWN]
    findings += _config_vars_in_the_way(survey)
    jaxlib = judge(survey.facts.jaxlib)
    for resolved in survey.resolution.settings:
        setting = resolved.choice.setting
        words = survey.plan.words.get(setting.name)
        if not (setting.is_flag and words):
            continue
        if survey.facts.jaxlib.version is None and setting.name not in (jaxlib.entries or {}):
            code, way_out = advice.for_unknown_flag(setting.name, jaxlib)
            message = f"{setting.origin}: the newest {jaxlib} has no {setting.name}; {way_out}"
            findings.append(Finding(code, "warning", message))
        else:
            for finding in check_flags(" ".join(words), jaxlib, ""):
                message = f"{setting.origin}: {finding.message.partition(' ')[2]}"
                findings.append(Finding(finding.code, "warning", message))
    return findings


def _config_vars_in_the_way(survey: Survey) -> list[Finding]:
    findings = []
    for name, value in config_vars.stack_entries(survey.prefix).items():
        if value == config_vars.TOMBSTONE:
            message = (
                f"`conda env config vars unset` has left {name} behind, so conda sets it to an "
                "empty text at each deactivation; run `conda-xla init`, then open a new shell"
            )
        elif name in survey.plan.words:
            message = (
                f"`conda env config vars` sets {name}, which counts as your own and beats the "
                "policy; unset it there, then run `conda-xla init`"
            )
        else:
            continue
        findings.append(Finding("conda-config-vars", "warning", message))
    return findings


def check_live_flags(survey: Survey) -> list[Finding]:
    """A stale shell may hold a flag of ours that the jaxlib of today dies on."""
    environ = survey.plan.original if shell.sees_the_shell_as_it_is(survey) else survey.own
    findings = check_flags(environ.get(XLA_FLAGS, ""), judge(survey.facts.jaxlib))
    if survey.facts.jaxlib.version is None:  # there is no jaxlib that would not start
        return [finding._replace(severity="warning") for finding in findings]
    return findings


def check_other_xlas(survey: Survey) -> list[Finding]:
    if not survey.plan.environ.get(XLA_FLAGS):
        return []
    variants = ("-cpu", "-gpu", "-rocm", "-macos", "-base", "")
    return [
        Finding(
            "other-xla",
            "warning",
            f"{title} reads XLA_FLAGS too, and dies on a flag that its own XLA lacks; run it "
            "under `env -u XLA_FLAGS`, or give it an environment of its own",
        )
        for name, title in OTHER_XLAS.items()
        if any(name + variant in survey.facts.packages for variant in variants)
    ]


def changed_defaults(old: Facts, new: Facts) -> list[DefaultChange]:
    changes = []
    for before, after in ((old.jaxlib, new.jaxlib), (old.jax, new.jax)):
        for name, entry in (after.entries or {}).items():
            earlier = (before.entries or {}).get(name)
            if earlier is None or earlier.default is None or entry.default is None:
                continue
            if set(earlier.default.lower().split(",")) != set(entry.default.lower().split(",")):
                changes.append(DefaultChange(name, earlier.default, entry.default))
    return changes
