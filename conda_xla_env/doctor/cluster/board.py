"""The doctor's end of probes/board.py."""

import json
import time
from contextlib import suppress
from typing import Any

from conda_xla_env.activation import state
from conda_xla_env.doctor.cluster.launcher import Place
from conda_xla_env.doctor.conversation import Conversation, SilenceError
from conda_xla_env.doctor.patient import Patient
from conda_xla_env.errors import Error

POLL_SECONDS = 0.2
MAX_QUIET_SECONDS = 30  # a rank whose pulse has stood still for this long is taken for dead


class UnreachableError(Error):
    code = "unreachable"


class Board:
    def __init__(self, patient: Patient, place: Place) -> None:
        self.place, self.seconds = place, patient.seconds
        self.quiet_seconds = min(self.seconds, MAX_QUIET_SECONDS)
        self._python = patient.facts.python
        # None of the settings under test, so that a rank with a fatal flag can still say so.
        self._environ = {
            n: v for n, v in patient.environ.items() if not n.startswith(("XLA_", "JAX_"))
        }
        self._environ |= {state.VARIABLE: state.pin(patient.facts.prefix), "PYTHONSAFEPATH": ""}
        self._probe: Conversation | None = None
        self._has_answered = False

    def close(self) -> None:
        if self._probe:
            self._probe.close()
        self._probe = None

    def post(self, topic: str, value: object) -> None:
        self._request({"key": f"{topic}/{self.place.rank}", "value": json.dumps(value)})

    def leave(self) -> None:
        """Rank 0 may close the board before it has confirmed this."""
        self.quiet_seconds = 1
        with suppress(UnreachableError):
            self.post("bye", True)

    def read(self, topic: str) -> dict[int, Any]:
        entries = self._request({"key": topic})["entries"]
        return {int(key.rpartition("/")[2]): json.loads(value) for key, value in entries}

    def gather(
        self, topic: str, ranks: set[int], *, seconds: float | None = None
    ) -> dict[int, Any]:
        """Waits for those ranks' posts for so many seconds, or else for as long as they live."""
        start = time.monotonic()
        pulses: dict[int, tuple[object, float]] = dict.fromkeys(ranks, (None, start))
        while True:
            posts, now = self.read(topic), time.monotonic()
            waiting = ranks - posts.keys()
            if seconds is None and waiting and self.place.rank == 0:
                for rank, pulse in self.read("pulse").items():
                    if rank in pulses and pulses[rank][0] != pulse:
                        pulses[rank] = pulse, now
                waiting = {rank for rank in waiting if now - pulses[rank][1] < self.quiet_seconds}
            if not waiting or (seconds is not None and now - start > seconds):
                return {rank: posts[rank] for rank in sorted(ranks & posts.keys())}
            time.sleep(POLL_SECONDS * (1 + self.place.size / 100))

    def _request(self, request: dict[str, str]) -> dict[str, Any]:
        deadline = time.monotonic() + (self.quiet_seconds if self._has_answered else self.seconds)
        why = "no answer"
        while (left := deadline - time.monotonic()) > 0:
            try:
                probe = self._probe or self._start(left)
                probe.send(request)
                reply = probe.receive(left)
                if "raised" not in reply:
                    self._has_answered = True
                    return reply
                why = reply["raised"].partition("\n")[0][:200]
            except SilenceError as silence:
                log = self._probe.new_log().strip() if self._probe else ""
                self.close()
                if self.place.rank == 0 or "Error: " in log.rpartition("\n")[2]:
                    why = f"the process {silence}: {log.rpartition(chr(10))[2][:200]}"
                    break
            time.sleep(POLL_SECONDS)
        raise UnreachableError(self._explain(why))

    def _start(self, seconds: float) -> Conversation:
        place = self.place
        self._probe = Conversation(self._python, "board.py", self._environ)
        bind_address = place.bind_address(place.port) if place.rank == 0 else None
        self._probe.send(
            {
                "address": f"{place.host}:{place.port}",
                "bind_address": bind_address,
                "rank": place.rank,
            }
        )
        self._probe.receive(seconds)
        return self._probe

    def _explain(self, why: str) -> str:
        rank, address = self.place.rank, f"{self.place.host}:{self.place.port}"
        if rank == 0:
            return f"rank 0 cannot serve at {address} ({why}); check its JAX and the port"
        if self._has_answered:
            return f"rank {rank}: rank 0 at {address} has stopped answering; see why in its log"
        return (
            f"rank {rank} answered, but cannot reach rank 0 at {address} ({why}); check that "
            "rank 0 runs there with the same jaxlib, or give --coordinator"
        )
