"""Checks of the policy and the variables."""

from conda_xla_env.activation import state
from conda_xla_env.doctor.patient import COMMAND_BUFFERS, Patient
from conda_xla_env.doctor.result import FAIL, WARN, Problem, Result, judged, skipped
from conda_xla_env.flags import XLA_FLAGS
from conda_xla_env.flags.issues import known_issues
from conda_xla_env.lint import shell
from conda_xla_env.lint.environment import check_other_xlas, check_policy
from conda_xla_env.lint.flags import check_flags
from conda_xla_env.lint.variables import check_jax_variables
from conda_xla_env.policy.conditions import in_range


def policy(patient: Patient) -> Result:
    survey = patient.survey
    problems = [Problem.of(finding) for finding in check_policy(survey)]
    settings, files = len(survey.plan.words), len(survey.resolution.used)
    summary = f"{settings} setting{'s' * (settings != 1)} from {files} file{'s' * (files != 1)}"
    return judged(problems, summary if files else "there is no policy file")


def applied(patient: Patient) -> Result:
    survey = patient.survey
    if survey.presets:
        return skipped("--preset makes the settings differ from any shell's")
    findings = shell.check_shell(survey)
    if not findings and not shell.is_active(survey):
        return skipped("the environment is not active in this shell")
    # The reproducers run under a fresh plan, so they say nothing about a shell that differs.
    differs = shell.sees_the_shell_as_it_is(survey) and survey.plan.changes().keys() - {
        state.VARIABLE
    }
    problems = [Problem(FAIL if differs else WARN, finding.message) for finding in findings]
    return judged(problems, "this shell matches the policy")


def flags(patient: Patient) -> Result:
    jaxlib, text = patient.facts.jaxlib, patient.environ.get(XLA_FLAGS, "")
    if jaxlib.version is None:
        return skipped("there is no jaxlib to ask")
    findings = check_flags(text, jaxlib) + check_jax_variables(patient.environ, patient.facts.jax)
    problems = [Problem.of(finding) for finding in findings]
    answer = jaxlib.starts_with([text])
    if answer is None:
        problems.append(Problem(FAIL, str(jaxlib.trouble)))
    elif not answer[0] and not any(problem.status == FAIL for problem in problems):
        remedy = "`conda-xla bisect --check backend` finds the flag"
        problems.append(
            Problem(FAIL, f"{jaxlib} dies on XLA_FLAGS", "a start", f"death on {text}", remedy)
        )
    return judged(problems, f"{jaxlib} starts with {XLA_FLAGS if text else 'no flags'}")


def exposure(patient: Patient) -> Result:
    jaxlib = patient.facts.jaxlib
    if jaxlib.version is None:
        return skipped("there is no jaxlib")
    problems = []
    for issue in known_issues():
        if triggers := patient.triggers(issue):
            is_certain = issue.fails_on and in_range(jaxlib.version, issue.fails_on)
            status = FAIL if is_certain and (patient.gpus or not issue.gpu_only) else WARN
            case = issue.summary + (" (on a GPU)" if issue.gpu_only else "")
            got = f"{' and '.join(triggers)}. Evidence is {issue.claims}"
            expected = "no setting that sets it off"
            problems.append(Problem(status, case, expected, got, issue.remedy, issue.links[0]))
    return judged(problems, f"none applies to these settings on {jaxlib}")


def co_tenants(patient: Patient) -> Result:
    problems = [Problem.of(finding) for finding in check_other_xlas(patient.survey)]
    if patient.has_dali and patient.uses_graphs:
        issue = next(issue for issue in known_issues() if issue.id == "dali-capture")
        got = f"{patient.value_of(COMMAND_BUFFERS)} ({patient.origin_of(COMMAND_BUFFERS)})"
        case, expected = (
            "DALI is installed, and command buffers are on",
            f"an empty {COMMAND_BUFFERS}",
        )
        problems.append(Problem(FAIL, case, expected, got, issue.remedy, issue.links[0]))
    calm = "DALI is installed, and command buffers are off"
    return judged(
        problems, calm if patient.has_dali else "no other package is at odds with the settings"
    )
