"""Imports each module that the doctor names, and starts no backend of its own."""

import importlib
import traceback

from conda_xla_probes.transport.doctor_link import DoctorLink
from conda_xla_probes.transport.messages import ImportReply


def main() -> None:
    link = DoctorLink()
    while True:
        try:
            importlib.import_module(link.receive()["module"])
            link.send(ImportReply())
        except BaseException as error:  # some modules call sys.exit
            raised = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
            link.send(ImportReply(raised, traceback.format_exc()))
