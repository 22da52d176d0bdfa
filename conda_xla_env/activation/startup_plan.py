"""What the start-up hook is to change, and what that answer depends on."""

import marshal
import os

from conda_xla_env import locations
from conda_xla_env.activation import cache, state
from conda_xla_env.activation.cache import CacheEntry, CompiledPolicy, PolicyCache
from conda_xla_env.activation.plan import DISABLE, Plan, is_disabled
from conda_xla_env.cache_files import Stat, stat
from conda_xla_env.flags import FLAG_VARIABLES, SYNONYMS, grammar, template
from conda_xla_env.record import Record


class Inputs(Record):
    variables: dict[str, str | None]
    stats: dict[str, Stat]
    contents: dict[str, bytes]


def plan_startup(prefix: str, python: str) -> tuple[dict[str, str | None], Inputs | None]:
    """There are no inputs for an answer that must not be repeated, such as one with a warning."""
    plan = Plan(os.environ.copy())
    recorded = plan.previous
    if plan.is_frozen or (recorded and recorded.pinned):
        return {}, None
    entry = policy = None
    if not is_disabled(plan.environ):
        entry = PolicyCache(prefix, plan.environ).read()
        policy = entry.policy if entry else _compiled_by_a_child(prefix, python, plan.environ)
    inputs = entry and _inputs(prefix, plan, entry)
    if policy:
        host = os.uname().nodename
        if recorded and recorded.is_current(prefix, host, policy.jaxlib, policy.stamp()):
            return {}, inputs
        plan.apply(policy, prefix, host)
    plan.print_findings()
    return plan.changes(), None if plan.findings else inputs


def _compiled_by_a_child(
    prefix: str, python: str, environ: dict[str, str]
) -> CompiledPolicy | None:
    if not cache.could_have_policy(prefix, environ):
        return None
    import subprocess

    launcher = os.path.join(os.path.dirname(locations.__file__), "launch.py")
    command = [python, "-I", "-S", launcher, "compile", prefix]
    flat = marshal.loads(subprocess.check_output(command, env=environ, stdin=subprocess.DEVNULL))
    return CompiledPolicy.unflattened(flat) if flat else None


def _inputs(prefix: str, plan: Plan, entry: CacheEntry) -> Inputs | None:
    if any(grammar.names_a_file(plan.environ.get(name, "")) for name in FLAG_VARIABLES):
        return None
    names = [*cache.KEY_VARIABLES, *FLAG_VARIABLES, state.VARIABLE, DISABLE]
    names += [change.name for change in plan.previous.changes] if plan.previous else []
    for setting in entry.policy.settings:
        names += [setting.key.variable, SYNONYMS.get(setting.key.variable, setting.key.variable)]
        for word in setting.words:
            names += [] if isinstance(word, str) else template.names_in(word)
    paths = [__file__]
    for source in entry.sources:
        paths += [os.path.dirname(source.path)] + [source.path] * (not source.is_absent)
    if entry.is_per_host:
        names += cache.DEVICE_VARIABLES
        paths.append(cache.DRIVER_DEVICE)
    stats = entry.watched | {path: stat(path) for path in paths}
    if locations.depend_on_current_folder(plan.environ):
        return None
    if locations.policy_sources(prefix, plan.environ, entry.folders) != entry.sources:
        return None  # a file changed before its stat was taken
    contents = {s.path: s.content for s in entry.sources if s.content is not None}
    return Inputs({name: plan.original.get(name) for name in names}, stats, contents)
