"""The entry point of the standalone script in a bug report."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import jax

from conda_xla_probes.reproducers.harness import Probe, Skip

RUN, FINGERPRINT = "REPRODUCER_RUN", "fingerprint: "


def run_alone(reproducer: Callable[[Probe], str], runs: list[dict[str, Any]]) -> int:
    """Starts this script again for each run, with its stderr in a file that the run can read."""
    if RUN in os.environ:
        return one_run(reproducer, runs[int(os.environ[RUN])])
    if sys.orig_argv[1:] in ([], ["-"]):
        raise SystemExit(
            "save this script to a file and run the file, because the script restarts itself"
        )
    status, fingerprints = 0, set()
    for number in range(len(runs)):
        with tempfile.TemporaryFile("a+") as log:
            command, environ = [sys.executable, *sys.orig_argv[1:]], os.environ | {RUN: str(number)}
            done = subprocess.run(
                command, env=environ, stdout=subprocess.PIPE, stderr=log, text=True
            )
            log.seek(0)
            print(log.read(), end="", file=sys.stderr)
        print(done.stdout, end="")
        status = status or done.returncode
        fingerprints.add(done.stdout.partition(FINGERPRINT)[2])
    if len(fingerprints) > 1:
        print("results differ between processes")
    return int(bool(status) or len(fingerprints) > 1)


def one_run(reproducer: Callable[[Probe], str], options: dict[str, Any]) -> int:
    probe = Probe(lambda message: None, options)
    try:
        reproducer(probe)
    except Skip as reason:
        print(f"it could not run: {reason}")
        return 1
    wrong = probe.mismatches
    print(f"jax {jax.__version__} on {probe.device}: {len(wrong)} of {probe.cases} wrong")
    for mismatch in wrong:
        after = f", first after the pass {mismatch.after_pass}" if mismatch.after_pass else ""
        print(f"{mismatch.title}: expected {mismatch.expected}, got {mismatch.got}{after}")
    if probe.fingerprint:
        print(FINGERPRINT + probe.fingerprint)
    return int(bool(wrong))
