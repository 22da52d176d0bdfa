"""What one command of sh, csh or fish does to variables. Pasted text often mixes these shells, so
the commands of all three are always recognised."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from conda_xla_env.importer.found import UNKNOWABLE
from conda_xla_env.importer.readers.shell_words import Known, changed_by_arithmetic

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_DECLARERS = ("export", "declare", "typeset", "readonly", "local")
_COMMANDS_THAT_COMPUTE_VALUES = (
    "read",
    "mapfile",
    "readarray",
    "getopts",
    "let",
    "@",
    "for",
    "foreach",
    "select",
)
_FISH_OPTION = re.compile(
    r"-[gxUlfuapeq]+|--(global|export|universal|local|function|unexport|append|prepend|erase|query)"
)


class Effect(NamedTuple):
    values: Mapping[str, str | None]  # None unsets
    exported: Sequence[str] = ()
    is_for_one_command: bool = False
    # True for csh's `set`, and for fish's `set` without -x. No program sees such a variable.
    is_shell_only: bool = False
    is_list: bool = False
    # After `declare -i`, `-l` or `-u`, the shell also converts every later value of the variable.
    converts_later_values: bool = False


def effect_of(words: list[str], known: Known) -> Effect | None:
    """None for a command that changes no variable."""
    verb, *rest = words
    if verb in ("unset", "unsetenv"):
        return Effect({} if "-f" in rest else dict.fromkeys(filter(str.isidentifier, rest)))
    if verb == "setenv" and rest:
        return Effect({rest[0]: " ".join(rest[1:])}, rest[:1])
    if verb == "set":
        return _fish_set(rest, known) if _is_fish(rest) else _csh_set(rest)
    if verb in _COMMANDS_THAT_COMPUTE_VALUES or words[:2] == ["printf", "-v"]:
        text = " ".join(rest[: {"printf": 2, "for": 1, "foreach": 1, "@": 1}.get(verb)])
        if verb == "let" or rest[:1] == ["let"]:
            return Effect(dict.fromkeys(changed_by_arithmetic(" ".join(rest)), UNKNOWABLE))
        return Effect(dict.fromkeys(re.findall(r"(?<![\w{-])\w+", text), UNKNOWABLE))
    if item := re.match(r"(\w+)\[[^]]*\]\+?=", verb):  # NAME[0]=value also changes $NAME
        return Effect({item[1]: UNKNOWABLE})
    return _sh_assignments(words, known)


def _sh_assignments(words: list[str], known: Known) -> Effect | None:
    verb = words[0] if words[0] in (*_DECLARERS, "env") else ""
    values: dict[str, str | None] = {}
    options, names, is_for_one_command = "", [], verb == "env"
    for word in words[bool(verb) :]:
        if match := _ASSIGNMENT.fullmatch(word):
            name, appends, value = match.groups()
            earlier = known.get(name, f"${{{name}}}") or ""
            values[name] = earlier + value if appends else value
            names.append(name)
        elif verb in _DECLARERS and word.startswith("-"):
            options += word
        elif verb in _DECLARERS:
            names.append(word)
        else:
            is_for_one_command = True
            break
    if not names:
        return None
    if set(options) & set("iaAlun"):  # these change the value, or take the export back
        values = dict.fromkeys(names, UNKNOWABLE)
    is_exported = verb == "export" or "x" in options or is_for_one_command
    exported, converts = names if is_exported else [], bool(set(options) & set("ilu"))
    return Effect(values, exported, is_for_one_command, converts_later_values=converts)


def _is_fish(rest: list[str]) -> bool:
    return bool(rest) and "=" not in rest[0] and rest[1:2] != ["="]


def _csh_set(rest: list[str]) -> Effect | None:
    values: dict[str, str | None] = {}
    words = rest[::-1]
    while words:
        name, equals, value = words.pop().partition("=")
        if not equals and words[-1:] == ["="]:
            equals = words.pop()
        values[name] = value or (words.pop() if equals and words else "")
    return Effect(values, is_shell_only=True) if values else None


def _fish_set(rest: list[str], known: Known) -> Effect | None:
    count = next(
        (at for at, word in enumerate(rest) if not _FISH_OPTION.fullmatch(word)), len(rest)
    )
    short = (word.replace("--export", "-x").replace("--universal", "-U") for word in rest[:count])
    options = "".join(word[2] if word.startswith("--") else word[1:] for word in short)
    name, *items = rest[count:] or [""]
    if not name.isidentifier() or "q" in options:
        return None
    if "e" in options:
        return Effect(dict.fromkeys([name, *items]))
    old = [known.get(name, f"${{{name}}}") or ""] if set(options) & set("ap") else []
    items = [*items, *old] if "p" in options else [*old, *items]
    value = (":" if name.endswith("PATH") else " ").join(items)
    exported = [name] if "x" in options else []
    return Effect({name: value}, exported, is_shell_only=not exported, is_list=len(items) != 1)
