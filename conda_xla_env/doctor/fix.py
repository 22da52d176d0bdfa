"""`doctor --fix`: writes the cures into the policy, then checks again under the saved policy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from conda_xla_env.common.errors import Error
from conda_xla_env.common.releases import in_range, release_of
from conda_xla_env.diagnosis.results import WARN, Cure, Result
from conda_xla_env.doctor.checks import reproducers_among
from conda_xla_env.doctor.remedies import Fix
from conda_xla_env.effective.context import Context, keyed
from conda_xla_env.flags.issues import known_issues
from conda_xla_env.policy.edit import editing
from conda_xla_env.policy.fix_rules import reason_for

Conditions = Mapping[str, str | Sequence[str]]
Examination = tuple[Context, list[Result]]


def fix(
    context: Context, results: list[Result], path: str, examine_again: Callable[[], Examination]
) -> Examination:
    cures: dict[str, Cure] = {}
    for name, seen, diagnosed in results:
        if (cure := diagnosed.cure) and not cure.obstacle and seen.is_bad:
            same = next((done for done in cures.values() if done.settings == cure.settings), None)
            if same:
                cures[name] = replace(cure, written_to=same.written_to, obstacle=same.obstacle)
            else:
                check = reproducers_among([name]).get(name)
                its_context = check.context_for(context) if check else context.on_card
                cures[name] = _written(its_context, name, cure, path)
    written = {name: cure for name, cure in cures.items() if cure.written_to}
    if not written:
        return context, [r.with_cure(cures.get(r.id, r.diagnosed.cure)) for r in results]

    context, again = examine_again()
    fixed = []
    for before, after in zip(results, again, strict=True):
        if after.id == "applied" and after.observed.is_bad and not before.observed.is_bad:
            # The shell differs from the policy only because of the new rule.
            after = after._replace(observed=replace(after.observed, status=WARN))
        fixed.append(after.with_cure(after.diagnosed.cure or written.get(after.id)))
    return context, fixed


def _written(context: Context, check_id: str, cure: Cure, path: str) -> Cure:
    reason = reason_for(check_id, cure.reason, cure.link)
    try:
        with editing(path) as editor:
            for when, settings in _rules_for(cure, context.facts.version("jaxlib") or ""):
                values = {k: context.effective.values_for_a_rule(k, v) for k, v in settings.items()}
                editor.add_rule(when, reason, values)
    except Error as error:
        return replace(cure, obstacle=str(error))
    return replace(cure, written_to=path)


def _rules_for(cure: Cure, jaxlib: str) -> list[tuple[Conditions, Fix]]:
    """The fix of a known issue covers all the releases that have the issue. Any other fix was seen
    to work on this release only, and `check` says when it has lapsed."""
    if cure.when:
        return [(cure.when, cure.settings)]
    ranges = [one for issue in known_issues() if issue.id == cure.issue for one in issue.fix_ranges]
    ours = [one for one in ranges if any(in_range(jaxlib, clauses) for clauses in one.jaxlib)]
    if not ours:
        return [({"jaxlib": "==" + ".".join(map(str, release_of(jaxlib)))}, cure.settings)]
    return [
        ({"jaxlib": one.jaxlib}, cure.settings if one in ours else keyed(one.settings))
        for one in ranges
    ]
