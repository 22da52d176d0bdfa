"""Finds which known remedy makes a failed reproducer pass, and writes it into the policy."""

from collections.abc import Mapping

from conda_xla_env import locations
from conda_xla_env.doctor.lab import reproduce
from conda_xla_env.doctor.patient import Patient
from conda_xla_env.doctor.result import PASS, WARN, Cure, Result
from conda_xla_env.doctor.static.versions import INSTALLING, ISSUES
from conda_xla_env.flags import XLA_FLAGS, grammar
from conda_xla_env.flags.issues import known_issues
from conda_xla_env.policy import conditions
from conda_xla_env.policy.edit import editing


def find_cure(patient: Patient, result: Result) -> None:
    candidates = [
        Cure(fix, issue.summary, issue.links[0], patient.triggers(issue), _obstacle(patient, fix))
        for issue in known_issues()
        if issue.check == result.id
        for fix in issue.fixes
        if _is_a_change(patient, fix)
    ]
    tried: list[Mapping[str, str]] = []
    for cure in sorted(candidates, key=lambda cure: (not cure.at_fault, bool(cure.obstacle))):
        if cure.settings in tried:
            continue
        tried.append(cure.settings)
        (again,) = reproduce(under(patient, cure.settings), [result.id])
        if again.status == PASS or (
            again.status == WARN and result.is_bad and _is_other(again, result)
        ):
            result.cure = cure
            return
    if result.id == "backend":
        result.advice = (
            "Run on a GPU node, or set JAX_PLATFORMS=cpu if the CPU is meant. On one, the checks "
            f"versions, driver and libraries name the usual causes; see {INSTALLING}"
        )
    elif result.is_bad:
        result.advice = (
            f"{'No known remedy made it pass' if tried else 'No remedy is known'}. `conda-xla "
            f"bisect --check {result.id}` looks for a setting at fault, and --markdown FILE writes "
            f"a report for {ISSUES}"
        )


def under(patient: Patient, settings: Mapping[str, str]) -> Patient:
    """The same patient with these settings, whatever the policy or the user says."""
    text = patient.flags_text
    text = grammar.without(
        text, [token for token in grammar.tokenize(text) if token.name in settings]
    )
    flags = [
        grammar.write_flag(name, value) for name, value in settings.items() if not name.isupper()
    ]
    environ = patient.environ | {name: value for name, value in settings.items() if name.isupper()}
    if flags:
        environ[XLA_FLAGS] = " ".join([*flags, text])
    return patient.with_environ(environ)


def write_cure(patient: Patient, result: Result, path: str) -> bool:
    cure = result.cure
    if cure is None or cure.obstacle or not result.is_bad:
        return False
    release = ".".join(map(str, conditions.release_of(patient.facts.version("jaxlib") or "")))
    reason = f"{cure.reason}. Without this, `doctor {result.id}` fails; see {cure.link}"
    with editing(path) as editor:
        editor.add_rule(
            {"jaxlib": f"=={release}"}, reason, {n: [v] for n, v in cure.settings.items()}
        )
    cure.written_to = path
    return True


def _is_other(again: Result, result: Result) -> bool:
    """A warning that is left about another case, such as TF32, does not spoil a cure."""
    failed = {problem.case for problem in result.problems if problem.status != WARN}
    return bool(failed) and not failed & {problem.case for problem in again.problems}


def _is_a_change(patient: Patient, fix: Mapping[str, str]) -> bool:
    known = patient.facts.jaxlib.entries or {}
    exists = all(name.isupper() or name in known for name in fix)
    return exists and any(patient.value_of(name) != value for name, value in fix.items())


def _obstacle(patient: Patient, fix: Mapping[str, str]) -> str:
    """What would beat a new rule in the environment's policy."""
    survey = patient.survey
    users = {
        token.name
        for token in grammar.tokenize(grammar.inlined(survey.own.get(XLA_FLAGS, "")))
        if token.live
    }
    for name in fix:
        if name in users or name in survey.own:
            return (
                f"your own {name if name.isupper() else XLA_FLAGS} sets {name}, so change it there"
            )
        for choice, *_ in survey.resolution.settings:
            setting = choice.setting
            is_locked = choice.enforced_at and setting.layer != locations.ENVIRONMENT
            if setting.name == name and (is_locked or setting.layer == locations.JOB):
                return f"{setting.origin} sets {name} and beats this policy, so change it there"
    return ""
