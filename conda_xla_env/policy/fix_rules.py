"""The rules that `doctor --fix` writes, and the warning when such a rule has lapsed.

A sentence in the rule's reason marks the rule. Earlier releases wrote the same sentence, and they
would refuse a file that has a new key.
"""

import re
from collections.abc import Sequence

from conda_xla_env.common.findings import Finding
from conda_xla_env.environment.facts import Facts
from conda_xla_env.policy import conditions
from conda_xla_env.policy.model import Rule
from conda_xla_env.policy.printed_commands import command_for

_MARK = "Without this, `doctor {}` fails"


def reason_for(check_id: str, summary: str, link: str) -> str:
    return f"{summary}. {_MARK.format(check_id)}" + (f"; see {link}" if link else "")


def lapsed_fixes(rules: Sequence[Rule], facts: Facts) -> list[Finding]:
    """Only a fix for a single release can lapse. A range ends where its known issue ends."""
    fixes = [(check_id, rule) for rule in rules if (check_id := _check_fixed_by(rule))]
    in_force = {check_id for check_id, rule in fixes if conditions.hold(rule.when, facts)}
    findings = []
    for check_id, rule in fixes if facts.version("jaxlib") else ():
        ranges, setting = rule.when.get("jaxlib", ()), rule.settings[0]
        is_for_one_release = len(ranges) == 1 and re.fullmatch(r"==[\d.]+", ranges[0])
        if check_id in in_force or not is_for_one_release:
            continue
        if conditions.hold({"jaxlib": ranges}, facts):
            continue
        problem = (
            f"the fix for the check {check_id} has lapsed: its rule is for jaxlib {ranges[0][2:]}, "
            f"so it does not apply to {facts.jaxlib}"
        )
        program = ["--", "YOUR_PROGRAM"] if check_id.startswith("program-") else []
        command = command_for(facts, "doctor", check_id, "--fix", *program)
        remedy = (
            f"with that jaxlib installed, run `{command}`; if the check passes with no new rule, "
            "delete this rule"
        )
        origin = str(setting.origin)
        findings.append(Finding("lapsed-fix", "warning", problem, remedy, setting.name, origin))
    return findings


def _check_fixed_by(rule: Rule) -> str:
    """The id of the check, or an empty text if `doctor --fix` did not write the rule."""
    reason = rule.settings[0].reason if rule.settings else ""
    found = re.search(_MARK.format(r"([\w-]+)"), reason) if reason else None
    return found[1] if found else ""
