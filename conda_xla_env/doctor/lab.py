"""Shares the reproducers out among two lanes, and makes one result of each one's runs."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from conda_xla_env.doctor.checks import CHECKS, Reproducer
from conda_xla_env.doctor.lane import NO_START, Job, Lane, probe_environ, summary_of
from conda_xla_env.doctor.patient import Patient
from conda_xla_env.doctor.result import ERROR, FAIL, PASS, SKIP, WARN, Problem, Result, worst

GRAPH_LOGGING = {
    "TF_CPP_MIN_LOG_LEVEL": "0",
    "TF_CPP_VMODULE": "cuda_command_buffer=5,gpu_command_buffer=5",
}


class Outcome(NamedTuple):
    result: Result
    fingerprint: str
    part: int


def reproduce(
    patient: Patient,
    ids: list[str],
    on_result: Callable[[Result], None] = lambda result: None,
    meanwhile: Callable[[], None] = lambda: None,
) -> list[Result]:
    lab = _Lab(patient, ids, on_result)
    # Each process on a GPU costs a CUDA context, so there they take turns.
    with ThreadPoolExecutor(1 if patient.gpus else 2) as pool:
        try:
            lanes = [
                (probe_environ(patient), [lab.plain, lab.shared]),
                (probe_environ(patient, host_devices=True), [lab.several, lab.shared, lab.last]),
                (probe_environ(patient) | GRAPH_LOGGING, [lab.alone]),
            ]
            futures = [pool.submit(lab.work, environ, queues) for environ, queues in lanes]
            meanwhile()
            for future in futures:
                future.result()
        finally:
            lab.stop.set()
    return _with_one_failed_start([lab.results[name] for name in ids])


def _with_one_failed_start(results: list[Result]) -> list[Result]:
    """The first reproducer for which JAX did not start fails, and the others point to it."""
    unstarted = [result.id for result in results if result.summary.startswith(NO_START)]
    return [
        Result(r.id, SKIP, f"{NO_START}; see {unstarted[0]}") if r.id in unstarted[1:] else r
        for r in results
    ]


class _Lab:
    def __init__(
        self, patient: Patient, ids: list[str], on_result: Callable[[Result], None]
    ) -> None:
        self.patient, self.on_result = patient, on_result
        self.stop, self.lock = threading.Event(), threading.Lock()
        self.results: dict[str, Result] = {}
        self.outcomes: dict[str, list[Outcome]] = {name: [] for name in ids}
        self.awaited: dict[str, int] = {}
        self.plain, self.several, self.shared, self.last, self.alone = (
            deque[Job]() for _ in range(5)
        )
        for name in ids:
            check = CHECKS[name]
            assert isinstance(check, Reproducer)
            self._enqueue(name, check)

    def _enqueue(self, name: str, check: Reproducer) -> None:
        runs = check.runs(self.patient)
        if isinstance(runs, str):
            self._publish(Result(name, SKIP, runs))
            return
        jobs = [Job(name, run | {"part": part}) for run in runs for part in range(check.parts)]
        self.awaited[name] = len(jobs)
        if len(runs) > 1:
            self.plain.append(jobs[0])
            self.several.extend(jobs[1:])
        elif name == "graph-capture" and (self.patient.gpus or self.patient.plugins):
            self.alone.extend(jobs)  # the race can spoil a CUDA context
        else:
            special = {"backend": self.plain, "collectives": self.several, "gc-guard": self.last}
            special.get(name, self.shared).extend(jobs)

    def work(self, environ: dict[str, str], queues: list[deque[Job]]) -> None:
        with closing(Lane(self.patient, environ, self.stop)) as lane:
            while job := self._take(queues):
                outcome = Outcome(*lane.run(job), job.options["part"])
                with self.lock:
                    if not self.stop.is_set():
                        self._record(job.id, outcome)

    def _take(self, queues: list[deque[Job]]) -> Job | None:
        with self.lock:
            for queue in queues:
                while queue and not self.stop.is_set():
                    if (job := queue.popleft()).id not in self.results:
                        return job
        return None

    def _record(self, name: str, outcome: Outcome) -> None:
        self.outcomes[name].append(outcome)
        # After one hang, the other parts are not waited for.
        is_over = len(self.outcomes[name]) == self.awaited[name] or outcome.result.status == ERROR
        if is_over and name not in self.results:
            self._publish(self._judged(_combined(self.outcomes[name])))

    def _judged(self, result: Result) -> Result:
        if result.status == SKIP and self.patient.require_gpu and result.id == "graph-capture":
            return replace(
                result, status=FAIL, summary="there is no GPU, and --require-gpu is given"
            )
        return result

    def _publish(self, result: Result) -> None:
        self.results[result.id] = result
        self.on_result(result)


def _combined(outcomes: list[Outcome]) -> Result:
    outcomes = sorted(outcomes, key=lambda outcome: outcome.part)
    results = [outcome.result for outcome in outcomes]
    fingerprints = [outcome.fingerprint for outcome in outcomes if outcome.fingerprint]
    status = worst(result.status for result in results)
    result = replace(
        next(result for result in results if result.status == status),
        problems=[problem for result in results for problem in result.problems],
        cases=sum(result.cases for result in results),
        seconds=sum(result.seconds for result in results),
    )
    if len(results) > 1 and result.problems and status in (FAIL, WARN):
        result.summary = summary_of(result)
    elif status == PASS and len(set(fingerprints)) > 1:
        result.status, result.summary = FAIL, "results differ between processes"
        result.problems = [
            Problem(FAIL, "a second process", f"the bits {fingerprints[0]}", fingerprints[1])
        ]
    elif status == PASS and len(fingerprints) > 1:
        result.summary += ", in two processes"
    return result
