"""How XLA combines the values of a flag that appears several times."""

from collections.abc import Sequence

from conda_xla_env.flags import Spec, grammar
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.flags.values import SWITCH, adds_to_earlier, respell


def fold(spec: Spec | None, values: Sequence[str]) -> list[str]:
    """Returns the last value that replaces earlier values, and the later values that add to it.

    The values are not joined, because releases differ on what several modifiers in one value mean.
    """
    replacing = [at for at, value in enumerate(values) if not adds_to_earlier(spec, value)]
    return list(values[max(replacing, default=0) :])


def final_value(name: str, text: str, jaxlib: Knowledge) -> str | None:
    """The value that XLA ends up with under this XLA_FLAGS, in lower case. None if unknown."""
    entry = (jaxlib.entries or {}).get(name)
    values = [] if entry is None or entry.default is None else [entry.default]
    tokens = [token for token in grammar.tokenize(text) if token.live and token.name == name]
    values += ["true" if token.value is None else token.value for token in tokens]
    if not values:
        return None
    spec = jaxlib.spec(name)
    folded = [value.lower() for value in fold(spec, values)]
    if spec is None or "list" not in spec.traits:
        return respell(SWITCH, folded[-1]) if spec and spec.type == "bool" else folded[-1]
    members: dict[str, None] = {}
    for value in folded:
        items = [item.strip() for item in value.split(",") if item.strip()]
        is_first_only = "one-modifier" in spec.traits and adds_to_earlier(spec, value)
        for item in items[:1] if is_first_only else items:
            if item.startswith("-"):
                members.pop(_in_full(item[1:], spec), None)
            else:
                members[_in_full(item.removeprefix("+"), spec)] = None
    return ",".join(members)


def _in_full(member: str, spec: Spec) -> str:
    """XLA also accepts a member without the prefix of its enum, as REDUCE for
    LIBRARY_FUSION_TYPE_REDUCE. The catalog lists the full names first."""
    prefix = "".join(spec.members[:1]).rpartition("_")[0]
    full = f"{prefix}_{member}"
    return full.lower() if full.upper() in spec.members else member
