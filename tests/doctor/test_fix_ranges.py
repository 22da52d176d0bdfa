"""A fix lasts through an upgrade, or says that it has lapsed."""

import os
from dataclasses import replace

import pytest
from support.plans import effective

from conda_xla_env.diagnosis.results import FAIL, Cure, Diagnosis, Observation, Result
from conda_xla_env.doctor.fix import fix
from conda_xla_env.effective.context import Context, keyed
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.environment.cards import card_named
from conda_xla_env.flags.catalog import catalog
from conda_xla_env.flags.issues import ISSUES, known_issues
from conda_xla_env.lint.verdict import Verdict
from conda_xla_env.policy.assignment import as_policy

SWITCH = "xla_gpu_enable_scatter_determinism_expander"
SWITCH_OFF = Cure(keyed({SWITCH: "false"}), "Wrong", "", [], issue="scatter-expander")
DISABLE = replace(
    SWITCH_OFF, settings=keyed({"xla_disable_hlo_passes": "scatter_determinism_expander"})
)
BARE = "xla_flags: {xla_gpu_deterministic_ops: true}\n"


def write_fix(environment, release, cure):
    context = Context.of(effective(environment, jaxlib=release))
    results = [Result("indexing", Observation(FAIL, "wrong"), Diagnosis(cure=cure))]
    fix(context, results, str(environment.policy), lambda: (context, results))


def verdict_on(environment, release):
    return Verdict(effective(environment, jaxlib=release)).findings


@pytest.mark.parametrize(
    ("release", "cure"),
    [("0.4.35", DISABLE), ("0.5.3", SWITCH_OFF), ("0.5.3", DISABLE), ("0.11.2", DISABLE)],
)
def test_the_fix_of_a_known_issue_holds_on_every_release_that_has_the_issue(env, release, cure):
    env.write(BARE)
    write_fix(env, release, cure)
    for other in catalog("jaxlib").releases:
        # Another issue of 0.4.38 has no remedy.
        left = [f.message for f in verdict_on(env, other) if "Equal rows" not in f.problem]
        assert left == [], other
    newest = effective(env, jaxlib="0.12.1").variables()
    assert newest == {"XLA_FLAGS": "--xla_gpu_deterministic_ops=true"}


def test_an_issue_with_several_ranges_has_settings_for_each():
    issues = [issue for issue in known_issues(ISSUES) if len(issue.fix_ranges) > 1]
    assert issues
    assert all(one.settings in issue.fixes for issue in issues for one in issue.fix_ranges)


def test_any_other_fix_says_when_it_has_lapsed_until_it_is_written_again(env):
    cure = Cure(keyed({"xla_gpu_autotune_level": "0"}), "Wrong", "", [])
    env.write("")
    write_fix(env, "0.5.3", cure)
    assert verdict_on(env, "0.5.3") == []
    (found,) = verdict_on(env, "0.6.2")
    assert (found.code, found.setting) == ("lapsed-fix", "xla_gpu_autotune_level")
    assert f"`conda-xla doctor -p {env} indexing --fix`" in found.remedy
    write_fix(env, "0.6.2", cure)
    assert verdict_on(env, "0.6.2") == []


def test_a_fix_that_an_earlier_release_wrote_lapses_too_and_a_rule_by_hand_does_not(env):
    rule = 'rules: [{{when: {{jaxlib: "==0.5.3"}}, reason: "{}", xla_flags: {{{}: false}}}}]'
    env.write(BARE + rule.format("Wrong. Without this, `doctor indexing` fails; see x", SWITCH))
    assert [found.code for found in verdict_on(env, "0.6.2")] == ["lapsed-fix", "known-issue"]
    env.write(rule.format("By hand", SWITCH))
    assert verdict_on(env, "0.6.2") == []


def test_a_command_that_continues_the_search_repeats_the_options(env):
    environ = {**os.environ, "CONDA_XLA_PROFILE": "ci", "CONDA_XLA_POLICY": "/my job.yaml"}
    extra, card = as_policy([], ["dali"]), card_named("a100:2")
    chosen = EffectivePolicy(str(env), environ, extra=extra, card=card)
    assert chosen.command_with_options("bisect", "--check", "backend") == (
        f"conda-xla bisect -p {env} --check backend --profile ci --policy '/my job.yaml' "
        "--preset dali --card a100:2"
    )
