"""The user's command, as the subject of trials."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from conda_xla_env import processes
from conda_xla_env.trials.runner import Output

GRACE_SECONDS = 3  # for an attached program to end by itself after Ctrl-C


class Exit(NamedTuple):
    status: int  # negative for a signal
    failure: str | None


@dataclass
class UsersCommand:
    words: Sequence[str]
    seconds: float | None = None
    is_attached: bool = False  # it keeps our stdin and stdout, and only stderr is its output
    stdout: int | None = None  # where that of an attached one goes instead

    def __call__(self, environ: Mapping[str, str], output: Output) -> Exit:
        streams: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        if self.is_attached:
            streams = {"stdin": None, "stdout": self.stdout, "stderr": subprocess.PIPE}
        with processes.supervised(self.words, environ, **streams) as process:
            pipe = process.stdout or process.stderr
            assert pipe
            try:
                for data in processes.output_of(process, pipe, self.seconds):
                    output(data)
            except TimeoutError:
                return Exit(-signal.SIGKILL, f"ran for more than {self.seconds:g} s")
            except KeyboardInterrupt:
                if not self.is_attached:
                    raise
                with suppress(TimeoutError, KeyboardInterrupt, ProcessLookupError):
                    os.killpg(process.pid, signal.SIGINT)
                    for data in processes.output_of(process, pipe, GRACE_SECONDS):
                        output(data)
                return Exit(-signal.SIGINT, "was interrupted")
        status = process.returncode
        return Exit(status, processes.describe_exit(status) if status else None)
