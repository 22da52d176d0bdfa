"""Joins the policy's flags with the user's own text of a variable that holds flags.

The policy goes first. XLA stops in silence at a stray word, so flags that follow the user's text
could be lost; and the last of two flags wins, so the user's do.
"""

from conda_xla_env.flags import XLA_FLAGS, Spec, grammar
from conda_xla_env.flags.values import DROPPED_TAIL, adds_to_earlier, faults_in, mean_the_same

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from conda_xla_env.activation.cache import CompiledPolicy, CompiledSetting
    from conda_xla_env.activation.interfaces import PlanInProgress


def merge(
    plan: "PlanInProgress",
    variable: str,
    flags: "list[CompiledSetting]",
    policy: "CompiledPolicy",
    read_file: "Callable[[str], str] | None",
) -> "tuple[list[CompiledSetting], str]":
    """The flags that go first, and the text that follows them."""
    text = plan.environ[variable]
    if grammar.names_a_file(text, variable):
        try:
            text = (read_file or grammar.read_flags_file)(text)
        except OSError as error:
            from conda_xla_env.common.findings import USERS_OWN

            problem = (
                f"your {variable} does not start with --, so XLA takes {text!r} for a file, which "
                f"cannot be opened ({error.strerror})"
            )
            plan.warn(USERS_OWN, problem, "correct it or unset it", variable)
            return flags, text
        except ValueError as error:
            problem = f"your {variable} names {text}, which {error}, so no flag is added to it"
            plan.warn("unmerged", problem, "put the flags in the variable itself", variable)
            return [], text

    tokens = grammar.tokenize(text, variable)
    by_name: dict[str, list[grammar.Token]] = {}
    for token in tokens:
        if token.live:
            by_name.setdefault(token.name, []).append(token)
    kept, beaten = [], []
    for flag in flags:
        theirs = by_name.get(flag.key.name, [])
        if flag.enforced_at and (losers := _contradicting(theirs, plan.words[flag.key], flag.spec)):
            beaten += losers
            plan.warn_of_overruled(flag.key.name, flag.enforced_at, " ".join(t.raw for t in losers))
            theirs = [token for token in theirs if token not in losers]
        if all(adds_to_earlier(flag.spec, t.value) and flag.key.is_xla_flag for t in theirs):
            kept.append(flag)

    to_check = [token for token in tokens if token not in beaten and variable == XLA_FLAGS]
    for fault in faults_in(to_check, policy.specs_of(list(by_name)), f"jaxlib {policy.jaxlib}"):
        from conda_xla_env.common.findings import PROGRAM, USERS_OWN

        effect = "" if fault.code == DROPPED_TAIL else ", so JAX will not start"
        problem = f"in your {variable}, {fault.problem}{effect}"
        plan.warn(USERS_OWN, problem, f"`{PROGRAM} check` says what to write", fault.token.name)
    if beaten:
        text = grammar.without(text, beaten)
        if not any(plan.words[flag.key] for flag in kept):
            from conda_xla_env.activation.undo import startable

            text = startable(plan, variable, text)
    return kept, text


def _contradicting(
    theirs: list[grammar.Token], words: list[str], spec: Spec | None
) -> list[grammar.Token]:
    if not words:
        return theirs
    if spec and "accumulates" in spec.traits:
        return []  # the user can only add to it
    if len(words) > 1:
        return theirs
    ours = grammar.tokenize(words[0])[0].value
    return [token for token in theirs if not mean_the_same(spec, ours, token.value)]
