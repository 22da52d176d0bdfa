"""`program-compiles`: what is compiled again and again, and what becomes of the cache."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from conda_xla_env.common.findings import Finding
from conda_xla_env.diagnosis.message_search import find_messages
from conda_xla_env.diagnosis.results import (
    WARN,
    Diagnosis,
    Observation,
    finding,
    from_findings,
    skipped,
)
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.cache_report import cache_report
from conda_xla_env.doctor.program.judge import Judge
from conda_xla_env.doctor.program.recording import Recording
from conda_xla_env.doctor.program.repetitions import Repetition, is_caused_by_a_library
from conda_xla_probes.program import events

GUIDE = "https://docs.jax.dev/en/latest/jit-compilation.html"
MOST_WARNINGS = 12
CALLS_OF_A_LOOP = 1000  # of one operation from one line; a model has fewer layers than this
Compilations = list[events.Compilation]
# For each kind of change: how to say it of an argument, and the remedy.
KINDS = {
    events.NEW_FUNCTION: (
        "each call has a new function object",
        "Create the function once, outside the loop, and pass what changes as an argument. A "
        "lambda, a nested function or a functools.partial is a new object each time. A call of "
        "lax.scan, while_loop or the like can also go inside a jitted function that is created "
        "once.",
    ),
    events.CLEARED_CACHES: (
        "{} calls jax.clear_caches(), which drops every compiled function",
        "Remove that call, or make it less often. To drop only one function, call its "
        "clear_cache().",
    ),
    events.SHAPE: (
        "the shape of {}",
        "Pad the arrays to one size or to a few fixed sizes, and mask the padding.",
    ),
    events.TYPE: ("the type of {}", "Convert the argument to one type before the call."),
    events.WEAK_TYPE: (
        "the weak type of {}",
        "A Python number is weakly typed and most arrays are not, so always pass the argument with "
        "its type, as in jnp.float32(x).",
    ),
    events.STATIC_VALUE: (
        "the value of the static argument {}",
        "Pass the value as an array, and not as a static argument. If it decides a shape or "
        "a loop's length, round it up to a few fixed values.",
    ),
    events.STATIC_OBJECT: (
        "the static argument {}, which is a new object each time",
        "JAX compares that static argument by its identity. Create it once, or give its class "
        "__eq__ and __hash__, as a frozen dataclass has them.",
    ),
    events.STRUCTURE: (
        "the tree structure of {}",
        "Keep the keys, the lengths and the static fields of the tree the same in every call. Put "
        "a list that grows into an array of a fixed size.",
    ),
    events.SHARDING: (
        "the sharding of {}",
        "Put the argument on the same devices with the same sharding before each call, with "
        "jax.device_put.",
    ),
}
OF_NO_ARGUMENT = (events.NEW_FUNCTION, events.CLEARED_CACHES)  # these come first in KINDS
OF_A_SLOW_COMPILATION = ("slow-folding", "slow-compilation")  # the ids of XLA's own warnings
UNSEEN_CAUSE = (
    "Look for a function that is created in the loop, or for a shape, an option or a mesh that "
    "changes between the calls. JAX_EXPLAIN_CACHE_MISSES=true makes JAX log its reason."
)
IN_A_LIBRARY = (
    "Create the functions and objects that you give the library once, outside the loop. If the "
    "library makes the new object itself, call it fewer times, or inside one jitted function."
)
OUTSIDE_JIT = (
    "Outside jit, JAX compiles each operation for each new shape. Do this work with NumPy, or pad "
    "the arrays to a few fixed sizes."
)


def program_compiles(judge: Judge) -> tuple[Observation, Diagnosis]:
    recording = judge.recording
    repetitions = [*recording.repetitions.values()]
    if not repetitions:
        return skipped("no computation was seen; see program-run"), Diagnosis()
    faults = _grouped(one for one in repetitions if one.is_fault)
    findings, notes = cache_report(recording, judge.context)
    findings = [*map(_warning, faults[:MOST_WARNINGS]), *findings]
    if len(faults) > MOST_WARNINGS:
        notes.append(f"{len(faults) - MOST_WARNINGS} more were compiled again and again.")
    functions = (r for r in repetitions if not r.is_fault and not r.compilations[0].is_operation)
    notes += [
        f"{_repeated(group)}, which is too few for a warning: {_what_changes(group)}."
        for group in _grouped(r for r in functions if len(r.compilations) > 1)[: wording.MOST_NAMED]
    ]
    notes += _loops_outside_jit(recording)
    everything = [one for repetition in repetitions for one in repetition.compilations]
    summary = (
        f"nothing was compiled again and again; {wording.counted(len(everything), 'compilation')} "
        f"took {_seconds(everything)}"
    )
    logged = (seen.issue for seen in find_messages([recording.log]))
    notes += [f"{i.summary}. {i.remedy}" for i in logged if i and i.id in OF_A_SLOW_COMPILATION]
    if recording.stop:
        notes.append("The program did not run to its end, so later compilations were not seen.")
    return replace(from_findings(findings, summary), notes=notes), Diagnosis()


def _loops_outside_jit(recording: Recording) -> list[str]:
    """This is only a note, because the arrays may be so large that Python's share is small."""
    calls: Counter[str] = Counter()
    for computation in recording.computations.values():
        if computation.compiled.is_operation:
            calls.update({at: n for at, n in computation.lines.items() if n >= CALLS_OF_A_LOOP})
    lines = wording.listed(wording.line(line) for line, _ in calls.most_common())
    note = (
        f"A loop ran {calls.total():,} single operations outside jit, at {lines}. On small arrays, "
        "the call of each takes longer than its work. Put the loop's body under jax.jit, replace "
        "the loop with jax.vmap or lax.scan, or use NumPy there."
    )
    return [note] if calls else []


