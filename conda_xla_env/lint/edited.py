"""Whether an edit that was just saved has the effect that its author expects."""

from conda_xla_env.effective_policy import EffectivePolicy
from conda_xla_env.findings import Finding
from conda_xla_env.flags import SettingKey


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
            problem = f"your own value of {name} stands in this shell"
            findings.append(
                Finding("yielded", "warning", problem, "unset it to use this one", name)
            )
        elif not is_ours and not resolved.choice.enforced_at:  # that has a warning of its own
            problem = f"{winner.origin} also sets {name}, and wins"
            findings.append(Finding("overridden", "warning", problem, "change it there", name))
    return findings


def check_taken_out(effective: EffectivePolicy, key: SettingKey) -> Finding | None:
    for resolved in effective.resolution.settings:
        if (setting := resolved.setting).key == key and resolved.words:
            by = f"the preset {setting.preset}" if setting.preset else setting.origin
            remedy = f"change that, or withdraw it with `set {key.name}=null`"
            return Finding(
                "still-set", "warning", f"{key.name} is still set by {by}", remedy, key.name
            )
    return None
