"""Whether the shell that started us holds the target's policy as it is now."""

import os
from collections.abc import Mapping

from conda_xla_env.activation.hook import has_shims
from conda_xla_env.common.findings import PROGRAM, Finding
from conda_xla_env.common.state import State
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.environment import target
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import SYNONYMS, SettingKey
from conda_xla_env.flags.grammar import inlined, tokenize
from conda_xla_env.installer import startup_files, venv
from conda_xla_env.policy.printed_commands import command_for

AGAIN = f"activate the environment again, or start the program with `{PROGRAM} run`"


def is_wired(prefix: str) -> bool:
    return venv.is_wired(prefix) if target.is_venv(prefix) else has_shims(prefix)


def lacks_hooks(prefix: str) -> bool:
    """Whether a plain run ignores the policy until `init` has run."""
    can_have_them = target.is_conda(prefix) or target.is_venv(prefix)
    return can_have_them and not (is_wired(prefix) or startup_files.is_in_effect(prefix))


def command_to_set(facts: Facts, *assignments: str) -> str:
    """For a setting that a plain run must get."""
    first = [command_for(facts, "init")] if lacks_hooks(facts.prefix) else []
    return " && ".join([*first, command_for(facts, "set", *assignments)])


def is_active(effective: EffectivePolicy) -> bool:
    active = target.active(effective.plan.original)
    return active is not None and target.is_same(active, effective.prefix)


def sees_the_shell_as_it_is(effective: EffectivePolicy) -> bool:
    """False if a Python of the target environment would not use this shell's variables as they are,
    but would get the policy applied again."""
    return (
        is_active(effective)
        and not effective.is_hypothetical
        and not startup_files.is_in_effect(effective.prefix)
    )


def with_overridden(findings: list[Finding], effective: EffectivePolicy) -> list[Finding]:
    """Corrects the planner's warning that the user's value of an enforced setting is set aside.

    That is true only of a value that was there at activation. Nothing in a shell can set aside a
    value that was exported later.
    """
    plan, corrected = effective.plan, {}
    for setting in plan.settings:
        key = setting.key
        live = _words_of(key, plan.original) if setting.enforced_at else []
        if live and live != _words_of(key, plan.environ):
            problem = (
                f"{key.name} is enforced, but this shell has {' '.join(live)}, and a program that "
                "you start here gets that value"
            )
            corrected[key.name] = Finding(
                "enforced", "warning", problem, AGAIN, key.name, setting.enforced_at
            )
    # A warning of the compiled policy is about a line of a file, and not about this shell.
    of_files = effective.compiled.findings
    return [
        corrected.get(f.setting, f) if f.code == "enforced" and f not in of_files else f
        for f in findings
    ]


def _words_of(key: SettingKey, environ: Mapping[str, str]) -> list[str]:
    if key.is_flag:
        tokens = tokenize(inlined(environ.get(key.variable, "")), key.variable)
        return [token.raw for token in tokens if token.live and token.name == key.name]
    names = {key.name, SYNONYMS.get(key.name, key.name)}
    return [f"{name}={environ[name]}" for name in sorted(names) if name in environ]


def check_shell(effective: EffectivePolicy) -> list[Finding]:
    prefix, recorded = effective.prefix, effective.plan.previous
    if effective.is_hypothetical or effective.plan.is_frozen or (recorded and recorded.pin):
        return []
    if startup_files.is_in_effect(prefix) and (recorded is None or not is_wired(prefix)):
        return []  # as under `uv run`: each Python applies the policy itself
    if is_active(effective) and recorded and not target.is_same(recorded.prefix, prefix):
        remedy = (
            AGAIN
            if is_wired(prefix)
            else f"`{PROGRAM} init` makes this environment apply its own policy"
        )
        problem = f"this shell holds the policy of {recorded.prefix}"
        return [Finding("inherited-state", "warning", problem, remedy)]
    if effective.compiled.settings and not is_wired(prefix):
        if not lacks_hooks(prefix):
            return []
        problem = f"activating {prefix} does not apply its policy"
        remedy = f"run `{command_for(effective.facts, 'init')}`"
        return [Finding("not-wired", "warning", problem, remedy)]
    if not is_active(effective):
        return []
    if recorded:
        cause = _cause_of_staleness(recorded, effective)
    else:
        cause = "the policy is not applied in this shell" if effective.plan.words else None
    return [Finding("stale-state", "warning", cause, AGAIN)] if cause else []


def _cause_of_staleness(recorded: State, effective: EffectivePolicy) -> str | None:
    policy, live, planned = effective.compiled, effective.plan.original, effective.plan.environ
    if recorded.jaxlib != policy.jaxlib:
        then, now = (f"jaxlib {v}" if v else "no jaxlib" for v in (recorded.jaxlib, policy.jaxlib))
        return f"this shell was activated with {then}, and the environment now has {now}"
    if recorded.host != os.uname().nodename:
        return f"this shell was activated on another host, {recorded.host}"
    if recorded.stamp != policy.stamp():
        return "the policy has changed since this shell was activated"

    def is_lost(key: SettingKey, words: list[str]) -> bool:
        if not key.is_flag:
            return live.get(key.name) != planned.get(key.name)
        tokens = tokenize(live.get(key.variable, ""), key.variable)
        return not set(words) <= {token.raw for token in tokens if token.live}

    applied = [
        item for item in effective.plan.words.items() if item[0] not in effective.plan.yielded
    ]
    lost = [key.name for key, words in applied if is_lost(key, words)]
    return f"this shell no longer has the policy's {', '.join(lost)}" if lost else None
