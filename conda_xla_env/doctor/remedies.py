"""Finds which known remedy makes a failed reproducer pass."""

from collections.abc import Mapping

from conda_xla_env import locations
from conda_xla_env.bisection.culprits import find_culprits
from conda_xla_env.doctor.check_trial import CheckTrial
from conda_xla_env.doctor.context import Context, keyed
from conda_xla_env.doctor.declarations import Reproducer
from conda_xla_env.doctor.result import FAIL, PASS, WARN, Cure, Result
from conda_xla_env.doctor.static.versions import ISSUES
from conda_xla_env.findings import PROGRAM
from conda_xla_env.flags import SettingKey, flag_key
from conda_xla_env.flags.catalog import accumulates
from conda_xla_env.flags.issues import known_issues
from conda_xla_env.policy.layers import beats
from conda_xla_env.trials.runner import Runner

Fix = Mapping[SettingKey, str | None]
DISABLED_PASSES = flag_key("xla_disable_hlo_passes")


def find_cure(context: Context, check: Reproducer, result: Result) -> None:
    runner = Runner(CheckTrial(context, result.id, check), context.environ)
    tried: list[Fix] = []
    for cure in _candidates(context, result):
        if cure.settings not in tried:
            tried.append(cure.settings)
            if _is_cured(result, runner.run(changes=cure.settings)):
                result.cure = cure
                return
    result.advice = check.advice
    if result.is_bad and check.needs_a_culprit:
        _blame_a_setting(context, runner, result)
    elif result.is_bad and not check.advice:
        result.advice = (
            f"{'No known remedy made it pass' if tried else 'No remedy is known'}. `{PROGRAM} "
            f"bisect --check {result.id}` looks for a setting at fault, and --markdown FILE writes "
            f"a report for {ISSUES}"
        )


def _candidates(context: Context, result: Result) -> list[Cure]:
    known = [
        Cure(fix, issue.summary, issue.links[0], context.triggers(issue), _obstacle(context, fix))
        for issue in known_issues()
        if result.id in issue.checks
        for fix in map(keyed, issue.fixes)
        if _is_a_change(context, fix)
    ]
    known.sort(key=lambda cure: (not cure.at_fault, bool(cure.obstacle)))
    for name in dict.fromkeys(found.after_pass for found in result.findings if found.after_pass):
        fix = {DISABLED_PASSES: name}
        known.append(
            Cure(fix, f"The pass {name} gives wrong results", "", [], _obstacle(context, fix))
        )
    return known


def _blame_a_setting(context: Context, runner: Runner[Result], result: Result) -> None:
    """A failure that no setting causes, or a crash, may be only for want of a card."""
    found = find_culprits(runner)
    if found.outcome == "interrupted":
        raise KeyboardInterrupt
    settings, origin_of = runner.settings, context.effective.origin_of
    at_fault = [f"{settings.shown(key)} ({origin_of(key)})" for key in found.culprits]
    if result.status == FAIL:
        for fix in ({key: None} for key in found.culprits):
            if _is_cured(result, runner.run(changes=fix)):
                result.cure = Cure(fix, result.summary, "", at_fault, _obstacle(context, fix))
                return
        if at_fault:
            result.advice = f"It fails with {' and '.join(at_fault)}, and for a second cause."
        if at_fault or any(found.remedy for found in result.findings):
            return
    result.status = WARN
    result.findings = [found._replace(severity="warning") for found in result.findings]
    when = f"only with {' and '.join(at_fault)}" if at_fault else "with no settings too"
    result.advice = f"This happens {when}. It may only be that the compiler needs the card."


def _is_cured(before: Result, after: Result) -> bool:
    """The very cases must then hold. A warning about another, such as TF32, does not matter."""
    cases = {found.problem for found in before.findings if found.is_error or not before.is_bad}
    return cases <= set(after.held) and after.status in ((PASS, WARN) if cases else (PASS,))


def _is_a_change(context: Context, fix: Fix) -> bool:
    known = context.facts.jaxlib.entries or {}
    exists = all(key.name in known for key in fix if key.is_flag)
    return exists and any(context.value_of(key) != value for key, value in fix.items())


def _obstacle(context: Context, fix: Fix) -> str:
    """What would beat a new rule in the policy that --fix edits."""
    resolution = context.effective.resolution
    layer = context.layer or locations.usual_layer(resolution.sources)
    for key in fix:
        if context.effective.is_users_own(key) and not (fix[key] and accumulates(key)):
            return f"your own {key.variable} sets {key.name}, so change it there"
        for resolved in resolution.settings:
            setting = resolved.setting
            is_locked = resolved.choice.enforced_at and setting.layer != layer
            if setting.key == key and (is_locked or beats(setting, layer)):
                return f"{setting.origin} sets {key.name} and beats this policy, so change it there"
    return ""
