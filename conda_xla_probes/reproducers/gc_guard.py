"""A real cycle of arrays is allowed, logged or fatal, as the policy says."""

import contextlib
import gc
import io

import jax
import numpy as np

from conda_xla_probes.cases.labels import Label
from conda_xla_probes.reproducers.harness import CONFIGURED, Probe

OPTION = "jax_array_garbage_collection_guard"
REPORT = "was deleted by the Python garbage collector"


def run(probe: Probe) -> str:
    wanted = probe.options["level"]
    gc.collect()  # collect older garbage first, so that the guard sees only the cycle below
    jax.config.update(OPTION, CONFIGURED[OPTION] or "allow")
    if wanted == "fatal":
        probe.if_it_dies("pass", "a cycle of arrays aborts the process, as gc_guard says", REPORT)
    with contextlib.redirect_stderr(io.StringIO()) as log:
        one, other = jax.device_put(np.zeros(2)), jax.device_put(np.zeros(3))
        one.partner, other.partner = other, one
        del one, other
        gc.collect()
    effects = {"allow": "allowed", "log": "logged", "fatal": "fatal"}
    got = "log" if REPORT in log.getvalue() else "allow"
    probe.expect(Label("cycle", "a cycle of arrays"), got == wanted, effects[wanted], effects[got])
    return f"a cycle of arrays is {effects[got]}, as gc_guard says"
