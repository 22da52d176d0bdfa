"""The doctor's end of the channel to a probe: requests, replies, and the probe's log."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress

from conda_xla_env.common import processes
from conda_xla_probes.transport.messages import Message, decode

LOG_TAIL_BYTES = 16 * 1024


class NoReplyError(Exception):
    """The probe died or hung."""

    def __init__(self, what: str, *, has_died: bool) -> None:
        super().__init__(what)
        self.has_died = has_died


class Channel:
    def __init__(
        self,
        python: str,
        worker: str,
        environ: Mapping[str, str],
        stop: threading.Event | None = None,
    ) -> None:
        self._stop = stop or threading.Event()
        self._resources = ExitStack()
        self._log = self._resources.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
        self._log_start = 0
        self._buffer = b""
        scratch = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="conda-xla-"))
        # XLA's dumps go to this folder.
        environ = {**environ, "TMPDIR": scratch, "CONDA_XLA_SCRATCH": scratch}
        command = processes.probe_command(python, f"workers.{worker}")
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
        self._process = self._resources.enter_context(
            processes.supervised(command, environ, bufsize=0, **streams)
        )

    @property
    def is_over(self) -> bool:
        return self._process.poll() is not None

    def close(self) -> None:
        self._resources.close()

    def send(self, request: Mapping[str, object]) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `receive` reports how the probe ended
            self._process.stdin.write(json.dumps(request).encode() + b"\n")

    def receive(self, seconds: float) -> Message:
        assert self._process.stdout
        output = processes.output_of(
            self._process, self._process.stdout, seconds, self._stop.is_set
        )
        try:
            while True:
                while b"\n" not in self._buffer:
                    self._buffer += next(output)
                line, _, self._buffer = self._buffer.partition(b"\n")
                if message := decode(line):
                    return message
        except TimeoutError:
            raise NoReplyError(f"gave no answer in {seconds:g} s", has_died=False) from None
        except StopIteration:
            ending = processes.describe_exit(self._process.returncode)
            raise NoReplyError(ending, has_died=True) from None

    def new_log(self) -> str:
        """What the probe has printed since the last call. The middle of a long log is left out."""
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
