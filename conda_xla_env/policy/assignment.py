"""A NAME=VALUE from the command line, checked and rewritten as a policy stores it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from conda_xla_env.common.errors import Error, Mistake, UsageError
from conda_xla_env.common.findings import PROGRAM
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import LIBTPU_FLAGS, TPU_PREFIXES, XLA_FLAGS, template, values
from conda_xla_env.policy import names
from conda_xla_env.policy.layers import Choice
from conda_xla_env.policy.model import Origin, Policy, Rule, Setting, Value
from conda_xla_env.policy.resolve import confirmed, refusal_of_name, resolve_choice


class RefusedError(Error):
    code = "invalid-setting"


class Assignment(NamedTuple):
    name: names.Name
    value: str | None  # None withdraws the value that a weaker layer sets


def read_assignment(word: str, facts: Facts, *, force: bool = False) -> Assignment:
    """With `force`, a name that no known release has is taken too."""
    written, equals, text = word.partition("=")
    if not equals and not written.startswith("--xla"):
        raise UsageError(f"{word!r} is not NAME=VALUE", f"write {word}=VALUE, or {word}= for empty")
    try:
        if written == XLA_FLAGS or (written != LIBTPU_FLAGS and re.search(r"\s--xla_", text)):
            remedy = f"`{PROGRAM} import --flags=TEXT` accepts several flags"
            raise Mistake("this is several flags in one", remedy)
        if re.search("[\ud800-\udfff]", word):
            raise Mistake("a policy holds only valid UTF-8", "retype the value")
        name = names.classify(written.strip())
        is_in_doubt = name.key.is_xla_flag or written.startswith(TPU_PREFIXES)
        if is_in_doubt and "." not in written and _only_libtpu_has(name.key.name.lower(), facts):
            name = names.classify(f"{names.TPU_FLAGS}.{name.key.name}")
        if text == "null":
            return Assignment(name, None)
        value = Value(text) if equals else Value(None, word)
        setting = Setting(name.key, (value,), Origin(""), is_option=name.section == names.JAX)
        return Assignment(name, _accepted(setting, value.text, facts, force))
    except Mistake as mistake:
        problem = f"cannot set {written}: {mistake.problem}"
        raise RefusedError(problem, mistake.remedy, setting=written) from None


def _only_libtpu_has(flag: str, facts: Facts) -> bool:
    return facts.jaxlib.spec(flag) is None and bool(facts.libtpu and flag in facts.libtpu.flags)


def as_policy(assignments: Sequence[Assignment], presets: Sequence[str]) -> Policy:
    """The last layer, from a command's options."""
    settings = [
        Setting(name.key, None if value is None else (Value(value),), Origin("--set"))
        for name, value in assignments
    ]
    return Policy(dict.fromkeys(presets, Origin("--preset")), [Rule({}, settings)], {})


def _accepted(setting: Setting, text: str | None, facts: Facts, force: bool) -> str:
    """Returns the value to save. A setting that only another release accepts is saved too, and is
    withheld at activation."""
    (resolved,) = confirmed([resolve_choice(Choice(setting), facts)], facts)
    refusal = resolved.mistake if resolved.spec else None
    if resolved.spec is None and not force:
        refusal = refusal_of_name(setting, None, facts.jaxlib.or_newest(), facts.jax.or_newest())
    if refusal:
        raise Mistake(refusal.problem, refusal.remedy)
    if text is not None and template.constant(template.parse(text)) != text:
        return text
    spelled = values.spell(resolved.spec, text)
    return "true" if spelled is None else spelled
