"""Finds what makes a failed reproducer pass: a known remedy, or the removal of one setting."""

import time
from collections.abc import Mapping
from dataclasses import replace

from conda_xla_env.bisection.culprits import Bisection, find_culprits
from conda_xla_env.common import locations
from conda_xla_env.diagnosis.results import FAIL, PASS, WARN, Cure, Observation, Result
from conda_xla_env.doctor.check_trial import CheckTrial
from conda_xla_env.doctor.declarations import Reproducer
from conda_xla_env.doctor.static.versions import ISSUES
from conda_xla_env.effective.context import Context, keyed
from conda_xla_env.flags import SettingKey, flag_key
from conda_xla_env.flags.catalog import accumulates
from conda_xla_env.flags.issues import known_issues
from conda_xla_env.policy.layers import beats
from conda_xla_env.trials.runner import Runner
from conda_xla_env.trials.variation import Variation

Fix = Mapping[SettingKey, str | None]
DISABLED_PASSES = flag_key("xla_disable_hlo_passes")
_AFTER_BISECTING = {
    "always-fails": ", and no setting is at fault",
    "never-fails": ", and it passed when run again",
}


class RemedySearch:
    """All checks share one search, because several failures often have the same culprit."""

    def __init__(self, seconds: float) -> None:
        """`seconds` is the budget of all bisecting together."""
        self.budget = self.seconds_left = seconds
        self.culprits: list[SettingKey] = []

    def with_remedy(self, context: Context, check: Reproducer, result: Result) -> Result:
        seen = result.observed
        runner = Runner(CheckTrial(context, result.id, check), Variation.of(context.environ))
        tried: list[Fix] = []
        for known in [] if seen.failed_to_start else _candidates(context, result):
            if known.settings not in tried:
                tried.append(known.settings)
                if _is_cured(seen, runner.run(changes=known.settings)):
                    return result.with_cure(known)
        advice = check.advice if any(not found.remedy for found in seen.findings) else ""
        if not seen.is_bad:
            return _with_advice(result, advice)

        may_blame = seen.status == FAIL or not check.needs_a_culprit
        suspects = _suspects(context, check, runner, seen)
        for key in [key for key in self.culprits if may_blame and key in suspects]:
            if cure := _cure_without([key], context, runner, seen):
                return result.with_cure(cure)
        found = self._bisect(runner, suspects)
        if may_blame and (cure := _cure_without(found.culprits, context, runner, seen)):
            self.culprits += found.culprits
            return result.with_cure(cure)
        if found.outcome == "out-of-time":
            command = context.effective.command_with_options("bisect", "--check", result.id)
            advice = (
                f"The budget of {self.budget:g} s for finding a setting is spent. `{command}` "
                f"continues the search among {_listed(found.suspects)}."
            )
        elif check.needs_a_culprit and not seen.failed_to_start:
            return _allowing_for_no_card(result, _at_fault(found.culprits, context, runner))
        elif not advice and not result.diagnosed.causes:
            advice = "No known remedy made it pass" if tried else "No remedy is known"
            advice += _AFTER_BISECTING.get(found.outcome, "")
            if context.facts.jaxlib.is_before_the_catalog:
                advice += ". The check may be at fault, as it was not written for this old jaxlib."
            else:
                advice += f". --markdown FILE writes a report for {ISSUES}"
        return _with_advice(result, advice)

    def _bisect(self, runner: Runner[Observation], suspects: list[SettingKey]) -> Bisection:
        if not suspects:
            return Bisection("always-fails", [])
        start = time.monotonic()
        found = find_culprits(runner, deadline=start + self.seconds_left, among=suspects)
        self.seconds_left -= time.monotonic() - start
        if found.outcome == "interrupted":
            raise KeyboardInterrupt
        return found


def _with_advice(result: Result, advice: str) -> Result:
    return result._replace(diagnosed=replace(result.diagnosed, advice=advice))


def _cure_without(
    keys: list[SettingKey], context: Context, runner: Runner[Observation], seen: Observation
) -> Cure | None:
    """The first of the settings whose removal cures the failure."""
    for fix in ({key: None} for key in keys):
        if _is_cured(seen, runner.run(changes=fix)):
            at_fault = _at_fault(keys, context, runner)
            return Cure(fix, seen.summary, "", at_fault, obstacle_to(context, fix))
    return None


def _suspects(
    context: Context, check: Reproducer, runner: Runner[Observation], result: Observation
) -> list[SettingKey]:
    """The settings that bisecting may remove. Two kinds of setting must stay.

    Without a setting that decides what the check expects, the check would test something else.
    Without a setting that keeps JAX on the CPU, a trial would occupy an accelerator.
    """

    def must_stay(key: SettingKey) -> bool:
        without = context.with_environ(runner.settings.without([key]).environ())
        changes_the_check = not result.failed_to_start and check.runs(without) != check.runs(
            context
        )
        return changes_the_check or (context.wants_cpu and not without.wants_cpu)

    return [key for key in runner.settings.keys if not must_stay(key)]


def _listed(keys: list[SettingKey]) -> str:
    return ", ".join(key.name for key in keys)


def _at_fault(keys: list[SettingKey], context: Context, runner: Runner[Observation]) -> list[str]:
    return [f"{runner.settings.shown(key)} ({context.effective.origin_of(key)})" for key in keys]


def _candidates(context: Context, result: Result) -> list[Cure]:
    known = [
        Cure(
            fix,
            issue.summary,
            issue.link,
            context.in_effect.triggers(issue),
            obstacle_to(context, fix),
            issue=issue.id,
        )
        for issue in known_issues()
        if result.id in issue.checks
        for fix in map(keyed, issue.fixes)
        if _is_a_change(context, fix)
    ]
    known.sort(key=lambda cure: (not cure.at_fault, bool(cure.obstacle)))
    for name in dict.fromkeys(
        found.after_pass for found in result.observed.findings if found.after_pass
    ):
        fix = {DISABLED_PASSES: name}
        known.append(
            Cure(fix, f"The pass {name} gives wrong results", "", [], obstacle_to(context, fix))
        )
    return known


def _allowing_for_no_card(result: Result, at_fault: list[str]) -> Result:
    """A crash, or a failure that no setting causes, may only mean that the card is missing."""
    seen, settings = result.observed, " and ".join(at_fault)
    if seen.status == FAIL and at_fault:
        return _with_advice(
            result, f"It fails with {settings}, and it also fails for a second cause."
        )
    if seen.status == FAIL and any(found.remedy for found in seen.findings):
        return result
    warnings = [found._replace(severity="warning") for found in seen.findings]
    result = result._replace(observed=replace(seen, status=WARN, findings=warnings))
    when = f"only with {settings}" if at_fault else "with no settings too"
    return _with_advice(result, f"This happens {when}. The compiler may simply need the card.")


def _is_cured(before: Observation, after: Observation) -> bool:
    """A remedy counts only if the cases that failed now pass. Another case may still warn."""
    cases = {found.case_id for found in before.findings if found.is_error or not before.is_bad}
    acceptable = (PASS, WARN) if cases or before.is_bad else (PASS,)
    return cases <= set(after.passed_cases) and after.status in acceptable


def _is_a_change(context: Context, fix: Fix) -> bool:
    known = context.facts.jaxlib.entries or {}
    exists = all(key.name in known for key in fix if key.is_flag)
    return exists and any(context.in_effect.value_of(key) != value for key, value in fix.items())


def obstacle_to(context: Context, fix: Fix) -> str:
    """Says what would override a new rule in the policy that --fix edits. Empty if nothing
    would."""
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
