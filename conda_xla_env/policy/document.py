"""YAML as a tree of raw text with positions, so that YAML never guesses the type of a value."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from conda_xla_env.common.files import Text, UndecodableError
from conda_xla_env.common.findings import PROGRAM
from conda_xla_env.common.locations import Source
from conda_xla_env.policy.model import Origin, PolicyError

MAX_DEPTH = 32
MAX_NODES = 10_000
MAX_CHARACTERS = 2**23  # four times what a process's whole environment can hold
SCALAR, SEQUENCE, MAPPING = "a single value", "a list", "a mapping"
_FAST_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_LOOKALIKES = {
    "\xa0": ("a no-break space", "retype it as a plain space"),
    **dict.fromkeys(
        "\u200b\u200c\u200d\u2060\ufeff", ("an invisible character", "retype the line")
    ),
}
_PROSE_KEYS = ("reason", "reasons", "summary")
CURLY_QUOTES = ("“", "”", "‘", "’", "„")
# What a line that does not parse looks like, and what to write.
_SYNTAX_HINTS = (
    (r"\t", "indent with spaces, not tabs"),
    (r"^\s*```", "delete the Markdown fence"),
    (r"^\s*(export\s+)?[A-Z_]+=", f"this is shell code, which `{PROGRAM} import` converts"),
    (r"[{\[].*\$\{", "put quotes around a ${...} that stands inside brackets"),
    (r":\s+[<>=!*&%@`|]", "put quotes around the value"),
    (r"\".*\\", "a backslash is plain text only in 'single quotes'"),
    (r"^\s*[\w-]+(=|:[^\s/])", "write name: value, with a space after the colon"),
)


class Node:
    """`children` alternates keys and values in a mapping. `start` and `end` index the text."""

    def __init__(self, kind: str, file: str, event: Any) -> None:
        mark = event.start_mark
        self.kind = kind
        self.origin = Origin(file, mark.line + 1, mark.column + 1)
        self.start: int = mark.index
        self.end: int = event.end_mark.index
        self.text: str = getattr(event, "value", "")
        self.style: str = getattr(event, "style", "") or ""
        if self.is_block:  # the last line break belongs to the file, not to the value
            self.text = self.text.rstrip("\n")
        self.is_plain = kind == SCALAR and not self.style and not getattr(event, "tag", None)
        self.is_flow = bool(getattr(event, "flow_style", False))
        self.is_alias = False
        self.children: list[Node] = []
        self.size = self.height = 1
        self.characters = len(self.text)

    @property
    def is_block(self) -> bool:
        return self.style in ("|", ">")

    @property
    def is_blank(self) -> bool:
        return self.is_plain and not self.text

    @property
    def is_null(self) -> bool:
        return self.is_plain and self.text in ("null", "Null", "NULL", "~")

    def pairs(self) -> list[tuple["Node", "Node"]]:
        return list(zip(self.children[::2], self.children[1::2], strict=True))

    def error(self, problem: str, remedy: str) -> PolicyError:
        return PolicyError(self.origin, problem, remedy)


def decode(file: str, data: bytes) -> Text:
    try:
        return Text.decode(data)
    except UndecodableError as error:
        raise PolicyError(
            Origin(file, error.line, error.column), error.problem, error.remedy
        ) from None


def text_of(source: Source) -> Text:
    if source.content is None:
        raise PolicyError(Origin(source.path), source.problem, source.remedy)
    return decode(source.path, source.content)


def parse(file: str, text: str, *, for_editing: bool = False) -> Node | None:
    """Only PyYAML's slower parser is sure to count positions in characters, which edits need."""
    with _errors_explained(file, text):
        return _build(file, yaml.parse(text, yaml.SafeLoader if for_editing else _FAST_LOADER))


def compose_all(file: str, text: str) -> list[yaml.Node]:
    """PyYAML's own trees, for other tools' files, which may have tags and many documents."""
    with _errors_explained(file, text):
        depth = 0
        for event in yaml.parse(text, _FAST_LOADER):  # its composer crashes on deep nesting
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > 2 * MAX_DEPTH:
                raise Node("", file, event).error(
                    f"nested more than {depth - 1} deep", "flatten it"
                )
        return list(yaml.compose_all(text, _FAST_LOADER))


@contextmanager
def _errors_explained(file: str, text: str) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(file, text, error) from None
    except yaml.reader.ReaderError as error:
        code = error.character if isinstance(error.character, int) else ord(error.character)
        lines = text[: max(text.find(chr(max(code, 0))), 0)].split("\n")
        problem = f"the control character U+{code:04X} is not allowed"
        raise PolicyError(
            Origin(file, len(lines), len(lines[-1]) + 1), problem, "delete it"
        ) from None


