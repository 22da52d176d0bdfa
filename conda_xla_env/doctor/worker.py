"""Runs reproducers one by one in the target's Python. A crash or hang counts against the one that
was running, and the next starts a new process."""

import re
import threading
import time
from collections.abc import Mapping
from dataclasses import replace

from conda_xla_env.doctor.channel import Channel, NoReplyError
from conda_xla_env.doctor.context import Context
from conda_xla_env.doctor.declarations import Options
from conda_xla_env.doctor.result import ERROR, FAIL, PASS, SKIP, Result, finding, worst
from conda_xla_env.findings import Finding
from conda_xla_env.probes.messages import Finished, IfItDies, Mismatch, Started, Starting

_FATAL_LINE = re.compile(r"^(?:[EF]\d{4} .*?|.*?: [EF] \S+)\] (.*)|^(\w+Error: .*)", re.MULTILINE)


class Worker:
    def __init__(self, context: Context, environ: Mapping[str, str], stop: threading.Event) -> None:
        self.context, self.environ, self.stop = context, environ, stop
        self.channel: Channel | None = None
        self.device: str | None = None
        self.failed_start: Result | None = None
        self.starting = "JAX"

    def close(self) -> None:
        if self.channel:
            self.channel.close()
        self.channel = self.device = None
        self.starting = "JAX"

    def run(self, check_id: str, module: str, options: Options) -> Result:
        if self.failed_start:
            return replace(self.failed_start, id=check_id)
        start = time.monotonic()
        result = self._request(module, options)
        result.id, result.seconds = check_id, time.monotonic() - start
        if self.device is None:
            result.status, result.summary = (
                FAIL,
                f"{self.starting} does not start: {result.summary}",
            )
            result.unstarted, self.failed_start = self.starting, result
        if result.status == ERROR or self.failed_start or (self.channel and self.channel.is_over):
            self.close()
        return result

    def _request(self, module: str, options: Options) -> Result:
        python, script = self.context.facts.python, "run_reproducers.py"
        try:
            self.channel = self.channel or Channel(python, script, self.environ, self.stop)
        except OSError as error:
            return Result("", ERROR, f"cannot run {error.filename} ({error.strerror})")
        self.channel.send({"module": module, "options": options})
        if_it_dies = None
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
            return self._result_of_no_reply(error, if_it_dies, self.channel.new_log())

    def _result_of_no_reply(
        self, error: NoReplyError, foreseen: IfItDies | None, log: str
    ) -> Result:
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
        return Result("", status, summary, findings, self.device, log="" if status == PASS else log)


def _result_of(reply: Finished, log: str) -> Result:
    statuses = [mismatch.status for mismatch in reply.mismatches]
    findings = [_finding_of(mismatch) for mismatch in reply.mismatches]
    result = Result(
        "", worst(statuses), "" if findings else reply.summary, findings, reply.device, reply.cases
    )
    if reply.skipped:
        result.status, result.summary = SKIP, reply.skipped
    elif reply.raised:
        result.status = worst([ERROR, *statuses])
        result.summary = reply.raised.strip().partition("\n")[0][:300]
    result.log = "" if result.status in (PASS, SKIP) else log
    result.fingerprint, result.held = reply.fingerprint, reply.held
    result.subjects = [mismatch.subject for mismatch in reply.mismatches if mismatch.subject]
    return result


def _finding_of(mismatch: Mismatch) -> Finding:
    found = finding(
        mismatch.status, mismatch.case, mismatch.expected, mismatch.got, mismatch.remedy
    )
    return found._replace(after_pass=mismatch.after_pass)
