"""Checks of the policy and the variables."""

from conda_xla_env.common import state
from conda_xla_env.common.findings import PROGRAM
from conda_xla_env.diagnosis.causes import remedy_of
from conda_xla_env.diagnosis.results import FAIL, WARN, Observation, finding, from_findings, skipped
from conda_xla_env.effective.context import COMMAND_BUFFERS, Context
from conda_xla_env.flags import XLA_FLAGS
from conda_xla_env.flags.issues import ISSUES, known_issues
from conda_xla_env.lint import shell_state
from conda_xla_env.lint.environment import check_other_xlas, check_policy, check_settings
from conda_xla_env.lint.flag_text import check_flags
from conda_xla_env.lint.jax_variables import check_jax_variables


def policy(context: Context) -> Observation:
    effective = context.effective
    findings = check_policy(effective)
    settings, files = len(effective.plan.words), len(effective.resolution.used)
    settings_text = "1 setting" if settings == 1 else f"{settings} settings"
    files_text = "1 file" if files == 1 else f"{files} files"
    summary = f"{settings_text} from {files_text}"
    return from_findings(findings, summary if files else "there is no policy file")


def applied(context: Context) -> Observation:
    effective = context.effective
    if effective.is_hypothetical:
        return skipped("the options make the settings differ from this shell's")
    findings = shell_state.check_shell(effective)
    if not findings and not shell_state.is_active(effective):
        return skipped("the environment is not active in this shell")
    if not findings and effective.plan.previous is None and effective.compiled.settings:
        return from_findings([], "the start-up hook applies the policy to each Python")
    # The reproducers run under a fresh plan, so only this check sees a shell that differs.
    differs = shell_state.sees_the_shell_as_it_is(effective) and effective.plan.changes().keys() - {
        state.VARIABLE
    }
    findings = [found._replace(severity="error") if differs else found for found in findings]
    return from_findings(findings, "this shell matches the policy")


def flags(context: Context) -> Observation:
    jaxlib, text = context.facts.jaxlib, context.environ.get(XLA_FLAGS, "")
    if jaxlib.version is None:
        return skipped("there is no jaxlib to ask")
    findings = check_flags(text, jaxlib) + check_jax_variables(context.environ, context.facts.jax)
    findings += check_settings(context.effective)
    answer = jaxlib.starts_with([text])
    if jaxlib.trouble:
        findings.append(jaxlib.trouble._replace(severity="error"))
    elif answer == [False] and not any(found.is_error for found in findings):
        remedy = f"`{PROGRAM} bisect --check backend` finds the flag"
        findings.append(
            finding(
                FAIL,
                f"{jaxlib} dies on XLA_FLAGS",
                "that jaxlib starts",
                f"jaxlib exits with XLA_FLAGS={text}",
                remedy,
            )
        )
    return from_findings(findings, f"{jaxlib} starts with {XLA_FLAGS if text else 'no flags'}")


def exposure(context: Context) -> Observation:
    jaxlib = context.facts.jaxlib
    if jaxlib.version is None:
        return skipped("there is no jaxlib")
    findings = []
    for issue in known_issues(ISSUES):
        # The evidence for these issues comes from NVIDIA's GPUs.
        if issue.gpu_only and context.other_accelerator:
            continue
        if triggers := context.in_effect.triggers(issue):
            is_reached = context.facts.compute_capabilities or not issue.gpu_only
            status = FAIL if issue.is_certain and is_reached else WARN
            case = issue.summary + (" (on a GPU)" if issue.gpu_only else "")
            got = f"{' and '.join(triggers)}. Evidence is {issue.claims}"
            expected = f"no {'package' if issue.install else 'setting'} that triggers this issue"
            remedy = remedy_of(issue, context)
            findings.append(finding(status, case, expected, got, remedy, issue.link))
    summary = f"no known issue applies to these settings on {jaxlib}"
    if context.other_accelerator:
        summary += "; the issues of NVIDIA's GPUs are left out"
    return from_findings(findings, summary)


def co_tenants(context: Context) -> Observation:
    findings = check_other_xlas(context.effective)
    if context.has_dali and context.uses_graphs:
        issue = next(one for one in known_issues(ISSUES) if one.id == "dali-capture")
        origin = context.effective.origin_of(COMMAND_BUFFERS)
        got = f"{context.in_effect.value_of(COMMAND_BUFFERS)} ({origin})"
        case, expected = (
            "DALI is installed, and command buffers are on",
            f"an empty {COMMAND_BUFFERS.name}",
        )
        findings.append(finding(FAIL, case, expected, got, issue.remedy, issue.links[0]))
    dali_summary = "DALI is installed, and command buffers are off"
    return from_findings(
        findings,
        dali_summary if context.has_dali else "no other package conflicts with the settings",
    )
