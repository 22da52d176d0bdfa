"""Starts JAX once, then runs each reproducer that the doctor asks for."""

import faulthandler
import gc
import importlib
import traceback
from typing import Any

from conda_xla_probes.transport.doctor_link import DoctorLink
from conda_xla_probes.transport.messages import Finished, Started


def reproduce(link: DoctorLink, module: str, options: dict[str, Any]) -> Finished:
    from conda_xla_probes.reproducers.harness import Probe, Skip

    probe = Probe(link.send, options)
    summary = skipped = raised = ""
    try:
        summary = importlib.import_module(f"conda_xla_probes.reproducers.{module}").run(probe)
    except Skip as reason:
        skipped = str(reason)
    except Exception as error:
        traceback.print_exc()
        raised = f"{type(error).__name__}: {error}"
    return Finished(
        probe.mismatches,
        summary,
        skipped,
        raised,
        probe.cases,
        probe.device,
        probe.fingerprint,
        probe.passed_cases,
        probe.measured,
    )


def main() -> None:
    link = DoctorLink()
    request = link.receive()
    faulthandler.enable()  # the frames of a crash point to its cause
    # Importing JAX makes no garbage, but the collector would take a fifth of the import's time.
    gc.disable()
    try:
        if "cluster" in request["options"]:
            from conda_xla_probes.reproducers.cross_process import join

            join(request["options"]["cluster"])
        from conda_xla_probes.reproducers import harness

        link.send(Started(harness.device_name()))
    except Exception as error:
        traceback.print_exc()
        link.send(Finished([], raised=f"{type(error).__name__}: {error}"))
        return
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()
    while True:
        link.send(reproduce(link, request["module"], request["options"]))
        request = link.receive()
