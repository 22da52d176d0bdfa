"""The shell commands that remove a setting permanently."""

import shlex

from conda_xla_env.common import locations
from conda_xla_env.common.masking import is_secret
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.flags import SettingKey
from conda_xla_env.policy import names
from conda_xla_env.trials.variation import words_of


def removal_commands(
    effective: EffectivePolicy, keys: list[SettingKey], program: str, target: str
) -> list[str]:
    """`target` is the option that names the environment, if one was given."""
    commands = []
    for resolved in effective.resolution.settings:
        setting = resolved.setting
        if setting.key not in keys or not resolved.words:
            continue
        layer = locations.usual_layer(effective.resolution.sources)
        is_ours = setting.layer in (layer, locations.ENVIRONMENT)
        where = target
        if is_ours and setting.layer != layer:
            where += "--local "
        if is_ours and setting.profile:
            where += f"--profile {setting.profile} "
        if (
            setting.layer == locations.JOB
            or (is_ours and setting.in_rule and not setting.preset)
            or (resolved.choice.enforced_at and not is_ours)
        ):
            commands.append(f"# delete {setting.name} at {setting.origin}")
        elif (
            is_ours
            and not setting.preset
            and not (resolved.choice.overrode or resolved.choice.adds_to)
        ):
            commands.append(f"{program} unset {where}{names.unambiguous(setting.key)}")
        else:
            commands.append(f"{program} set {where}{names.unambiguous(setting.key)}=null")
    own_settings = {resolved.setting.key for resolved in effective.resolution.settings}
    # These are flags inside a variable that the policy sets as a whole.
    for part in effective.plan.settings:
        if part.key in keys and part.key not in own_settings:
            commands.append(f"# delete {part.key.name} at {part.origin}")
    for variable in dict.fromkeys(key.variable for key in keys if effective.is_users_own(key)):
        words = words_of(variable, effective.own[variable])
        rest = " ".join(word.text for word in words if word.key not in keys)
        if is_secret(variable, rest):
            commands.append(f"# take it out of your own {variable}")
        else:
            commands.append(
                f"export {variable}={shlex.quote(rest)}" if rest else f"unset {variable}"
            )
    return commands
