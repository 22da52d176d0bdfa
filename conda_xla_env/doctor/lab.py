"""Runs reproducers in the target's Python, sharing processes, and pins a crash on its cause."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

from conda_xla_env.activation import state
from conda_xla_env.doctor.checks import CHECKS, Options, Reproducer
from conda_xla_env.doctor.conversation import Conversation, SilenceError
from conda_xla_env.doctor.patient import Patient
from conda_xla_env.doctor.result import ERROR, FAIL, PASS, SKIP, Problem, Result, worst
from conda_xla_env.flags import TWINS, XLA_FLAGS, grammar

HOST_DEVICES = "xla_force_host_platform_device_count"
POOL_BYTES = 384 * 2**20  # leaves room for the CUDA context within 1 GiB
GRAPH_LOGGING = {
    "TF_CPP_MIN_LOG_LEVEL": "0",
    "TF_CPP_VMODULE": "cuda_command_buffer=5,gpu_command_buffer=5",
}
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
    elif len(problems) > 1:
        result.summary = f"{len(problems)} of {result.cases} cases are not as expected"
    else:
        result.summary = f"{problems[0].case} is not as expected" if problems else said["summary"]
    result.log = "" if result.status in (PASS, SKIP) else log
    return result


def reproduce(
    patient: Patient, ids: list[str], on_result: Callable[[Result], None] = lambda result: None
) -> list[Result]:
    plans = {
        name: check.runs(patient) for name in ids if isinstance(check := CHECKS[name], Reproducer)
    }
    results = {name: Result(name, SKIP, why) for name, why in plans.items() if isinstance(why, str)}
    runs = {name: options for name, options in plans.items() if not isinstance(options, str)}
    partial: dict[str, list[tuple[Result, str]]] = {name: [] for name in runs}
    stop, lock = threading.Event(), threading.Lock()

    def work(lane: Lane, jobs: list[Job]) -> None:
        try:
            for job in jobs:
                outcome = None if stop.is_set() else lane.run(job)
                with lock:
                    if outcome is None or stop.is_set():
                        return
                    partial[job.id].append(outcome)
                    if len(partial[job.id]) == len(runs[job.id]):
                        results[job.id] = _combined(partial[job.id], patient, ids)
                        on_result(results[job.id])
        finally:
            lane.close()

    for result in results.values():
        on_result(result)
    # Each process on a GPU costs a CUDA context, so there they take turns.
    with ThreadPoolExecutor(1 if patient.gpus else 2) as pool:
        try:
            lanes = _lanes(patient, runs)
            for future in [
                pool.submit(work, Lane(patient, env, stop), jobs) for env, jobs in lanes
            ]:
                future.result()
        finally:
            stop.set()
    return [results[name] for name in ids]


def _lanes(
    patient: Patient, runs: dict[str, list[Options]]
) -> Iterator[tuple[dict[str, str], list[Job]]]:
    """`indexing` compiles about as long as all the others together."""
    first, second, graphs = [], [], []
    for name, options in sorted(
        runs.items(), key=lambda item: item[0] == "gc-guard"
    ):  # it may abort
        jobs = [Job(name, option) for option in options]
        if name == "graph-capture" and (
            patient.gpus or patient.plugins
        ):  # the race can spoil a context
            graphs += jobs
        elif name in ("backend", "indexing"):
            first += jobs
        else:
            second += jobs[:1]
            first += jobs[1:]
    yield probe_environ(patient), first
    yield probe_environ(patient, host_devices=True), second
    yield probe_environ(patient) | GRAPH_LOGGING, graphs


def _combined(outcomes: list[tuple[Result, str]], patient: Patient, ids: list[str]) -> Result:
    results, fingerprints = zip(*outcomes, strict=True)
    status = worst(result.status for result in results)
    result: Result = next(result for result in results if result.status == status)
    if result.summary.startswith(NO_START) and result.id != ids[0]:
        return Result(result.id, SKIP, f"{NO_START}; see {ids[0]}")
    if status == SKIP and patient.require_gpu and result.id == "graph-capture":
        return replace(result, status=FAIL, summary="there is no GPU, and --require-gpu is given")
    if status == PASS and len(set(fingerprints)) > 1:
        problem = Problem(FAIL, "a second process", f"the bits {fingerprints[0]}", fingerprints[1])
        return replace(
            result, status=FAIL, summary="results differ between processes", problems=[problem]
        )
    if status == PASS and len(results) > 1:
        result.summary += ", in two processes"
    return result
