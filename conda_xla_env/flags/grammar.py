"""The grammars of XLA_FLAGS and LIBTPU_INIT_ARGS, which are not the shell's. On the hot path."""

import os

from conda_xla_env.flags import MAX_VARIABLE_BYTES, XLA_FLAGS, SettingKey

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


def tokenize(text: str, variable: str = XLA_FLAGS) -> list[Token]:
    tokens = _tokenize_as_xla(text)
    return tokens if variable == XLA_FLAGS else _as_abseil_reads(text, tokens)


def _as_abseil_reads(text: str, words: list[Token]) -> list[Token]:
    """Unlike XLA, libtpu's parser keeps reading after a word with no dash. It also accepts `-name`,
    `--name value` and `--noname`."""
    tokens: list[Token] = []
    for word in words:
        last = tokens[-1] if tokens else None
        if last and last.name and last.value is None and word.raw[0] != "-":
            tokens.pop()
            word = Token(text[last.start : word.end], last.start, word.raw, True, True)
            word.name = last.name
        elif word.raw[0] == "-":
            word.name = word.raw.lstrip("-").partition("=")[0]
            if word.value is None and word.name.startswith(("noxla_", "nomegascale_")):
                word.name, word.value = word.name[2:], "false"
        word.live = True
        tokens.append(word)
    return tokens


def _tokenize_as_xla(text: str) -> list[Token]:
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
    """Removes the given tokens from the text, together with one blank beside each token."""
    for token in sorted(tokens, key=lambda token: -token.start):
        before, after = text[: token.start], text[token.end :]
        if after and after[0] in BLANKS and (not before or before[-1] in BLANKS):
            after = after[1:]
        elif not after and before and before[-1] in BLANKS:
            before = before[:-1]
        text = before + after
    return text


def names_a_file(text: str, variable: str = XLA_FLAGS) -> bool:
    return variable == XLA_FLAGS and bool(text) and not text.lstrip(BLANKS).startswith("-")


def read_flags_file(path: str) -> str:
    """Raises OSError where XLA could not open it, and ValueError where it cannot be inlined."""
    if os.path.isdir(path):
        return ""
    os.stat(path)
    if not os.path.isfile(path):
        raise ValueError("is not a regular file")  # reading a pipe would use it up
    with open(path, "rb") as file:
        data = file.read(MAX_VARIABLE_BYTES + 1)
    if len(data) > MAX_VARIABLE_BYTES or b"\0" in data:
        raise ValueError("is binary or larger than 128 KiB")
    return os.fsdecode(data)


def inlined(text: str) -> str:
    """The content of the file that the text names. If it names no readable file, the text
    itself."""
    try:
        return read_flags_file(text) if names_a_file(text) else text
    except (OSError, ValueError):
        return text


def live_tokens(text: str, variable: str = XLA_FLAGS) -> list[Token]:
    """The tokens that XLA or libtpu reads, from the text or from the file that the text names."""
    text = inlined(text) if variable == XLA_FLAGS else text
    return [token for token in tokenize(text, variable) if token.live]
