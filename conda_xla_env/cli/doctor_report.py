"""The doctor's results on a terminal."""

import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

from conda_xla_env.cli import output
from conda_xla_env.common.findings import printable
from conda_xla_env.diagnosis.results import ERROR, FAIL, PASS, SKIP, WARN, Observation, Result
from conda_xla_env.doctor import views
from conda_xla_env.doctor.examine import Watcher

_COLOURS = {PASS: "green", WARN: "yellow", FAIL: "red", ERROR: "red", SKIP: "dim"}
_MARGIN = 21


@contextmanager
def progress(ids: list[str]) -> Iterator[Watcher]:
    """A live line on a terminal. If the run is interrupted, what is known by then is printed."""
    finished: dict[str, str] = {}  # the status of each check
    with output.status_line() as show:

        def on_result(check_id: str, seen: Observation) -> None:
            finished[check_id] = seen.status
            waiting = [name for name in ids if name not in finished]
            tally = views.tally(finished.values())
            show(f"{len(finished)}/{len(ids)} ({tally}); next: {', '.join(waiting[:3])}")

        try:
            yield Watcher(on_result, lambda name: show(f"trying the known remedies for {name}"))
        except KeyboardInterrupt:
            known = ", ".join(f"{name} {status}" for name, status in finished.items())
            print(f"Finished so far: {known or 'nothing'}", file=sys.stderr)
            raise


def print_results(prefix: str, results: list[Result], seconds: float, *, compact: bool) -> None:
    output.say(prefix, "")
    folded = [r for r in results[2:-1] if compact and r.observed.status in (PASS, SKIP)]
    for result in results:
        if result not in folded:
            device = f" [{result.observed.device}]" if result.observed.device else ""
            _print_row(result.observed.status, result.id, result.observed.summary + device)
            for label, text in views.details(result):
                _print_wrapped(" " * _MARGIN + (f"  {label + ':':<10}" if label else ""), text)
    for status in (PASS, SKIP):
        if names := [result.id for result in folded if result.observed.status == status]:
            _print_row(status, "on each rank", ", ".join(names))
    output.say("", f"{views.tally(r.observed.status for r in results)} in {seconds:.1f} s")


def _print_row(status: str, title: str, text: str) -> None:
    word = status if status in (PASS, SKIP) else status.upper()
    lead = f"{word:<6}{title:<{_MARGIN - 6}}"
    _print_wrapped(
        lead, text, output.coloured(word, _COLOURS[status], sys.stdout) + lead[len(word) :]
    )


def _print_wrapped(lead: str, text: str, styled_lead: str | None = None) -> None:
    """A pipe gets whole lines, which grep can find."""
    lines = [printable(text)]
    if sys.stdout.isatty():
        width = max(shutil.get_terminal_size().columns - len(lead), 20)
        lines = textwrap.wrap(lines[0], width, break_long_words=False, break_on_hyphens=False)
    print((styled_lead or lead) + f"\n{' ' * len(lead)}".join(lines))
