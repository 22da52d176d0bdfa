"""Edits of a policy file: one at a time, checked before they are saved, and saved atomically."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from conda_xla_env import files, locations
from conda_xla_env.errors import Error
from conda_xla_env.flags import grammar, variables
from conda_xla_env.policy import document, load, names, splice
from conda_xla_env.policy.document import MAPPING, SCALAR, SEQUENCE, Node
from conda_xla_env.policy.model import Origin, Policy, PolicyError

LOCK_SECONDS = 60
ABSENT = object()
STARTER = """\
# The XLA and JAX settings of this environment, applied when it is activated.
# Edit by hand or with `conda xla set` (outside conda, `conda-xla set`). For example:
#
#   presets: [deterministic]      # see `conda xla preset list`
#   gc_guard: log                 # allow, log or fatal
#   xla_flags:
#     xla_dump_to: ${SCRATCH:-/tmp}/xla-dump
#   jax:
#     enable_x64: true
#   env:
#     XLA_PYTHON_CLIENT_PREALLOCATE: false
version: 1
"""
Values = Sequence[str] | None  # one value, the items of a list, or None to withdraw


@contextmanager
def editing(path: str, *, dry_run: bool = False) -> Iterator["Editor"]:
    """Saves on the way out, unless an exception is raised. A missing file starts as STARTER."""
    try:
        with nullcontext() if dry_run else files.locked(path, LOCK_SECONDS):
            old = locations.read_policy(path) if os.path.lexists(path) else None
            if isinstance(old, str):
                raise PolicyError(Origin(path), old)
            saved = files.Text(STARTER) if old is None else document.decode(path, old)
            editor = Editor(path, saved.content)
            unedited = editor.text
            yield editor
            if not dry_run and (old is None or editor.text != unedited):
                if old is not None and not os.access(path, os.W_OK):
                    raise PermissionError(0, "it is read-only")
                new = saved.encode(editor.text)
                if len(new) > locations.MAX_POLICY_BYTES:
                    raise Error(f"{path} would pass the limit of 1 MiB; shorten the values")
                files.write_atomically(path, new)
    except OSError as error:
        raise Error(
            f"cannot write {path} ({error.strerror}); check its permissions. A setting for "
            "you alone can go into your own policy, with --user"
        ) from None


class Place(NamedTuple):
    collection: Node
    key: Node | None  # a pasted flag has none
    value: Node
    name: str


class Editor:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text if text.endswith("\n") or not text else text + "\n"
        self.policy = load.load(path, self.text)

    def set(self, section: str, name: str, values: Values) -> None:
        wanted = None if values is None else [*values]
        with self._expecting(load.identity(name), wanted):
            place = next(iter(self._places(name)), None)
            if place and place.key and place.name == name:  # where it stands, beside its comment
                new = _yaml(values)
                self.text = splice.set_value(self.text, self._root(), place.key, place.value, new)
            else:
                self._take_out(name)
                self._add(section, name, values)

    def unset(self, name: str) -> bool:
        found = load.identity(name) in _summary(self.policy)
        with self._expecting(load.identity(name), ABSENT):
            self._take_out(name)
            if found and not any(name == s.name for r in self.policy.rules[1:] for s in r.settings):
                self._remove_word("enforce", name, lambda word: names.classify(word)[1])
        return found

    def add_preset(self, name: str) -> None:
        if name not in self.policy.presets:
            with self._expecting("", ABSENT):
                node = self._section("presets")
                if node and node[1].kind == SEQUENCE:
                    self.text = splice.append(self.text, node[1], name)
                else:
                    self._put("presets", f"[{', '.join([*self.policy.presets, name])}]")

    def remove_preset(self, name: str) -> bool:
        found = name in self.policy.presets
        with self._expecting("", ABSENT):
            self._remove_word("presets", name, load.preset_name)
        return found

    def add_rule(self, when: dict[str, str], reason: str, settings: dict[str, Values]) -> None:
        conditions = ", ".join(f"{key}: {splice.scalar(value)}" for key, value in when.items())
        parts = [f"when: {{{conditions}}}", f"reason: {splice.scalar(reason)}"]
        for section, is_variable in ((names.FLAGS, False), (names.ENV, True)):
            pairs = [f"{n}: {_yaml(v)}" for n, v in settings.items() if n.isupper() == is_variable]
            parts += [f"{section}: {{{', '.join(pairs)}}}"] if pairs else []
        with self._expecting("", ABSENT, new_rules=1):
            self._add_entry("rules", SEQUENCE, "\n".join(parts), f"{{{', '.join(parts)}}}")

    @contextmanager
    def _expecting(self, key: str, wanted: object, new_rules: int = 0) -> Iterator[None]:
        """Anchors and rare layouts can make a splice mean something else, so read it back."""
        expected = _summary(self.policy) | {key: wanted}
        expected = {name: value for name, value in expected.items() if value is not ABSENT}
        rules = [_summary(self.policy, index) for index in range(1, len(self.policy.rules))]
        try:
            yield
            policy = load.load(self.path, self.text)
        except PolicyError as error:
            why = error.problem
        else:
            now = [_summary(policy, index) for index in range(1, len(policy.rules) - new_rules)]
            if _summary(policy) == expected and now == rules:
                self.policy = policy
                return
            why = "an anchor or its layout ties this setting to others"
        raise Error(f"cannot change {self.path} safely ({why}); make this change by hand")

    def _root(self) -> Node:
        root = document.parse(self.path, self.text, for_editing=not self.text.isascii())
        if root is None:
            self.text += f"version: {load.VERSION}\n"
            return self._root()
        return root

    def _section(self, name: str) -> tuple[Node, Node] | None:
        return next((pair for pair in self._root().pairs() if pair[0].text.lower() == name), None)

    def _places(self, name: str) -> list[Place]:
        found: list[tuple[Node, Node | None, Node, str]] = []
        root = self._root()
        for key, node in root.pairs():
            section = key.text.lower()
            if section == names.GC_GUARD:
                found.append((root, key, node, variables.GC_GUARD))
            elif section in names.READERS and node.kind == MAPPING:
                read = names.READERS[section]
                found += [(node, k, v, read(k.text)) for k, v in node.pairs() if k.text != "<<"]
            elif section == names.FLAGS and not node.is_null:
                for item in node.children if node.kind == SEQUENCE else [node]:
                    found += [
                        (node, None, item, t.name.lower()) for t in grammar.tokenize(item.text)
                    ]
        return [Place(*place) for place in found if load.identity(place[3]) == load.identity(name)]

    def _take_out(self, name: str) -> None:
        while places := self._places(name):
            collection, key, node, _ = places[0]
            if collection.kind == SCALAR:
                self._pasted_as_list()
                continue
            others = (
                [] if key else [t for t in grammar.tokenize(node.text) if t.name.lower() != name]
            )
            if others:
                rest = splice.scalar(" ".join(token.raw for token in others))
                self.text = splice.replace(self.text, self._root(), node.start, node.end, rest)
            else:
                self.text = splice.remove(self.text, self._root(), collection, key or node, node)

    def _pasted_as_list(self) -> None:
        section = self._section(names.FLAGS)
        if section and section[1].kind == SCALAR and not section[1].is_null:
            items = [splice.scalar(token.raw) for token in grammar.tokenize(section[1].text)]
            if items and self._root().is_flow:
                self._put(names.FLAGS, f"[{', '.join(items)}]")
            elif items:
                self._put(names.FLAGS, "".join(f"\n- {item}" for item in items))

    def _add(self, section: str, name: str, values: Values) -> None:
        if section == names.GC_GUARD:
            self._put(section, _yaml(values))
            return
        if section == names.FLAGS:
            self._pasted_as_list()
        present = self._section(section)
        if present and present[1].kind == SEQUENCE and present[1].children:
            if values is None:
                raise Error(
                    f"{self.path} lists its flags, and a list cannot withdraw one; rewrite "
                    "xla_flags as lines of `name: value`"
                )
            for value in values:
                item = splice.scalar(grammar.write_flag(name, value))
                self._add_entry(section, SEQUENCE, item, item)
            return
        key = name.lower().removeprefix("jax_") if section == names.JAX else name
        entry = f"{key}: {_yaml(values)}"
        self._add_entry(section, MAPPING, entry, entry)

    def _add_entry(self, section: str, kind: str, block: str, flow: str) -> None:
        present = self._section(section)
        if present and present[1].children:
            self.text = splice.append(self.text, present[1], flow if present[1].is_flow else block)
        elif self._root().is_flow:
            self._put(section, f"{{{flow}}}" if kind == MAPPING else f"[{flow}]")
        else:
            self._put(
                section, "\n" + (block if kind == MAPPING else "- " + block.replace("\n", "\n  "))
            )

    def _put(self, section: str, new: str) -> None:
        if present := self._section(section):
            self.text = splice.set_value(self.text, self._root(), *present, new)
        else:
            value = new.replace("\n", "\n  ") if new.startswith("\n") else f" {new}"
            self.text = splice.append(self.text, self._root(), f"{section}:{value}")

    def _remove_word(self, section: str, name: str, read: Callable[[str], str]) -> None:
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


def _yaml(values: Values) -> str:
    if values is None:
        return "null"
    items = [splice.scalar(value) for value in values]
    return items[0] if len(items) == 1 else f"[{', '.join(items)}]"


def _summary(policy: Policy, rule: int = 0) -> dict[str, object]:
    return {
        load.identity(s.name): None if s.values is None else [value.text for value in s.values]
        for s in policy.rules[rule].settings
    }
