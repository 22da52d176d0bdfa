"""Prints, as JSON, every flag that this interpreter's jaxlib accepts.

XLA reads XLA_FLAGS once and dies on a bad value, and from jaxlib 0.7.2 its help is cut short. So
the answer comes from experiments: jaxlib is imported once, and each trial runs in a fork.
Candidate names and enum members come from the strings and the xla.proto descriptor in the library.

`try TEXT...` prints whether jaxlib starts with each TEXT as XLA_FLAGS.
`help NAME` prints the help of one flag, if XLA has any.
"""

import json
import mmap
import os
import re
import resource
import signal
import struct
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

DESCRIPTOR_START = b"\n\rxla/xla.proto\x12\x03xla"
HELP_ROW = r'^\t--(\w+)="?(.*?)"? *\t'
DEPRECATED_HELP_ROW = r"^\t--(\w+)=[^\t]*\t\w+\t\[?(?i:deprecated)"
NONSENSE = "@?"
LOG_LINE_BYTES = 12_000  # XLA cuts a log message at 15,000 bytes
PROTO_FLOAT, PROTO_REPEATED = 2, 3
PROTO_INT64 = (3, 4)
SAMPLES = {"bool": ["true", "false"], "float": ["0.5", "2"], "string": ["a"], "custom": []}


class Trial(NamedTuple):
    options: bytes | None  # what XLA understood, or None if it died
    log: str
    has_crashed: bool  # XLA refuses a value with an abort or an exit, and never with a bad address


class Field(NamedTuple):
    number: int
    type: int
    repeated: bool
    members: dict[int, str]
    is_deprecated: bool


def attempt(flags: str) -> Trial:
    from jaxlib import xla_client

    read_end, write_end = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.dup2(write_end, 1)
            os.dup2(write_end, 2)
            os.environ["XLA_FLAGS"] = flags
            options = xla_client.CompileOptions().SerializeAsString()
            os.write(1, b"\nparsed:" + options.hex().encode())
        finally:
            os._exit(0)
    os.close(write_end)
    with open(read_end, errors="replace") as output:
        log, parsed, options_hex = output.read().partition("\nparsed:")
    has_crashed = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGSEGV
    return Trial(bytes.fromhex(options_hex) if parsed else None, log, has_crashed)


def varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def wire_fields(data: bytes) -> Iterator[tuple[int, Any]]:
    at = 0
    while at < len(data) and data[at]:  # an embedded descriptor ends at a NUL
        tag, at = varint(data, at)
        if tag & 7 == 0:
            value, at = varint(data, at)
            yield tag >> 3, value
        else:
            size, at = varint(data, at) if tag & 7 == 2 else ({1: 8, 5: 4}[tag & 7], at)
            yield tag >> 3, data[at : at + size]
            at += size


def every(data: bytes, number: int) -> list[Any]:
    return [value for found, value in wire_fields(data) if found == number]


def debug_options_fields(descriptor: bytes) -> dict[str, Field]:
    for number, message in wire_fields(descriptor):
        if number == 4 and every(message, 1) == [b"DebugOptions"]:
            break
    else:
        return {}
    enums = {
        every(enum, 1)[0]: {every(v, 2)[0]: every(v, 1)[0].decode() for v in every(enum, 2)}
        for enum in every(message, 4)
    }
    fields = {}
    for raw in every(message, 2):
        field = dict(wire_fields(raw))
        members = enums.get(field.get(6, b"").rpartition(b".")[2], {})
        is_repeated, is_deprecated = field[4] == PROTO_REPEATED, every(field.get(8, b""), 3) == [1]
        fields[field[1].decode()] = Field(field[3], field[5], is_repeated, members, is_deprecated)
    return fields


