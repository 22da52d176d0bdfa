"""Whether the shell that started us holds the target's policy as it is now."""

import os

from conda_xla_env.activation.hook import has_shims
from conda_xla_env.activation.state import State
from conda_xla_env.environment import target
from conda_xla_env.findings import Finding
from conda_xla_env.flags import XLA_FLAGS
from conda_xla_env.flags.grammar import tokenize
from conda_xla_env.hooks import startup, venv
from conda_xla_env.survey import Survey

AGAIN = "activate the environment again, or start the program with `conda-xla run`"


def is_wired(prefix: str) -> bool:
    return venv.is_wired(prefix) if target.is_venv(prefix) else has_shims(prefix)


def is_active(survey: Survey) -> bool:
    active = target.active(survey.plan.original)
    return active is not None and target.is_same(active, survey.prefix)


def sees_the_shell_as_it_is(survey: Survey) -> bool:
    """False where a Python of the target would start from a fresh plan."""
    return (
        is_active(survey) and not survey.facts.assumed and not startup.is_installed(survey.prefix)
    )


def check_shell(survey: Survey) -> list[Finding]:
    prefix, recorded = survey.prefix, survey.plan.previous
    if survey.facts.assumed or survey.plan.is_frozen or (recorded and recorded.pinned):
        return []
    if is_active(survey) and recorded and not target.is_same(recorded.prefix, prefix):
        way_out = AGAIN if is_wired(prefix) else "`conda-xla init` gives this environment its own"
        message = f"this shell holds the policy of {recorded.prefix}; {way_out}"
        return [Finding("inherited-state", "warning", message)]
    if survey.policy.items and not is_wired(prefix):
        if not (target.is_conda(prefix) or target.is_venv(prefix)):
            return []
        message = f"activating {prefix} does not apply its policy; run `conda-xla init`"
        return [Finding("not-wired", "warning", message)]
    if not is_active(survey):
        return []
    if recorded is None:
        message = f"the policy is not applied in this shell; {AGAIN}"
        return [Finding("stale-state", "warning", message)] if survey.plan.words else []
    cause = _cause_of_staleness(recorded, survey)
    return [Finding("stale-state", "warning", f"{cause}; {AGAIN}")] if cause else []


def _cause_of_staleness(recorded: State, survey: Survey) -> str | None:
    policy, live, planned = survey.policy, survey.plan.original, survey.plan.environ
    if recorded.jaxlib != policy.jaxlib:
        then, now = (f"jaxlib {v}" if v else "no jaxlib" for v in (recorded.jaxlib, policy.jaxlib))
        return f"this shell was activated with {then}, and the environment now has {now}"
    if recorded.host != os.uname().nodename:
        return f"this shell was activated on another host, {recorded.host}"
    if recorded.stamp != policy.stamp():
        return "the policy has changed since this shell was activated"
    present = {token.raw for token in tokenize(live.get(XLA_FLAGS, "")) if token.live}
    lost = [
        name
        for name, words in survey.plan.words.items()
        if name not in survey.plan.yielded
        and (live.get(name) != planned.get(name) if name.isupper() else not present >= set(words))
    ]
    return f"this shell no longer has the policy's {', '.join(lost)}" if lost else None
