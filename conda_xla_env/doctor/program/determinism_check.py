"""`program-determinism`: what each scatter of the program becomes on the card."""

from collections import Counter
from typing import NamedTuple

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import in_range
from conda_xla_env.diagnosis.results import (
    PASS,
    SKIP,
    WARN,
    Diagnosis,
    Observation,
    finding,
    skipped,
)
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.judge import Judge, LeftOut, left_out_notes
from conda_xla_env.doctor.runs import DETERMINISTIC, NO_ATOMICS

KINDS = ("serial", "atomic", "deterministic")  # the gravest first
MENDED_RELEASE = (
    "0.12"  # from here on, the pass that makes scatters fast and deterministic is right
)
MOST_LISTED = 20
JSON_FIELDS = ("origin", "kind", "steps")


class Scatter(NamedTuple):
    origin: str
    kind: str
    steps: int | None
    gradient_of: str

    @property
    def in_words(self) -> str:
        steps = f", {wording.counted(self.steps, 'step')}" if self.steps else ""
        role = f" (the gradient of {self.gradient_of})" if self.gradient_of else ""
        return f"{self.kind}{steps}{role}"


def program_determinism(judge: Judge) -> tuple[Observation, Diagnosis]:
    if why := judge.obstacle():
        return skipped(why), Diagnosis()
    found: list[Scatter] = []
    left_out, is_asked_for = [], False
    for computation in [c for c in judge.computations if c.compiled.has_scatter]:
        seen = judge.compiled(computation)
        if seen.status != PASS:
            left_out.append(LeftOut(computation, f"it does not compile here: {seen.summary}"))
            continue
        in_effect = judge.context_of(computation).in_effect
        is_asked_for |= in_effect.is_on(DETERMINISTIC) or in_effect.is_on(NO_ATOMICS)
        for scatter in (Scatter(*fields) for fields in seen.measured["scatters"]):
            # An operation outside jit is compiled once for all the lines that use it.
            is_shared = scatter.origin in ("", computation.compiled.origin) and computation.lines
            origins = computation.lines if is_shared else [scatter.origin]
            found += [scatter._replace(origin=origin) for origin in origins]

    by_line = {s.origin: s for s in sorted(found, key=_gravest_first, reverse=True)}
    scatters = sorted(by_line.values(), key=_gravest_first)  # the gravest scatter of each line
    serial, atomic = ([s for s in scatters if s.kind == kind] for kind in KINDS[:2])
    doubtful = serial + atomic if is_asked_for else serial
    notes = [*_table(scatters), *left_out_notes(left_out)]
    if atomic and not is_asked_for:
        notes.append(
            "An atomic scatter can give other bits in each run, if its indices repeat. To see "
            "what repeatable results would cost, add --preset deterministic."
        )
    seen = Observation(
        WARN if doubtful else SKIP if left_out else PASS,
        _summary(scatters, doubtful, len(left_out)),
        [_warning(scatter, _remedy([scatter], judge)) for scatter in doubtful],
        judge.device,
        notes=notes,
        notes_show_the_findings=True,
        measured={"scatters": [dict(zip(JSON_FIELDS, s, strict=False)) for s in scatters]},
    )
    return seen, Diagnosis(advice=_remedy(doubtful, judge))


def _summary(scatters: list[Scatter], doubtful: list[Scatter], left_out: int) -> str:
    if doubtful:
        more = len(doubtful) - 1
        return _problem(doubtful[0]) + (f"; the list below has {more} more" if more else "")
    if left_out:
        return f"{wording.counted(left_out, 'computation')} could not be compiled"
    counts = Counter(scatter.kind for scatter in scatters)
    kinds = " and ".join(f"{count} {kind}" for kind, count in counts.items())
    return f"scatters by line: {kinds}" if scatters else "the program has no scatter"


def _gravest_first(scatter: Scatter) -> tuple[int, int, str, int]:
    file, _, number = scatter.origin.rpartition(":")
    return KINDS.index(scatter.kind), -(scatter.steps or 0), file, int(number or 0)


def _table(scatters: list[Scatter]) -> list[str]:
    shown = scatters[:MOST_LISTED]
    width = max((len(wording.line(scatter.origin)) for scatter in shown), default=0)
    rows = [f"{wording.line(scatter.origin):<{width}}  {scatter.in_words}" for scatter in shown]
    more = len(scatters) - len(shown)
    return rows + ([f"and {more} more, which --json lists"] if more else [])


def _problem(scatter: Scatter) -> str:
    line = wording.line(scatter.origin)
    if scatter.kind == "atomic":
        return f"{line} uses atomic operations, although the settings ask for determinism"
    steps = f" of {wording.counted(scatter.steps, 'step')}" if scatter.steps else ""
    return f"{line} becomes a serial loop{steps}, which is slow on a GPU"


def _warning(scatter: Scatter, remedy: str) -> Finding:
    return finding(WARN, _problem(scatter), remedy=remedy)._replace(origin=scatter.origin)


def _remedy(scatters: list[Scatter], judge: Judge) -> str:
    sentences, roles = [], {scatter.gradient_of for scatter in scatters}
    if roles - {"pooling"}:
        sentences.append("If the indices at a line never repeat, pass unique_indices=True there.")
    if "indexing" in roles:
        sentences.append("For x[i], that is `x.at[i].get(unique_indices=True)`.")
    is_faulty = in_range(judge.context.facts.version("jaxlib"), f"<{MENDED_RELEASE}")
    if is_faulty and any(scatter.kind == "serial" for scatter in scatters):
        sentences.append(
            f"JAX {MENDED_RELEASE} and later make most scatters deterministic without a loop, "
            "also where indices repeat."
        )
    return " ".join(sentences)
