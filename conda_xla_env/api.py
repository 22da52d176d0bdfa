"""`conda_xla_env.apply`, for notebooks and conftest.py."""

import json
import os
import sys
import warnings
from collections.abc import Mapping, Sequence

from conda_xla_env.activation.cache import CompiledSetting
from conda_xla_env.activation.compile import compile_policy
from conda_xla_env.activation.plan import Plan, is_disabled
from conda_xla_env.activation.replan import recorded_settings
from conda_xla_env.common import aliases, locations, state
from conda_xla_env.common.errors import Error, TooLateError
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import FLAG_VARIABLES, SettingKey
from conda_xla_env.flags.grammar import tokenize
from conda_xla_env.policy import load
from conda_xla_env.policy.model import Origin, Policy, PolicyError
from conda_xla_env.policy.resolve import resolve

CALL = Origin("apply()")


def apply(
    *,
    presets: str | Sequence[str] = (),
    xla_flags: str | Sequence[str] | Mapping[str, object] = (),
    libtpu_flags: str | Sequence[str] | Mapping[str, object] = (),
    jax: Mapping[str, object] | None = None,
    env: Mapping[str, object] | None = None,
    gc_guard: str | None = None,
    profile: str | None = None,
) -> dict[str, str]:
    """Applies this environment's policy to os.environ, with the arguments as its strongest layer.

    Each argument accepts the same values as the policy key of the same name, and `profile` is used
    instead of CONDA_XLA_PROFILE. Variables that the user has set keep their values. A second call
    adds to the settings of the first. Returns the value of each variable that the settings affect.

    Raises TooLateError if JAX has already read a variable that would change, and Error if an
    argument or a policy file is invalid. Either way, nothing is changed.
    """
    flags = {"xla_flags": xla_flags, "libtpu_flags": libtpu_flags}
    keys = {"presets": presets, **flags, "jax": jax, "env": env}
    call = _as_policy(keys | ({} if gc_guard is None else {"gc_guard": gc_guard}))
    plan = Plan(dict(os.environ))
    is_pinned = plan.previous is not None and bool(plan.previous.pin)
    # A trial of `bisect` sets CONDA_XLA_DISABLE and pins the record, and this call must work there.
    if is_disabled(plan.environ) and not is_pinned:
        return {}
    if profile is not None:
        plan.environ[locations.PROFILE] = profile
    own = dict(plan.environ)
    prefix = aliases.choose(sys.prefix, own).prefix
    resolution = resolve(Facts(prefix, own), locations.policy_sources(prefix, own), call)
    for resolved in resolution.settings:
        if (mistake := resolved.mistake) and resolved.setting.origin.file == CALL.file:
            problem = f"cannot set {mistake.setting}: {mistake.problem}"
            raise Error(problem, mistake.remedy, origin=CALL.file, setting=mistake.setting)
    policy = compile_policy(resolution)
    if plan.previous and is_pinned:
        policies = [call, *map(load.load_preset, call.presets)]
        named = {s.key.identity for p in policies for rule in p.rules for s in rule.settings}
        named |= {
            r.setting.key.identity for r in resolution.settings if profile and r.setting.profile
        }
        policy = policy._replace(settings=_on_top_of(plan.previous, policy.settings, named))
    plan.apply(policy, prefix, os.uname().nodename, pinned=True)

    for finding in plan.findings:
        if finding.is_error:
            raise Error(finding.problem, finding.remedy, origin=finding.origin)
    if missed := [name for name in plan.changes() if _is_too_late_to_change(name, plan)]:
        raise TooLateError(
            f"JAX has already read {', '.join(missed)}, so this call would have no effect",
            "move it above `import jax`, and restart the interpreter or kernel",
        )
    for finding in plan.findings:
        warnings.warn(finding.message, stacklevel=2)
    for key in sorted(plan.yielded & {s.key for rule in call.rules for s in rule.settings}):
        message = (
            f"{key.name} keeps the value that was already set; unset it first to use the new value"
        )
        warnings.warn(message, stacklevel=2)
    # The start-up hook must not treat these changes as the program's own edits.
    if watch := getattr(os.environ, "conda_xla_watch", None):
        watch.is_paused = True
    plan.carry_out()
    if watch:
        watch.is_paused = False
        watch.forget()
    names = (key.variable for key in plan.words)
    return {name: os.environ[name] for name in names if name in os.environ}


def _as_policy(keys: Mapping[str, object]) -> Policy:
    """JSON is valid YAML, so the arguments are checked and converted exactly as a file is."""
    try:
        policy = load.load(CALL.file, json.dumps(keys, default=_plain, ensure_ascii=False))
    except PolicyError as error:
        raise Error(error.problem, error.remedy, origin=CALL.file) from None
    return policy._replace(presets=dict.fromkeys(policy.presets, CALL))


def _plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return sorted(value) if isinstance(value, set | frozenset) else str(value)


def _on_top_of(
    pinned: state.State, settings: list[CompiledSetting], named: set[SettingKey]
) -> list[CompiledSetting]:
    """Keeps the settings that `run`, `bisect` or an earlier call has pinned, except for the
    settings that this call names."""
    resolved = {setting.key: setting for setting in settings}
    merged = recorded_settings(pinned, settings)
    merged |= {key: setting for key, setting in resolved.items() if key.identity in named}
    return [s for key, s in merged.items() if key.identity not in named or key in resolved]


def _is_too_late_to_change(name: str, plan: Plan) -> bool:
    """JAX reads its JAX_ variables on import, and the others when its first backend starts."""
    if name in (state.VARIABLE, locations.PROFILE):
        return False
    if name.startswith("JAX"):
        return "jax" in sys.modules
    if name in FLAG_VARIABLES:
        old, new = (
            sorted(t.raw for t in tokenize(e.get(name, ""))) for e in (plan.original, plan.environ)
        )
        if old == new:
            return False
    return bool(getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None))
