"""From the variables that were found to settings of a policy, naming all that is left behind."""

import re
from typing import NamedTuple

from conda_xla_env.exchange.found import Assignment, Found
from conda_xla_env.exchange.words import UNKNOWABLE
from conda_xla_env.flags import TWINS, advice, grammar, template, values, variables
from conda_xla_env.flags.fold import fold
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.policy import load, names

# Images describe themselves with these, and activation scripts keep their old values in them.
_BOOKKEEPING = re.compile(
    r".*_(VERSION|HOME|ROOT|PACKAGE|BACKUP|OLD)|(CUDA|ROCM|HIP)_PATH|XLA_FLAGS_.*"
)


class Imported(NamedTuple):
    section: str
    name: str
    values: list[str]


class Converter:
    def __init__(self, found: Found, jaxlib: Knowledge, jax: Knowledge) -> None:
        self.jaxlib, self.jax = jaxlib, jax
        self.settings: list[Imported] = []
        self.remarks = list(found.remarks)
        foreign = []
        for name, assignment in found.variables.items():
            if name == "XLA_FLAGS":
                self._flags(assignment)
            elif self._is_setting(name):
                self._variable(name, assignment)
            else:
                foreign.append(name)
        if foreign:
            self.remarks.append(
                f"not imported, as they are no known settings of the stack: {', '.join(foreign)}"
            )

    def _is_setting(self, name: str) -> bool:
        if name.startswith("JAX") and self.jax.entries is not None:
            return self.jax.spec(name) is not None
        return variables.is_shareable(name) and not _BOOKKEEPING.fullmatch(name)

    def _variable(self, name: str, assignment: Assignment) -> None:
        value, place = assignment
        if UNKNOWABLE in value:
            self._needs_running(place, name)
        elif value == f"${{{name}}}":
            return
        elif any(setting.name == TWINS.get(name) for setting in self.settings):
            self.remarks.append(f"{place}: {name} is left out, as {TWINS[name]} sets the same")
        else:
            if value.startswith(f"${{{name}:-") and value.endswith("}"):
                value = value[len(name) + 4 : -1]  # a policy yields to the user's value anyway
            section = names.JAX if name.startswith("JAX_") else names.ENV
            section = names.GC_GUARD if name == variables.GC_GUARD else section
            self.settings.append(Imported(section, name, [value]))

    def _flags(self, assignment: Assignment) -> None:
        text, place = assignment
        path = template.constant(template.parse(text))
        if path and grammar.names_a_file(path):
            text = template.escape(grammar.inlined(path))
        repeats: dict[str, list[str]] = {}
        for token in grammar.tokenize(text):
            if UNKNOWABLE in token.raw or token.raw.startswith("${"):
                self._needs_running(place, f"--{token.name}" if token.name else "part of XLA_FLAGS")
            elif not token.live and token.name:
                self.remarks.append(
                    f"{place}: {token.raw} is left out, as XLA stops at a word before it and so "
                    f"never read it; `conda-xla set {token.raw}` puts it into effect"
                )
            else:
                try:
                    name = load.pasted_flag_name(token)
                    value = self._value(name, token.value)
                    if value.startswith("~/"):
                        self.remarks.append(
                            f"{place}: XLA took the ~ in {token.raw} for a folder's name, and it "
                            "is kept so; delete the $ before it to mean your home"
                        )
                    repeats.setdefault(name, []).append("$" * value.startswith("~/") + value)
                except ValueError as error:
                    self.remarks.append(f"{place}: {token.raw} is left out: {error}")
        for name, written in repeats.items():
            if written:
                self.settings.append(
                    Imported(names.FLAGS, name, fold(self.jaxlib.spec(name), written))
                )

    def _value(self, name: str, value: str | None) -> str:
        spec = self.jaxlib.spec(name)
        if spec is None and self.jaxlib.entries is not None:
            raise ValueError(
                f"no known jaxlib has it; {advice.for_unknown_flag(name, self.jaxlib)[1]}"
            )
        if value is not None and template.constant(template.parse(value)) is None:
            return value
        spelled = values.spell(spec, value)
        return "true" if spelled is None else spelled

    def _needs_running(self, place: str, what: str) -> None:
        self.remarks.append(
            f"{place}: {what} is left out, as only running the file would give its value; "
            "add it with `conda-xla set`"
        )
