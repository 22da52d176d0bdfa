"""What happens when a program has changed the policy's variables. watch.py calls these."""

import os

from conda_xla_env.activation.cache import CompiledPolicy
from conda_xla_env.activation.plan import Plan
from conda_xla_env.activation.replan import (
    after_edits,
    as_applied,
    is_switched_off,
    with_enforced_put_back,
)
from conda_xla_env.activation.startup_plan import current_policy
from conda_xla_env.common import state
from conda_xla_env.common.findings import Finding, warn_on_stderr
from conda_xla_env.flags import flag_key, grammar
from conda_xla_env.flags.catalog import accumulates

TYPE_CHECKING = False
if TYPE_CHECKING:
    from conda_xla_env.activation.interfaces import ProgramWatch


def put_back_enforced(watch: "ProgramWatch") -> None:
    if found := _applied(watch):
        _carry_out(with_enforced_put_back(found[1], watch.prefix, os.environ))


def at_backend_start(watch: "ProgramWatch") -> None:
    if not (found := _applied(watch)):
        return
    record, policy = found
    _carry_out(after_edits(policy, record, watch.prefix, os.environ.copy()))
    for name in watch.flag_variables if policy.program_flags == "warn" else ():
        if name in watch.changed_at and (
            dropped := _dropped(name, watch.before[name], os.environ.get(name))
        ):
            problem = f"this assignment to {name} dropped {' '.join(dropped)}"
            remedy = "add to the variable instead, or write `program_flags: merge` in the policy"
            origin = watch.changed_at[name]
            warn_on_stderr(
                [Finding("dropped-by-program", "warning", problem, remedy, name, origin)]
            )


def after_backend_start(watch: "ProgramWatch", name: str) -> None:
    found = _applied(watch)
    if found and found[1].program_flags != "allow":
        problem = (
            f"{name} was changed after JAX started its backend, so the change has no effect on "
            "this process"
        )
        remedy = "put the flags in the policy, or set them before JAX first computes"
        warn_on_stderr(
            [Finding("too-late", "warning", problem, remedy, name, watch.changed_at[name])]
        )
    watch.flag_variables = []  # one warning is enough


def _applied(watch: "ProgramWatch") -> tuple[state.State, CompiledPolicy] | None:
    plan = Plan(os.environ.copy())
    if plan.is_frozen or is_switched_off(plan):
        return None
    policy, _ = current_policy(watch.prefix, watch.python, plan.environ)
    record = plan.previous or state.State(watch.prefix, os.uname().nodename, "", "", "", [])
    return (record, as_applied(policy, record)) if policy else None


def _carry_out(plan: Plan) -> None:
    plan.carry_out()
    plan.print_findings()


def _dropped(variable: str, before: str | None, now: str | None) -> list[str]:
    """A flag to which the program gave a value of its own is not dropped."""
    old, new = (grammar.live_tokens(text or "", variable) for text in (before, now))
    kept = {token.raw for token in new}
    replaced = {token.name for token in new if not accumulates(flag_key(token.name, variable))}
    return [token.raw for token in old if token.raw not in kept and token.name not in replaced]
