"""The record of what was applied, which is stored in CONDA_XLA_STATE.

docs/architecture.md describes the format. An open shell keeps its record while this package is
upgraded, so every later release must read version 1.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, MutableMapping

VARIABLE = "CONDA_XLA_STATE"
VERSION = 1
DISABLE, STRICT = "CONDA_XLA_DISABLE", "CONDA_XLA_STRICT"
# A command pins the record when it has chosen the settings itself, so that no hook replaces them.
# A trial's record is pinned too, and it is never undone.
PINNED, TRIAL = "pinned", "trial"
_ESCAPES = str.maketrans({character: f"%{ord(character):02X}" for character in "%|;,\n\r"})
_END = "end"


class NewerStateError(Exception):
    pass


class Change:
    """One variable's value before and after the change. None means that the variable is unset.

    `ours` is the number of characters at the start of `after` that the policy added.
    """

    __slots__ = ("after", "before", "name", "ours")

    def __init__(self, name: str, before: str | None, after: str | None, ours: int = 0) -> None:
        self.name, self.before, self.after, self.ours = name, before, after, ours


def is_on(environ: "Mapping[str, str]", switch: str) -> bool:
    return environ.get(switch, "").lower() not in ("", "0", "false", "no", "off")


def assign(environ: "MutableMapping[str, str]", name: str, value: str | None) -> None:
    if value is None:
        environ.pop(name, None)
    else:
        environ[name] = value


class State:
    __slots__ = ("changes", "host", "jaxlib", "pin", "prefix", "stamp")

    def __init__(
        self, prefix: str, host: str, jaxlib: str, stamp: str, pin: str, changes: list[Change]
    ) -> None:
        self.prefix, self.host, self.jaxlib, self.stamp = prefix, host, jaxlib, stamp
        self.pin, self.changes = pin, changes

    def is_current(self, prefix: str, host: str, jaxlib: str, stamp: str) -> bool:
        return (self.prefix, self.host, self.jaxlib, self.stamp) == (prefix, host, jaxlib, stamp)

    def encode(self) -> str:
        fields = [text.translate(_ESCAPES) for text in (self.host, self.jaxlib, self.stamp)]
        fields += [self.pin, *map(_encode_change, self.changes), _END]
        return f"{VERSION}|{self.prefix.translate(_ESCAPES)}|{';'.join(fields)}"


def decode(text: str) -> State:
    """Raises ValueError for a damaged record."""
    version, bar, rest = text.partition("|")
    digits = version[: len(version) - len(version.lstrip("0123456789"))]
    if digits and int(digits) > VERSION:
        raise NewerStateError(digits)
    prefix, body = rest.split("|")
    host, jaxlib, stamp, pin, *changes, end = body.split(";")
    if version != str(VERSION) or not bar or end != _END:
        raise ValueError(text)
    prefix, host, jaxlib = map(_unescape, (prefix, host, jaxlib))
    return State(prefix, host, jaxlib, stamp, pin, [*map(_decode_change, changes)])


def _encode_change(change: Change) -> str:
    before = "" if change.before is None else "=" + change.before
    after = "" if change.after is None else "=" + change.after
    if change.before and after[1:].endswith(change.before):  # store the user's text only once
        after = "+" + after[1 : -len(change.before)]
    return f"{change.name},{before.translate(_ESCAPES)},{after.translate(_ESCAPES)},{change.ours}"


def _decode_change(text: str) -> Change:
    name, before, after, ours = map(_unescape, text.split(","))
    # The name is written into shell code without quotes, so it must be a plain identifier.
    if (
        not (name.isascii() and name.isidentifier())
        or before[:1] not in "="
        or after[:1] not in "=+"
    ):
        raise ValueError(text)
    if after.startswith("+"):
        after += before[1:]
    return Change(name, before[1:] if before else None, after[1:] if after else None, int(ours))


def _unescape(text: str) -> str:
    first, *escaped = text.split("%")
    return first + "".join(chr(int(part[:2], 16)) + part[2:] for part in escaped)
