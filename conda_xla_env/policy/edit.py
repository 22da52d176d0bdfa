"""Edits of a policy file: one at a time, checked before they are saved, and saved atomically."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from conda_xla_env.common import files, locations
from conda_xla_env.common.errors import Error, cannot_write
from conda_xla_env.common.findings import PROGRAM
from conda_xla_env.flags import SettingKey, grammar
from conda_xla_env.policy import conditions, document, load, names, splice
from conda_xla_env.policy.document import MAPPING, SCALAR, SEQUENCE, Node
from conda_xla_env.policy.model import Policy, PolicyError, Rule, Setting

LOCK_SECONDS = 60
ABSENT = object()
STARTER = f"""\
# This policy holds XLA and JAX settings, which are applied when an environment is activated.
# Edit it by hand, or with `{PROGRAM} set`. For example:
#
#   presets: [deterministic]      # see `{PROGRAM} preset list`
#   gc_guard: log                 # allow, log or fatal
#   xla_flags:
#     xla_dump_to: ${{SCRATCH:-/tmp}}/xla-dump
#   jax:
#     enable_x64: true
#   env:
#     XLA_PYTHON_CLIENT_PREALLOCATE: false
version: 1
"""
PROJECT_STARTER = """\
# The XLA and JAX settings of this project. Commit it, so that every clone uses these settings.
# Edit by hand or with `conda-xla set`. For example:
#
#   presets: [deterministic]
#   profiles:                     # choose one with CONDA_XLA_PROFILE=debug
#     debug: {presets: [debug]}
version: 1
program_flags: merge  # the policy stays when a program assigns XLA_FLAGS
"""
Values = Sequence[str] | None  # one value, the items of a list, or None to withdraw the setting


@contextmanager
def editing(
    path: str, *, profile: str = "", dry_run: bool = False, starter: str = STARTER
) -> Iterator["Editor"]:
    """Saves on the way out, unless an exception is raised. A missing file starts as `starter`."""
    try:
        with nullcontext() if dry_run else files.locked(path, LOCK_SECONDS):
            exists = os.path.lexists(path)
            saved = (
                document.text_of(locations.read_policy("", path)) if exists else files.Text(starter)
            )
            editor = Editor(path, saved.content, profile)
            unedited = editor.text
            yield editor
            if not (dry_run or editor.is_abandoned) and (not exists or editor.text != unedited):
                if exists and not os.access(path, os.W_OK):
                    raise PermissionError(0, "it is read-only")
                new = saved.encode(editor.text)
                if len(new) > locations.MAX_POLICY_BYTES:
                    raise Error(f"{path} would pass the limit of 1 MiB", "shorten the values")
                files.write_atomically(path, new)
    except OSError as error:
        remedy = (
            "ask its owner, or put your settings in a file of your own and name that in "
            "CONDA_XLA_POLICY, which overrides every other file"
        )
        raise cannot_write(path, error, remedy) from None


class Occurrence(NamedTuple):
    """Where a file sets a setting."""

    collection: Node
    key: Node | None  # a pasted flag has none
    value: Node
    setting: SettingKey


class Editor:
    def __init__(self, path: str, text: str, profile: str = "") -> None:
        """With `profile`, edits go to that profile of the file, which is created if needed."""
        self.path, self.scope = path, ["profiles", profile] if profile else []
        self.text = text if text.endswith("\n") or not text else text + "\n"
        self.file = load.load(path, self.text)
        self.is_abandoned = False

    def abandon(self) -> None:
        self.is_abandoned = True

    @property
    def policy(self) -> Policy:
        return (
            self.file.profiles.get(self.scope[1], Policy({}, [Rule({}, [])], {}))
            if self.scope
            else self.file
        )

    def set(self, name: names.Name, values: Values) -> None:
        self.set_all({name: values})

    def set_all(self, settings: Mapping[names.Name, Values]) -> None:
        """The text is parsed a few times in all, however many settings there are."""
        wanted = {n.key.identity: None if v is None else [*v] for n, v in settings.items()}
        with self._expecting(dict(wanted)):
            root, rest = self._root(), {name.key: name for name in settings}
            for _, key, node, setting in reversed(self._occurrences(rest)):
                if key and setting in rest:  # in place, beside its comment
                    new = _yaml(settings[rest.pop(setting)])
                    self.text = splice.set_value(self.text, root, key, node, new)
            self._take_out(rest)
            for section in dict.fromkeys(name.section for name in rest.values()):
                chosen = (name for name in rest.values() if name.section == section)
                self._add(section, {name.key.name: settings[name] for name in chosen})

    def unset(self, key: SettingKey) -> bool:
        found = key.identity in _summary(self.policy) or bool(self._occurrences([key]))
        with self._expecting({key.identity: ABSENT}):
            self._take_out([key])
            if found and not any(key == s.key for r in self.policy.rules[1:] for s in r.settings):
                self._remove_word("enforce", key, self._key_of)
                self._remove_reason(key)
        return found

    def _key_of(self, written: str) -> SettingKey:
        return load.key_among([s for rule in self.policy.rules for s in rule.settings], written)

    def enforce(self, key: SettingKey) -> None:
        if key not in self.policy.enforce:
            self._add_word(
                "enforce", names.unambiguous(key), map(names.unambiguous, self.policy.enforce)
            )

    def give_reason(self, key: SettingKey, reason: str) -> None:
        with self._expecting({}):
            self._remove_reason(key)
            entry = f"{names.unambiguous(key)}: {splice.scalar(reason)}"
            self._add_entries("reasons", MAPPING, [entry])

    def _remove_reason(self, key: SettingKey) -> None:
        if reasons := self._section("reasons"):
            for name, text in reasons[1].pairs():
                if self._key_of(name.text).identity == key.identity:
                    self.text = splice.remove(self.text, self._root(), reasons[1], name, text)

    def add_preset(self, name: str) -> None:
        if name not in self.policy.presets:
            self._add_word("presets", name, self.policy.presets)

    def _add_word(self, section: str, word: str, present: Iterable[str]) -> None:
        with self._expecting({}):
            node = self._section(section)
            if node and node[1].kind == SEQUENCE:
                self.text = splice.append(self.text, node[1], word)
            else:
                self._put(section, f"[{', '.join([*present, word])}]")

    def remove_preset(self, name: str) -> bool:
        found = name in self.policy.presets
        with self._expecting({}):
            self._remove_word("presets", name, load.preset_name)
        return found

    def add_rule(
        self,
        when: Mapping[str, str | Sequence[str]],
        reason: str,
        settings: Mapping[SettingKey, Values],
        *,
        is_tuned: bool = False,
    ) -> None:
        written = ", ".join(
            f"{key}: {_yaml([wanted] if isinstance(wanted, str) else wanted)}"
            for key, wanted in when.items()
        )
        parts = [f"when: {{{written}}}", f"reason: {splice.scalar(reason)}"]
        if is_tuned:
            parts.append("tuned: true")
        for section in (*names.FLAG_SECTIONS, names.ENV):
            keys = [key for key in settings if names.section_of(key) == section]
            pairs = [f"{key.name}: {_yaml(settings[key])}" for key in keys]
            parts += [f"{section}: {{{', '.join(pairs)}}}"] if pairs else []
        with self._expecting({}, new_rules=1):
            self._add_entries("rules", SEQUENCE, ["\n".join(parts)], f"{{{', '.join(parts)}}}")

    def remove_tuned_rules(self, when: dict[str, str]) -> list[Setting]:
        removed: list[Setting] = []
        read = {name: (conditions.READERS[name](text),) for name, text in when.items()}
        for number, rule in reversed([*enumerate(self.policy.rules)]):
            if rule.is_tuned and rule.when == read and (listed := self._section("rules")):
                item = listed[1].children[number - 1]
                self.text = splice.remove(self.text, self._root(), listed[1], item, item)
                self.file = load.load(self.path, self.text)
                removed += rule.settings
        return removed

    @contextmanager
    def _expecting(self, changes: dict[SettingKey, object], new_rules: int = 0) -> Iterator[None]:
        """Parses the edited text again, and checks that only the expected settings changed. YAML
        anchors and unusual layouts can give an edit another meaning."""
        before, scope = _summaries(self.file), "".join(self.scope[1:])
        edited = {key: v for key, v in (_summary(self.policy) | changes).items() if v is not ABSENT}
        new_rule = (scope, len(self.policy.rules)) if new_rules else None
        try:
            yield
            file = load.load(self.path, self.text)
        except PolicyError as error:
            why = error.problem
        else:
            after = {place: rule for place, rule in _summaries(file).items() if place != new_rule}
            if after == {
                place: rule for place, rule in (before | {(scope, 0): edited}).items() if rule
            }:
                self.file = file
                return
            why = "an anchor or its layout ties this setting to others"
        raise Error(f"cannot change {self.path} safely ({why})", "make this change by hand")

    def _root(self) -> Node:
        root = document.parse(self.path, self.text, for_editing=not self.text.isascii())
        if root is None:
            self.text += f"version: {load.VERSION}\n"
            return self._root()
        return root

    def _descend(self, path: Sequence[str]) -> tuple[Node, Sequence[str]]:
        """The innermost mapping with entries on the path, and the keys that lead on from it."""
        node = self._root()
        while (
            path and (pair := _pair(node, path[0])) and pair[1].kind == MAPPING and pair[1].children
        ):
            node, path = pair[1], path[1:]
        return node, path

    def _is_flow(self) -> bool:
        return self._descend(self.scope)[0].is_flow

    def _section(self, name: str) -> tuple[Node, Node] | None:
        node, missing = self._descend(self.scope)
        return None if missing else _pair(node, name)

    def _occurrences(self, settings: Collection[SettingKey]) -> list[Occurrence]:
        found, wanted = [], {setting.identity for setting in settings}
        root, missing = self._descend(self.scope)
        for key, node in [] if missing else root.pairs():
            section = key.text.lower()
            if section == names.GC_GUARD:
                found.append(Occurrence(root, key, node, names.GC_GUARD_KEY))
            elif section in names.READERS and node.kind == MAPPING:
                read, pairs = names.READERS[section], node.pairs()
                found += [Occurrence(node, k, v, read(k.text)) for k, v in pairs if k.text != "<<"]
            elif section in names.FLAG_SECTIONS and not node.is_null:
                found += [
                    Occurrence(node, None, item, load.pasted_flag_key(token, section))
                    for item in (node.children if node.kind == SEQUENCE else [node])
                    for token in load.pasted_tokens(item)
                ]
        return [one for one in found if one.setting.identity in wanted]

    def _take_out(self, settings: Collection[SettingKey]) -> None:
        while occurrences := self._occurrences(settings):
            if one_text := next((o for o in occurrences if o.collection.kind == SCALAR), None):
                self._pasted_as_list(names.section_of(one_text.setting))
                continue
            # Edit from the end of the text backwards, so that earlier positions stay valid.
            root, untouched = self._root(), len(self.text) + 1
            for collection, key, node, found in reversed(occurrences):
                if node.end >= untouched:
                    continue
                pasted = [] if key else load.pasted_tokens(node)
                flags = {setting.name for setting in settings if setting.variable == found.variable}
                if others := [token for token in pasted if token.name.lower() not in flags]:
                    rest = splice.scalar(" ".join(token.raw for token in others))
                    new = splice.replace(self.text, root, node.start, node.end, rest)
                else:
                    new = splice.remove(self.text, root, collection, key or node, node)
                self.text = new
                untouched = collection.start if collection.is_flow else (key or node).start

    def _pasted_as_list(self, name: str) -> None:
        section = self._section(name)
        if section and section[1].kind == SCALAR and not section[1].is_null:
            items = [splice.scalar(token.raw) for token in load.pasted_tokens(section[1])]
            if items and self._is_flow():
                self._put(name, f"[{', '.join(items)}]")
            elif items:
                self._put(name, "".join(f"\n- {item}" for item in items))

    def _add(self, section: str, settings: Mapping[str, Values]) -> None:
        if section == names.GC_GUARD:
            self._put(section, _yaml(*settings.values()))
            return
        if section in names.FLAG_SECTIONS:
            self._pasted_as_list(section)
        present = self._section(section)
        if present and present[1].kind == SEQUENCE and present[1].children:
            if None in settings.values():
                raise Error(
                    f"{self.path} lists its flags, and a list cannot withdraw a flag",
                    f"rewrite {section} as lines of `name: value`",
                )
            flags = (
                grammar.write_flag(n, v) for n, values in settings.items() for v in values or ()
            )
            self._add_entries(section, SEQUENCE, [*map(splice.scalar, flags)])
            return
        if section == names.JAX:
            settings = {name.lower().removeprefix("jax_"): v for name, v in settings.items()}
        entries = [f"{name}: {_yaml(values)}" for name, values in settings.items()]
        self._add_entries(section, MAPPING, entries)

    def _add_entries(self, section: str, kind: str, entries: list[str], flow: str = "") -> None:
        """`flow` is the text of the entries for use inside brackets, if that text differs."""
        present, flow = self._section(section), flow or ", ".join(entries)
        if present and present[1].children:
            new = [flow] if present[1].is_flow else entries
            self.text = splice.append(self.text, present[1], *new)
        elif self._is_flow():
            self._put(section, f"{{{flow}}}" if kind == MAPPING else f"[{flow}]")
        else:
            self._put(section, splice.block(kind, entries))

    def _put(self, section: str, new: str) -> None:
        node, missing = self._descend(self.scope)
        first, *inner = *missing, section

        def entry(key: str, value: str) -> str:
            return f"{key}:" + (
                value.replace("\n", "\n  ") if value.startswith("\n") else f" {value}"
            )

        for key in reversed(inner):
            new = f"{{{entry(key, new)}}}" if node.is_flow else "\n" + entry(key, new)
        if present := _pair(node, first):
            self.text = splice.set_value(self.text, self._root(), *present, new)
        else:
            self.text = splice.append(self.text, node, entry(first, new))

    def _remove_word(self, section: str, name: object, read: Callable[[str], object]) -> None:
        while present := self._section(section):
            node = present[1]
            items = node.children if node.kind == SEQUENCE else [] if node.is_null else [node]
            words = [(item, item.text.replace(",", " ").split()) for item in items]
            item, its = next(((i, w) for i, w in words if name in map(read, w)), (None, []))
            if item is None:
                return
            if item is node or len(its) > 1:
                rest = [word for _, some in words for word in some if read(word) != name]
                self._put(section, f"[{', '.join(rest)}]")
            else:
                self.text = splice.remove(self.text, self._root(), node, item, item)


def _pair(mapping: Node, name: str) -> tuple[Node, Node] | None:
    return next((pair for pair in mapping.pairs() if pair[0].text.lower() == name), None)


def _yaml(values: Values) -> str:
    if values is None:
        return "null"
    items = [splice.scalar(value) for value in values]
    return items[0] if len(items) == 1 else f"[{', '.join(items)}]"


def _summary(policy: Policy, rule: int = 0) -> dict[SettingKey, object]:
    return {
        s.key.identity: None if s.values is None else [value.text for value in s.values]
        for s in policy.rules[rule].settings
    }


def _summaries(file: Policy) -> dict[tuple[str, int], dict[SettingKey, object]]:
    """The settings of each rule that has any, keyed by the rule's profile and number."""
    return {
        (profile, number): _summary(policy, number)
        for profile, policy in {"": file, **file.profiles}.items()
        for number, rule in enumerate(policy.rules)
        if rule.settings
    }
