"""Questions for an installed jaxlib or jax, answered by the ask_jaxlib and ask_jax probes."""

import json
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any

from conda_xla_env.common import files

DEFAULT_SECONDS = 60.0


class NoAnswerError(Exception):
    pass


def time_limit(environ: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        return min(float(environ["CONDA_XLA_ASK_TIMEOUT"]), 86400.0)
    return DEFAULT_SECONDS


def ask(python: str, package: str, environ: Mapping[str, str], *arguments: str) -> Any:
    import subprocess  # imported here, because a release in the catalog is never asked

    from conda_xla_env.common import processes

    command = [
        *processes.probe_command(python, f"catalog.ask_{package}", "-W", "ignore"),
        *arguments,
    ]
    # The probe forks, which is unsafe in a process that has threads.
    environ = {**environ, "OPENBLAS_NUM_THREADS": "1"}
    seconds = time_limit(environ)
    try:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with processes.supervised(command, environ, **pipes) as process:
            output, log = process.communicate(timeout=seconds)
    except subprocess.TimeoutExpired:
        raise NoAnswerError(f"it did not answer in {seconds:g} s") from None
    except OSError as error:
        raise NoAnswerError(f"cannot run {python}: {error.strerror}") from None
    if process.returncode == 0:
        with suppress(ValueError, IndexError):
            return json.loads(output.splitlines()[-1])
    ending = processes.describe_exit(process.returncode)
    raise NoAnswerError(f"it {ending}: {processes.last_line(log)}")


def ask_once(python: str, package: str, environ: Mapping[str, str], saved_at: str) -> Any:
    """Many shells may start together, so one shell asks, and the others wait for the answer."""
    answer = saved(saved_at)
    if answer is not None:
        return answer
    with ExitStack() as cleanup:
        try:
            cleanup.enter_context(files.locked(saved_at, time_limit(environ) + 1))
        except TimeoutError:
            raise NoAnswerError("it did not answer another process either") from None
        except OSError:
            pass  # a read-only cache only costs time
        answer = saved(saved_at)
        if answer is None:
            answer = ask(python, package, environ)
            with suppress(OSError):
                files.write_atomically(saved_at, json.dumps(answer).encode(), durable=False)
        return answer


def saved(path: str) -> Any:
    with suppress(OSError, ValueError, AttributeError, TypeError), open(path, "rb") as file:
        answer = json.load(file)
        trusted = os.fstat(file.fileno()).st_uid == os.geteuid()
        if trusted and answer and all("type" in entry for entry in answer.values()):
            return answer
    return None
