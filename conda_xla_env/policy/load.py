"""From a file's text to a Policy. The first mistake raises PolicyError."""

import functools
import os
import re
from collections.abc import Callable
from typing import TypeVar

from conda_xla_env.common.errors import Mistake
from conda_xla_env.common.findings import PROGRAM, Finding
from conda_xla_env.common.spelling import suggestion
from conda_xla_env.flags import FLAG_VARIABLES, SettingKey, grammar, template, values, variables
from conda_xla_env.policy import conditions, document, names
from conda_xla_env.policy.document import MAPPING, SCALAR, SEQUENCE, Node
from conda_xla_env.policy.model import Origin, Policy, PolicyError, Rule, Setting, Value

VERSION = 1
PRESETS = os.path.join(os.path.dirname(__file__), "presets")
_SETTING_KEYS = (names.GC_GUARD, *names.FLAG_SECTIONS, names.JAX, names.ENV)
_PROFILE_KEYS = (
    "presets",
    *_SETTING_KEYS,
    "enforce",
    "reasons",
    "rules",
    "program_flags",
    "summary",
)
_TOP_KEYS = ("version", *_PROFILE_KEYS, "profiles")
PROGRAM_FLAGS = ("warn", "merge", "allow")
_RULE_KEYS = ("when", "reason", "source", "tuned", "presets", *_SETTING_KEYS)
T = TypeVar("T")
Entries = dict[str, tuple[Node, Node]]  # the key's node and the value's


def load(file: str, text: str) -> Policy:
    root = document.parse(file, text)
    if root is None:
        return Policy({}, [Rule({}, [])], {})
    if root.kind == SCALAR and ("--" in root.text or "=" in root.text):
        raise root.error(
            "this is flags or shell code, not a policy", f"`{PROGRAM} import` converts it"
        )
    _check_version(root)
    top = _keyed(root, _TOP_KEYS)
    named = _entries(top["profiles"][1], profile_name) if "profiles" in top else {}
    profiles = {name: _policy(_keyed(node, _PROFILE_KEYS)) for name, (_, node) in named.items()}
    return _policy(top)._replace(profiles=profiles)


