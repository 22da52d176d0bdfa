"""One run of the user's command, or of a reproducer, under some of the settings."""

import subprocess
from collections.abc import Mapping, Sequence
from typing import BinaryIO

from conda_xla_env import processes
from conda_xla_env.doctor import views
from conda_xla_env.doctor.lab import reproduce
from conda_xla_env.doctor.patient import Patient

KEPT_BYTES = 2**20  # of each end of a run's output


def run_command(
    command: Sequence[str], seconds: float | None, environ: Mapping[str, str], log: BinaryIO
) -> str | None:
    """How it failed, or None if it passed."""
    size, tail = 0, bytearray()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        with processes.supervised(command, environ, **streams) as process:
            assert process.stdout
            for data in processes.output_of(process, process.stdout, seconds):
                if size < KEPT_BYTES:
                    log.write(data)
                    size += len(data)
                else:
                    tail += data
                    del tail[:-KEPT_BYTES]
    except TimeoutError:
        return f"ran for more than {seconds:g} s"
    finally:
        log.write(b"\n[...]\n" * (len(tail) == KEPT_BYTES) + tail)
    return processes.describe_exit(process.returncode) if process.returncode else None


def run_check(
    patient: Patient, check_id: str, environ: Mapping[str, str], log: BinaryIO
) -> str | None:
    (result,) = reproduce(patient.with_environ(environ), [check_id])
    lines = [
        f"{result.status}: {result.summary}",
        *(" ".join(line) for line in views.details(result)),
    ]
    log.write("\n".join([*lines, result.log]).encode(errors="replace"))
    return result.summary if result.is_bad else None
