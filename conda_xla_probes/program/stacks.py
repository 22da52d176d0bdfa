"""Lets the doctor ask a watched process where it is, even while that process hangs in C++."""

import faulthandler
import fcntl
import os
from contextlib import suppress

from conda_xla_probes.program import events

# A program may close our descriptor, and a low number would then be given to one of its files.
LEAST_DESCRIPTOR = 200


def answer_with_the_stack(folder: str) -> None:
    def register() -> None:
        with suppress(OSError), open(f"{folder}/{events.STACK_FILE}{os.getpid()}", "ab") as file:
            descriptor = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, LEAST_DESCRIPTOR)
            faulthandler.register(events.ASK_FOR_THE_STACK, descriptor)

    register()
    os.register_at_fork(after_in_child=register)
