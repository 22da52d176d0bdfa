"""`./dev sweep [RELEASE...]`: the checks that need no card, on each release with a CUDA plugin.

A run over all of them writes the table in docs/determinism.md. It exits 1 where the deterministic
preset does not pass, or where known-issues disagrees with what the compiler did, or where
the checks of a user's program miss what gpu-passes has found.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from conda_xla_env.diagnosis.results import FAIL, PASS, SKIP, WARN, Observation
from conda_xla_env.doctor.examine import Watcher, examine
from conda_xla_env.effective.context import Context
from conda_xla_env.effective.policy import EffectivePolicy
from conda_xla_env.environment.cards import DEFAULT_CARD, cards
from conda_xla_env.exporter import markdown
from conda_xla_env.flags.catalog import catalog
from conda_xla_env.policy.assignment import as_policy

ROOT = Path(__file__).resolve().parents[1]
CHECKS = ["gpu-passes", "gpu-compile", "gpu-graphs"]
PROGRAM_CHECKS = ["program-memory", "program-results", "program-determinism"]
PROGRAM = ROOT / "tests/programs/routing.py"
BARE, SWITCH = "--xla_gpu_deterministic_ops=true", "xla_gpu_enable_scatter_determinism_expander"
REPORTED = ("zeros", "columns", "spill")  # the ids of the reported cases start with these


def run(
    prefix: str, ids: list[str], flags: str, presets: Sequence[str] = ()
) -> dict[str, Observation]:
    environ = {**os.environ, "XLA_FLAGS": flags}
    effective = EffectivePolicy(
        prefix, environ, extra=as_policy([], presets), card=cards()[DEFAULT_CARD]
    )
    results = examine(Context.of(effective), ids, Watcher(), remedies=False)
    for name, seen, _ in results:
        if seen.status != PASS:
            print(f"    {flags or 'preset'}: {name} {seen.status}: {seen.summary}")
    return {name: seen for name, seen, _ in results}


def faults_under(prefix: str, flags: str, complaints: list[str]) -> str:
    known, passes = run(prefix, ["known-issues", "gpu-passes"], flags).values()
    if passes.status == SKIP:
        return "needs a card"
    wrong = [found.case_id for found in passes.findings if found.expected != "that it compiles"]
    if bool(wrong) != (known.status == FAIL):
        complaints.append(f"known-issues is wrong under {flags}")
    faults = [name for name in REPORTED if any(w.startswith(name) for w in wrong)]
    if wrong and not faults:
        faults.append("others")
    if len(wrong) < len(passes.findings):
        faults.append("some do not compile")
    passes_at_fault = {found.after_pass for found in passes.findings} - {""}
    refusals = {found.got for found in passes.findings if found.case_id not in wrong}
    print(f"    {len(wrong)} of {passes.cases} wrong", *passes_at_fault, *refusals, sep="; ")
    return ", ".join(faults) or ("right" if passes.status == PASS else passes.status)


def program_checks(prefix: str, bare: str, complaints: list[str]) -> str:
    """Examines a program that has the zeros and the spill. `bare` is what gpu-passes found."""

    def examine_program(*options: str, flags: str = "") -> dict[str, Any]:
        command = [
            sys.executable,
            "-m",
            "conda_xla_env",
            "doctor",
            "--json",
            "-p",
            prefix,
            *options,
        ]
        done = subprocess.run(
            [*command, *PROGRAM_CHECKS, "--", "python", PROGRAM],
            env={**os.environ, "XLA_FLAGS": flags},
            capture_output=True,
        )
        checks = {check["id"]: check for check in json.loads(done.stdout)["checks"]}
        for name, check in checks.items():
            if check["status"] not in (PASS, WARN if options else FAIL):
                print(f"    {name} {check['status']}: {check['summary']}", *check["notes"][-2:])
        return checks

    lines = PROGRAM.read_text().splitlines()
    origins = [p["origin"] for p in examine_program(flags=BARE)["program-results"]["problems"]]
    found = [lines[int(origin.rpartition(":")[2]) - 1].rpartition("# ")[2] for origin in origins]
    if set(found) != {fault for fault in ("zeros", "spill") if fault in bare}:
        complaints.append(f"program-results finds {found}")
    checks = examine_program("--preset=deterministic", "--card=h100:8")
    statuses = {check["status"] for check in checks.values()}
    if statuses - {PASS, WARN, SKIP} or (SKIP in statuses) != (bare == "needs a card"):
        complaints.append("the program's checks do not pass under the preset")
    if SKIP in statuses:
        return "needs a card"
    loops = "has serial loops" if checks["program-determinism"]["status"] == WARN else "has no loop"
    return f"{', '.join(found) or 'right'}; the preset {loops}"


def row_for(release: str, prefix: str, complaints: list[str]) -> list[str]:
    bare = faults_under(prefix, BARE, complaints)
    switch = (catalog("jaxlib").release(release) or {}).get(SWITCH)
    is_off = switch is not None and switch.default == "false"
    switched_on = faults_under(prefix, f"{BARE} --{SWITCH}=true", complaints) if is_off else bare
    results = run(prefix, CHECKS, "", ["deterministic"])
    skipped = [name for name, result in results.items() if result.status == SKIP]
    preset = (
        "needs a card" if skipped == CHECKS else "passes" + "".join(f"; {n} skips" for n in skipped)
    )
    if any(result.status not in (PASS, SKIP) for result in results.values()):
        complaints.append("the preset does not pass")
        preset = "FAILS"
    return [
        bare,
        "the same" if switched_on == bare else switched_on,
        preset,
        program_checks(prefix, bare, complaints),
    ]


def main() -> None:
    rows, complaints = {}, []
    for release in sys.argv[1:] or catalog("jaxlib").releases:
        prefix = tempfile.mkdtemp(dir=ROOT / ".dev")
        try:
            command = ["bash", str(ROOT / "tools/cuda_venv.sh"), prefix, release, "--no-cache"]
            done = subprocess.run(command, capture_output=True, text=True)
            if "No solution found" in done.stderr:
                print(f"{release}: it has no CUDA plugin yet, so the table leaves it out")
                continue
            if done.returncode:
                sys.exit(done.stderr)
            own: list[str] = []
            rows[release] = row_for(release, prefix, own)
            print(f"{release}: {' | '.join(rows[release])}", flush=True)
            complaints += [f"{release}: {complaint}" for complaint in own]
        finally:
            shutil.rmtree(prefix)
    table = []
    for row, alike in groupby(rows, rows.__getitem__):
        releases = list(alike)
        table.append([" to ".join(dict.fromkeys((releases[0], releases[-1]))), *row])
    if not sys.argv[1:]:
        headings = [
            "jaxlib",
            "Under the bare flag",
            "With the pass switched on",
            "The preset",
            "A sample program",
        ]
        markdown.update(
            str(ROOT / "docs/determinism.md"), markdown.table(headings, table), write=True
        )
    sys.exit("\n".join(complaints) or 0)


if __name__ == "__main__":
    main()
