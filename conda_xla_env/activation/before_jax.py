"""What happens between the start of Python and `import jax`. watch.py calls these.

A program may choose another profile or policy file in that time, as `%env` does in a notebook.
Under CONDA_XLA_STRICT, the import then fails unless the policy is in force.
"""

import os
import sys

from conda_xla_env.activation import strict
from conda_xla_env.activation.import_guard import ImportGuard
from conda_xla_env.activation.plan import Plan, is_disabled
from conda_xla_env.activation.startup_plan import current_policy, enforced_variables, plan_startup
from conda_xla_env.common import aliases, locations, state
from conda_xla_env.common.errors import Error
from conda_xla_env.common.findings import PROGRAM, Finding, warn_on_stderr

TYPE_CHECKING = False
if TYPE_CHECKING:
    from conda_xla_env.activation.interfaces import ProgramWatch


def after_choice(watch: "ProgramWatch", name: str) -> None:
    """The program has changed one of the variables that choose the policy."""
    if "jax" not in sys.modules:
        if not watch.is_guarded:
            sys.meta_path.insert(0, ImportGuard(watch.on_import))
        watch.is_guarded = True
    elif name in os.environ and name != state.STRICT and not watch.has_said_too_late:
        watch.has_said_too_late = True
        _warn_of_no_effect(watch, name, "after JAX was imported", "set it above `import jax`")


def on_import(watch: "ProgramWatch") -> Error | None:
    """Returns the error that the import must raise, if there is one."""
    plan = Plan(os.environ.copy())
    changed = [
        name
        for name in watch.choices
        if name != state.STRICT and os.environ.get(name) != watch.before[name]
    ]
    if changed and plan.previous and plan.previous.pin:
        when = f"after `{PROGRAM} run` or apply() had chosen the settings"
        _warn_of_no_effect(watch, changed[0], when, "set it before that command or call")
    elif changed or not watch.was_applied:
        _apply_again(watch)
    if strict.applies_to(plan) and (reasons := _reasons(watch, plan)):
        problem = f"{state.STRICT} is set, and the policy is not in force: {'. '.join(reasons)}"
        return Error(problem)
    return None


def _apply_again(watch: "ProgramWatch") -> None:
    changes, _, _ = plan_startup(watch.prefix, watch.python)
    for name, value in changes.items():
        state.assign(os.environ, name, value)
    policy, _ = current_policy(watch.prefix, watch.python, Plan(os.environ.copy()).environ)
    watch.enforced = enforced_variables(policy) if policy else []
    watch.was_applied = True
    if changes:
        watch.forget()


def _reasons(watch: "ProgramWatch", plan: Plan) -> list[str]:
    if plan.is_frozen or is_disabled(plan.environ):
        return strict.reasons(plan)
    choice = aliases.choose(watch.prefix, plan.environ)
    if choice.rivals:
        return [finding.message for finding in choice.findings()]
    policy, entry = current_policy(choice.prefix, watch.python, plan.environ)
    if policy:
        plan.apply(policy, choice.prefix, os.uname().nodename)
    sources = locations.policy_sources(choice.prefix, plan.environ, entry and entry.folders)
    is_pinned = plan.previous is not None and bool(plan.previous.pin and plan.previous.changes)
    if not is_pinned and all(source.is_absent for source in sources):
        return [f"{choice.prefix} has no policy file; `{PROGRAM} show` lists the places searched"]
    return strict.reasons(plan)


def _warn_of_no_effect(watch: "ProgramWatch", name: str, when: str, remedy: str) -> None:
    problem = f"{name} was changed {when}, so the change has no effect on this process"
    origin = watch.changed_at.get(name, "")
    warn_on_stderr([Finding("too-late", "warning", problem, remedy, name, origin)])
