"""Child processes that cannot outlive their caller's interest in them."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

PROBES = os.path.join(os.path.dirname(__file__), "probes")


@contextmanager
def supervised(
    command: Sequence[str], environ: Mapping[str, str], **streams: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs the command in a process group of its own, and ends the whole group on the way out."""
    streams.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen(command, env=environ, start_new_session=True, **streams) as process:
        try:
            yield process
        finally:
            end_group(process)


def end_group(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-status).name}"
    return f"was killed by signal {-status}"


def last_line(output: bytes) -> str:
    lines = output.decode(errors="replace").strip().splitlines()
    return lines[-1][:400] if lines else "no output"
