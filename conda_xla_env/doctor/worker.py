"""Runs reproducers one by one in the target's Python. A crash or hang is blamed on the
reproducer that was running, and the next reproducer gets a new process."""

import re
import threading
import time
from collections.abc import Mapping
from dataclasses import replace

from conda_xla_env.common.findings import Finding
from conda_xla_env.diagnosis.results import ERROR, FAIL, PASS, SKIP, Observation, finding, worst
from conda_xla_env.doctor.channel import Channel, NoReplyError
from conda_xla_env.doctor.declarations import Options
from conda_xla_env.effective.context import Context
from conda_xla_probes.transport.messages import Finished, IfItDies, Mismatch, Started, Starting

_FATAL_LINE = re.compile(r"^(?:[EF]\d{4} .*?|.*?: [EF] \S+)\] (.*)|^(\w+Error: .*)", re.MULTILINE)


class Worker:
    def __init__(self, context: Context, environ: Mapping[str, str], stop: threading.Event) -> None:
        self.context, self.environ, self.stop = context, environ, stop
        self.channel: Channel | None = None
        self.device: str | None = None
        self.failed_start: Observation | None = None
        self.has_crashed = False  # in the last request
        self.starting = "JAX"

    def close(self) -> None:
        if self.channel:
            self.channel.close()
        self.channel = self.device = None
        self.starting = "JAX"

    def run(self, module: str, options: Options) -> Observation:
        if self.failed_start:
            return self.failed_start
        start = time.monotonic()
        result = replace(self._request(module, options), seconds=time.monotonic() - start)
        if self.device is None:
            summary = f"{self.starting} does not start: {result.summary}"
            result = replace(result, status=FAIL, summary=summary, failed_to_start=self.starting)
            self.failed_start = result
        if result.status == ERROR or self.failed_start or (self.channel and self.channel.is_over):
            self.close()
        return result

    def _request(self, module: str, options: Options) -> Observation:
        python = self.context.facts.python
        try:
            self.channel = self.channel or Channel(
                python, "run_reproducers", self.environ, self.stop
            )
        except OSError as error:
            return Observation(ERROR, f"cannot run {error.filename} ({error.strerror})")
        self.channel.send({"module": module, "options": options})
        if_it_dies, self.has_crashed = None, False
        try:
            while True:
                match self.channel.receive(self.context.seconds):
                    case Starting(component):
                        self.starting, self.device = component, None
                    case Started(device):
                        self.device = device
                    case IfItDies() as reply:
                        if_it_dies = reply
                    case Finished() as finished:
                        return _result_of(finished, self.channel.new_log())
        except NoReplyError as error:
            self.has_crashed = error.has_died
            return self._result_of_no_reply(error, if_it_dies, self.channel.new_log())

    def _result_of_no_reply(
        self, error: NoReplyError, foreseen: IfItDies | None, log: str
    ) -> Observation:
        # An old release logs an error for each description of a card that is too new for it.
        cause = next(
            (line for line in _FATAL_LINE.finditer(log) if "text-format" not in line[0]), None
        )
        status = ERROR
        summary = f"the process {error}" + (f": {(cause[1] or cause[2])[:300]}" if cause else "")
        if foreseen and foreseen.summary and error.has_died and foreseen.with_words in log:
            status, summary = foreseen.status, foreseen.summary
        mismatches = foreseen.mismatches if foreseen else []
        status = worst([status, *(mismatch.status for mismatch in mismatches)])
        findings = [_finding_of(mismatch) for mismatch in mismatches]
        log, ending = "" if status == PASS else log, str(error) if error.has_died else ""
        seen = Observation(status, summary, findings, self.device, log=log, ending=ending)
        return replace(seen, is_stuck=not error.has_died)


def _result_of(reply: Finished, log: str) -> Observation:
    statuses = [mismatch.status for mismatch in reply.mismatches]
    findings = [_finding_of(mismatch) for mismatch in reply.mismatches]
    status, summary = worst(statuses), "" if findings else reply.summary
    if reply.skipped:
        status, summary = SKIP, reply.skipped
    elif reply.raised:
        status, summary = worst([ERROR, *statuses]), reply.raised.strip().partition("\n")[0][:300]
    return Observation(
        status,
        summary,
        findings,
        reply.device,
        reply.cases,
        log="" if status in (PASS, SKIP) else log,
        fingerprint=reply.fingerprint,
        passed_cases=reply.passed_cases,
        measured=reply.measured,
        subjects=[mismatch.subject for mismatch in reply.mismatches if mismatch.subject],
    )


def _finding_of(mismatch: Mismatch) -> Finding:
    found = finding(
        mismatch.status, mismatch.title, mismatch.expected, mismatch.got, mismatch.remedy
    )
    return found._replace(
        after_pass=mismatch.after_pass, case_id=mismatch.case_id, origin=mismatch.origin
    )