def _grouped(repetitions: Iterable[Repetition]) -> list[Compilations]:
    """One group for each function, and one for the operations of a line, the slowest first."""
    groups: dict[tuple[str, ...], Compilations] = {}
    for repetition in repetitions:
        first = repetition.compilations[0]
        key = (first.origin,) if first.is_operation else (first.origin, first.name, first.source)
        groups.setdefault(key, []).extend(repetition.compilations)
    return sorted(groups.values(), key=lambda group: -sum(one.seconds for one in group))


def _warning(group: Compilations) -> Finding:
    kinds = _usual_kinds(group)
    remedy = " ".join(KINDS[kind][1] for kind in kinds) or UNSEEN_CAUSE
    if group[0].is_operation and kinds and kinds[0] not in OF_NO_ARGUMENT:
        remedy = OUTSIDE_JIT
    elif is_caused_by_a_library(group[-1]):
        remedy = IN_A_LIBRARY
    if line := group[0].library_line:
        remedy += (
            f" The call of JAX is in a library, at {wording.line(line)}, so another release of "
            "that library may differ."
        )
    problem = f"{_repeated(group)}: {_what_changes(group)}"
    return finding(WARN, problem, remedy=remedy, link=GUIDE)._replace(origin=group[0].origin)


def _repeated(group: Compilations) -> str:
    first, how_often = group[0], f"compiled {len(group):,} times in {_seconds(group)}"
    where = wording.line(first.origin)
    if first.is_operation:
        names = wording.listed(one.name for one in group)
        return f"operations outside jit at {where} ({names}) were {how_often}"
    is_elsewhere = first.source not in ("", first.origin) and "/jax/_src/" not in first.source
    source = f" (from {wording.line(first.source)})" if is_elsewhere else ""
    return f"{first.name}{source} at {where} was {how_often}"


def _seconds(compilations: Compilations) -> str:
    return f"{sum(one.seconds for one in compilations):.1f} s"


def _usual_kinds(group: Compilations) -> list[str]:
    """A change that happened once, such as a weak type in the first call, is not the cause."""
    counts = Counter(kind for one in group for kind in {change.kind for change in one.changes})
    most = max(counts.values(), default=0)
    return [kind for kind in KINDS if counts[kind] > most / 3]


def _what_changes(group: Compilations) -> str:
    kinds, parts = _usual_kinds(group), []
    if group[0].is_operation and events.SHAPE in kinds:
        kinds = [events.SHAPE]
    for kind in (kind for kind in kinds if kind not in OF_NO_ARGUMENT):
        changes = [change for one in group for change in one.changes if change.kind == kind]
        arguments = [name for name, _ in Counter(c.argument for c in changes).most_common()]
        own = [change for change in changes if change.argument == arguments[0]]
        shown = [*dict.fromkeys([own[0].before, *(change.after for change in own)])]
        part = KINDS[kind][0].format(
            "an operand"
            if group[0].is_operation and kind == events.SHAPE
            else wording.listed(arguments)
        )
        if len(shown) > 1:
            of = f"{arguments[0]}: " if len(arguments) > 1 and not group[0].is_operation else ""
            part += f" ({of}{', then '.join(shown[:3])}{', and so on' * (len(shown) > 3)})"
        parts.append(part)
    sentences = [KINDS[events.NEW_FUNCTION][0]] if events.NEW_FUNCTION in kinds else []
    if events.CLEARED_CACHES in kinds:
        lines = (
            c.argument for one in group for c in one.changes if c.kind == events.CLEARED_CACHES
        )
        sentences.append(KINDS[events.CLEARED_CACHES][0].format(wording.line(next(lines))))
    sentences += [f"the calls differ in {' and in '.join(parts)}"] if parts else []
    return ", and ".join(sentences) or "what changes between the calls was not seen"
