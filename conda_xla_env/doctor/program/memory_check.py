"""`program-memory`: the least that the program needs on one card, against the pool of that card.

The compiler's figures leave out some memory, so the check never says that a program fits.
"""

from typing import Any, NamedTuple

from conda_xla_env.diagnosis.results import (
    FAIL,
    PASS,
    SKIP,
    Cure,
    Diagnosis,
    Observation,
    finding,
    skipped,
)
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.judge import Judge, LeftOut, left_out_notes, pool_bytes
from conda_xla_env.doctor.program.recording import Computation
from conda_xla_env.doctor.remedies import obstacle_to
from conda_xla_env.environment.cards import cards
from conda_xla_env.flags import variable_key
from conda_xla_env.lint.jax_variables import FRACTION, OLD_FRACTION

# A computation is small if its arguments and results, and all its values together, are below these.
SMALL_BYTES, SMALL_TOTAL_BYTES = 16 * 2**20, 64 * 2**20
LARGEST_FRACTION = "0.95"  # CUDA itself and its libraries need memory outside the pool
BAR_WIDTH, MOST_LINES, SMALLEST_SHARE = 16, 4, 0.02
NOT_COUNTED = "Not counted: cuDNN's workspace, NCCL's buffers, autotuning and fragmentation."


class Need(NamedTuple):
    computation: Computation
    memory: list[Any] | None  # the fields of the probes' Memory, if it was compiled

    @property
    def own_bytes(self) -> int:
        return sum(self.memory[:4]) if self.memory else self.computation.least_bytes

    @property
    def peak_bytes(self) -> int:
        return self.own_bytes + self.computation.other_bytes


def program_memory(judge: Judge) -> tuple[Observation, Diagnosis]:
    if why := judge.obstacle():
        return skipped(why), Diagnosis()
    needs, left_out = _needs(judge)
    peak = max(needs, key=lambda need: need.peak_bytes / judge.pool_of(need.computation))
    pool, card = judge.pool_of(peak.computation), judge.context.card
    on_each = " on each card" if peak.computation.compiled.devices > 1 else ""
    call, title = peak.computation.fullest_call, peak.computation.title
    origin = call.origin if call else peak.computation.compiled.origin
    if peak.computation.compiled.is_operation:  # its name alone is in no file of the user's
        title = f"{title} at {wording.line(origin)}"
    summary = (
        f"{title} needs at least {wording.size(peak.peak_bytes)}{on_each}, and "
        f"the pool of one {card.title} is {wording.size(pool)}"
    )
    measured = {
        "peak_bytes": peak.peak_bytes,
        "pool_bytes": pool,
        "bytes": {need.computation.compiled.id: need.own_bytes for need in needs},
    }
    notes = [*_bars(peak), *left_out_notes(left_out)]
    if peak.peak_bytes <= pool:
        if left_out:  # what was left out may be the peak
            missing = wording.counted(len(left_out), "computation")
            summary = f"{missing} could not be compiled; of the others, {summary}"
        status = SKIP if left_out else PASS
        seen = Observation(
            status, summary, (), judge.device, notes=[*notes, NOT_COUNTED], measured=measured
        )
        return seen, Diagnosis()

    too_large = [n for n in needs if n.peak_bytes > judge.pool_of(n.computation)]
    if others := [n.computation.title for n in too_large if n is not peak and n.own_bytes > pool]:
        notes.append(f"The pool is also too small for {wording.listed(others)}.")
    found = finding(FAIL, summary)._replace(origin=_largest_line(peak) or origin)
    notes += _what_would_help(peak, judge)
    seen = Observation(
        FAIL,
        summary,
        [found],
        judge.device,
        notes=notes,
        notes_show_the_findings=True,
        measured=measured,
    )
    return seen, Diagnosis(cure=_larger_fraction(too_large, summary, judge))