def profile_name(written: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", written, re.ASCII):
        raise Mistake(f"{written!r} is not a valid profile name", "write letters, digits, - and _")
    return written.lower()


def _program_flags(entries: Entries) -> str:
    written = _text(entries, "program_flags")
    if "program_flags" in entries and written.lower() not in PROGRAM_FLAGS:
        remedy = suggestion(written, PROGRAM_FLAGS)
        raise entries["program_flags"][1].error(f"program_flags cannot be {written!r}", remedy)
    return written.lower()


def _with_reasons(settings: list[Setting], entries: Entries) -> list[Setting]:
    if "reasons" not in entries:
        return settings
    pairs = _entries(entries["reasons"][1], lambda name: key_among(settings, name).identity)
    reasons = {key: _text({"": pair}, "") for key, pair in pairs.items()}
    return [setting._replace(reason=reasons.get(setting.key.identity, "")) for setting in settings]


def key_among(settings: list[Setting], written: str) -> SettingKey:
    """The name of a flag does not always show whether it belongs to XLA or to libtpu, so look at
    where the file sets it."""
    name = written.lstrip("-").lower()
    found = {setting.key for setting in settings if setting.key.is_flag and setting.name == name}
    return found.pop() if len(found) == 1 else names.classify(written).key


def _policy(top: Entries) -> Policy:
    rules = [_without_curly_quotes(Rule({}, _with_reasons(_settings(top), top)))]
    if "rules" in top and not _is_empty(listed := top["rules"][1]):
        rules += map(_rule, _expect(listed, SEQUENCE, "start each rule with `- when:`").children)
    settings = [setting for rule in rules for setting in rule.settings]
    enforce = {
        _checked(node, lambda name: key_among(settings, name), word): node.origin
        for word, node in _words(top, "enforce")
    }
    summary = _text(top, "summary")
    return Policy(_presets(top), rules, enforce, summary, program_flags=_program_flags(top))


def _presets(entries: Entries) -> dict[str, Origin]:
    words = _words(entries, "presets")
    return {_checked(node, preset_name, word): node.origin for word, node in words}


def preset_names() -> list[str]:
    return sorted(name.removesuffix(".yaml") for name in os.listdir(PRESETS))


def preset_name(written: str) -> str:
    name = written.lower().replace("_", "-")
    if name not in preset_names():
        raise Mistake(f"no preset is named {written!r}", suggestion(name, preset_names()))
    return name


@functools.cache
def load_preset(name: str) -> Policy:
    path = os.path.join(PRESETS, f"{name}.yaml")
    with open(path, encoding="utf-8") as file:
        return load(path, file.read())


def _checked(node: Node, read: Callable[[str], T], text: str) -> T:
    try:
        return read(text)
    except Mistake as mistake:
        raise node.error(mistake.problem, mistake.remedy) from None


def _expect(node: Node, kind: str, remedy: str) -> Node:
    if node.kind != kind:
        raise node.error(f"expected {kind}, not {node.kind}", remedy)
    return node


def _is_empty(node: Node) -> bool:
    return node.is_blank or node.is_null or (node.kind != SCALAR and not node.children)


def _check_version(root: Node) -> None:
    """This check runs first, because a newer policy version may have keys that this release would
    report as misspelt."""
    for key, value in root.pairs() if root.kind == MAPPING else ():
        if key.text.lower() == "version" and value.text not in ("1", "1.0"):
            if value.text.isdecimal() and value.text.lstrip("0") not in ("", "1"):
                raise value.error(
                    f"policy version {value.text} is newer than version {VERSION}, which this "
                    "release reads",
                    "upgrade conda-xla-env",
                )
            raise value.error(
                f"{value.text!r} is not a policy version", f"write version: {VERSION}"
            )


def _entries(node: Node, read_key: Callable[[str], T]) -> dict[T, tuple[Node, Node]]:
    if _is_empty(node):
        return {}
    entries: dict[T, tuple[Node, Node]] = {}
    merged: dict[T, tuple[Node, Node]] = {}
    for key, value in _expect(node, MAPPING, "write lines of `name: value`").pairs():
        if key.is_plain and key.text == "<<":
            for other in value.children if value.kind == SEQUENCE else [value]:
                merged = _entries(other, read_key) | merged
            continue
        name = _checked(key, read_key, _expect(key, SCALAR, "put the value in quotes").text)
        if name in entries:
            line = entries[name][0].origin.line
            raise key.error(
                f"{key.text} is already set on line {line}", "keep one, or merge the two"
            )
        entries[name] = key, value
    return merged | entries


def _keyed(node: Node, allowed: tuple[str, ...]) -> Entries:
    def read_key(written: str) -> str:
        if written.lower() in allowed:
            return written.lower()
        hint = suggestion(written, allowed)
        if names.FLAGS in allowed and not hint.startswith("did"):
            try:
                hint = f"indent it under {names.classify(written).section}:"
            except ValueError:
                pass
        raise Mistake(f"unknown key {written}", hint)

    return _entries(node, read_key)


def _scalars(node: Node) -> list[Node]:
    items = node.children if node.kind == SEQUENCE else [node]
    return [_expect(item, SCALAR, "write plain text, or put it in quotes") for item in items]


def _words(entries: Entries, key: str) -> list[tuple[str, Node]]:
    if key not in entries or _is_empty(entries[key][1]):
        return []
    nodes = _scalars(entries[key][1])
    return [(word, node) for node in nodes for word in node.text.replace(",", " ").split()]


def _text(entries: Entries, key: str) -> str:
    if key not in entries:
        return ""
    return _expect(entries[key][1], SCALAR, "put the text in quotes").text.strip()


def _rule(node: Node) -> Rule:
    entries = _keyed(_expect(node, MAPPING, "start each rule with `- when:`"), _RULE_KEYS)
    when = {}
    if "when" in entries:
        if entries["when"][1].is_blank:
            raise entries["when"][0].error("when has no conditions", "indent them under it")
        written = _keyed(entries["when"][1], (*conditions.READERS, "env"))
        if "env" in written and not _is_empty(written["env"][1]):
            written |= _entries(written.pop("env")[1], conditions.read_variable)
        for name, (key, value) in written.items():
            if _is_empty(value):
                raise key.error(f"the condition {key.text} has no value", "give one or delete it")
            read = conditions.READERS.get(name, conditions.read_wildcards)
            when[name] = tuple(_checked(item, read, item.text) for item in _scalars(value))
    reason, source = _text(entries, "reason"), _text(entries, "source")
    is_tuned = "tuned" in entries and (
        _checked(entries["tuned"][1], conditions.read_switch, _text(entries, "tuned")) == "true"
    )
    settings = [
        setting._replace(in_rule=True, is_tuned=is_tuned, reason=reason, source=source)
        for setting in _settings(entries)
    ]
    if when and not entries.keys() & {"presets", *_SETTING_KEYS}:
        problem = "this rule sets nothing, so its conditions have no effect"
        remedy = "delete the dash before the settings that belong to it, or delete the rule"
        return Rule(
            when, [], (Finding("empty-rule", "warning", problem, remedy, "", str(node.origin)),)
        )
    return _without_curly_quotes(Rule(when, settings, presets=_presets(entries)))


def _without_curly_quotes(rule: Rule) -> Rule:
    """Withholds a pasted flag that has curly quotes around its value, because XLA would read the
    quotes as part of the value."""
    problem, remedy = "these are curly quotes", 'retype them as "straight" ones'
    findings = {
        s.key: Finding("invalid-policy", "error", problem, remedy, s.name, str(s.origin), True)
        for s in rule.settings
        if any(v.pasted.partition("=")[2].startswith(document.CURLY_QUOTES) for v in s.values or ())
    }
    settings = [setting for setting in rule.settings if setting.key not in findings]
    return rule._replace(settings=settings, findings=tuple(findings.values()))


def _settings(entries: Entries) -> list[Setting]:
    settings: list[Setting] = []
    for section, (key, node) in entries.items():
        if section == names.GC_GUARD:
            settings.append(_setting(names.GC_GUARD_KEY, key, node))
        elif section in names.FLAG_SECTIONS and node.kind != MAPPING and not _is_empty(node):
            settings += _pasted_flags(_scalars(node), section)
        elif section in names.READERS:
            for name, pair in _entries(node, names.READERS[section]).items():
                settings.append(_setting(name, *pair)._replace(is_option=section == names.JAX))
    seen: dict[SettingKey, Setting] = {}
    for setting in settings:
        first = seen.setdefault(setting.key.identity, setting)
        if first is not setting:
            problem = f"line {first.origin.line} already sets this, as {first.name}"
            raise PolicyError(setting.origin, problem, "keep one", setting.name)
    return settings


def _setting(setting_key: SettingKey, key: Node, node: Node) -> Setting:
    if node.is_blank:
        raise key.error(
            f"{key.text} has nothing after it, which is ambiguous",
            'write "" for an empty value, or null to withdraw a weaker layer\'s value',
        )
    if node.is_null:
        return Setting(setting_key, None, key.origin)
    items = _scalars(node)
    for item in items:
        text = template.constant(_checked(item, template.parse, item.text))
        if item.is_plain and setting_key.is_flag and " --xla_" in item.text:
            raise item.error("a second flag has run into this value", "give it a line of its own")
        spec = variables.GC_GUARD_SPEC
        is_level = setting_key == names.GC_GUARD_KEY and text is not None
        if is_level and values.fault(spec, values.respell(spec, text or "")):
            raise item.error(f"{text!r} is not a GC guard level", "write allow, log or fatal")
    return Setting(setting_key, tuple(Value(item.text) for item in items), key.origin)


def _pasted_flags(nodes: list[Node], section: str) -> list[Setting]:
    written: dict[SettingKey, list[Value]] = {}
    origins: dict[SettingKey, tuple[Node, int]] = {}
    for node in nodes:
        for token in pasted_tokens(node):
            try:
                key = pasted_flag_key(token, section)
                template.parse(token.value or "")
            except Mistake as mistake:
                origin = _origin_within(node, token.start)
                raise PolicyError(origin, mistake.problem, mistake.remedy) from None
            pasted = f"--{key.name}{token.raw[2 + len(token.name) :]}"
            written.setdefault(key, []).append(Value(token.value, pasted))
            origins[key] = node, token.start
    return [Setting(key, (*some,), _origin_within(*origins[key])) for key, some in written.items()]


def pasted_tokens(node: Node) -> list[grammar.Token]:
    """A backslash that ends a flag is a shell's line continuation, not a part of the value."""
    tokens = grammar.tokenize(node.text)
    for token in tokens:
        is_continued = node.is_block or token.end < len(node.text)
        if is_continued and token.value and token.closed and token.raw.endswith("\\"):
            token.raw, token.value = token.raw[:-1], token.value[:-1]
    return tokens


def pasted_flag_key(token: grammar.Token, section: str) -> SettingKey:
    raw = token.raw
    if raw[0] in names.DASH_LOOKALIKES:
        meant = raw.lstrip("-" + names.DASH_LOOKALIKES)
        raise Mistake(f"{raw} starts with a typographic dash", f"write --{meant}")
    if raw == "\\":
        raise Mistake("XLA stops reading at a backslash", "delete it, as a line break is enough")
    if raw == "export" or raw.lstrip("${").startswith(FLAG_VARIABLES):
        raise Mistake(f"{raw} is shell code", f"keep only the flags, or use `{PROGRAM} import`")
    if not token.name:
        remedy = "delete it, or quote a value that has spaces right after its ="
        if re.match(r"xla_\w+:", raw):
            remedy = f"write {raw.replace(':', ': ', 1)}, with a space after the colon"
        elif raw.lstrip("-").startswith("xla_"):
            remedy = f"write --{raw.lstrip('-')}"
        raise Mistake(f"{raw} is not of the form --name=value", remedy)
    if not token.closed:
        raise Mistake(f"the quote in --{token.name} is never closed", "close it")
    return names.READERS[section](token.name)


def _origin_within(node: Node, offset: int) -> Origin:
    """The position of `offset` in the file. It is exact for a value on one line. In a | block, only
    the line is right. For any other value, it is the position where the value starts."""
    file, line, column = node.origin
    if node.style == "|":
        return Origin(file, line + 1 + node.text.count("\n", 0, offset), 1)
    if node.end - node.start == len(node.text) + 2 * len(node.style):
        return Origin(file, line, column + len(node.style) + offset)
    return node.origin
