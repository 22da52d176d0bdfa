import argparse
import re
from collections.abc import Container

from conda_xla_env.cli import edits
from conda_xla_env.cli.call import Call, add_layer_options, add_words_argument
from conda_xla_env.environment.facts import Facts
from conda_xla_env.errors import Error, UsageError
from conda_xla_env.findings import Finding
from conda_xla_env.flags import advice, template, values
from conda_xla_env.lint.environment import judge
from conda_xla_env.policy import names
from conda_xla_env.policy.edit import editing
from conda_xla_env.policy.layers import Choice
from conda_xla_env.policy.model import Origin, Setting, Value
from conda_xla_env.policy.resolve import confirmed, vet


class RefusedError(Error):
    code = "invalid-setting"


def configure(parser: argparse.ArgumentParser) -> None:
    summary = "an XLA flag, a JAX option, a VARIABLE or gc_guard; NAME=null withdraws it"
    add_words_argument(parser, "NAME=VALUE", summary)
    add_layer_options(parser)
    parser.add_argument(
        "--force", action="store_true", help="take a name that no known release has"
    )


def execute(call: Call) -> int:
    if not call.options.words:
        raise UsageError("there is nothing to set; write NAME=VALUE, such as gc_guard=log")
    facts = Facts(call.prefix, call.environ)
    settings = [_read(word, facts, call.options.force) for word in call.options.words]
    with editing(call.policy_path) as editor:
        for section, name, value in settings:
            editor.set(section, name, None if value is None else [value])
    written = {name: value for _, name, value in settings}
    shown = ", ".join(f"{name}={'null' if v is None else v}" for name, v in written.items())
    lines = [f"Set {shown} in {call.policy_path}"]
    return edits.conclude(call, {"set": written}, lines, _beaten(call, written))


def _beaten(call: Call, written: Container[str]) -> list[Finding]:
    survey, findings = call.edited, []
    for resolved in survey.resolution.settings:
        winner = resolved.choice.setting
        if winner.name not in written:
            continue
        is_ours = winner.origin.file == call.policy_path and not winner.in_rule
        if winner.name in survey.plan.yielded:
            message = (
                f"your own value of {winner.name} stands in this shell; unset it to use this one"
            )
            findings.append(Finding("yielded", "warning", message))
        elif not is_ours and not resolved.choice.enforced_at:  # that has a warning of its own
            message = f"{winner.origin} also sets {winner.name}, and wins; change it there"
            findings.append(Finding("overridden", "warning", message))
    return findings


def _read(word: str, facts: Facts, force: bool) -> tuple[str, str, str | None]:
    written, equals, text = word.partition("=")
    if not equals and not written.startswith("--xla"):
        raise UsageError(f"{word!r} is not NAME=VALUE; write {word}=VALUE, or {word}= for empty")
    try:
        if written == "XLA_FLAGS" or re.search(r"\s--xla_", text):
            raise ValueError(
                "this is several flags in one; `conda-xla import --flags=TEXT` takes those"
            )
        if re.search("[\ud800-\udfff]", word):
            raise ValueError("a policy holds only valid UTF-8; retype the value")
        section, name = names.classify(written.strip())
        if text == "null":
            return section, name, None
        setting = Setting(
            name, (Value(text if equals else None, "" if equals else word),), Origin("")
        )
        setting = setting._replace(is_option=section == names.JAX)
        return section, name, _accepted(setting, facts, force)
    except ValueError as error:
        raise RefusedError(f"cannot set {written}: {error}") from None


def _accepted(setting: Setting, facts: Facts, force: bool) -> str:
    """The value as it is to be saved. What another release would take is saved, and withheld."""
    name, text = setting.name, (setting.values or ())[0].text
    (resolved,) = confirmed([vet(Choice(setting), facts)], facts)
    if resolved.spec is None and not force:
        jaxlib, jax = judge(facts.jaxlib), judge(facts.jax)
        if setting.is_flag and jaxlib.entries is not None:
            raise ValueError(
                f"{jaxlib} has no such flag; {advice.for_unknown_flag(name, jaxlib)[1]}"
            )
        if setting.is_option and jax.entries is not None:
            raise ValueError(f"{jax} has no such option; {advice.for_unknown_variable(name, jax)}")
    if resolved.spec and resolved.mistake:
        raise ValueError(resolved.mistake)
    if text is not None and template.constant(template.parse(text)) != text:
        return text
    spelled = values.spell(resolved.spec, text)
    return "true" if spelled is None else spelled
