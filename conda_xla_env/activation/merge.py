"""Joins the policy's flags with the user's own text of a variable that holds flags.

The policy's flags go first, for two reasons. XLA silently stops reading at a word that is not a
flag, so flags placed after the user's text could be lost. And when a flag appears twice, XLA uses
the last value, so the user's value wins.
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
            problem = (
                f"your {variable} names {text}, which {error}, so the policy's flags are not added"
            )
            plan.warn("unmerged", problem, "put the flags in the variable itself", variable)
            return [], text

    tokens = grammar.tokenize(text, variable)
    by_name: dict[str, list[grammar.Token]] = {}
    for token in tokens:
        if token.live:
            by_name.setdefault(token.name, []).append(token)
    kept, overruled = [], []
    for flag in flags:
        theirs = by_name.get(flag.key.name, [])
        if flag.enforced_at and (
            contradicting := _contradicting(theirs, plan.words[flag.key], flag.spec)
        ):
            overruled += contradicting
            plan.warn_of_overruled(
                flag.key.name, flag.enforced_at, " ".join(t.raw for t in contradicting)
            )
            theirs = [token for token in theirs if token not in contradicting]
        if all(adds_to_earlier(flag.spec, t.value) and flag.key.is_xla_flag for t in theirs):
            kept.append(flag)

    to_check = [token for token in tokens if token not in overruled and variable == XLA_FLAGS]
    for fault in faults_in(to_check, policy.specs_of(list(by_name)), f"jaxlib {policy.jaxlib}"):
        from conda_xla_env.activation.shells import quote_sh
        from conda_xla_env.common.findings import PROGRAM, USERS_OWN

        effect = "" if fault.code == DROPPED_TAIL else ", so JAX will not start"
        problem = f"in your {variable}, {fault.problem}{effect}"
        # The command repeats the flag, because the user's shell may not hold this text.
        faulty = quote_sh(fault.token.raw if fault.token.name and fault.token.live else text)
        remedy = f"`{PROGRAM} check --flags={faulty}` says what to write"
        plan.warn(USERS_OWN, problem, remedy, fault.token.name)
    if overruled:
        text = grammar.without(text, overruled)
        if not any(plan.words[flag.key] for flag in kept):
            from conda_xla_env.activation.undo import without_leading_stray_words

            text = without_leading_stray_words(plan, variable, text)
    return kept, text


def _contradicting(
    theirs: list[grammar.Token], words: list[str], spec: Spec | None
) -> list[grammar.Token]:
    if not words:
        return theirs
    if spec and "accumulates" in spec.traits:
        return []  # the user's values add to the list, and cannot replace it
    if len(words) > 1:
        return theirs
    ours = grammar.tokenize(words[0])[0].value
    return [token for token in theirs if not mean_the_same(spec, ours, token.value)]
