"""Removes what the policy added to the variables, and keeps the user's later edits."""

from conda_xla_env.common.state import Change, assign
from conda_xla_env.flags import FLAG_VARIABLES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from conda_xla_env.activation.interfaces import PlanInProgress


def undo(plan: "PlanInProgress", changes: list[Change]) -> None:
    for change in changes:
        value = plan.environ.get(change.name)
        if value == change.after:
            value = change.before
        elif change.name in FLAG_VARIABLES and value:
            value = _subtract(plan, change, value)
        assign(plan.environ, change.name, value)


def _subtract(plan: "PlanInProgress", change: Change, edited: str) -> str | None:
    from conda_xla_env.flags.grammar import names_a_file, tokenize, without

    applied, before = change.after or "", change.before or ""
    ours, theirs = applied[: change.ours], applied[change.ours + bool(change.ours) :]
    tokens = tokenize(edited, change.name)
    words, our_words = [t.raw for t in tokens], [t.raw for t in tokenize(ours, change.name)]
    # Start where the policy's flags still stand together, so that a copy which the user put in
    # front of them is not removed.
    together = (at for at in range(len(words)) if words[at : at + len(our_words)] == our_words)
    taken = []
    for token in tokens[next(together, 0) :]:
        if token.raw in our_words:
            our_words.remove(token.raw)
            taken.append(token)
    if not taken and not (theirs and theirs in edited):
        return edited  # the user replaced the whole value, so nothing in it is ours
    rest = without(edited, taken)
    if rest == theirs:
        return change.before
    # Put back the user's flags that `enforce` removed.
    if theirs != before and not names_a_file(before, change.name):
        kept = [token.raw for token in tokenize(theirs, change.name)]
        removed = " ".join(t.raw for t in tokenize(before, change.name) if t.raw not in kept)
        rest = rest.replace(theirs, before, 1) if theirs and theirs in rest else f"{removed} {rest}"
    return without_leading_stray_words(plan, change.name, rest) or (
        "" if change.before == "" else None
    )


def without_leading_stray_words(plan: "PlanInProgress", variable: str, text: str) -> str:
    """XLA treats the text as a file name if it does not start with a flag. That is true even for
    text that has only blanks."""
    from conda_xla_env.flags.grammar import names_a_file, tokenize

    if not names_a_file(text, variable):
        return text
    start = next((token.start for token in tokenize(text) if token.raw[0] == "-"), len(text))
    if dropped := text[:start].strip():
        problem = (
            f"took {dropped} out of {variable}: XLA ignored it while it came after other flags, "
            "but would abort now that it comes first"
        )
        plan.warn("dropped-word", problem, "if it is a flag, write it as --name=value", variable)
    return text[start:]
