"""A process's variables, split into the settings that a trial may vary and the rest."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from conda_xla_env.common.masking import masked
from conda_xla_env.common.state import Change
from conda_xla_env.environment.children import CACHE_SWITCH
from conda_xla_env.environment.description import stack_variables
from conda_xla_env.flags import (
    FLAG_VARIABLES,
    SYNONYMS,
    SettingKey,
    flag_key,
    grammar,
    variable_key,
)
from conda_xla_env.flags.catalog import accumulates

# Trials never vary these variables. Without them, a trial could take a GPU of another job, or lose
# its rank in its own job.
FIXED = ("VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "JAX_COORDINATOR_", "JAX_LOCAL_DEVICE_IDS")


class Word(NamedTuple):
    key: SettingKey
    text: str  # a flag's whole token, or a variable's value


def words_of(variable: str, value: str) -> list[Word]:
    """One Word for each flag that XLA reads. Another variable, or a flags file that cannot be
    read, is a single Word."""
    if variable not in FLAG_VARIABLES or grammar.names_a_file(grammar.inlined(value), variable):
        return [Word(variable_key(variable), value)]
    live = grammar.live_tokens(value, variable)
    return [Word(flag_key(token.name or token.raw, variable), token.raw) for token in live]


class Variation(NamedTuple):
    words: list[Word]
    fixed: dict[str, str]
    users_own: Collection[Word] = ()  # these come from the shell, and the others from the policy

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> "Variation":
        fixed = dict(environ)
        names = [
            name
            for name in stack_variables(environ)
            if name != CACHE_SWITCH and not any(word in name for word in FIXED)
        ]
        words = [word for name in names for word in words_of(name, fixed.pop(name))]
        return cls(sorted(words, key=lambda word: not word.key.is_flag), fixed)

    @property
    def keys(self) -> list[SettingKey]:
        return list(dict.fromkeys(word.key for word in self.words))

    def without(self, keys: Collection[SettingKey]) -> "Variation":
        return self._replace(words=[word for word in self.words if word.key not in keys])

    def changed(self, values: Mapping[SettingKey, str | None]) -> "Variation":
        """None takes a setting out. A flag that accumulates keeps the values that it has."""
        synonyms = [variable_key(SYNONYMS[key.name]) for key in values if key.name in SYNONYMS]
        added = [
            Word(key, grammar.write_flag(key.name, value) if key.is_flag else value)
            for key, value in values.items()
            if value is not None
        ]
        replaced = [key for key, value in values.items() if not (value and accumulates(key))]
        return self._replace(words=self.without([*replaced, *synonyms]).words + added)

    def shown(self, key: SettingKey) -> str:
        text = " ".join(word.text for word in self.words if word.key == key)
        return masked(key.variable, text) if key.is_flag else f"{key.name}={masked(key.name, text)}"

    def environ(self) -> dict[str, str]:
        """As in an activated shell, the policy's flags stand before the user's own."""
        return self.fixed | _joined(sorted(self.words, key=lambda word: word in self.users_own))

    def policy_part(self) -> list[Change]:
        """The settings from the policy or the trial, in the form in which activation records
        them."""
        ours, whole = _joined([w for w in self.words if w not in self.users_own]), self.environ()
        return [Change(name, whole[name], whole[name], len(text)) for name, text in ours.items()]


def _joined(words: list[Word]) -> dict[str, str]:
    texts: dict[str, list[str]] = {}
    for word in words:
        texts.setdefault(word.key.variable, []).append(word.text)
    return {name: " ".join(parts) for name, parts in texts.items()}
