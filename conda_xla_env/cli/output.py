"""Results go to stdout, as text or as one JSON document. Remarks go to stderr."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from conda_xla_env.cli.call import Call
from conda_xla_env.common.errors import Error, remedy_for
from conda_xla_env.common.findings import Finding, printable

if TYPE_CHECKING:
    from rich.console import Console

_CODES = {"red": 31, "green": 32, "yellow": 33, "dim": 2}
_COLOUR_CODE = r"\x1b\[\d+m"
# A word with the spaces before it. Text in backticks or quotes is a command or a value, so it
# counts as one word. An apostrophe starts no quotation, because a letter stands before it.
_WORD = r""" *(?:`[^`]*`|(?<!\w)'[^']*'(?!\w)|(?<!\w)"[^"]*"(?!\w)|[^ ])+"""
_HANGING_INDENT = 2
_MIN_TEXT_COLUMNS = 20
_PARAGRAPH_COLUMNS = 100


class Prose(str):
    """A line of sentences, which `say` wraps on a terminal. `say` leaves a plain string whole,
    because it may be a command to paste, a value or a row of a table."""


class RefusalError(Error):
    """A program was not started, for the reasons that its findings give."""

    code = "refused"

    def __init__(self, what: str, reasons: Sequence[Finding]) -> None:
        super().__init__(f"{what} was not started", "fix the problems above first")
        self.reasons = reasons


def prepare() -> None:
    """Opens /dev/null for each closed standard stream, so that no other file gets its
    descriptor. Child processes still see the stream as closed."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode, errors="replace"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def give_up_stdout() -> None:
    """Call this after a write has failed. Otherwise Python tries the write again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def console(*, stderr: bool = False) -> "Console":
    """This console never reads users' text as markup, and never wraps what goes to a pipe."""
    from rich.console import Console  # rich is slow to import, so `check` does not use it

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(
        stderr=stderr,
        markup=False,
        emoji=False,
        highlight=False,
        force_terminal=is_terminal,
        width=None if is_terminal else 100_000,
        color_system=None if os.environ.get("NO_COLOR") else "auto",
    )


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.table import Table

    grid = Table(box=None, pad_edge=False, show_header=any(headings))
    for heading in headings:
        grid.add_column(heading, overflow="fold")
    for row in rows:
        grid.add_row(*("\n".join(map(printable, cell.split("\n"))) for cell in row))
    terminal = console()
    with terminal.capture() as captured:
        terminal.print(grid)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """Gives a function that shows progress, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.text import Text

    with console(stderr=True).status("starting") as status:
        yield lambda text: status.update(Text(printable(text)))


def coloured(word: str, colour: str, stream: TextIO) -> str:
    is_plain = not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return word if is_plain else f"\x1b[{_CODES[colour]}m{word}\x1b[0m"


def say(*lines: str, stream: TextIO | None = None) -> None:
    for line in lines:
        if isinstance(line, Prose):
            indent = len(line) - len(line.lstrip(" ")) + _HANGING_INDENT
            print_wrapped(line, indent=indent, stream=stream)
        else:
            print(printable(line), file=stream)


def print_wrapped(
    text: str,
    lead: str = "",
    *,
    indent: int | None = None,
    stream: TextIO | None = None,
    max_columns: int = sys.maxsize,
) -> None:
    """Prints `lead` and `text`, wrapped on a terminal. A pipe gets one line, which grep can find.

    `lead` may contain colours. Later lines start at column `indent`, or else below `text`.
    """
    stream, text = stream or sys.stdout, printable(text)
    if not stream.isatty():
        print(lead + text, file=stream)
        return
    column = len(re.sub(_COLOUR_CODE, "", lead))
    indent = column if indent is None else indent
    width = max(min(_columns(stream), max_columns), indent + _MIN_TEXT_COLUMNS)
    lines = [lead]
    for index, piece in enumerate(_unbreakable_pieces(text)):
        if index and column + len(piece) > width:
            lines.append(" " * indent + piece.lstrip())
            column = len(lines[-1])
        else:
            lines[-1] += piece
            column += len(piece)
    print("\n".join(lines), file=stream)


def _unbreakable_pieces(text: str) -> list[str]:
    """The words of the text. Flags in a row stay together, as they are the value of a variable."""
    pieces: list[str] = []
    for word in re.findall(_WORD, text):
        if pieces and re.match(r" *--\w", word) and re.search(r"^ *--\w|=", pieces[-1]):
            pieces[-1] += word
        else:
            pieces.append(word)
    return pieces


def _columns(terminal: TextIO) -> int:
    """shutil would measure only stdout, which may be a pipe while stderr is a terminal."""
    chosen = os.environ.get("COLUMNS", "")
    if chosen.isdecimal() and int(chosen):
        return int(chosen)
    try:
        return os.get_terminal_size(terminal.fileno()).columns or 80
    except OSError:
        return 80


def paragraph(label: str, text: str | None, indent: int = 2) -> None:
    if text:
        lead = " " * indent + (f"{printable(label):<12}" if label else "")
        print_wrapped(text, lead, max_columns=_PARAGRAPH_COLUMNS)


def write_exactly(text: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(os.fsencode(text))


def as_json(document: Mapping[str, object], findings: Iterable[Finding] | None = None) -> None:
    extra = {} if findings is None else {"findings": [_as_json(finding) for finding in findings]}
    print(json.dumps({**document, **extra}, indent=2))


def _as_json(finding: Finding) -> dict[str, str | None]:
    names = ("code", "severity", "message", "setting", "origin", "remedy")
    return {name: getattr(finding, name) or None for name in names}


def print_findings(findings: Iterable[Finding], stream: TextIO | None = None) -> None:
    sys.stdout.flush()
    stream = stream or sys.stderr
    for finding in findings:
        label = coloured(finding.severity, "red" if finding.is_error else "yellow", stream)
        sender = "conda-xla: " if stream is sys.stderr else ""
        print_wrapped(finding.message, f"{sender}{label}: ", indent=_HANGING_INDENT, stream=stream)


def finish(
    call: Call,
    document: Mapping[str, object],
    lines: Sequence[str],
    findings: Sequence[Finding] = (),
) -> int:
    if call.wants_json:
        as_json(document, findings)
    else:
        say(*lines)
        print_findings(findings)
    return exit_status(call, findings)


def refuse_unknown_profile(findings: Sequence[Finding]) -> None:
    for finding in findings:
        if finding.code == "unknown-profile":
            error = Error(finding.problem, finding.remedy)
            error.code = finding.code
            raise error


def exit_status(call: Call, findings: Sequence[Finding]) -> int:
    is_strict = getattr(call.options, "strict", False)
    return int(any(finding.is_error or is_strict for finding in findings))


def fail(call: Call, error: Error | OSError) -> int:
    if isinstance(error, OSError):
        remedy = remedy_for(error, "check the path and its permissions")
        error = Error(f"{error.filename or 'cannot write'}: {error.strerror}", remedy)
    findings = [*error.reasons] if isinstance(error, RefusalError) else []
    findings.append(Finding.of(error))
    try:
        if call.wants_json:
            as_json({"error": findings[0].message}, findings)
        sys.stdout.flush()
        is_reported = call.wants_json
    except OSError:
        give_up_stdout()
        is_reported = False
    if not is_reported:
        print_findings(findings)
    return error.exit_status


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
