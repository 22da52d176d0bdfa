"""Mistakes in the rules that do not apply here, but would apply on another host or in another job.

Without this, `check` on a login node would pass a stale flag that only a Slurm job gets. A rule
for another GPU is judged under --card.
"""

from conda_xla_env.common.findings import Finding
from conda_xla_env.policy import conditions
from conda_xla_env.policy.layers import Choice
from conda_xla_env.policy.loaders import check_loader
from conda_xla_env.policy.resolve import Resolution, resolve_choice


def check_rules_for_other_hosts(resolution: Resolution) -> list[Finding]:
    facts, findings = resolution.facts, []
    for rule in resolution.rules:
        # These conditions are left when those on the host's name and on variables are taken away.
        rest = {n: w for n, w in rule.when.items() if not conditions.questions_in({n: w})}
        if conditions.hold(rule.when, facts) or not conditions.hold(rest, facts):
            continue
        where = f"in a rule that applies when {conditions.describe(rule.when)}"
        for setting in rule.settings:
            if found := resolve_choice(Choice(setting), facts).withheld or check_loader(setting):
                findings.append(found._replace(problem=f"{found.problem} ({where})"))
    return findings
