"""What in an XLA_FLAGS text would kill XLA, or be dropped in silence. On the hot path."""

from conda_xla_env.flags.grammar import Token
from conda_xla_env.flags.values import Spec, fault

Fault = tuple[str, Token, str]  # code, the word at fault, what is wrong
DROPPED_TAIL = "dropped-tail"  # the only code that is not fatal


def faults_in(tokens: list[Token], specs: dict[str, Spec] | None, jaxlib: str) -> list[Fault]:
    """Without `specs`, only the grammar is judged."""
    faults = []
    for index, token in enumerate(tokens):
        if not token.live:
            lost = " ".join(later.raw for later in tokens[index + 1 :])
            also = f" and all after it ({lost})" if lost else ""
            faults.append((DROPPED_TAIL, token, f"XLA silently ignores {token.raw}{also}"))
            break
        if not token.name:
            faults.append(("malformed-flag", token, f"{token.raw} is not of the form --name=value"))
        elif specs is None:
            continue
        elif token.name not in specs:
            faults.append(("unknown-flag", token, f"{jaxlib} has no flag --{token.name}"))
        elif wanted := fault(specs[token.name], token.value):
            faults.append(("bad-value", token, f"{jaxlib} refuses {token.raw}: it takes {wanted}"))
    return faults
