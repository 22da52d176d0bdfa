"""Whether an edit that was just saved has the effect that its author expects."""

from conda_xla_env.common.findings import Finding
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.flags import SYNONYMS, SettingKey
from conda_xla_env.policy import names
from conda_xla_env.policy.printed_commands import command_for


def check_written(
    effective: EffectivePolicy, keys: list[SettingKey], path: str, profile: str
) -> list[Finding]:
    findings = []
    for resolved in effective.resolution.settings:
        winner, name = resolved.setting, resolved.setting.name
        if winner.key not in keys:
            continue
        is_ours = winner.origin.file == path and not winner.in_rule and winner.profile == profile
        if winner.key in effective.plan.yielded:
            own = name if name in effective.plan.original else SYNONYMS.get(name, name)
            problem = f"your own value of {own} overrides the policy in this shell"
            findings.append(
                Finding("yielded", "warning", problem, "unset it to use the policy's value", name)
            )
        # An enforced setting has its own warning.
        elif not is_ours and not resolved.choice.enforced_at:
            problem = f"{winner.origin} also sets {name}, and wins"
            findings.append(Finding("overridden", "warning", problem, "change it there", name))
    return findings


def check_taken_out(
    effective: EffectivePolicy, key: SettingKey, options: list[str]
) -> Finding | None:
    """`options` choose the file and the profile that were edited."""
    settings = [r.setting for r in effective.resolution.settings if r.words]
    places = [f"the preset {s.preset}" if s.preset else s.origin for s in settings if s.key == key]
    places += [part.origin for part in effective.plan.settings if part.key == key]
    if not places:
        return None
    problem = f"{key.name} is still set by {places[0]}"
    command = command_for(effective.facts, "set", *options, f"{names.unambiguous(key)}=null")
    remedy = f"change that, or withdraw it with `{command}`"
    return Finding("still-set", "warning", problem, remedy, key.name)
