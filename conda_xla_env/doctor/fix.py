"""`doctor --fix`: writes the cures into the policy, and examines again under it as saved."""

from collections.abc import Callable

from conda_xla_env.doctor.checks import reproducers_among
from conda_xla_env.doctor.context import Context
from conda_xla_env.doctor.result import WARN, Cure, Result
from conda_xla_env.errors import Error
from conda_xla_env.policy.edit import editing
from conda_xla_env.releases import release_of

Examination = tuple[Context, list[Result]]


def fix(
    context: Context, results: list[Result], path: str, examine_again: Callable[[], Examination]
) -> Examination:
    done: list[Cure] = []
    for result in results:
        if result.cure and not result.cure.obstacle and result.is_bad:
            twin = next((cure for cure in done if cure.settings == result.cure.settings), None)
            if twin:
                result.cure.written_to, result.cure.obstacle = twin.written_to, twin.obstacle
            else:
                check = reproducers_among([result.id])[result.id]
                _write(check.context_for(context), result.id, result.cure, path)
                done.append(result.cure)
    written = {r.id: r.cure for r in results if r.cure and r.cure.written_to}
    if not written:
        return context, results
    context, again = examine_again()
    for before, after in zip(results, again, strict=True):
        after.cure = after.cure or written.get(after.id)
        if after.id == "applied" and after.is_bad and not before.is_bad:  # the fix itself did that
            after.status = WARN
    return context, again


def _write(context: Context, check_id: str, cure: Cure, path: str) -> None:
    release = ".".join(map(str, release_of(context.facts.version("jaxlib") or "")))
    reason = (
        f"{cure.reason}. Without this, `doctor {check_id}` fails"
        + f"; see {cure.link}" * bool(cure.link)
    )
    try:
        with editing(path) as editor:
            settings = {
                k: context.effective.values_for_a_rule(k, v) for k, v in cure.settings.items()
            }
            editor.add_rule({"jaxlib": f"=={release}"}, reason, settings)
        cure.written_to = path
    except Error as error:
        cure.obstacle = str(error)
