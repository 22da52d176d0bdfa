"""Which values a flag or variable takes, and how to spell what an author meant. On the hot path.

Types: bool, int32, int64, float, string, enum, and custom for a syntax that only XLA knows.
Traits:
  list         comma-separated          empty        "" is accepted
  accumulates  a repeat adds            any-case     members match in any letter case
  modifiers    +X and -X are accepted   spaces, gaps blanks around items, and empty items, are fine
  one-modifier of several modifiers in one value, only the first takes effect
  picky        the flag has rules beyond its type, so only jaxlib itself can check a value
  crashes      XLA writes a valid value to a wrong address, which nearly always ends the process
  no-effect    no value of the flag changes the options that JAX compiles with
  deprecated   XLA's help or xla.proto calls it deprecated
  warned-of    XLA logs a warning when it is set
  ignored      a JAX option that does not read the environment
  words        a switch that reads only true and false
  digits       a switch that reads only 1 and 0
"""

from conda_xla_env.common import Record
from conda_xla_env.flags import Spec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from conda_xla_env.flags.grammar import Token

DROPPED_TAIL = "dropped-tail"  # the only code that is not fatal

SWITCH = Spec("bool", traits=("words",))

_TRUE = ("true", "1", "yes", "y", "on", "t")
_FALSE = ("false", "0", "no", "n", "off", "f")
_C_BLANKS = " \t\n\v\f\r"
_INT_BITS = {"int32": 31, "int64": 63}


class Fault(Record):
    code: str
    token: "Token"
    problem: str


def fault(spec: Spec, value: str | None) -> str | None:
    """If the value is sure to be refused, describes the values that the setting accepts. Otherwise
    returns None."""
    kind, members, traits = spec.type, spec.members, spec.traits
    if kind == "bool":
        fine = value is None or value.lower() in ("true", "false", "1", "0")
        return None if fine else "true or false"
    if kind in _INT_BITS:
        return None if value and _is_integer(value.strip(_C_BLANKS)) else "a whole number"
    if kind == "float":
        return None if value and _is_float(value.strip(_C_BLANKS)) else "a number"
    if kind == "enum" and not (_has_members(spec, value) or (value and "picky" in traits)):
        if "list" not in traits:
            return f"one of {', '.join(members)}"
        nothing = "an empty value, or " if "empty" in traits else ""
        signs = " (all with + or -, or none)" if "modifiers" in traits else ""
        return f"{nothing}a list of {', '.join(members)}{signs}"
    if value is None or (kind == "custom" and not value and "empty" not in traits):
        return "a value after an ="
    return None


def faults_in(tokens: "list[Token]", specs: dict[str, Spec] | None, jaxlib: str) -> list[Fault]:
    """The faults that make XLA abort, or silently ignore flags. Without `specs`, only the grammar
    is checked."""
    faults = []
    for index, token in enumerate(tokens):
        if not token.live:
            lost = " ".join(later.raw for later in tokens[index + 1 :])
            also = f" and all after it ({lost})" if lost else ""
            faults.append(Fault(DROPPED_TAIL, token, f"XLA silently ignores {token.raw}{also}"))
            break
        if not token.name:
            faults.append(
                Fault("malformed-flag", token, f"{token.raw} is not of the form --name=value")
            )
        elif specs is None:
            continue
        elif token.name not in specs:
            faults.append(Fault("unknown-flag", token, f"{jaxlib} has no flag --{token.name}"))
        elif "crashes" in specs[token.name].traits:
            faults.append(Fault("bad-value", token, crash_problem(jaxlib, token.name)))
        elif wanted := fault(specs[token.name], token.value):
            faults.append(
                Fault("bad-value", token, f"{jaxlib} refuses {token.raw}: it takes {wanted}")
            )
    return faults


def crash_problem(jaxlib: str, name: str) -> str:
    return f"{jaxlib} crashes on every value of --{name}"


def is_certain(spec: Spec, value: str | None) -> bool:
    """Whether a value that has no `fault` is sure to be accepted. If not, only jaxlib knows."""
    kind, traits = spec.type, spec.traits
    if kind == "custom":
        return not value
    if "picky" in traits:
        if kind == "string":
            return not (value or "").strip("abcdefghijklmnopqrstuvwxyz0123456789_-,")
        return kind == "enum" and _has_members(spec, value)
    if kind in _INT_BITS and value:  # releases differ on overflow and on trailing blanks
        return _is_integer(value) and len(value) < 21 and abs(int(value)) < 2 ** _INT_BITS[kind]
    if kind == "float" and value:
        return value[-1] in "0123456789." and "x" not in value.lower()
    return True


