"""XLA's grammar for XLA_FLAGS, which is not the shell's. On the hot path."""

import os

from conda_xla_env.flags import MAX_VARIABLE_BYTES, SettingKey

BLANKS = " \t\r\n"
NAME_CHARACTERS = "-_0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_AS_SPACES = str.maketrans(BLANKS, " " * len(BLANKS))


class Token:
    """One word of the text. XLA stops at the first word with no dash, so from there on no token
    is `live`. `name` is empty unless the word starts with two dashes; a bare flag has no `value`.
    """

    __slots__ = ("closed", "end", "live", "name", "raw", "start", "value")

    def __init__(self, raw: str, start: int, value: str | None, live: bool, closed: bool) -> None:
        self.raw = raw
        self.start = start
        self.end = start + len(raw)
        self.name = raw[2:].partition("=")[0] if raw.startswith("--") else ""
        self.value = value
        self.live = live
        self.closed = closed


def tokenize(text: str) -> list[Token]:
    spaced = text.translate(_AS_SPACES) + " "
    tokens = []
    live = True
    start = 0
    while start < len(text):
        if spaced[start] == " ":
            start += 1
            continue
        end = spaced.index(" ", start)
        head, equals, rest = text[start:end].partition("=")
        live = live and text[start] == "-"
        value, closed = rest if equals else None, True
        if text[start] == "-" and rest[:1] in ("'", '"') and not head.strip(NAME_CHARACTERS):
            value, end, closed = _read_quoted(text, start + len(head) + 1)
        tokens.append(Token(text[start:end], start, value, live, closed))
        start = end
    return tokens


def _read_quoted(text: str, opening: int) -> tuple[str, int, bool]:
    mark = text[opening]
    value = []
    at = opening + 1
    while at < len(text) and text[at] != mark:
        if mark == '"' and text[at] == "\\" and at + 1 < len(text):
            at += 1
        value.append(text[at])
        at += 1
    return "".join(value), min(at + 1, len(text)), at < len(text)


def write_flag(name: str, value: str | None) -> str:
    """Quotes only where XLA needs it: other programs search XLA_FLAGS for exact text."""
    if value is None:
        return f"--{name}"
    if value[:1] in ("'", '"') or any(blank in value for blank in BLANKS):
        value = '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return f"--{name}={value}"


def write_setting(key: SettingKey, value: str) -> str:
    return write_flag(key.name, value) if key.is_flag else f"{key.name}={value}"


def without(text: str, tokens: list[Token]) -> str:
    """The text less those of its tokens, each taking one blank along."""
    for token in sorted(tokens, key=lambda token: -token.start):
        before, after = text[: token.start], text[token.end :]
        if after and after[0] in BLANKS and (not before or before[-1] in BLANKS):
            after = after[1:]
        elif not after and before and before[-1] in BLANKS:
            before = before[:-1]
        text = before + after
    return text


def names_a_file(text: str) -> bool:
    return bool(text) and not text.lstrip(BLANKS).startswith("-")


def read_flags_file(path: str) -> str:
    """Raises OSError where XLA could not open it, and ValueError where it cannot be inlined."""
    if os.path.isdir(path):
        return ""
    os.stat(path)
    if not os.path.isfile(path):
        raise ValueError("is no regular file")  # reading a pipe would use it up
    with open(path, "rb") as file:
        data = file.read(MAX_VARIABLE_BYTES + 1)
    if len(data) > MAX_VARIABLE_BYTES or b"\0" in data:
        raise ValueError("is binary or larger than 128 KiB")
    return os.fsdecode(data)


def inlined(text: str) -> str:
    """The flags that the text stands for; itself, if it names no file that can be read."""
    try:
        return read_flags_file(text) if names_a_file(text) else text
    except (OSError, ValueError):
        return text
