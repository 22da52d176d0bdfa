"""The user's command, as the subject of trials."""

import math
import os
import select
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from conda_xla_env import processes
from conda_xla_env.trials.job import WrappedJob, running
from conda_xla_env.trials.runner import Output

GRACE_SECONDS = 3  # for a program to end by itself after SIGINT


class Exit(NamedTuple):
    status: int  # negative for a signal
    failure: str | None
    seconds: float = 0.0


@dataclass
class UsersCommand:
    words: Sequence[str]
    seconds: float | None = None
    is_attached: bool = False  # it keeps our stdin and stdout, and only stderr is its output
    stdout: int | None = None  # where that of an attached one goes instead

    def __call__(self, environ: Mapping[str, str], output: Output) -> Exit:
        streams: dict[str, Any] = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        if self.is_attached:
            streams = {"stdin": None, "stdout": self.stdout, "stderr": subprocess.PIPE}
        is_interactive = self.is_attached and os.isatty(0)
        with running(self.words, environ, is_interactive=is_interactive, **streams) as job:
            has_ended = self._follow(job, output)
            seconds = time.monotonic() - job.start
        if not self.is_attached and (job.received or job.saw_ctrl_c):
            raise KeyboardInterrupt
        if not has_ended and signal.SIGINT in job.received:
            return Exit(-signal.SIGINT, "was interrupted")
        if not has_ended:
            return Exit(-signal.SIGKILL, f"ran for more than {self.seconds:g} s")
        status = job.process.returncode
        return Exit(status, processes.describe_exit(status) if status else None, seconds)

    def _follow(self, job: WrappedJob, output: Output) -> bool:
        """False if its time ran out. After a signal, what it started may finish too, since a shell
        script dies at once while the program under it saves its work."""
        pipe = job.process.stdout or job.process.stderr
        assert pipe
        deadline, is_open = time.monotonic() + (self.seconds or math.inf), True
        while time.monotonic() < deadline:
            has_ended = job.process.poll() is not None  # first, so that its last words are read
            job.follow_terminal()
            if signal.SIGINT in job.received or (job.saw_ctrl_c and not self.is_attached):
                deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
            if has_ended and not (job.received or job.saw_ctrl_c):
                job.send(signal.SIGKILL)
                deadline = math.inf
            elif has_ended and not job.received:
                deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
            if not is_open:
                with suppress(subprocess.TimeoutExpired):
                    job.process.wait(0.05)
            elif select.select([pipe], [], [], 0.05)[0]:
                data = os.read(pipe.fileno(), 2**16)
                is_open = bool(data)
                if data:
                    output(data)
                continue
            if has_ended and not (is_open and (job.received or job.saw_ctrl_c)):
                return True
        return job.process.poll() is not None
