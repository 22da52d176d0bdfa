"""Finds what makes a failed reproducer pass: a known remedy, or else one setting less."""

import time
from collections.abc import Mapping

from conda_xla_env import locations
from conda_xla_env.bisection.culprits import Bisection, find_culprits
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


class RemedySearch:
    """One for a whole examination, since its failures often have one culprit."""

    def __init__(self, seconds: float) -> None:
        """`seconds` is the budget of all bisecting together."""
        self.budget = self.seconds_left = seconds
        self.culprits: list[SettingKey] = []

    def find_cure(self, context: Context, check: Reproducer, result: Result) -> None:
        runner = Runner(CheckTrial(context, result.id, check), context.environ)
        tried: list[Fix] = []
        for cure in [] if result.unstarted else _candidates(context, result):
            if cure.settings not in tried:
                tried.append(cure.settings)
                if _is_cured(result, runner.run(changes=cure.settings)):
                    result.cure = cure
                    return
        result.advice = check.advice if result.findings else ""
        is_judged = result.status == FAIL or not check.needs_a_culprit
        suspects = _suspects(context, check, runner, result) if result.is_bad else []
        earlier = [key for key in self.culprits if is_judged and key in suspects]
        if not result.is_bad or any(
            self._is_cured_without([key], context, runner, result) for key in earlier
        ):
            return
        found = self._bisect(runner, suspects)
        if is_judged and self._is_cured_without(found.culprits, context, runner, result):
            self.culprits += found.culprits
        elif found.outcome == "out-of-time":
            result.advice = (
                f"The budget of {self.budget:g} s for finding a setting is spent. `{PROGRAM} "
                f"bisect --check {result.id}` goes on, among {_listed(found.suspects)}."
            )
        elif check.needs_a_culprit and not result.unstarted:
            _judge_without_a_card(result, _at_fault(found.culprits, context, runner))
        elif not result.advice and not result.causes:
            result.advice = (
                f"{'No known remedy made it pass' if tried else 'No remedy is known'}"
                f"{', and no setting is at fault' * (found.outcome == 'always-fails')}"
                f"{', and it passed when run again' * (found.outcome == 'never-fails')}. "
                f"--markdown FILE writes a report for {ISSUES}"
            )

    def _bisect(self, runner: Runner[Result], suspects: list[SettingKey]) -> Bisection:
        if not suspects:
            return Bisection("always-fails", [])
        start = time.monotonic()
        found = find_culprits(runner, deadline=start + self.seconds_left, among=suspects)
        self.seconds_left -= time.monotonic() - start
        if found.outcome == "interrupted":
            raise KeyboardInterrupt
        return found

    def _is_cured_without(
        self, keys: list[SettingKey], context: Context, runner: Runner[Result], result: Result
    ) -> bool:
        for fix in ({key: None} for key in keys):
            if _is_cured(result, runner.run(changes=fix)):
                at_fault = _at_fault(keys, context, runner)
                result.cure = Cure(fix, result.summary, "", at_fault, _obstacle(context, fix))
                result.advice = ""
                return True
        return False


def _suspects(
    context: Context, check: Reproducer, runner: Runner[Result], result: Result
) -> list[SettingKey]:
    """Not a setting that says what the check expects, since without it another assertion would
    hold. Nor one that keeps JAX on the CPU, since a trial would then take an accelerator."""

    def must_stay(key: SettingKey) -> bool:
        without = context.with_environ(runner.settings.without([key]).environ())
        changes_the_check = not result.unstarted and check.runs(without) != check.runs(context)
        return changes_the_check or (context.wants_cpu and not without.wants_cpu)

    return [key for key in runner.settings.keys if not must_stay(key)]


def _listed(keys: list[SettingKey]) -> str:
    return ", ".join(key.name for key in keys)


def _at_fault(keys: list[SettingKey], context: Context, runner: Runner[Result]) -> list[str]:
    return [f"{runner.settings.shown(key)} ({context.effective.origin_of(key)})" for key in keys]


def _candidates(context: Context, result: Result) -> list[Cure]:
    known = [
        Cure(
            fix,
            issue.summary,
            issue.link,
            context.in_effect.triggers(issue),
            _obstacle(context, fix),
        )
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


def _judge_without_a_card(result: Result, at_fault: list[str]) -> None:
    """A failure that no setting causes, or a crash, may be only for want of a card."""
    if result.status == FAIL:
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
    return cases <= set(after.held) and after.status in (
        (PASS, WARN) if cases or before.is_bad else (PASS,)
    )


def _is_a_change(context: Context, fix: Fix) -> bool:
    known = context.facts.jaxlib.entries or {}
    exists = all(key.name in known for key in fix if key.is_flag)
    return exists and any(context.in_effect.value_of(key) != value for key, value in fix.items())


def _obstacle(context: Context, fix: Fix) -> str:
    """What would beat a new rule in the policy that --fix edits."""
    resolution = context.effective.resolution
    layer = context.layer or locations.usual_layer(resolution.sources)
    for key in fix:
        if context.effective.is_users_own(key) and not (fix[key] and accumulates(key)):
            what = f"{key.variable} sets {key.name}" if key.is_flag else f"shell sets {key.name}"
            return f"your own {what}, so change it there"
        for resolved in resolution.settings:
            setting = resolved.setting
            is_locked = resolved.choice.enforced_at and setting.layer != layer
            if setting.key == key and (is_locked or beats(setting, layer)):
                return f"{setting.origin} sets {key.name} and beats this policy, so change it there"
    return ""