def _needs(judge: Judge) -> tuple[list[Need], list[LeftOut]]:
    """Compiling is the cost, so a small computation counts with its arguments and results alone."""
    needs, left_out = [], []
    largest = max(judge.computations, key=lambda c: c.compiled.total_bytes or 0)
    for computation in judge.computations:
        total, memory = computation.compiled.total_bytes, None
        is_small = (
            total is not None
            and total < SMALL_TOTAL_BYTES
            and computation.least_bytes < SMALL_BYTES
            and not (computation is largest and computation.compiled.is_saved)
        )
        if not is_small and (seen := judge.compiled(computation)).status == PASS:
            memory = seen.measured["memory"]
        elif not is_small:
            left_out.append(LeftOut(computation, f"it does not compile here: {seen.summary}"))
        needs.append(Need(computation, memory))
    return needs, left_out


def _largest_line(need: Need) -> str:
    return str(need.memory[4][0][0]) if need.memory and need.memory[4] else ""


def _bars(need: Need) -> list[str]:
    other = need.computation.other_bytes
    rows = [("arguments and results", need.own_bytes + min(other, 0), "")]
    if need.memory:
        arguments, constants, _, _, shares = need.memory
        rows = [
            (
                wording.line(origin) if origin else "no single line",
                size,
                shape + (f" and {buffers - 1} more" if buffers > 1 else ""),
            )
            for origin, size, buffers, shape in shares[:MOST_LINES]
            if size >= SMALLEST_SHARE * need.peak_bytes
        ]
        rest = need.own_bytes - arguments - constants - sum(size for _, size, _ in rows)
        rows += [("other lines", rest, ""), ("constants", constants, "")]
        rows.append(("arguments", arguments + min(other, 0), ""))
    rows.append(("other arrays", other, "the program holds them during the call"))
    rows = [row for row in rows if row[1] > SMALLEST_SHARE / 2 * need.peak_bytes]
    if not rows:
        return []
    width, largest = max(len(row[0]) for row in rows), max(row[1] for row in rows)
    return [
        f"{label:<{width}}  {'█' * max(round(BAR_WIDTH * size / largest), 1):<{BAR_WIDTH}}  "
        f"{wording.size(size):>9}  {shape}".rstrip()
        for label, size, shape in rows
    ]


def _what_would_help(need: Need, judge: Judge) -> list[str]:
    notes, computation = [], need.computation
    donatable = sum(computation.donatable.values())
    if donatable >= SMALLEST_SHARE * need.peak_bytes:
        names = wording.listed(
            sorted(computation.donatable, key=lambda n: -computation.donatable[n])
        )
        notes.append(
            f"If the program does not use {names} after the call, donate_argnames in jax.jit "
            f"may save up to {wording.size(donatable)}."
        )
    environ = judge.context_of(computation).environ
    larger = [c for c in cards().values() if pool_bytes(environ, c.memory_bytes) >= need.peak_bytes]
    if card := min(larger, key=lambda card: card.memory_bytes, default=None):
        its_pool = wording.size(pool_bytes(environ, card.memory_bytes))
        notes.append(
            f"The smallest listed card with that much is {card.id} (a pool of {its_pool})."
        )
    else:
        notes.append("No listed card has a pool of that size.")
    return notes


def _larger_fraction(too_large: list[Need], summary: str, judge: Judge) -> Cure | None:
    """Each computation is compiled again, because XLA uses more memory when it has more."""
    pool = int(judge.context.card.memory_bytes * float(LARGEST_FRACTION))
    for need in too_large:
        computation = need.computation
        if need.peak_bytes > pool or judge.pool_of(computation) >= pool:
            return None
        if need.memory:
            seen = judge.compiled(computation, pool)
            if seen.status != PASS or Need(computation, seen.measured["memory"]).peak_bytes > pool:
                return None
    context = judge.context_of(too_large[0].computation)
    name = FRACTION if FRACTION in context.environ else OLD_FRACTION  # every release reads the old
    settings = {variable_key(name): LARGEST_FRACTION}
    obstacle = obstacle_to(context, settings)
    if name in judge.changed_by_program(too_large[0].computation):
        obstacle = f"your program sets {name} itself, so change it there"
    return Cure(settings, summary, "", [], obstacle, when={"gpu": "true"})
