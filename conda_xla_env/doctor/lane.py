"""Runs reproducers one by one in the target's Python, and pins a crash on its cause."""

import re
import threading
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from conda_xla_env.activation import state
from conda_xla_env.doctor.checks import Options
from conda_xla_env.doctor.conversation import Conversation, SilenceError
from conda_xla_env.doctor.patient import Patient
from conda_xla_env.doctor.result import ERROR, FAIL, PASS, SKIP, Problem, Result, worst
from conda_xla_env.flags import TWINS, XLA_FLAGS, grammar

HOST_DEVICES = "xla_force_host_platform_device_count"
POOL_BYTES = 384 * 2**20  # leaves room for the CUDA context within 1 GiB
NO_START = "JAX does not start"
_FATAL_LINE = re.compile(r"^(?:[EF]\d{4} .*?|.*?: [EF] \S+)\] (.*)|^(\w+Error: .*)", re.MULTILINE)


class Job(NamedTuple):
    id: str
    options: Options


def probe_environ(patient: Patient, *, host_devices: bool = False) -> dict[str, str]:
    """The policy's variables, less whatever would hurt a job next door or leave files behind."""
    environ = {name: value for name, value in patient.environ.items() if name not in TWINS}
    tokens = grammar.tokenize(text := patient.flags_text)
    if not grammar.names_a_file(text):
        specs = patient.facts.jaxlib.specs or {}
        dumps = [t for t in tokens if t.name.startswith("xla_dump_") and t.name in specs]
        text = grammar.without(text, dumps)
        text = "" if grammar.names_a_file(text) else text
        environ[XLA_FLAGS] = f"--{HOST_DEVICES}=4 {text}" if host_devices else text
    if sizes := [gpu.total_bytes for gpu in patient.gpus if gpu.total_bytes]:
        environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = f"{min(POOL_BYTES / min(sizes), 0.5):.5f}"
    environ.pop("JAX_DUMP_IR_TO", None)
    environ.pop("PYTHONSAFEPATH", None)  # the probes import their neighbours
    return environ | {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "JAX_ENABLE_COMPILATION_CACHE": "false",  # a cached program would hide a compiler's bug
        state.VARIABLE: state.pin(patient.facts.prefix),
    }


class Lane:
    """One process after another: a new one starts only when the last has died or is spoilt."""

    def __init__(self, patient: Patient, environ: Mapping[str, str], stop: threading.Event) -> None:
        self.patient, self.environ, self.stop = patient, environ, stop
        self.worker: Conversation | None = None
        self.device: str | None = None
        self.failed_start: Result | None = None

    def close(self) -> None:
        if self.worker:
            self.worker.close()
        self.worker = self.device = None

    def run(self, job: Job) -> tuple[Result, str]:
        """The result, and a fingerprint of the numbers that were computed."""
        if self.failed_start:
            return replace(self.failed_start, id=job.id), ""
        start = time.monotonic()
        result, fingerprint = self._converse(job)
        result.seconds = time.monotonic() - start
        if self.device is None:
            result.status, result.summary = FAIL, f"{NO_START}: {result.summary}"
            self.failed_start = result
        if result.status == ERROR or self.failed_start or (self.worker and self.worker.is_over):
            self.close()
        return result, fingerprint

    def _converse(self, job: Job) -> tuple[Result, str]:
        try:
            python = self.patient.facts.python
            self.worker = self.worker or Conversation(python, "worker.py", self.environ, self.stop)
        except OSError as error:
            return Result(job.id, ERROR, f"cannot run {error.filename} ({error.strerror})"), ""
        self.worker.send({"module": job.id.replace("-", "_"), "options": job.options})
        said: dict[str, Any] = {}
        try:
            while "done" not in said:
                said |= self.worker.receive(self.patient.seconds)
                self.device = said.get("started", self.device)
        except SilenceError as silence:
            return self._post_mortem(job, said, silence, self.worker.new_log()), ""
        return _outcome(job, said, self.worker.new_log()), said.get("fingerprint", "")

    def _post_mortem(
        self, job: Job, said: dict[str, Any], silence: SilenceError, log: str
    ) -> Result:
        cause = _FATAL_LINE.search(log)
        how = f"the process {silence}" + (f": {(cause[1] or cause[2])[:300]}" if cause else "")
        status, summary, words = said.get("if_it_dies", (ERROR, how, ""))
        if not silence.has_died or words not in log:
            status, summary = ERROR, how
        problems = [Problem(**problem) for problem in said.get("problems", ())]
        status = worst([status, *(problem.status for problem in problems)])
        return Result(
            job.id, status, summary, problems, self.device, log="" if status == PASS else log
        )


def _outcome(job: Job, said: dict[str, Any], log: str) -> Result:
    problems = [Problem(**problem) for problem in said.get("problems", ())]
    statuses = [problem.status for problem in problems]
    result = Result(job.id, worst(statuses), "", problems, said.get("device"), said.get("cases", 0))
    if "skipped" in said:
        result.status, result.summary = SKIP, said["skipped"]
    elif "raised" in said:
        result.status = worst([ERROR, *statuses])
        result.summary = said["raised"].strip().partition("\n")[0][:300]
    else:
        result.summary = summary_of(result) if problems else said["summary"]
    result.log = "" if result.status in (PASS, SKIP) else log
    return result


def summary_of(result: Result) -> str:
    if len(result.problems) == 1:
        return f"{result.problems[0].case} is not as expected"
    return f"{len(result.problems)} of {result.cases} cases are not as expected"
