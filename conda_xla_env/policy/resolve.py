"""From policy files to the settings that this environment's jaxlib and jax will take."""

from typing import NamedTuple

from conda_xla_env.common import locations
from conda_xla_env.common.errors import Mistake
from conda_xla_env.common.findings import Finding
from conda_xla_env.common.locations import Source
from conda_xla_env.common.wildcards import Question
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import Spec, advice, grammar, template, values, variables
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.flags.template import Template
from conda_xla_env.policy.layers import Choice, Layers, applicable
from conda_xla_env.policy.loaders import check_loader
from conda_xla_env.policy.model import Policy, Rule, Setting, Value
from conda_xla_env.policy.printed_commands import command_for


class Resolved(NamedTuple):
    choice: Choice
    spec: Spec | None
    # The whole --flag=value tokens, or a variable's single value. A Template is expanded later, at
    # activation.
    words: tuple[str | Template, ...] = ()
    withheld: Finding | None = None

    @property
    def setting(self) -> Setting:
        return self.choice.setting

    @property
    def mistake(self) -> Finding | None:
        """Why it is withheld, unless that is only because this release lacks it."""
        is_wrong_anywhere = self.withheld and self.withheld.code in (
            "bad-value",
            "ignored-variable",
        )
        return self.withheld if is_wrong_anywhere or not self.spec else None


class Resolution(NamedTuple):
    facts: Facts
    sources: list[Source]  # every path searched
    used: list[Source]
    invalid: list[Source]
    settings: list[Resolved]
    findings: list[Finding]
    program_flags: str
    profiles: list[str]  # every profile that is defined
    questions: list[Question]  # every condition that rules have on the host name and on variables
    asks_about_gpus: bool
    tuned: dict[str, list[Rule]]  # by profile, chosen or not
    chosen_profiles: list[str]
    rules: list[Rule]  # of the files and the chosen profiles, whether or not their conditions hold


def resolve(facts: Facts, sources: list[Source], extra: Policy | None = None) -> Resolution:
    """`extra` is a last layer, from the command line or a call."""
    layers = Layers(facts)
    used = applicable(sources, facts)
    for source in used:
        layers.add_file(source)
    layers.check_profiles()
    if extra:
        layers.add(locations.JOB, extra)
    settings = confirmed(
        [resolve_choice(choice, facts) for choice in layers.choices.values()], facts
    )

    findings = layers.findings + [r.withheld for r in settings if r.withheld]
    findings += filter(None, (check_loader(r.setting) for r in settings if r.words))
    for loser, winner in layers.blocked:
        if resolve_choice(Choice(loser), facts).words != resolve_choice(winner, facts).words:
            problem = f"{loser.name} is enforced by {winner.enforced_at}, so this value is not used"
            remedy = "delete it, or lift the enforcement there"
            findings.append(
                Finding("enforced", "warning", problem, remedy, loser.name, str(loser.origin))
            )
    return Resolution(
        facts,
        sources,
        used,
        layers.invalid,
        settings,
        findings,
        layers.program_flags,
        sorted(layers.known_profiles),
        layers.questions,
        layers.may_ask_about_gpus or facts.was_used("driver"),
        layers.tuned,
        layers.chosen_profiles,
        layers.rules,
    )


def troubles(facts: Facts) -> list[Finding]:
    """Findings about the facts that could not be looked up. Call this last, because each fact is
    looked up on first use."""
    asked = [getattr(facts, name) for name in ("jaxlib", "jax") if facts.was_used(name)]
    found = [known.trouble for known in asked if known.trouble]
    if facts.driver_trouble:
        problem = (
            f"cannot read the GPUs ({facts.driver_trouble}), so rules treat this host as having "
            "no GPU"
        )
        found.append(Finding("no-answer", "warning", problem, "check that nvidia-smi runs"))
    return found


def resolve_choice(choice: Choice, facts: Facts) -> Resolved:
    setting = choice.setting
    spec = _spec_of(setting, facts)
    if choice.values is None:
        return Resolved(choice, spec)
    if refusal := refusal_of_name(setting, spec, facts.jaxlib, facts.jax):
        return _withhold(Resolved(choice, spec), refusal.code, refusal.problem, refusal.remedy)
    try:
        words = tuple(_word(setting, value, spec) for value in _joined(choice.values, spec))
    except Mistake as mistake:
        return _withhold(Resolved(choice, spec), "bad-value", mistake.problem, mistake.remedy)
    return Resolved(choice, spec, words)


def confirmed(settings: list[Resolved], facts: Facts) -> list[Resolved]:
    """Asks the installed jaxlib about the few values that the catalog cannot check."""
    doubtful = [
        (index, word)
        for index, resolved in enumerate(settings)
        for word in resolved.words
        if resolved.setting.key.is_xla_flag and resolved.spec and isinstance(word, str)
        if not values.is_certain(resolved.spec, grammar.tokenize(word)[0].value)
    ]
    answers = facts.jaxlib.starts_with([word for _, word in doubtful]) if doubtful else None
    settings = list(settings)
    for (index, word), starts in zip(doubtful, answers or (), strict=False):
        if not starts:
            problem = f"{facts.jaxlib} refuses {word}"
            command = command_for(facts, "explain", settings[index].setting.name)
            remedy = f"`{command}` shows which values it accepts"
            settings[index] = _withhold(settings[index], "bad-value", problem, remedy)
    return settings


def _withhold(resolved: Resolved, code: str, problem: str, remedy: str) -> Resolved:
    name, origin = resolved.setting.name, str(resolved.setting.origin)
    finding = Finding.withheld(code, problem, remedy, name, origin)
    return resolved._replace(words=(), withheld=finding)


def _spec_of(setting: Setting, facts: Facts) -> Spec | None:
    if setting.key.is_flag:
        return facts.jaxlib.spec(setting.name) if setting.key.is_xla_flag else None
    own = variables.spec_of(setting.name)
    return own or (facts.jax.spec(setting.name) if setting.name.startswith("JAX") else None)


def refusal_of_name(
    setting: Setting, spec: Spec | None, jaxlib: Knowledge, jax: Knowledge
) -> Finding | None:
    name = setting.name
    if setting.key.is_xla_flag:
        if jaxlib.entries is not None and name not in jaxlib.entries:
            code, remedy = advice.for_unknown_flag(name, jaxlib)
            return Finding(code, "warning", f"{jaxlib} has no such flag", remedy)
        return advice.for_crashing_flag(name, jaxlib)
    if spec and "ignored" in spec.traits:
        return advice.ignored_option(name)
    if name in variables.PLUGIN_VARIABLES:
        return None
    if setting.is_option and jax.entries is not None and name not in jax.entries:
        remedy = advice.for_unknown_variable(name, jax)
        return Finding("unknown-variable", "warning", f"{jax} has no such option", remedy)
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
    if not setting.key.is_flag:
        return text or ""
    as_pasted = value.pasted and text == value.text
    return value.pasted if as_pasted else grammar.write_flag(setting.name, text)
