"""Finds which known remedy makes a failed reproducer pass."""

from collections.abc import Mapping

from conda_xla_env import locations
from conda_xla_env.doctor.check_trial import CheckTrial
from conda_xla_env.doctor.context import Context, keyed
from conda_xla_env.doctor.declarations import Reproducer
from conda_xla_env.doctor.result import PASS, WARN, Cure, Result
from conda_xla_env.doctor.static.versions import ISSUES
from conda_xla_env.findings import PROGRAM
from conda_xla_env.flags import SettingKey
from conda_xla_env.flags.issues import known_issues
from conda_xla_env.trials.runner import Runner

Fix = Mapping[SettingKey, str]


def find_cure(context: Context, check: Reproducer, result: Result) -> None:
    candidates = [
        Cure(fix, issue.summary, issue.links[0], context.triggers(issue), _obstacle(context, fix))
        for issue in known_issues()
        if issue.check == result.id
        for fix in map(keyed, issue.fixes)
        if _is_a_change(context, fix)
    ]
    runner = Runner(CheckTrial(context, result.id, check), context.environ)
    tried: list[Fix] = []
    for cure in sorted(candidates, key=lambda cure: (not cure.at_fault, bool(cure.obstacle))):
        if cure.settings not in tried:
            tried.append(cure.settings)
            if _is_cured(result, runner.run(changes=cure.settings)):
                result.cure = cure
                return
    result.advice = check.advice
    if result.is_bad and not check.advice:
        result.advice = (
            f"{'No known remedy made it pass' if tried else 'No remedy is known'}. `{PROGRAM} "
            f"bisect --check {result.id}` looks for a setting at fault, and --markdown FILE writes "
            f"a report for {ISSUES}"
        )


def _is_cured(before: Result, after: Result) -> bool:
    """A warning that is left about another case, such as TF32, does not spoil a cure."""
    failed = {found.problem for found in before.findings if found.is_error}
    is_other = bool(failed) and not failed & {found.problem for found in after.findings}
    return after.status == PASS or (after.status == WARN and is_other)


def _is_a_change(context: Context, fix: Fix) -> bool:
    known = context.facts.jaxlib.entries or {}
    exists = all(key.name in known for key in fix if key.is_flag)
    return exists and any(context.value_of(key) != value for key, value in fix.items())


def _obstacle(context: Context, fix: Fix) -> str:
    """What would beat a new rule in the environment's policy."""
    for key in fix:
        if context.effective.is_users_own(key):
            return f"your own {key.variable} sets {key.name}, so change it there"
        for resolved in context.effective.resolution.settings:
            setting = resolved.setting
            is_locked = resolved.choice.enforced_at and setting.layer != locations.ENVIRONMENT
            if setting.key == key and (is_locked or setting.layer == locations.JOB):
                return f"{setting.origin} sets {key.name} and beats this policy, so change it there"
    return ""
