"""The start-up hook: a Python that skipped activation behaves as if it had been activated.

Installed hooks call `run`, so later releases must keep its signature.
"""

import marshal
import os

from conda_xla_env import locations
from conda_xla_env.activation.cache import CompiledPolicy, PolicyCache, could_have_policy
from conda_xla_env.activation.plan import Plan, is_disabled


def run(prefix: str, python: str) -> None:
    """`python` is an interpreter that can import this package's dependencies."""
    plan = Plan(os.environ.copy())
    recorded = plan.previous
    if plan.is_frozen or (recorded and recorded.pinned):
        return
    policy = None if is_disabled(plan.environ) else _policy(prefix, python, plan.environ)
    if policy:
        host = os.uname().nodename
        if recorded and recorded.is_current(prefix, host, policy.jaxlib, policy.stamp()):
            return
        plan.apply(policy, prefix, host)
    plan.carry_out()
    plan.print_findings()


def _policy(prefix: str, python: str, environ: dict[str, str]) -> CompiledPolicy | None:
    if entry := PolicyCache(prefix, environ).read():
        return entry.policy
    if not could_have_policy(prefix, environ):
        return None
    import subprocess

    launcher = os.path.join(os.path.dirname(locations.__file__), "launch.py")
    command = [python, "-I", "-S", launcher, "compile", prefix]
    flat = marshal.loads(subprocess.check_output(command, env=environ, stdin=subprocess.DEVNULL))
    return CompiledPolicy.unflattened(flat) if flat else None
