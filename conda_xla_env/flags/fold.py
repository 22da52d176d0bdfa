"""What the repeats of one flag come to, as XLA reads them."""

from collections.abc import Sequence

from conda_xla_env.flags import grammar
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.flags.values import SWITCH, Spec, adds_to_earlier, respell


def fold(spec: Spec | None, values: Sequence[str]) -> list[str]:
    """One value, or each of them for a flag that accumulates."""
    if spec and "accumulates" in spec[2]:
        return list(values)
    folded = values[0]
    for value in values[1:]:
        if not adds_to_earlier(spec, value):
            folded = value
        elif adds_to_earlier(spec, folded):
            folded += "," + value
        else:
            members = _items(folded)
            for item in _items(value):
                member = item[1:]
                if item[0] == "-":
                    members = [other for other in members if other != member]
                elif member not in members:
                    members.append(member)
            folded = ",".join(members)
    return [folded]


def effective(name: str, text: str, jaxlib: Knowledge) -> str | None:
    """The value that XLA ends up with under this XLA_FLAGS, in lower case. None if unknown."""
    entry = (jaxlib.entries or {}).get(name)
    values = [] if entry is None or entry.default is None else [entry.default]
    tokens = [token for token in grammar.tokenize(text) if token.live and token.name == name]
    values += ["true" if token.value is None else token.value for token in tokens]
    if not values:
        return None
    spec = jaxlib.spec(name)
    value = ",".join(filter(None, fold(spec, values))).lower()
    return respell(SWITCH, value) if spec and spec[0] == "bool" else value


def _items(value: str) -> list[str]:
    return [item.strip().upper() for item in value.split(",") if item.strip()]
