"""Computes what the start-up hook must change, and which inputs that result depends on."""

import marshal
import os
import sys

from conda_xla_env.activation import cache, replan
from conda_xla_env.activation.cache import CacheEntry, CompiledPolicy, PolicyCache
from conda_xla_env.activation.plan import Plan
from conda_xla_env.common import Record, aliases, locations, state
from conda_xla_env.common.cache_files import Stat, stat
from conda_xla_env.common.project import FILE_NAMES, owner_of
from conda_xla_env.flags import FLAG_VARIABLES, SYNONYMS, grammar, template

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from conda_xla_env.activation.interfaces import Values, Watched


# A program that changes one of these before it imports JAX gets the policy that they then choose.
CHOICES = (
    locations.PROFILE,
    locations.JOB_POLICY,
    "CONDA_XLA_SITE_POLICY",
    state.DISABLE,
    state.STRICT,
)


class Inputs(Record):
    variables: dict[str, str | None]
    stats: dict[str, Stat]
    contents: dict[str, bytes]


def plan_startup(prefix: str, python: str) -> "tuple[Values, Watched, Inputs | None]":
    """The inputs are None if the result must not be cached, for example because it has a
    warning."""
    plan = Plan(os.environ.copy())
    record, host = plan.previous, os.uname().nodename
    # The hook from `init` names its own environment, but `uv run --with` may add another jaxlib.
    choice = aliases.choose(sys.prefix if owner_of(sys.prefix) == prefix else prefix, plan.environ)
    prefix = choice.prefix
    plan.findings += choice.findings()
    is_pinned = record is not None and bool(record.pin)
    is_off = replan.is_switched_off(plan)
    if plan.is_frozen or (is_pinned and is_off):
        return {}, None, None
    policy, entry = (None, None)
    if not is_off:
        aliases.note(owner_of(prefix))
        policy, entry = current_policy(prefix, python, plan.environ)
    if policy is None:
        if not is_pinned:
            plan.print_findings()
        return {} if is_pinned else plan.changes(), None, None

    # A trial is never cached. If only some trials started from a cached result, `tune` would
    # measure that difference in time.
    is_trial = record is not None and record.pin == state.TRIAL
    inputs = _inputs(choice, plan, entry) if entry and not is_trial else None
    if record and (is_pinned or record.is_current(prefix, host, policy.jaxlib, policy.stamp())):
        plan = replan.after_edits(replan.as_applied(policy, record), record, prefix, plan.original)
        # A mistyped profile or a newly broken file can leave the settings as they were.
        errors = [finding for finding in policy.findings if finding.is_error and not is_pinned]
        plan.findings += errors + choice.findings()
    else:
        plan.apply(policy, prefix, host)
    plan.print_findings()
    watched = prefix, [*FLAG_VARIABLES], enforced_variables(policy), [*CHOICES]
    return plan.changes(), watched, None if plan.findings else inputs


def enforced_variables(policy: CompiledPolicy) -> list[str]:
    enforced = [s.key.name for s in policy.settings if s.enforced_at and not s.key.is_flag]
    return enforced + [SYNONYMS[name] for name in enforced if name in SYNONYMS]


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
    flat = ask_a_child(python, environ, "compile", prefix)
    return CompiledPolicy.unflattened(flat) if flat else None


def ask_a_child(python: str, environ: dict[str, str], *arguments: str) -> "Any":
    """The child imports the modules of the cold path, so that the user's program does not."""
    import subprocess

    command = [python, "-I", "-S", __file__.rsplit("/", 2)[0] + "/launch.py", *arguments]
    return marshal.loads(subprocess.check_output(command, env=environ, stdin=subprocess.DEVNULL))


def _inputs(choice: aliases.Choice, plan: Plan, entry: CacheEntry) -> Inputs | None:
    if any(grammar.names_a_file(plan.environ.get(name, ""), name) for name in FLAG_VARIABLES):
        return None
    names = [*cache.KEY_VARIABLES, *FLAG_VARIABLES, state.VARIABLE, state.DISABLE]
    names += [change.name for change in plan.previous.changes] if plan.previous else []
    for setting in entry.policy.settings:
        names += [setting.key.variable, SYNONYMS.get(setting.key.variable, setting.key.variable)]
        for word in setting.words:
            names += [] if isinstance(word, str) else template.names_in(word)
    names += [name for name, _ in entry.questions if name]
    paths = [__file__, *choice.probed]
    if any(path.endswith(aliases.NOTED) for path in paths):  # the prefix itself has no project
        names += aliases.VARIABLES
    for source in entry.sources:
        if source.layer == locations.PROJECT:
            # A project's folder changes too often for its stat to be useful, so watch the files.
            paths += [f"{os.path.dirname(source.path)}/{name}" for name in FILE_NAMES]
        else:
            paths.append(os.path.dirname(source.path))
            if not source.is_absent:
                paths.append(source.path)
    if entry.is_per_host:
        names += cache.DEVICE_VARIABLES
        paths.append(cache.DRIVER_DEVICE)
    stats = entry.watched | {path: stat(path) for path in paths}
    if locations.depend_on_current_folder(plan.environ):
        return None
    if locations.policy_sources(choice.prefix, plan.environ, entry.folders) != entry.sources:
        return None  # a file changed before its stat was taken
    contents = {s.path: s.content for s in entry.sources if s.content is not None}
    return Inputs({name: plan.original.get(name) for name in names}, stats, contents)
