"""All that is known about one flag or variable, for `explain`."""

import re
from typing import Any, NamedTuple

from conda_xla_env.common.errors import Error
from conda_xla_env.common.spelling import nearest
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import (
    LIBTPU_FLAGS,
    SettingKey,
    advice,
    ask,
    flag_key,
    variable_key,
    variables,
)
from conda_xla_env.flags.data_files import read_data
from conda_xla_env.flags.issues import Issue, known_issues
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.policy import conditions, load

_ISSUE_FIELDS = ("id", "summary", "detail", "evidence", "remedy", "links")


class DefaultSpan(NamedTuple):
    first: str
    last: str
    default: str | None


class PresetUse(NamedTuple):
    preset: str
    name: str
    value: str | None
    when: str | None
    reason: str
    source: str


class Explanation(NamedTuple):
    key: SettingKey
    description: str | None
    type: str | None
    members: tuple[str, ...]
    traits: tuple[str, ...]
    default: str | None
    defaults: list[DefaultSpan]
    releases: str | None
    installed: str | None
    accepted: bool | None  # whether the installed release accepts the setting
    replacement: str | None
    advice: str | None
    issues: list[Issue]
    presets: list[PresetUse]
    # Set if the installed release accepts the setting, but deprecates or ignores it.
    caveat: str | None

    def as_json(self) -> dict[str, Any]:
        fields = {"name": self.key.name, **self._asdict()}
        del fields["key"]
        return fields | {
            "defaults": [{"from": a, "to": b, "default": value} for a, b, value in self.defaults],
            "presets": [use._asdict() for use in self.presets],
            "issues": [{name: getattr(i, name) for name in _ISSUE_FIELDS} for i in self.issues],
        }


def find_settings(words: list[str], facts: Facts, *, within_words: bool = True) -> list[SettingKey]:
    """The setting that the words name, or else all settings that match every word. It raises an
    error if nothing matches. Only with `within_words` does "hang" match "change"."""
    descriptions = read_data("descriptions.yaml")
    keys = {variable_key(name) if name.isupper() else flag_key(name) for name in descriptions}
    flags = (*read_data("retired.yaml"), *facts.jaxlib.catalog.names)
    keys.update(map(flag_key, (*flags, *(facts.jaxlib.entries or ()))))
    keys.update(map(variable_key, variables.described_names()))
    keys.update(map(variable_key, (*facts.jax.catalog.names, *(facts.jax.entries or ()))))
    by_name = {key.name.lower(): key for key in sorted(keys, key=lambda key: key.name)}
    if facts.libtpu and "_".join(words) in facts.libtpu.flags - by_name.keys():
        return [flag_key("_".join(words), LIBTPU_FLAGS)]

    wanted = variables.GC_GUARD.lower() if words == ["gc_guard"] else "_".join(words)
    wanted = "nproc" if re.fullmatch(r"(.*parallelism_|num_)?threads?", wanted) else wanted
    if wanted in by_name:
        return [by_name[wanted]]
    exact = [prefix + wanted for prefix in ("jax_", "xla_", "xla_gpu_", "xla_cpu_")]
    matches = [key for name, key in by_name.items() if name in exact]
    parts = [("" if within_words else "(^|_|non)") + re.escape(word) for word in words]
    matches = matches or [k for n, k in by_name.items() if all(re.search(p, n) for p in parts)]
    if preset := preset_named(words):
        matches += [by_name[use.name.lower()] for use in preset_uses(preset)]
    if len(matches) != 1 and not preset:
        matches += [
            by_name[name.lower()]
            for name, text in descriptions.items()
            if all(re.search(rf"\b{re.escape(word)}", text.lower()) for word in words)
        ]
    if matches:
        return list(dict.fromkeys(matches))
    code, remedy = advice.for_unknown_flag(wanted, facts.jaxlib.or_newest())
    if code == "tpu-flag":
        remedy = (
            "it looks like a TPU flag, and a TPU flag is known only if the installed libtpu has it"
        )
    elif code == "unknown-flag":
        close = nearest(wanted, (key.name for key in keys))
        remedy = f"did you mean {close}?" if close else "try a shorter part of the name"
    raise Error(f"no flag or option matches {' '.join(words)}", remedy)


def preset_named(words: list[str]) -> str | None:
    name = "-".join(words).replace("_", "-")
    return name if name in load.preset_names() else None


def preset_uses(preset: str) -> list[PresetUse]:
    return [
        PresetUse(
            preset,
            s.name,
            None if s.values is None else ",".join(value.text or "" for value in s.values),
            conditions.describe(rule.when) or None,
            s.reason,
            s.source,
        )
        for rule in load.load_preset(preset).rules
        for s in rule.settings
    ]


def releases_with(key: SettingKey, facts: Facts) -> str | None:
    catalog = _knowledge(key, facts).catalog
    return catalog.lifetime(key.name) if catalog.spans(key.name) else None


def explain(key: SettingKey, facts: Facts) -> Explanation:
    name, known = key.name, _knowledge(key, facts)
    variable = variables.described(name) if name.isupper() else None
    spec = known.spec(name) or (variable.spec if variable else variables.spec_of(name))
    entry = (known.or_newest().entries or {}).get(name)
    defaults: list[DefaultSpan] = []
    for span in known.catalog.spans(name):
        if defaults and defaults[-1].default == span.entry.default:
            defaults[-1] = defaults[-1]._replace(last=span.last)
        else:
            defaults.append(DefaultSpan(span.first, span.last, span.entry.default))
    is_versioned = key.is_xla_flag or name.startswith("JAX")
    retired = advice.retired(name) or {}
    dead = key.is_xla_flag and entry and advice.for_dead_flag(name, known.or_newest())
    if "ignored_in" in retired and not dead:
        retired = {}
    description = read_data("descriptions.yaml").get(name) or _own_help(name, known)
    if key.variable == LIBTPU_FLAGS and key.is_flag:
        description = f"A flag of the installed libtpu. It belongs in {LIBTPU_FLAGS}."
    return Explanation(
        key,
        description=description,
        type=spec.type if spec else None,
        members=spec.members if spec else (),
        traits=spec.traits if spec else (),
        default=entry.default if entry else variable.default if variable else None,
        defaults=defaults,
        releases=releases_with(key, facts),
        installed=str(known) if is_versioned and known.version else None,
        accepted=entry is not None if is_versioned and known.entries else None,
        replacement=retired.get("replacement"),
        advice=retired.get("advice"),
        issues=[issue for issue in known_issues() if name in issue.settings],
        presets=[use for p in load.preset_names() for use in preset_uses(p) if use.name == name],
        caveat=dead.problem if dead else None,
    )


def _knowledge(key: SettingKey, facts: Facts) -> Knowledge:
    return facts.jaxlib if key.is_flag else facts.jax


def _own_help(name: str, known: Knowledge) -> str | None:
    if known.installation is None or name not in (known.entries or {}):
        return None
    python, _, environ = known.installation
    try:
        return str(ask.ask(python, known.package, environ, "help", name)) or None
    except ask.NoAnswerError:
        return None
