"""Takes our part out of the variables, and keeps what the user has done to them since."""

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
    # Where our flags still stand together, a copy that the user put in front is not one of them.
    together = (at for at in range(len(words)) if words[at : at + len(our_words)] == our_words)
    taken = []
    for token in tokens[next(together, 0) :]:
        if token.raw in our_words:
            our_words.remove(token.raw)
            taken.append(token)
    if not taken and not (theirs and theirs in edited):
        return edited  # replaced whole, so all of it is the user's
    rest = without(edited, taken)
    if rest == theirs:
        return change.before
    if theirs != before and not names_a_file(
        before, change.name
    ):  # give back what `enforce` took out
        kept = [token.raw for token in tokenize(theirs, change.name)]
        removed = " ".join(t.raw for t in tokenize(before, change.name) if t.raw not in kept)
        rest = rest.replace(theirs, before, 1) if theirs and theirs in rest else f"{removed} {rest}"
    return startable(plan, change.name, rest) or ("" if change.before == "" else None)


def startable(plan: "PlanInProgress", variable: str, text: str) -> str:
    """XLA takes text that starts with anything but a flag, a blank included, for a file's name."""
    from conda_xla_env.flags.grammar import names_a_file, tokenize

    if not names_a_file(text, variable):
        return text
    start = next((token.start for token in tokenize(text) if token.raw[0] == "-"), len(text))
    if dropped := text[:start].strip():
        problem = (
            f"took {dropped} out of {variable}: XLA ignored it after other flags, and would die "
            "on it at the start"
        )
        plan.warn("dropped-word", problem, "if it is a flag, write it as --name=value", variable)
    return text[start:]
