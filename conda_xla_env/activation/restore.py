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
from conda_xla_env.activation.startup_plan import ask_a_child, current_policy
from conda_xla_env.common import state
from conda_xla_env.common.findings import USERS_OWN, Finding, warn_on_stderr
from conda_xla_env.flags import XLA_FLAGS, flag_key, grammar
from conda_xla_env.flags.catalog import accumulates
from conda_xla_env.flags.values import DROPPED_TAIL, faults_in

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
    faults = _assigned_faults(watch, policy)
    plan = after_edits(policy, record, watch.prefix, os.environ.copy())
    named = {fault.setting for fault in faults}
    plan.findings = [f for f in plan.findings if f.code != USERS_OWN or f.setting not in named]
    plan.findings += faults
    _carry_out(plan)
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


def _assigned_faults(watch: "ProgramWatch", policy: CompiledPolicy) -> list[Finding]:
    """`check` cannot see what a program assigns, so these warnings carry the whole remedy."""
    text = os.environ.get(XLA_FLAGS, "")
    if XLA_FLAGS not in watch.changed_at or grammar.names_a_file(text, XLA_FLAGS):
        return []
    tokens = grammar.tokenize(text)
    inherited = {token.raw for token in grammar.tokenize(watch.before.get(XLA_FLAGS) or "")}
    specs = policy.specs_of([token.name for token in tokens])
    faults = faults_in(tokens, specs, f"jaxlib {policy.jaxlib}")
    # A word that XLA ignores may be meant for another reader, and it does not stop JAX.
    faults = [f for f in faults if f.token.raw not in inherited and f.code != DROPPED_TAIL]
    unknown = [fault.token.name for fault in faults if fault.code == "unknown-flag"]
    remedies = {}
    if unknown:
        remedies = ask_a_child(watch.python, dict(os.environ), "advise", watch.prefix, *unknown)
    return [
        Finding(
            USERS_OWN,
            "warning",
            f"in the {XLA_FLAGS} that the program assigned, {fault.problem}, so JAX will not start",
            remedies.get(fault.token.name, "correct the value in the program"),
            fault.token.name,
            watch.changed_at[XLA_FLAGS],
        )
        for fault in faults
    ]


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
