"""Finds the status codes of NVIDIA's libraries, and fatal signals, in one line of a log.

A line may give a status by its name, by its number or in words. data/statuses.json has all three,
from the makers' headers and libraries, and the C library has them for the signals.
"""

import functools
import json
import os
import re
import signal
from collections.abc import Iterator
from typing import NamedTuple

from conda_xla_env.flags.catalog import DATA

_FATAL = "ILL TRAP ABRT BUS FPE KILL SEGV TERM XCPU XFSZ SYS"
SIGNALS = [signal.Signals[f"SIG{name}"] for name in _FATAL.split()]
_SIGNAL_WORDS = {(signal.strsignal(one) or "").partition(":")[0]: one for one in SIGNALS}
_SIGNAL_WORDS |= {"Abort trap": signal.SIGABRT, "Trace/BPT trap": signal.SIGTRAP}  # on macOS
_WORDS_OF_ZSH = {words.lower(): one for words, one in _SIGNAL_WORDS.items()} | {
    "illegal hardware instruction": signal.SIGILL,
    "abort": signal.SIGABRT,
    "iot instruction": signal.SIGABRT,
}
_BEFORE_A_SIGNAL = ("by", "with", "on", "caught", "received", "fatal")
# A line that gives a status has one of these words, in some letter case.
KEYWORDS = (
    *("error:", "failed:", "failure", "_status_", "cudnn status", "cufft_"),
    *("cuda_error_", "cudaerror", "unknown error"),
    *(f"{name} error" for name in ("cuda", "blas", "dnn", "solver", "sparse", "fft", "nccl")),
    *("exit code", "exit status", "exitcode", "exited with"),
    *(f"{word} signal" for word in _BEFORE_A_SIGNAL),
    *_WORDS_OF_ZSH,
    *(one.name for one in SIGNALS),
)
SELF_EXPLAINING_LENGTH = 32  # a shorter description counts only after its library's name

# A release that is newer than the data may have more names.
_NAME = re.compile(
    r"\b(?:CUDA_ERROR_|CU(?:BLAS|DNN|SOLVER|SPARSE)_STATUS_(?!SUCCESS)|cudaError(?!Code)(?=[A-Z]))\w+"
    r"|\b(?:CUFFT_|nccl)[A-Z]\w+(?=:|\s*$|[.,)])"
)
_LIBRARY = re.compile(r"(?:cu|gpu)(blas|dnn|solver|sparse|fft)|(nccl)|cuda|gpu|cuinit", re.I)
_NUMBER = re.compile(r"(?:error|failure|status)(?: ?code)?[ :=(]{1,3}(\d{1,4})\b(?!\.\d)", re.I)
_ARGUMENTS = re.compile(r"(?<=\w)\((?:[^()]|\([^()]*\))*\)")
_EXIT = r"exit(?:ed with)? ?(?:code|status)\W{1,4}"
_SIGNAL = re.compile(
    rf"(?:^|: |\d )({'|'.join(_SIGNAL_WORDS)})(?: \((?:core dumped|\d+)\)|: \d+$|  |\s*$)"
    rf"|(?i:(?:{'|'.join(_BEFORE_A_SIGNAL)}) signal:? |{_EXIT}-)(\d+)"
    rf"|(?i:{_EXIT})(1[3-5]\d)\b"
    r"|(?:(?i:by|with|received|caught|signal) [(<]?(?:Signals\.)?|\*\*\* )(SIG[A-Z]+)"
    # zsh writes the words in lower case, and people retype them in any case.
    r"|(?:zsh: |\[\d+\] +\d+ |(?=(?i:[a-z ]+ \(core dumped\)|^segmentation fault\s*$)))"
    rf"((?i:{'|'.join(_WORDS_OF_ZSH)}))(?: \(core dumped\)|  |\s*$)"
)


class Status(NamedTuple):
    name: str
    library: str = ""  # in lower case, and empty for a signal or a name that the data lacks
    number: int = 0
    description: str = ""


@functools.cache
def known_statuses() -> dict[str, Status]:
    with open(os.path.join(DATA, "statuses.json"), encoding="utf-8") as file:
        return {
            name: Status(name, library.lower().partition("'")[0], number, text.partition(" (")[0])
            for library, statuses in json.load(file).items()
            for name, (number, text) in statuses.items()
        }


def statuses_in(line: str) -> list[Status]:
    """A name is more exact than words, and words are more exact than a number."""
    known = known_statuses()
    named = [
        known.get(name) or Status(name)
        for name in _NAME.findall(line)
        if name in known or not name.startswith(("nccl", "CUFFT_"))
    ]
    return named or [*_described(line)] or [*_numbered(line)] or [*_signals(line)]


@functools.cache
def _descriptions() -> tuple[re.Pattern[str], dict[str, list[Status]]]:
    by_text: dict[str, list[Status]] = {}
    for status in known_statuses().values():
        if status.description:
            by_text.setdefault(status.description.rstrip("."), []).append(status)
    texts = "|".join(map(re.escape, sorted(by_text, key=len, reverse=True)))
    return re.compile(rf"""(?:^|: |['"(])({texts})(?! ?[\w=])"""), by_text


def _described(line: str) -> Iterator[Status]:
    pattern, by_text = _descriptions()
    for found in pattern.finditer(line):
        library = _last_library(line[: found.start()])
        for status in by_text[found[1]]:
            if status.library == library or len(found[1]) >= SELF_EXPLAINING_LENGTH:
                yield status


def _numbered(line: str) -> Iterator[Status]:
    for found in _NUMBER.finditer(line):
        key = _last_library(line[max(found.start() - 20, 0) : found.start()]), int(found[1])
        yield from (one for one in known_statuses().values() if (one.library, one.number) == key)


def _last_library(text: str) -> str:
    """jaxlib writes gpusolver for cuSOLVER, and gpu for CUDA itself. The arguments of the call
    that failed may name another library, as a GPU's stream does in a call of NCCL."""
    found = _LIBRARY.findall(_ARGUMENTS.sub("", text))
    names = [f"cu{part}" if part else nccl or "cuda" for part, nccl in found]
    return names[-1].lower() if names else ""


def _signals(line: str) -> Iterator[Status]:
    """A shell gives 128 plus the signal's number as the exit status, and Python its negative."""
    for words, number, exit_status, name, words_of_zsh in _SIGNAL.findall(line):
        in_words = _SIGNAL_WORDS.get(words) or _WORDS_OF_ZSH.get(words_of_zsh.lower())
        wanted = in_words or int(number or 0) or int(exit_status or 128) - 128
        for one in SIGNALS:
            if (one == wanted or one.name == name) and "handler" not in line:
                yield Status(one.name, "", one.value, signal.strsignal(one) or "")
