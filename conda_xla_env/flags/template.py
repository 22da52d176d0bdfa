"""$NAME, ${NAME}, ${NAME:-default}, $$ and a leading ~/ in a value. On the hot path.

A Template is a tuple of parts: text, or (name, default) with a Template or None as the default.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

Template = tuple["str | tuple[str, Template | None]", ...]
_HOME = "~"
_MAX_DEPTH = 32


def parse(text: str) -> Template:
    """Raises a Mistake for a ${ that is malformed."""
    if text and "$" not in text and "}" not in text and not text.startswith("~/"):
        return (text,)
    return _parse(text, 0, 0)[0]


def constant(template: Template) -> str | None:
    texts = [part for part in template if isinstance(part, str)]
    return "".join(texts) if len(texts) == len(template) else None


def names_in(template: Template) -> list[str]:
    """The variables that `expand` may read."""
    names = []
    for part in template:
        if not isinstance(part, str):
            names += ["HOME" if part[0] == _HOME else part[0], *names_in(part[1] or ())]
    return names


def expand(template: Template, environ: "Mapping[str, str]") -> str:
    """Raises KeyError with the name that is unset."""
    texts = []
    for part in template:
        if isinstance(part, str):
            texts.append(part)
        elif part[0] == _HOME:
            texts.append(environ.get("HOME") or os.path.expanduser("~"))
            if texts[-1] == "~":  # the user has no passwd entry either
                raise KeyError("HOME")
        elif part[1] is None or environ.get(part[0]):
            texts.append(environ[part[0]])
        else:
            texts.append(expand(part[1], environ))
    return "".join(texts)


def escape(text: str) -> str:
    """What to write in a policy to get exactly this text."""
    text = text.replace("$", "$$")
    return "$" + text if text.startswith("~/") else text


def _parse(text: str, at: int, depth: int) -> tuple[Template, int]:
    parts: list[str | tuple[str, Template | None]] = []
    if text.startswith("~/", at):
        parts.append((_HOME, None))
        at += 1
    elif text.startswith("$~/", at):  # $~/ stands for a literal ~/
        at += 1
    while at < len(text) and not (depth and text[at] == "}"):
        if text[at] != "$":
            start, at = at, at + 1
            while at < len(text) and text[at] not in "$}":
                at += 1
            parts.append(text[start:at])
        elif text.startswith("${", at):
            part, at = _parse_braces(text, at + 2, depth)
            parts.append(part)
        elif name := _name_at(text, at + 1):
            parts.append((name, None))
            at += 1 + len(name)
        else:
            parts.append("$")
            at += 2 if text.startswith("$$", at) else 1
    return tuple(parts), at


def _parse_braces(text: str, at: int, depth: int) -> tuple[tuple[str, Template | None], int]:
    name = _name_at(text, at)
    at += len(name)
    default = None
    if name and text.startswith(":-", at) and depth < _MAX_DEPTH:
        default, at = _parse(text, at + 2, depth + 1)
    if not name or not text.startswith("}", at):
        from conda_xla_env.common.errors import Mistake

        raise Mistake("this ${ is malformed", "write ${NAME}, ${NAME:-default}, or $$ for a dollar")
    return (name, default), at + 1


def _name_at(text: str, start: int) -> str:
    end = start
    while end < len(text) and text[end].isascii() and (text[end].isalnum() or text[end] == "_"):
        end += 1
    return "" if text[start : start + 1].isdigit() else text[start:end]
