"""Planning again for variables that were changed after the policy was applied."""

from conda_xla_env.activation.cache import CompiledPolicy, CompiledSetting
from conda_xla_env.activation.plan import Plan, is_disabled
from conda_xla_env.common import state
from conda_xla_env.flags import FLAG_VARIABLES, SettingKey, flag_key, variable_key
from conda_xla_env.flags.grammar import tokenize

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


def recorded_settings(
    record: state.State, known: list[CompiledSetting]
) -> dict[SettingKey, CompiledSetting]:
    """The settings that the record says were applied. The record does not store specs or
    enforcement, so those are taken from `known`."""
    recorded: dict[SettingKey, tuple[str, ...]] = {}
    for change in record.changes:
        if change.name in FLAG_VARIABLES:
            # A variable that was set whole has no length recorded.
            ours = (change.after or "")[: None if change.before is None else change.ours]
            for token in tokenize(ours, change.name):
                key = flag_key(token.name or token.raw, change.name)
                recorded[key] = (*recorded.get(key, ()), token.raw)
        elif change.after is not None:
            recorded[variable_key(change.name)] = (change.after,)
    by_key = {setting.key: setting for setting in known}
    return {
        key: by_key.get(key, CompiledSetting(key, (), None, ""))._replace(words=words)
        for key, words in recorded.items()
    }


def as_applied(policy: CompiledPolicy, record: state.State) -> CompiledPolicy:
    """The policy as it was applied, without its findings, which were reported then.

    A pinned record may also hold settings that came from a command's options.
    """
    settings = policy.settings
    if record.pin:
        enforced = {setting.key: setting for setting in settings if setting.enforced_at}
        if record.pin == state.TRIAL:  # a trial may leave out an enforced setting on purpose
            enforced = {key: setting for key, setting in enforced.items() if not setting.words}
        settings = list((enforced | recorded_settings(record, settings)).values())
    return policy._replace(settings=settings, findings=[])


def after_edits(
    policy: CompiledPolicy, record: state.State, prefix: str, environ: "Mapping[str, str]"
) -> Plan:
    """Keeps the edits, but restores enforced settings. Under `program_flags: merge` it also
    restores the flags that were lost.

    `policy` must come from `as_applied`.
    """
    if policy.program_flags == "merge" and (lost := lost_settings(policy, prefix, environ)):
        if record.pin == state.TRIAL:
            return _applied_over(policy._replace(settings=lost), prefix, environ)
        plan = Plan(environ)
        plan.apply(policy, prefix, record.host, pinned=bool(record.pin))
        return plan
    return with_enforced_put_back(policy, prefix, environ)


def is_switched_off(plan: Plan) -> bool:
    """A trial sets CONDA_XLA_DISABLE only to stop activation. The start-up hook must still guard
    the trial's settings."""
    record = plan.previous
    is_guarded = record is not None and record.pin == state.TRIAL and bool(record.changes)
    return is_disabled(plan.environ) and not is_guarded


def _applied_over(policy: CompiledPolicy, prefix: str, environ: "Mapping[str, str]") -> Plan:
    """Applies the policy as if the user had set every current value, even the values that an
    earlier activation set."""
    plan = Plan({name: value for name, value in environ.items() if name != state.VARIABLE})
    plan.apply(policy, prefix, "")
    plan.environ.pop(state.VARIABLE, None)
    return plan


def lost_settings(
    policy: CompiledPolicy, prefix: str, environ: "Mapping[str, str]"
) -> list[CompiledSetting]:
    """The flags that were removed and given no other value, and the enforced settings that no
    longer have their enforced value."""
    plan = _applied_over(policy, prefix, environ)
    overruled = {finding.setting for finding in plan.findings if finding.code == "enforced"}
    lost = []
    for setting in plan.settings:
        key, words = setting.key, plan.words[setting.key]
        if key in plan.yielded:
            continue
        if not key.is_flag:
            is_lost = setting.enforced_at and (
                key.name in overruled or (words and key.name not in environ)
            )
            if is_lost:
                lost.append(setting)
            continue
        tokens = tokenize(environ.get(key.variable, ""), key.variable)
        there = [t.raw for t in tokens if t.live and (t.name or t.raw) == key.name]
        if there != words and (key.name in overruled or not set(words) <= set(there)):
            lost.append(setting)
    return lost


def with_enforced_put_back(
    policy: CompiledPolicy, prefix: str, environ: "Mapping[str, str]"
) -> Plan:
    """Changes nothing but the enforced settings. The record stays as it is too."""
    enforced = policy._replace(settings=[s for s in policy.settings if s.enforced_at])
    lost = enforced._replace(settings=lost_settings(enforced, prefix, environ))
    return _applied_over(lost, prefix, environ)
