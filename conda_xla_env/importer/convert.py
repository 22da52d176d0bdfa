"""From the variables that were found to settings of a policy, naming all that is left behind."""

import re
from typing import NamedTuple

from conda_xla_env.errors import Mistake
from conda_xla_env.findings import PROGRAM
from conda_xla_env.flags import (
    FLAG_VARIABLES,
    SYNONYMS,
    SettingKey,
    advice,
    grammar,
    template,
    values,
    variable_key,
    variables,
)
from conda_xla_env.flags.fold import fold
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.importer.found import Found
from conda_xla_env.importer.shell_words import UNKNOWABLE
from conda_xla_env.masking import is_secret
from conda_xla_env.policy import load, names

# Images describe themselves with these, and activation scripts keep their old values in them.
_BOOKKEEPING = re.compile(
    r".*_(VERSION|HOME|ROOT|PACKAGE|BACKUP|OLD)|(CUDA|ROCM|HIP)_PATH|XLA_FLAGS_.*"
)


class Imported(NamedTuple):
    name: names.Name
    values: list[str]


class Converter:
    def __init__(self, found: Found, jaxlib: Knowledge, jax: Knowledge) -> None:
        self.found, self.jaxlib, self.jax = found, jaxlib, jax
        self.settings: list[Imported] = []
        foreign = []
        for name, (value, origin) in found.variables.items():
            if name in FLAG_VARIABLES:
                self._flags(value, origin)
            elif self._is_setting(name) and not is_secret(name, value):
                self._variable(name, value, origin)
            else:
                foreign.append(name)
        if foreign:
            listed = ", ".join(foreign)
            found.remark("", f"not imported, as they are no known settings of the stack: {listed}")

    def _is_setting(self, name: str) -> bool:
        if name.startswith("JAX") and self.jax.entries is not None:
            return self.jax.spec(name) is not None or name in variables.PLUGIN_VARIABLES
        return variables.is_setting(name) and not _BOOKKEEPING.fullmatch(name)

    def _variable(self, name: str, value: str, origin: str) -> None:
        if UNKNOWABLE in value:
            self._needs_running(origin, name, name)
        elif value == f"${{{name}}}":
            return
        elif any(setting.name.key.name == SYNONYMS.get(name) for setting in self.settings):
            problem = f"{name} is left out, as {SYNONYMS[name]} sets the same"
            self.found.remark(origin, problem, setting=name)
        else:
            if value.startswith(f"${{{name}:-") and value.endswith("}"):
                value = value[len(name) + 4 : -1]  # a policy yields to the user's value anyway
            section = names.JAX if name.startswith("JAX_") else names.ENV
            section = names.GC_GUARD if name == variables.GC_GUARD else section
            self.settings.append(Imported(names.Name(section, variable_key(name)), [value]))

    def _flags(self, text: str, origin: str) -> None:
        path = template.constant(template.parse(text))
        if path and grammar.names_a_file(path):
            text = template.escape(grammar.inlined(path))
        repeats: dict[SettingKey, list[str]] = {}
        for token in grammar.tokenize(text):
            if UNKNOWABLE in token.raw or token.raw.startswith("${"):
                what = f"--{token.name}" if token.name else "part of XLA_FLAGS"
                self._needs_running(origin, what, token.name)
                continue
            try:
                key = load.pasted_flag_key(token)
                if not token.live:
                    problem = "XLA stops at a word before it, and so never read it"
                    raise Mistake(problem, f"`{PROGRAM} set {token.raw}` puts it into effect")
                value = self._value(key.name, token.value)
            except Mistake as mistake:
                problem = f"{token.raw} is left out: {mistake.problem}"
                self.found.remark(origin, problem, mistake.remedy, token.name)
                continue
            if value.startswith("~/"):
                problem = f"XLA took the ~ in {token.raw} for a folder's name, and it is kept so"
                remedy = "delete the $ before it to mean your home"
                self.found.remark(origin, problem, remedy, key.name)
            repeats.setdefault(key, []).append("$" * value.startswith("~/") + value)
        for key, written in repeats.items():
            folded = fold(self.jaxlib.spec(key.name), written)
            self.settings.append(Imported(names.Name(names.FLAGS, key), folded))

    def _value(self, name: str, value: str | None) -> str:
        spec = self.jaxlib.spec(name)
        if spec is None and self.jaxlib.entries is not None:
            raise Mistake(
                "no known jaxlib has it", advice.for_unknown_flag(name, self.jaxlib).remedy
            )
        if value is not None and template.constant(template.parse(value)) is None:
            return value
        spelled = values.spell(spec, value)
        return "true" if spelled is None else spelled

    def _needs_running(self, origin: str, what: str, setting: str) -> None:
        problem = f"{what} is left out, as only running the file would give its value"
        self.found.remark(origin, problem, f"add it with `{PROGRAM} set`", setting)
