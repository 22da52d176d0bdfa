"""The doctor's end of a probe's lifeline."""

import json
import os
import select
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

from conda_xla_env import processes

LOG_TAIL_BYTES = 16 * 1024


class SilenceError(Exception):
    """The probe died or hung. The message says which."""

    def __init__(self, what: str, *, has_died: bool) -> None:
        super().__init__(what)
        self.has_died = has_died


class Conversation:
    def __init__(
        self,
        python: str,
        script: str,
        environ: Mapping[str, str],
        stop: threading.Event | None = None,
    ) -> None:
        self._stop = stop or threading.Event()
        self._held = ExitStack()
        self._log = self._held.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
        self._log_start = 0
        self._buffer = b""
        command = [python, os.path.join(processes.PROBES, script)]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self._process = self._held.enter_context(
            processes.supervised(command, environ, bufsize=0, **streams)
        )

    @property
    def is_over(self) -> bool:
        return self._process.poll() is not None

    def close(self) -> None:
        self._held.close()

    def send(self, request: Mapping[str, object]) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `receive` says how it ended
            self._process.stdin.write(json.dumps(request).encode() + b"\n")

    def receive(self, seconds: float) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        while True:
            line, newline, rest = self._buffer.partition(b"\n")
            if newline:
                self._buffer = rest
                with suppress(ValueError):  # a .pth file may print before the probe starts
                    if isinstance(message := json.loads(line), dict):
                        return message
            elif self._stop.is_set() or time.monotonic() > deadline:
                raise SilenceError(f"gave no answer in {seconds:g} s", has_died=False)
            else:
                self._read_more()

    def _read_more(self) -> None:
        output = self._process.stdout
        assert output
        was_over = self.is_over  # asked first, so that its last words are still read
        if select.select([output], [], [], 0.1)[0] and (data := output.read(2**16)):
            self._buffer += data
        elif was_over:
            raise SilenceError(processes.describe_exit(self._process.returncode), has_died=True)
        else:
            time.sleep(0.01)

    def new_log(self) -> str:
        """What it has printed since the last call: the start and the end, if that is much."""
        start, end = self._log_start, os.fstat(self._log.fileno()).st_size
        self._log_start = end
        half = LOG_TAIL_BYTES // 2
        spans = (
            [(start, end - start)]
            if end - start <= 2 * half
            else [(start, half), (end - half, half)]
        )
        parts = [os.pread(self._log.fileno(), size, at) for at, size in spans]
        return b"\n[...]\n".join(parts).decode(errors="replace")
