"""From policy files to the settings that this environment's jaxlib and jax will take."""

from typing import NamedTuple

from conda_xla_env import locations
from conda_xla_env.environment.facts import Facts
from conda_xla_env.findings import Finding
from conda_xla_env.flags import advice, grammar, template, values, variables
from conda_xla_env.flags.template import Template
from conda_xla_env.flags.values import Spec
from conda_xla_env.locations import Source
from conda_xla_env.policy.layers import Choice, Layers, applicable
from conda_xla_env.policy.model import Policy, Setting, Value


class Resolved(NamedTuple):
    choice: Choice
    spec: Spec | None
    # Whole --flag=value tokens, or a variable's one value. A Template waits for activation.
    words: tuple[str | Template, ...] = ()
    withheld: Finding | None = None

    @property
    def mistake(self) -> str | None:
        """Why it is withheld, unless that is only because this release lacks it."""
        if self.withheld and (
            not self.spec or self.withheld.code in ("bad-value", "ignored-variable")
        ):
            return self.withheld.message.partition(" is withheld: ")[2]
        return None


class Resolution(NamedTuple):
    facts: Facts
    sources: list[Source]  # every path searched
    used: list[Source]
    settings: list[Resolved]
    findings: list[Finding]


def resolve(facts: Facts, sources: list[Source], extra: Policy | None = None) -> Resolution:
    """`extra` is a last layer, from the command line or a call."""
    layers = Layers(facts)
    used = applicable(sources, facts)
    for layer, path, content in used:
        if content is not None:
            layers.add_file(layer, path, content)
    if extra:
        layers.add(locations.JOB, extra)
    settings = confirmed([vet(choice, facts) for choice in layers.choices.values()], facts)

    findings = layers.findings + [r.withheld for r in settings if r.withheld]
    for loser, winner in layers.blocked:
        if vet(Choice(loser), facts).words != vet(winner, facts).words:
            message = (
                f"{loser.origin}: {loser.name} is enforced by {winner.enforced_at}, so this value "
                "is not used; delete it, or lift the enforcement there"
            )
            findings.append(Finding("enforced", "warning", message))
    return Resolution(facts, sources, used, settings, findings)


def troubles(facts: Facts) -> list[Finding]:
    """What could not be found out. Call it last, since facts are looked up on first use."""
    asked = [getattr(facts, name) for name in ("jaxlib", "jax") if facts.was_used(name)]
    found = [Finding("no-answer", "warning", known.trouble) for known in asked if known.trouble]
    if facts.driver_trouble:
        message = (
            f"cannot read the GPUs ({facts.driver_trouble}), so rules see none; "
            "check that nvidia-smi runs"
        )
        found.append(Finding("no-answer", "warning", message))
    return found


def vet(choice: Choice, facts: Facts) -> Resolved:
    setting = choice.setting
    spec = _spec_of(setting, facts)
    if setting.values is None:
        return Resolved(choice, spec)
    if refusal := _refusal_of_name(setting, spec, facts):
        return _withhold(Resolved(choice, spec), *refusal)
    try:
        words = tuple(_word(setting, value, spec) for value in _joined(setting.values, spec))
    except ValueError as error:
        return _withhold(Resolved(choice, spec), "bad-value", str(error))
    return Resolved(choice, spec, words)


def confirmed(settings: list[Resolved], facts: Facts) -> list[Resolved]:
    """Puts to the installed jaxlib the few values that the catalog cannot judge."""
    doubtful = [
        (index, word)
        for index, resolved in enumerate(settings)
        for word in resolved.words
        if resolved.choice.setting.is_flag and resolved.spec and isinstance(word, str)
        if not values.is_certain(resolved.spec, grammar.tokenize(word)[0].value)
    ]
    answers = facts.jaxlib.starts_with([word for _, word in doubtful]) if doubtful else None
    settings = list(settings)
    for (index, word), starts in zip(doubtful, answers or (), strict=False):
        if not starts:
            problem = f"{facts.jaxlib} refuses {word}; `conda-xla explain` shows what it takes"
            settings[index] = _withhold(settings[index], "bad-value", problem)
    return settings


def _withhold(resolved: Resolved, code: str, problem: str) -> Resolved:
    setting = resolved.choice.setting
    message = f"{setting.origin}: {setting.name} is withheld: {problem}"
    return resolved._replace(words=(), withheld=Finding(code, "warning", message))


def _spec_of(setting: Setting, facts: Facts) -> Spec | None:
    if setting.is_flag:
        return facts.jaxlib.spec(setting.name)
    own = variables.spec_of(setting.name)
    return own or (facts.jax.spec(setting.name) if setting.name.startswith("JAX") else None)


def _refusal_of_name(setting: Setting, spec: Spec | None, facts: Facts) -> tuple[str, str] | None:
    name = setting.name
    if setting.is_flag:
        if facts.jaxlib.entries is not None and name not in facts.jaxlib.entries:
            code, way_out = advice.for_unknown_flag(name, facts.jaxlib)
            return code, f"{facts.jaxlib} has no such flag; {way_out}"
    elif spec and "ignored" in spec[2]:
        return "ignored-variable", advice.for_ignored_option(name)
    elif setting.is_option and facts.jax.entries is not None and name not in facts.jax.entries:
        way_out = advice.for_unknown_variable(name, facts.jax)
        return "unknown-variable", f"{facts.jax} has no such option; {way_out}"
    return None


def _joined(written: tuple[Value, ...], spec: Spec | None) -> list[Value]:
    """A YAML list becomes one value, but an item that adds to the rest keeps a token of its own:
    programs search XLA_FLAGS for exact tokens, and old releases take one modifier at a time."""
    joined: list[Value] = []
    for value in written:
        if joined and not value.pasted and not (spec and values.adds_to_earlier(spec, value.text)):
            joined[-1] = Value(f"{joined[-1].text},{value.text}")
        else:
            joined.append(value)
    return joined or [Value("")]


def _word(setting: Setting, value: Value, spec: Spec | None) -> str | Template:
    text = value.text
    if text is not None:
        parsed = template.parse(text)
        text = template.constant(parsed)
        if text is None:
            return parsed
    text = values.spell(spec, text)
    if not setting.is_flag:
        return text or ""
    as_pasted = value.pasted and text == value.text
    return value.pasted if as_pasted else grammar.write_flag(setting.name, text)
