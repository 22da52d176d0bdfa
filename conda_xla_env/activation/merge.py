"""Joins the policy's flags with the user's own XLA_FLAGS.

The policy goes first. XLA stops in silence at a stray word, so flags that follow the user's text
could be lost; and the last of two flags wins, so the user's do.
"""

from conda_xla_env.activation import Note
from conda_xla_env.flags import grammar
from conda_xla_env.flags.values import DROPPED_TAIL, Spec, adds_to_earlier, faults_in, mean_the_same

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from conda_xla_env.activation.cache import Compiled

USERS_OWN = "users-flags"
Flag = tuple[str, list[str], Spec | None, str]  # name, tokens, type, where it is enforced


def merge(
    flags: list[Flag],
    text: str,
    policy: "Compiled",
    notes: list[Note],
    read_file: "Callable[[str], str] | None",
) -> tuple[list[Flag], str]:
    """The flags that go first, and the text that follows them."""
    if grammar.names_a_file(text):
        try:
            text = (read_file or grammar.read_flags_file)(text)
        except OSError as error:
            message = (
                f"your XLA_FLAGS does not start with --, so XLA takes {text!r} for a file, which "
                f"cannot be opened ({error.strerror}); correct it or unset it"
            )
            notes.append((USERS_OWN, "warning", message))
            return flags, text
        except ValueError as error:
            message = (
                f"your XLA_FLAGS names {text}, which {error}, so the policy's flags are not "
                "applied; put the flags in the variable itself"
            )
            notes.append(("unmerged", "warning", message))
            return [], text

    tokens = grammar.tokenize(text)
    by_name: dict[str, list[grammar.Token]] = {}
    for token in tokens:
        if token.live:
            by_name.setdefault(token.name, []).append(token)
    kept, beaten = [], []
    for flag in flags:
        name, words, spec, enforced_at = flag
        theirs = by_name.get(name, [])
        if enforced_at and (losers := _at_odds(theirs, words, spec)):
            beaten += losers
            notes.append(overruled(" ".join(token.raw for token in losers), name, enforced_at))
            theirs = [token for token in theirs if token not in losers]
        if all(adds_to_earlier(spec, token.value) for token in theirs):
            kept.append(flag)

    survivors = [token for token in tokens if token not in beaten]
    specs = policy.specs_of(list(by_name))
    for code, _, problem in faults_in(survivors, specs, f"jaxlib {policy.jaxlib}"):
        effect = "" if code == DROPPED_TAIL else ", so JAX will not start"
        message = f"in your XLA_FLAGS, {problem}{effect}; `conda-xla check` says what to write"
        notes.append((USERS_OWN, "warning", message))
    if beaten:
        text = grammar.without(text, beaten)
        if not any(words for _, words, _, _ in kept):
            from conda_xla_env.activation.undo import startable

            text = startable(text, notes)
    return kept, text


def overruled(theirs: str, name: str, enforced_at: str) -> Note:
    message = (
        f"{enforced_at}: {name} is enforced, so your {theirs} is set aside until you deactivate"
    )
    return "enforced", "warning", message


def _at_odds(
    theirs: list[grammar.Token], words: list[str], spec: Spec | None
) -> list[grammar.Token]:
    if not words:
        return theirs
    if spec and "accumulates" in spec[2]:
        return []  # the user can only add to it
    if len(words) > 1:
        return theirs
    ours = grammar.tokenize(words[0])[0].value
    return [token for token in theirs if not mean_the_same(spec, ours, token.value)]
