"""Imports each module that the doctor names, and starts no backend of its own."""

import importlib
import sys
import traceback

from doctor_link import DoctorLink
from messages import ImportReply


def main() -> None:
    link = DoctorLink()
    del sys.path[0]  # a library must not find our scripts under the names that it imports
    del sys.modules["messages"]
    while True:
        try:
            importlib.import_module(link.receive()["module"])
            link.send(ImportReply())
        except BaseException as error:  # some call sys.exit
            raised = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
            link.send(ImportReply(raised, traceback.format_exc()))


if __name__ == "__main__":
    main()