def _build(file: str, events: Iterator[Any]) -> Node | None:
    documents: list[Node] = []
    open_nodes: list[tuple[Node, str | None]] = []
    anchors: dict[str, Node] = {}
    count = characters = 0
    for event in events:
        end = event.end_mark.index
        if isinstance(event, yaml.CollectionEndEvent):
            node, anchor = open_nodes.pop()
            node.end = end if node.is_flow else node.children[-1].end
            node.size += sum(child.size for child in node.children)
            node.characters += sum(child.characters for child in node.children)
            node.height += max((child.height for child in node.children), default=0)
        elif isinstance(event, yaml.NodeEvent):
            node = _node_for(file, event, anchors)
            siblings = open_nodes[-1][0].children if open_nodes else documents
            outer = open_nodes[-2][0].children[-2:-1] if len(open_nodes) > 1 else []
            if not any(key.text in _PROSE_KEYS for key in [*siblings[-1:], *outer]):
                _refuse_lookalikes(node)
            anchor = None if node.is_alias else event.anchor
            count, characters = count + node.size, characters + node.characters
            if characters > MAX_CHARACTERS:
                raise node.error("more than 8 MiB of text, counting aliases", "shorten the policy")
            if count > MAX_NODES:
                raise node.error("more than 10,000 nodes, counting aliases", "shorten the policy")
            if len(open_nodes) + node.height > MAX_DEPTH:
                raise node.error(f"nested more than {MAX_DEPTH} deep", "flatten the policy")
            siblings.append(node)
            if isinstance(event, yaml.CollectionStartEvent):
                open_nodes.append((node, anchor))
                continue
        else:
            continue
        if anchor:
            anchors[anchor] = node
    documents = [node for node in documents if not (node.is_blank or node.is_null)]
    if len(documents) > 1:
        raise documents[1].error("a second YAML document starts here", "delete the --- above it")
    return documents[0] if documents else None


def _node_for(file: str, event: Any, anchors: dict[str, Node]) -> Node:
    kinds = {yaml.MappingStartEvent: MAPPING, yaml.SequenceStartEvent: SEQUENCE}
    node = Node(kinds.get(type(event), SCALAR), file, event)
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise node.error(
                f"this * is a YAML alias, but no complete anchor &{event.anchor} comes before it",
                "put it in quotes",
            )
        place = {"origin": node.origin, "start": node.start, "end": node.end, "is_alias": True}
        vars(node).update(vars(anchors[event.anchor]), **place)
    elif event.tag and event.tag != "tag:yaml.org,2002:str":
        raise node.error("a policy takes no YAML tags", "put text that starts with ! in quotes")
    if "\0" in node.text or (not node.text.isascii() and re.search("[\ud800-\udfff]", node.text)):
        raise node.error(
            "no variable can hold a NUL or half of a surrogate pair", "delete the escape"
        )
    return node


def _refuse_lookalikes(node: Node) -> None:
    """Refuses curly quotes and invisible characters. They come from pasting a web page, and would
    silently change a value. A value in quotes may contain them."""
    if node.is_plain and not node.text.isascii():
        if node.text.startswith(CURLY_QUOTES):
            raise node.error("these are curly quotes", 'retype them as "straight" ones')
        if found := _lookalike_in(node.text):
            raise node.error(
                f"{node.text!a} holds {found[0]}", f"{found[1]}, or put the text in quotes"
            )


def _lookalike_in(text: str) -> tuple[str, str] | None:
    """What the character is, and what to do."""
    return next((what for character, what in _LOOKALIKES.items() if character in text), None)


def _syntax_error(file: str, text: str, error: yaml.MarkedYAMLError) -> PolicyError:
    # An unclosed quote or bracket, or a key with no colon, is noticed lines after its cause.
    late = any(word in (error.context or "") for word in ("quoted", "flow", "simple key"))
    mark = (error.context_mark if late else None) or error.problem_mark
    line, column = (mark.line, mark.column) if mark else (0, 0)
    content = "".join(text.split("\n")[line : line + 1])
    hints = (hint for pattern, hint in _SYNTAX_HINTS if re.search(pattern, content[:500]))
    hint = next(hints, "check the indentation, quotes and brackets here")
    above = "".join(text.split("\n")[max(line - 1, 0) : line])
    for which, words in (("the line above", above), ("this line", content)):
        if found := _lookalike_in(words):
            hint = "{} holds {}, so {}".format(which, *found)
    return PolicyError(Origin(file, line + 1, column + 1), f"invalid YAML ({error.problem})", hint)
