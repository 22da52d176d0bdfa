"""Changes one spot of a YAML text and leaves every other byte, comments included, as it was.

A load-and-dump library would respell values and drop the comments next to a deleted key.
"""

import math
import re
from collections.abc import Iterable, Iterator

import yaml

from conda_xla_env.policy.document import MAPPING, SCALAR, Node


def scalar(text: str) -> str:
    if re.fullmatch(r"(--)?[\w./][\w./+=-]*", text, re.ASCII) and text.lower() != "null":
        return text
    return yaml.dump(text, default_style='"', allow_unicode=True, width=math.inf).strip()


def replace(text: str, root: Node, start: int, end: int, new: str) -> str:
    """Comments within the span move to the line above it."""
    line_start = _line_start(text, start)
    indent = _indent_at(text, start)
    comments = _comments(text, root) if "#" in text[start:end] else ()
    saved = "".join(f"{indent}{comment}\n" for at, comment in comments if start <= at < end)
    return text[:line_start] + saved + text[line_start:start] + new + text[end:]


def set_value(text: str, root: Node, key: Node, value: Node, new: str) -> str:
    """`new` is one line, or starts with a newline to open a block."""
    end = _end_of(text, value)
    if not new.startswith("\n"):
        return replace(text, root, key.end, end, f": {new}")
    lines = new.replace("\n", f"\n{_indent_at(text, key.start)}  ")
    line_end = _line_end(text, end)
    return replace(text[:line_end] + lines + text[line_end:], root, key.end, end, ":")


def block(kind: str, entries: Iterable[str]) -> str:
    """Each entry on a new line."""
    if kind != MAPPING:
        entries = ("- " + entry.replace("\n", "\n  ") for entry in entries)
    return "".join(f"\n{entry}" for entry in entries)


def append(text: str, collection: Node, *entries: str) -> str:
    """Adds `key: value` to a mapping, or items to a list."""
    if collection.is_flow:
        at = collection.children[-1].end if collection.children else collection.end - 1
        return text[:at] + (", " if collection.children else "") + ", ".join(entries) + text[at:]
    indent = _indent_at(text, collection.children[0].start)
    at = _line_end(text, _end_of(text, collection))
    return text[:at] + block(collection.kind, entries).replace("\n", f"\n{indent}") + text[at:]


def remove(text: str, root: Node, collection: Node, first: Node, last: Node) -> str:
    """Takes out the entry that runs from `first` to `last`."""
    if not collection.is_flow:
        end = _line_end(text, _end_of(text, last))
        start = _line_start(text, first.start)
        return replace(text, root, start, end + 1, "")
    before = [child.end for child in collection.children if child.end <= first.start]
    after = [child.start for child in collection.children if child.start >= last.end]
    if after:
        return replace(text, root, first.start, after[0], "")
    if before:
        return replace(text, root, before[-1], last.end, "")
    return replace(text, root, collection.start + 1, collection.end - 1, "")


def _end_of(text: str, node: Node) -> int:
    """The end of the node's text. For a | block, `node.end` lies after the last newline."""
    return len(text[: node.end].rstrip())


def _line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def _line_end(text: str, at: int) -> int:
    return text.index("\n", at)


def _indent_at(text: str, at: int) -> str:
    line = text[_line_start(text, at) : _line_end(text, at)]
    return line[: len(line) - len(line.lstrip(" "))]


def _leaves(node: Node) -> Iterator[Node]:
    if node.kind == SCALAR or node.is_alias:
        yield node
    else:
        for child in node.children:
            yield from _leaves(child)


def _comments(text: str, root: Node) -> Iterator[tuple[int, str]]:
    comment = re.compile("#.*")
    at = 0
    for leaf in _leaves(root):
        has_header = leaf.style in ("|", ">") and not leaf.is_alias
        stop = _line_end(text, leaf.start) if has_header else leaf.start
        yield from ((found.start(), found[0]) for found in comment.finditer(text, at, stop))
        at = leaf.end
    yield from ((found.start(), found[0]) for found in comment.finditer(text, at))
