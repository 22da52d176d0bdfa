"""Results go to stdout, as text or as one JSON document. Remarks go to stderr."""

import io
import json
import os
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


class RefusalError(Error):
    """A program was not started, for the reasons that its findings give."""

    code = "refused"

    def __init__(self, what: str, reasons: Sequence[Finding]) -> None:
        super().__init__(f"{what} was not started", "mend the problems above first")
        self.reasons = reasons


def prepare() -> None:
    """A closed stream becomes /dev/null, lest a file take its number. Children see it closed."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode, errors="replace"))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def give_up_stdout() -> None:
    """After a write has failed, or else Python would try it again on its way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def console(*, stderr: bool = False) -> "Console":
    """Never reads users' text as markup, and never wraps what goes to a pipe."""
    from rich.console import Console  # slow to import, so `check` does without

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


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def paragraph(label: str, text: str | None, indent: int = 2) -> None:
    import shutil
    import textwrap

    lead = " " * indent + (f"{label:<12}" if label else "")
    wrapper = textwrap.TextWrapper(
        min(shutil.get_terminal_size().columns, 100),
        lead,
        " " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
    # A pipe gets whole lines, which grep can find.
    say(*(wrapper.wrap(text or "") if sys.stdout.isatty() or not text else [lead + text]))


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
        print(f"{sender}{label}: {printable(finding.message)}", file=stream)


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
        is_told = call.wants_json
    except OSError:
        give_up_stdout()
        is_told = False
    if not is_told:
        print_findings(findings)
    return error.exit_status


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
