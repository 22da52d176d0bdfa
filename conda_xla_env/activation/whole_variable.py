"""A policy may also set LIBTPU_INIT_ARGS under `env:`, as one text."""

from conda_xla_env.flags import SettingKey, flag_key, variable_key
from conda_xla_env.flags.grammar import tokenize

TYPE_CHECKING = False
if TYPE_CHECKING:
    from conda_xla_env.activation.cache import CompiledSetting
    from conda_xla_env.activation.interfaces import PlanInProgress


def split_into_flags(
    plan: "PlanInProgress", settings: "list[CompiledSetting]", variable: str
) -> "list[CompiledSetting]":
    """Replaces the setting of the whole variable with one setting for each flag in its text.

    These flags go first. A flag that also has a setting of its own is left out. An enforced text is
    not split, and the variable then holds only that text.
    """
    whole = next(setting for setting in settings if setting.key == variable_key(variable))
    flags = [s for s in settings if s.key.is_flag and s.key.variable == variable]
    if whole.enforced_at:
        for flag in flags:
            del plan.words[flag.key]
            problem = f"all of {variable} is enforced, so {flag.key.name} is not used"
            plan.warn("enforced", problem, "", flag.key.name, whole.enforced_at)
        return [setting for setting in settings if setting not in flags]
    tokens = tokenize(plan.words[whole.key][0], variable)
    if not (tokens or flags):
        return settings
    split: dict[SettingKey, list[str]] = {}
    for token in tokens:
        if (key := flag_key(token.name or token.raw, variable)) not in plan.words:
            split.setdefault(key, []).append(token.raw)
    del plan.words[whole.key]
    plan.words |= split
    parts = [whole._replace(key=key, words=tuple(words)) for key, words in split.items()]
    return parts + [setting for setting in settings if setting != whole]