def scan_library() -> tuple[set[str], dict[str, Field]]:
    import jaxlib

    folder = jaxlib.__path__[0]
    libraries = [e for e in os.scandir(folder) if e.name.endswith((".so", ".dylib"))]
    largest = max(libraries, key=lambda entry: entry.stat().st_size)
    with open(largest, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        # A name with a capital is a C++ symbol, which an old XLA takes for the flag that starts it.
        # So is a name such as xla_2fservice, in which protobuf has spelt a slash.
        names = {name.decode() for name in re.findall(rb"(xla_[a-z][a-z0-9_]{2,99})\0", data)}
        start = data.find(DESCRIPTOR_START)
        fields = debug_options_fields(data[start : start + 2**20]) if start >= 0 else {}
    return names, fields


def complaints(names: list[str], suffix: str, pattern: str) -> set[str]:
    """The names that XLA complains of when each is given as --NAME<suffix>."""
    size = LOG_LINE_BYTES // (max(map(len, names), default=0) + len(suffix) + 3)
    named: set[str] = set()
    for start in range(0, len(names), size):
        batch = names[start : start + size]
        log = attempt(" ".join(f"--{name}{suffix}" for name in batch)).log
        for complaint in re.findall(pattern, log.partition("\nusage:")[0]):
            named.update(re.findall(r"\w+", complaint))
    return named & set(names)


def unknown_among(names: list[str]) -> set[str]:
    """A rejected value hides the list of unknown flags, so such a batch is split."""
    trial = attempt(" ".join(f"--{name}=" for name in names))
    reply = re.search(r"Unknown flags? in XLA_FLAGS: (.*)", trial.log)
    if reply:
        return set(re.findall(r"--(\w+)=", reply[1]))
    if trial.options is not None or len(names) == 1:
        return set()
    half = len(names) // 2
    return unknown_among(names[:half]) | unknown_among(names[half:])


def causes_among(tokens: list[str], happens: Callable[[Trial], bool]) -> set[str]:
    if not tokens or not happens(attempt(" ".join(tokens))):
        return set()
    if len(tokens) == 1:
        return set(tokens)
    half = len(tokens) // 2
    return causes_among(tokens[:half], happens) | causes_among(tokens[half:], happens)


def rejected_among(tokens: list[str]) -> set[str]:
    return causes_among(tokens, lambda trial: trial.options is None)


def accepted_among(name: str, values: list[str]) -> list[str]:
    if values and attempt(" ".join(f"--{name}={v}" for v in values)).options is not None:
        return values
    return [value for value in values if attempt(f"--{name}={value}").options is not None]


def describe_text_flag(name: str, field: Field | None) -> dict[str, Any]:
    def means(*values: str) -> bytes | None:
        return attempt(" ".join(f'--{name}="{value}"' for value in values)).options

    def described(kind: str, traits: dict[str, bool]) -> dict[str, Any]:
        return {"type": kind, "traits": [trait for trait in traits if traits[trait]]}

    takes_anything = means(NONSENSE) is not None
    if takes_anything or means("a") is not None:
        repeated = bool(field and field.repeated)
        accumulates = repeated and means("a", "b") != means("b")
        traits = {"list": repeated, "accumulates": accumulates, "picky": not takes_anything}
        return described("string", traits)

    declared = list(field.members.values()) if field else []
    shared = os.path.commonprefix(declared).rpartition("_")[0]  # noqa: RUF071
    short = [member[len(shared) + 1 :] for member in declared] if shared else []
    full = accepted_among(name, declared)
    members = full + accepted_among(name, short) or accepted_among(name, [*map(str.lower, short)])
    traits = {"empty": means("") is not None}
    if not members:
        traits["crashes"] = any(attempt(f"--{name}={value}").has_crashed for value in declared)
        return described("custom", traits)
    one, other = members[0], members[1 % len(members)]
    # A flag that refuses the enum's names has its own words, and may accept more words than were
    # found here.
    traits["picky"] = not full
    traits["any-case"] = means(one.swapcase()) is not None
    traits["list"] = means(f"{one},{other}") is not None
    if traits["list"]:
        traits["modifiers"] = means(f"+{one}") is not None
        together, apart = means("", f"+{one},+{other}"), means("", f"+{one}", f"+{other}")
        traits["one-modifier"] = together != apart
        traits["spaces"] = means(f"{one}, {other}") is not None
        traits["gaps"] = means(f"{one},,{other}") is not None
        traits["accumulates"] = means(one, other) != means(other)
    return described("enum", traits) | {"members": members}


def mark_picky_scalars(flags: dict[str, dict[str, Any]]) -> None:
    """A few switches and numbers refuse some values that are of the right type."""
    for value in ("0", "1", "-5", "1000000"):
        names = [n for n in flags if flags[n]["type"] != "bool" or value in ("0", "1")]
        for token in rejected_among([f"--{name}={value}" for name in names]):
            flags[token[2:].partition("=")[0]]["traits"] = ["picky"]


def debug_options_of(trial: Trial) -> bytes:
    return bytes(every(every(trial.options or b"", 3)[0], 3)[0])


def mark_dead_flags(flags: dict[str, dict[str, Any]], fields: dict[str, Field], usage: str) -> None:
    """Marks the flags that have no effect or are deprecated. To save time, all flags are set at
    once, and only the flags whose field does not change are then tried one by one."""
    plain = attempt("")
    samples = {}
    for name, flag in flags.items():
        members = flag.get("members", ["1", "0", "7"])
        values = SAMPLES.get(flag["type"], [*members[:2], members[-1]])
        samples[name] = [f"--{name}={value}" for value in values]
    before, changed, warned = [*wire_fields(debug_options_of(plain))], set(), set()
    for index in range(3):
        tokens = [tokens[index] for tokens in samples.values() if tokens[index:]]
        tokens = sorted(set(tokens) - rejected_among(tokens))
        warned |= causes_among(tokens, lambda trial: len(trial.log) > len(plain.log))
        if (trial := attempt(" ".join(tokens))).options is not None:
            changed |= {number for number, _ in {*wire_fields(debug_options_of(trial))} ^ {*before}}
    in_help = re.findall(DEPRECATED_HELP_ROW, usage, re.MULTILINE)
    for name, tokens in samples.items():
        field = fields.get(name)
        # Other flags that have no field, such as xla_allow_get_default_platform, take effect
        # directly, so unchanged options prove nothing about them.
        is_suspect = field.number not in changed if field else name[:8] in ("xla_gpu_", "xla_cpu_")
        is_idle = is_suspect and tokens and all(attempt(t).options == plain.options for t in tokens)
        traits = {
            "no-effect": is_idle,
            "deprecated": name in in_help or (field and field.is_deprecated),
            "warned-of": tokens and warned.issuperset(tokens),
        }
        if found := [trait for trait in traits if traits[trait]]:
            flags[name]["traits"] = flags[name].get("traits", []) + found


def default_of(kind: str, field: Field, debug_options: bytes) -> str:
    values = every(debug_options, field.number)
    if field.members:
        numbers = [] if values or field.repeated else [0]
        for value in values:  # a packed list holds one byte for each member
            numbers += [value] if isinstance(value, int) else list(value)
        return ",".join(field.members.get(number, str(number)) for number in numbers)
    if kind == "bool":
        return "true" if values and values[0] else "false"
    if kind == "float" and values and isinstance(values[0], bytes):
        return f"{struct.unpack('<f' if field.type == PROTO_FLOAT else '<d', values[0])[0]:g}"
    if kind in ("int32", "int64", "float"):
        return str(values[0] - (values[0] >> 63 << 64)) if values else "0"
    texts = (value.decode(errors="replace") for value in values if isinstance(value, bytes))
    return ",".join(text for text in texts if text.isprintable())


def describe_flags() -> dict[str, dict[str, Any]]:
    plain = attempt("")
    if plain.options is None:
        sys.exit(f"jaxlib does not start even with no flags: {plain.log}")
    strings, fields = scan_library()
    usage = attempt("--help").log
    listed = dict(re.findall(HELP_ROW, usage, re.MULTILINE))
    candidates = sorted(strings | set(fields) | set(listed))

    uninterpreted = r"interpret value \S* for flag (\w+)"
    scalars = sorted(complaints(candidates, f"={NONSENSE}", uninterpreted))
    numbers = sorted(complaints(scalars, "=true", uninterpreted))
    integers = complaints(numbers, "=0.5", uninterpreted)
    others = [name for name in candidates if name not in scalars]
    unknown = set().union(*(unknown_among(others[i : i + 64]) for i in range(0, len(others), 64)))

    flags: dict[str, dict[str, Any]] = {name: {"type": "bool"} for name in scalars}
    for name in numbers:
        wide = name in fields and fields[name].type in PROTO_INT64
        flags[name] = {"type": ("int64" if wide else "int32") if name in integers else "float"}
    mark_picky_scalars(flags)
    for name in others:
        if name in listed or name not in unknown:  # 0.4 also blames flags after an unknown one
            flags[name] = describe_text_flag(name, fields.get(name))

    mark_dead_flags(flags, fields, usage)
    debug_options = debug_options_of(plain)
    for name, flag in flags.items():
        if name in fields:
            flag["default"] = default_of(flag["type"], fields[name], debug_options)
        elif name in listed:
            flag["default"] = listed[name]
    return dict(sorted(flags.items()))


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # old releases abort on a bad flag
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "1"  # the trials must see XLA's warnings
    answer: object
    if sys.argv[1:2] == ["try"]:
        answer = [attempt(text).options is not None for text in sys.argv[2:]]
    elif sys.argv[1:2] == ["help"]:
        row = rf"^\t--{sys.argv[2]}=[^\t]*\t\w+\t(.*?)(?=^\t--|^\*\*\*|\Z)"
        found = re.search(row, attempt("--help").log, re.MULTILINE | re.DOTALL)
        answer = " ".join(found[1].split()) if found else ""
    else:
        answer = describe_flags()
    print("\n" + json.dumps(answer))


if __name__ == "__main__":
    main()
