"""What the doctor and a watched program tell each other, through files in one private folder.

The doctor writes the `Instructions`. Each process of the program appends events to one file, at
once and unbuffered, because the program may be killed at any moment.
"""

import json
from typing import NamedTuple, get_args

FOLDER_VARIABLE = "CONDA_XLA_CAPTURE"
INSTRUCTIONS_FILE, EVENTS_FILE = "instructions.json", "events.jsonl"
PREVIEW, COMPILE_ONLY, REPEAT = "preview", "compile-only", "repeat"
# Why a process asks to be stopped.
QUIET, TOO_LARGE, NEEDS_A_CARD = "quiet", "too-large", "needs-a-card"


class Instructions(NamedTuple):
    mode: str
    quiet_seconds: float  # stop after this much work in which nothing new was compiled
    cards: int = 1
    card_name: str = ""


class BackendStarted(NamedTuple):
    pid: int
    variables: dict[str, str]  # the XLA variables, as the program has left them


class Compiled(NamedTuple):
    id: str
    pid: int
    name: str
    origin: str  # the user's file:line
    devices: int
    # Of all its values together, which is more than it needs at any one time. None if not known.
    total_bytes: int | None
    has_scatter: bool
    is_saved: bool  # a tiny computation with no scatter is not saved
    problem: str = ""  # why it could not be saved for a card
    is_operation: bool = (
        False  # one operation of JAX outside jit, and not a function of the program
    )


class Called(NamedTuple):
    computation: str
    number: int  # of this call of that computation, from 1
    origin: str
    least_bytes: int  # its arguments and results on one card
    # The other live arrays on the fullest card, if they were measured. An array that is passed
    # twice is in memory once, so this can be negative.
    other_bytes: int = 0
    has_saved_arguments: bool = False
    donatable: dict[str, int] | None = None  # the bytes of each argument that a result could reuse
    gave_zeros: bool = False


class Digested(NamedTuple):
    """One call, for comparing two runs."""

    pid: int
    name: str
    origin: str
    inputs: str
    outputs: str
    has_callbacks: bool
    device: str


class StopWanted(NamedTuple):
    reason: str
    name: str = ""  # of the computation that was not run
    origin: str = ""
    bytes: int = 0


class Unsupported(NamedTuple):
    """Something could not be watched. The program goes on."""

    problem: str


Event = BackendStarted | Compiled | Called | Digested | StopWanted | Unsupported
_TYPES = {kind.__name__: kind for kind in get_args(Event)}


def encode(event: Event) -> bytes:
    return json.dumps([type(event).__name__, event]).encode() + b"\n"


def decode(line: bytes) -> Event:
    kind, fields = json.loads(line)
    event: Event = _TYPES[kind](*fields)
    return event


def module_path(folder: str, computation: str, platform: str) -> str:
    return f"{folder}/{computation}.{platform}.mlirbc"


def options_path(folder: str, computation: str) -> str:
    return f"{folder}/{computation}.options"


def arguments_path(folder: str, computation: str, call: int) -> str:
    return f"{folder}/{computation}.{call}.arguments"
