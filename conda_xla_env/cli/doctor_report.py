"""The doctor's results on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from conda_xla_env.cli import output
from conda_xla_env.diagnosis.results import ERROR, FAIL, PASS, SKIP, WARN, Observation, Result
from conda_xla_env.doctor import views
from conda_xla_env.doctor.examine import Watcher

_COLOURS = {PASS: "green", WARN: "yellow", FAIL: "red", ERROR: "red", SKIP: "dim"}
_MARGIN = 21


@contextmanager
def progress(ids: list[str]) -> Iterator[Watcher]:
    """Shows progress on a terminal. After an interrupt, it prints the results so far."""
    finished: dict[str, str] = {}  # the status of each check
    with output.status_line() as show:

        def on_result(check_id: str, seen: Observation) -> None:
            finished[check_id] = seen.status
            waiting = [name for name in ids if name not in finished]
            tally = views.tally(finished.values())
            show(f"{len(finished)}/{len(ids)} ({tally}); next: {', '.join(waiting[:3])}")

        try:
            yield Watcher(on_result, show)
        except KeyboardInterrupt:
            known = ", ".join(f"{name} {status}" for name, status in finished.items())
            print(f"Finished so far: {known or 'nothing'}", file=sys.stderr)
            raise


def print_results(
    title: str, results: list[Result], seconds: float, *, compact: bool = False, card: str = ""
) -> None:
    """`compact` folds the calm rows of a job's ranks. With a `card`, the CPU's rows are folded."""
    output.say(title, "")
    margin = max([_MARGIN, *(len(result.id) + 8 for result in results)])
    folded = [r for r in results[2:-1] if compact and r.observed.status in (PASS, SKIP)]
    on_the_cpu = [r for r in results if card and _passed_on_the_cpu(r)]
    first_with: dict[tuple[tuple[str, str], ...], str] = {}
    for result in results:
        if result in on_the_cpu[:1]:
            names = ", ".join(result.id for result in on_the_cpu)
            _print_row(PASS, "on the CPU", f"{names}; these say nothing about the {card}", margin)
        elif result not in folded + on_the_cpu:
            device = f" [{result.observed.device}]" if result.observed.device else ""
            _print_row(result.observed.status, result.id, result.observed.summary + device, margin)
            details = (*views.details(result),)
            # One fault, such as a JAX that cannot compute, gives many checks the same causes.
            if result.diagnosed.causes and first_with.setdefault(details, result.id) != result.id:
                details = (("cause", f"The same as for {first_with[details]}."),)
            for label, text in details:
                lead = " " * margin + (f"  {label + ':':<10}" if label else "")
                output.print_wrapped(text, lead)
    for status in (PASS, SKIP):
        if ids := [result.id for result in folded if result.observed.status == status]:
            _print_row(status, "on each rank", ", ".join(ids), margin)
    output.say("", f"{views.tally(r.observed.status for r in results)} in {seconds:.1f} s")


def _passed_on_the_cpu(result: Result) -> bool:
    seen = result.observed
    return seen.status == PASS and (seen.device or "").startswith("cpu") and not seen.notes


def _print_row(status: str, title: str, text: str, margin: int) -> None:
    word = status if status in (PASS, SKIP) else status.upper()
    lead = f"{word:<6}{title:<{margin - 6}}"
    coloured_lead = output.coloured(word, _COLOURS[status], sys.stdout) + lead[len(word) :]
    output.print_wrapped(text, coloured_lead)
