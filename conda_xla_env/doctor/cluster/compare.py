"""Merges the results of all ranks into a report that fits on one screen."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from conda_xla_env.diagnosis.results import (
    FAIL,
    PASS,
    SKIP,
    WARN,
    Diagnosis,
    Observation,
    Result,
    finding,
    status_of,
    worst,
)
from conda_xla_env.flags import FLAG_VARIABLES
from conda_xla_env.flags.grammar import tokenize

MAX_RANGES, MAX_GROUPS, MAX_DIFFERENCES = 6, 3, 2
# Launchers give each rank its own value of these settings, so a difference is no fault.
PER_RANK = (
    "VISIBLE_DEVICES",
    "LOCAL_DEVICE_IDS",
    "PROCESS_ID",
    "PROCESS_INDEX",
    "SLICE_INDEX",
    "PARTITION_INDEX",
    "xla_dump_to",
)


def ranges(ranks: Iterable[int]) -> str:
    runs: list[list[int]] = []
    ordered = sorted(ranks)
    for rank in ordered:
        if runs and runs[-1][1] == rank - 1:
            runs[-1][1] = rank
        else:
            runs.append([rank, rank])
    text = ", ".join(str(a) if a == b else f"{a}-{b}" for a, b in runs[:MAX_RANGES])
    more = f", ... ({len(ordered)} in all)" if len(runs) > MAX_RANGES else ""
    noun = "ranks" if len(ordered) > 1 else "rank"
    return f"{noun} {text}{more}"


def roll_call(size: int, came: set[int], stayed: set[int]) -> Result:
    absent, lost = set(range(size)) - came, came - stayed
    if not absent and not lost:
        return Result("ranks", Observation(PASS, f"all {size} answered"))
    faults = [
        f"{ranges(r)} {what}"
        for r, what in ((absent, "never arrived"), (lost, "stopped answering"))
        if r
    ]
    seen = Observation(FAIL, f"{'; '.join(faults)}; {ranges(stayed)} answered")
    advice = "Read the launcher's log for those ranks, and check that they reach the coordinator."
    return Result("ranks", seen, Diagnosis(advice=advice))


def traits(description: Mapping[str, Any]) -> dict[str, str]:
    found = {
        name: value
        for name, value in description["variables"].items()
        if name not in FLAG_VARIABLES
    }
    flags: dict[str, list[str]] = defaultdict(list)
    for variable in FLAG_VARIABLES:
        for token in tokenize(description["variables"].get(variable, ""), variable):
            if token.live:
                value = "true" if token.value is None else token.value
                flags[f"--{token.name or token.raw}"].append(value)
    found |= {name: " ".join(values) for name, values in flags.items()}
    found |= description["versions"]
    found["driver"] = description["driver"] or "none"
    found["GPU"] = ", ".join(gpu["name"] for gpu in description["gpus"]) or "none"
    return {name: value for name, value in found.items() if not name.endswith(PER_RANK)}


def grouped(descriptions: Mapping[int, Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Groups the ranks that are alike, largest group first. Each group lists how it differs from
    the largest group."""
    groups: dict[tuple[tuple[str, str], ...], list[int]] = defaultdict(list)
    for rank in sorted(descriptions):
        groups[tuple(sorted(traits(descriptions[rank]).items()))].append(rank)
    ordered = [
        (dict(key), ranks) for key, ranks in sorted(groups.items(), key=lambda g: -len(g[1]))
    ]
    usual = ordered[0][0]
    return [
        {
            "ranks": ranks,
            "hosts": sorted({descriptions[rank]["host"] for rank in ranks}),
            "differences": {
                name: {"here": own.get(name), "usual": usual.get(name)}
                for name in sorted(own.keys() | usual.keys(), key=lambda n: (not _can_hang(n), n))
                if own.get(name) != usual.get(name)
            },
        }
        for own, ranks in ordered
    ]


def agreement(groups: list[dict[str, Any]]) -> Result:
    usual, *odd = groups
    odd.sort(key=lambda group: not any(map(_can_hang, group["differences"])))
    findings = []
    for group in odd[:MAX_GROUPS]:
        names = list(group["differences"])
        shown = [
            _difference(name, **group["differences"][name]) for name in names[:MAX_DIFFERENCES]
        ]
        shown += [f"{len(names) - MAX_DIFFERENCES} more"] if len(names) > MAX_DIFFERENCES else []
        hosts = group["hosts"][0] + (" and others" if group["hosts"][1:] else "")
        status = FAIL if any(map(_can_hang, names)) else WARN
        findings.append(finding(status, f"{ranges(group['ranks'])} on {hosts}: {'; '.join(shown)}"))
    if odd[MAX_GROUPS:]:
        findings.append(
            finding(WARN, f"and {len(odd) - MAX_GROUPS} more groups, which --json lists")
        )
    summary = "flags, variables, versions, driver and GPUs are the same on all ranks"
    if others := [rank for group in odd for rank in group["ranks"]]:
        verb = "differs" if len(others) == 1 else "differ"
        summary = f"{ranges(others)} {verb} from {ranges(usual['ranks'])}"
    return Result("agreement", Observation(worst(map(status_of, findings)), summary, findings))


def merged(posts: Mapping[int, list[dict[str, Any]]]) -> list[Result]:
    """One result for each check: its worst status, and the ranks that had that status."""
    by_check: dict[str, dict[int, dict[str, Any]]] = defaultdict(dict)
    for rank, results in posts.items():
        for result in results:
            by_check[result["id"]][rank] = result
    folded = []
    for name, by_rank in by_check.items():
        status = worst(result["status"] for result in by_rank.values())
        ranks = [rank for rank, result in by_rank.items() if result["status"] == status]
        first = by_rank[ranks[0]]
        is_uniform = status in (PASS, SKIP) and len(ranks) == len(by_rank)
        summary = first["summary"] if is_uniform else f"{ranges(ranks)}: {first['summary']}"
        folded.append(Result(name, Observation(status, summary, device=first["device"])))
    return folded


def _can_hang(name: str) -> bool:
    """Ranks that compile different programs wait for each other for ever."""
    return name.startswith(("--", "JAX_")) or name in ("jax", "jaxlib")


def _difference(name: str, here: str | None, usual: str | None) -> str:
    if here is None:
        return f"{name} is not set, and the others set it"
    if usual is None:
        return f"{name}={here[:40]} is set, and the others do not set it"
    return f"{name} is {here[:40] or 'empty'}, not {usual[:40] or 'empty'}"
