"""Running child processes so that they and their own children end when the caller is done."""

import math
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

PROBES = __file__.rsplit("/", 3)[0] + "/conda_xla_probes"


def probe_command(python: str, module: str, *options: str) -> list[str]:
    """The command that runs a module of conda_xla_probes in any Python, with its `options`."""
    return [python, *options, f"{PROBES}/start.py", module]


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


def interrupt_on_termination() -> None:
    """Makes a kill or a closed terminal raise KeyboardInterrupt, so that the children end too."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup stays in force
            signal.signal(number, signal.default_int_handler)


def output_of(
    process: "subprocess.Popen[bytes]",
    pipe: IO[bytes],
    seconds: float | None,
    is_unwanted: Callable[[], bool] = lambda: False,
) -> Iterator[bytes]:
    """Yields the output until the process ends, even if a child of the process keeps the pipe open.
    Raises TimeoutError when the time is over, or when `is_unwanted` returns True."""
    deadline = time.monotonic() + (seconds or math.inf)
    while time.monotonic() < deadline and not is_unwanted():
        # Poll before reading, so that the last output of a process that has ended is still read.
        has_ended = process.poll() is not None
        if has_ended:
            end_group(process)
            deadline = math.inf
        if select.select([pipe], [], [], 0.1)[0] and (data := os.read(pipe.fileno(), 2**16)):
            yield data
        elif has_ended:
            return
        else:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.01)
    raise TimeoutError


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


def answer_of(*command: str) -> str:
    """What a quick tool prints, as for --version. It is empty if the tool does not run."""
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, capture_output=True, timeout=10, stdin=subprocess.DEVNULL)
        return done.stdout.decode(errors="replace")
    return ""
