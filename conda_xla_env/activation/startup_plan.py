"""What the start-up hook is to change, and what that answer depends on."""

import marshal
import os

from conda_xla_env import locations
from conda_xla_env.activation import cache, replan, state
from conda_xla_env.activation.cache import CacheEntry, CompiledPolicy, PolicyCache
from conda_xla_env.activation.plan import DISABLE, Plan, is_disabled
from conda_xla_env.cache_files import Stat, stat
from conda_xla_env.flags import FLAG_VARIABLES, SYNONYMS, grammar, template
from conda_xla_env.project import FILE_NAMES, find_project
from conda_xla_env.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from conda_xla_env.activation.startup import Values, Watched


class Inputs(Record):
    variables: dict[str, str | None]
    stats: dict[str, Stat]
    contents: dict[str, bytes]


def plan_startup(prefix: str, python: str) -> "tuple[Values, Watched, Inputs | None]":
    """There are no inputs for an answer that must not be repeated, such as one with a warning."""
    plan = Plan(os.environ.copy())
    record, host = plan.previous, os.uname().nodename
    is_pinned = record is not None and record.pinned
    if plan.is_frozen or (is_pinned and is_disabled(plan.environ)):
        return {}, None, None
    policy, entry = (None, None)
    if not is_disabled(plan.environ):
        policy, entry = current_policy(prefix, python, plan.environ)
    if policy is None:
        if not is_pinned:
            plan.print_findings()
        return {} if is_pinned else plan.changes(), None, None

    inputs = entry and _inputs(prefix, plan, entry)
    if record and (is_pinned or record.is_current(prefix, host, policy.jaxlib, policy.stamp())):
        plan = _after_edits(plan, record, policy, prefix)
    else:
        plan.apply(policy, prefix, host)
    plan.print_findings()
    enforced = [s.key.name for s in policy.settings if s.enforced_at and not s.key.is_flag]
    enforced += [SYNONYMS[name] for name in enforced if name in SYNONYMS]
    return plan.changes(), ([*FLAG_VARIABLES], enforced), None if plan.findings else inputs


def _after_edits(undone: Plan, record: state.State, policy: CompiledPolicy, prefix: str) -> Plan:
    """Edits since activation stand, but for enforced settings, and for lost flags under `merge`."""
    policy = replan.as_applied(policy, record)
    if policy.program_flags == "merge" and replan.lost_settings(policy, prefix, undone.original):
        undone.apply(policy, prefix, record.host, pinned=record.pinned)
        return undone
    return replan.with_enforced_put_back(policy, prefix, undone.original)


def current_policy(
    prefix: str, python: str, environ: dict[str, str]
) -> tuple[CompiledPolicy | None, CacheEntry | None]:
    entry = PolicyCache(prefix, environ).read()
    return entry.policy if entry else _compiled_by_a_child(prefix, python, environ), entry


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
    if any(grammar.names_a_file(plan.environ.get(name, ""), name) for name in FLAG_VARIABLES):
        return None
    names = [*cache.KEY_VARIABLES, *FLAG_VARIABLES, state.VARIABLE, DISABLE]
    names += [change.name for change in plan.previous.changes] if plan.previous else []
    for setting in entry.policy.settings:
        names += [setting.key.variable, SYNONYMS.get(setting.key.variable, setting.key.variable)]
        for word in setting.words:
            names += [] if isinstance(word, str) else template.names_in(word)
    names += [name for name, _ in entry.questions if name]
    paths = [__file__, *find_project(prefix).probed]
    for source in entry.sources:
        if source.layer == locations.PROJECT:  # its folder changes too often to be of use
            paths += [f"{os.path.dirname(source.path)}/{name}" for name in FILE_NAMES]
        else:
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