def adds_to_earlier(spec: Spec | None, value: str | None) -> bool:
    """Whether a repeat with this value builds on the value so far instead of replacing it."""
    if spec and "accumulates" in spec.traits:
        return True
    item = (value or "").lstrip(" ,")
    signed = item[:1] in ("+", "-") and item[1:2].isalpha()
    return signed and (spec is None or "modifiers" in spec.traits)


def respell(spec: Spec | None, text: str) -> str:
    """Rewrites the text in a spelling that XLA or JAX reads as the author meant, such as "true" for
    "yes". A spelling that already works is not changed."""
    if spec is None:
        return text
    kind, members, traits = spec.type, spec.members, spec.traits
    word = text.strip().lower()
    if kind == "bool" and word in _TRUE + _FALSE:
        if "digits" in traits:
            return "1" if word in _TRUE else "0"
        if "words" in traits or fault(spec, text):
            return "true" if word in _TRUE else "false"
    elif kind in _INT_BITS and not _is_integer(text):
        return _as_integer(word) or text
    elif kind == "enum" and not _has_members(spec, text):
        if "list" in traits and word in _FALSE and "empty" in traits:
            return ""
        items = [item.strip() for item in text.split(",")] if "list" in traits else [text.strip()]
        meant = ",".join(_as_member(members, item) for item in items if item)
        return meant if _has_members(spec, meant) else text
    elif kind == "string" and "list" in traits and word == "false":
        return ""
    return text


def spell(spec: Spec | None, text: str | None) -> str | None:
    """Like `respell`, but raises a Mistake that says what to write if no spelling is accepted."""
    spelled = None if text is None else respell(spec, text)
    if spec and (wanted := fault(spec, spelled)):
        from conda_xla_env.common.errors import Mistake

        given = "a bare flag" if text is None else repr(text)
        raise Mistake(f"{given} is refused", f"write {wanted}")
    return spelled


def mean_the_same(spec: Spec | None, one: str | None, other: str | None) -> bool:
    def plain(value: str | None) -> str:
        value = "true" if value is None else value
        if spec and spec.type == "bool":
            return respell(SWITCH, value)
        return value.upper() if spec and "any-case" in spec.traits else value

    return plain(one) == plain(other)


def _is_integer(text: str) -> bool:
    digits = text[1:] if text[:1] in ("+", "-") else text
    return digits.isascii() and digits.isdigit()


def _is_float(text: str) -> bool:
    if not text.isascii() or "_" in text:
        return False
    for read in (float, float.fromhex) if "x" in text.lower() else (float,):
        for candidate in (text, text + "0"):  # older releases take an unfinished exponent
            try:
                read(candidate)
            except (ValueError, OverflowError):
                continue
            return any(map(str.isalnum, text))
    return False


def _as_integer(word: str) -> str | None:
    try:
        return str(int(word, 0))
    except ValueError:
        pass
    try:
        number = float(word)
    except ValueError:
        return None
    return str(int(number)) if number.is_integer() and abs(number) <= 2**53 else None


def _as_member(members: tuple[str, ...], item: str) -> str:
    sign = item[0] if item[0] in "+-" else ""
    word = item[len(sign) :].lower()
    found = [member for member in members if member.lower() == word]
    found = found or [member for member in members if member.lower().endswith("_" + word)]
    return sign + found[0] if len(found) == 1 else item


def _has_members(spec: Spec, value: str | None) -> bool:
    members, traits = spec.members, spec.traits
    if not value:
        return value is not None and "empty" in traits
    items = value.split(",") if "list" in traits else [value]
    if "spaces" in traits:
        items = [item.strip(_C_BLANKS) for item in items]
    if "modifiers" in traits and all(item[:1] in ("+", "-") for item in items):
        items = [item[1:] for item in items]
    elif "gaps" in traits:
        items = [item for item in items if item]
    if "any-case" in traits:
        members = tuple(member.upper() for member in members)
        items = [item.upper() if item.isascii() else item for item in items]
    return all(item in members for item in items)
