"""Leads the process group of a wrapped program, and ends it if the wrapper dies.

It runs as a script. It writes the number of each signal that the group gets, as one byte.
The wrapper writes the program's process id, and a line break when the program has ended. The answer
to that line break is a zero byte, which comes after the numbers of all earlier signals.
"""

import os
import signal
from contextlib import suppress

RELAYED = ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2", "TSTP", "TTIN", "TTOU")

if __name__ == "__main__":
    os.setpgid(0, 0)
    for name in RELAYED:
        signal.signal(getattr(signal, f"SIG{name}"), lambda *_: None)
    os.set_blocking(1, False)
    signal.set_wakeup_fd(1, warn_on_full_buffer=False)
    os.write(1, b"\0")
    with open(0, "rb") as from_wrapper:
        program = from_wrapper.readline()
        with suppress(OSError):  # the wrapper may have died
            os.write(1, b"\0")
        from_wrapper.read()  # this returns only when the wrapper has ended
    try:
        os.killpg(int(program), signal.SIGKILL)  # the program may have made a group of its own
    finally:
        os.killpg(0, signal.SIGKILL)
