"""Converts the variables that were found into policy settings, and reports what is left out."""

from typing import NamedTuple

from conda_xla_env.common.errors import Mistake
from conda_xla_env.common.findings import PROGRAM
from conda_xla_env.common.masking import is_secret
from conda_xla_env.flags import (
    FLAG_VARIABLES,
    SYNONYMS,
    TPU_PREFIXES,
    XLA_FLAGS,
    SettingKey,
    advice,
    flag_key,
    grammar,
    template,
    values,
    variable_key,
    variables,
)
from conda_xla_env.flags.fold import fold
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.importer.found import (
    NOWHERE,
    TEMPLATE_MARK,
    UNKNOWABLE,
    Found,
    FoundValue,
    inside_container,
    with_literal_tilde,
)
from conda_xla_env.importer.mentions import report_unhandled_mentions
from conda_xla_env.policy import load, names


class Imported(NamedTuple):
    name: names.Name
    values: list[str]


class Converter:
    def __init__(self, found: Found, jaxlib: Knowledge, jax: Knowledge) -> None:
        self.found, self.jaxlib, self.jax = found, jaxlib, jax
        self.settings: list[Imported] = []
        # The imported text of each variable that holds flags, such as LIBTPU_INIT_ARGS.
        self.flag_texts: dict[str, str] = {}
        foreign = {}
        for name, (value, where) in self._outside_and_in_containers().items():
            if name == XLA_FLAGS or (name in FLAG_VARIABLES and " ${" not in f" {value}"):
                self._flags(name, value, where)
            elif self._is_setting(name):
                self._variable(name, value, where)
            elif name not in found.local or variables.is_allowed(name):
                foreign[name] = where.start
        if foreign:
            numbers = [str(line) for line in dict.fromkeys(foreign.values()) if line]
            noun = "lines" if len(numbers) > 1 else "line"
            place = f" ({noun} {', '.join(numbers)})" if numbers else ""
            listed = ", ".join(foreign)
            problem = f"not imported, as they are not known settings of the JAX stack: {listed}"
            found.remark(NOWHERE, problem + place)
        report_unhandled_mentions(found, self._is_mention)

    def _outside_and_in_containers(self) -> dict[str, FoundValue]:
        """APPTAINERENV_NAME becomes NAME in the container, where it overrides the host's NAME."""
        found = self.found.variables
        merged = {name: one for name, one in found.items() if inside_container(name) == name}
        for name in sorted(found.keys() - merged.keys(), reverse=True):
            inner = inside_container(name)
            if inner in merged and merged[inner].value != found[name].value:
                self.found.passed_over(inner, merged[inner], f"{name} replaces it in the container")
            merged[inner] = found[name]
        return merged

    def _is_mention(self, word: str) -> bool:
        if "_" not in word and word not in variables.WHOLE_NAMES:
            return False
        if word.startswith("xla_"):
            return self.jaxlib.spec(word) is not None or word.startswith(TPU_PREFIXES)
        name = word.upper() if word.startswith("jax_") else inside_container(word)
        return name in FLAG_VARIABLES or self._is_setting(name)

    def _is_setting(self, name: str) -> bool:
        if name.startswith("JAX") and self.jax.entries is not None:
            return self.jax.spec(name) is not None or name in variables.PLUGIN_VARIABLES
        return variables.is_setting(name) and not variables.is_bookkeeping(name)

    def _variable(self, name: str, value: str, where: range) -> None:
        if UNKNOWABLE in value:
            self._needs_running(where, name, name)
        elif value == f"${{{name}}}":
            return
        elif objection := _objection_to(name, value):
            self.found.remark(where, f"{name} is left out, as {objection[0]}", objection[1], name)
        elif name in SYNONYMS and any(s.name.key.name == SYNONYMS[name] for s in self.settings):
            problem = (
                f"{name} is left out, as {SYNONYMS[name]} is another name for the same setting"
            )
            self.found.remark(where, problem, setting=name)
        else:
            if value.startswith(f"${{{name}:-") and value.endswith("}"):
                value = value[len(name) + 4 : -1]  # a policy yields to the user's value anyway
            section = names.JAX if name.startswith("JAX_") else names.ENV
            section = names.GC_GUARD if name == variables.GC_GUARD else section
            self.settings.append(Imported(names.Name(section, variable_key(name)), [value]))

    def _flags(self, variable: str, text: str, where: range) -> None:
        section = names.section_of(flag_key("", variable))
        path = None if "$" in text.replace("$$", "") else text.replace("$$", "$")
        if path and grammar.names_a_file(path, variable):
            text = template.escape(grammar.inlined(path))
        repeats: dict[SettingKey, list[str]] = {}
        tokens, kept = grammar.tokenize(text, variable), []
        for token in tokens:
            if UNKNOWABLE in token.raw or token.raw.startswith("${"):
                what = f"--{token.name}" if token.name else f"part of {variable}"
                self._needs_running(where, what, token.name)
                continue
            try:
                key = load.pasted_flag_key(token, section)
                if not token.live:
                    problem = "XLA stops at a word before it, and so never read it"
                    raise Mistake(problem, f"`{PROGRAM} set {token.raw}` puts it into effect")
                if objection := _objection_to(key.name, token.value or ""):
                    raise Mistake(*objection)
                value = self._value(key, token.value)
            except Mistake as mistake:
                problem = f"{token.raw} is left out: {mistake.problem}"
                self.found.remark(where, problem, mistake.remedy, token.name)
                continue
            if value.startswith("~/"):
                problem = (
                    f"XLA took the ~ in {token.raw} as a literal folder name, and the policy "
                    "does the same"
                )
                remedy = "if you mean your home folder, delete the $ before the ~ in the policy"
                self.found.remark(where, problem, remedy, key.name)
            repeats.setdefault(key, []).append(with_literal_tilde(value))
            kept.append(token.raw)
        if kept:
            self.flag_texts[variable] = text.strip() if len(kept) == len(tokens) else " ".join(kept)
        for key, written in repeats.items():
            folded = fold(self.jaxlib.spec(key.name), written) if key.is_xla_flag else written[-1:]
            self.settings.append(Imported(names.Name(section, key), folded))

    def _value(self, key: SettingKey, value: str | None) -> str:
        spec = self.jaxlib.spec(key.name) if key.is_xla_flag else None
        if key.is_xla_flag and spec is None and self.jaxlib.entries is not None:
            raise Mistake(
                "no known jaxlib has it", advice.for_unknown_flag(key.name, self.jaxlib).remedy
            )
        if value is not None and template.constant(template.parse(value)) is None:
            return value
        spelled = values.spell(spec, value)
        return "true" if spelled is None else spelled

    def _needs_running(self, where: range, what: str, setting: str) -> None:
        problem = f"{what} is left out, as only running the file would give its value"
        self.found.remark(where, problem, f"add it with `{PROGRAM} set`", setting)


def _objection_to(name: str, value: str) -> tuple[str, str] | None:
    """Why the value should not go into a policy, and what to do."""
    if is_secret(name, value):
        return "it looks like a secret", "keep it out of the policy, which others may read"
    if any(mark in value for mark in "“”‘’\xa0\u200b"):
        return "it holds a curly quote or an invisible character", "retype it in the file"
    if TEMPLATE_MARK.search(value):
        return "it holds a placeholder of a template", "render the file, and import the result"
    try:
        template.parse(value)
    except Mistake as mistake:
        return mistake.problem, mistake.remedy
    return None
