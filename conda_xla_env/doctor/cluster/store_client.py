"""The doctor's end of conda_xla_probes/workers/key_value_store.py."""

import json
import time
from contextlib import suppress
from typing import Any

from conda_xla_env.common.errors import Error
from conda_xla_env.doctor.channel import Channel, NoReplyError
from conda_xla_env.doctor.cluster import proxy
from conda_xla_env.doctor.cluster.launcher import Membership
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.children import Settings, child_environment
from conda_xla_probes.transport.messages import StoreReply

POLL_SECONDS = 0.2
MAX_QUIET_SECONDS = 30  # a rank counts as dead if its heartbeat has not changed for this long


class UnreachableError(Error):
    code = "unreachable"


class StoreClient:
    def __init__(self, context: Context, member: Membership) -> None:
        self.member, self.seconds = member, context.seconds
        self.quiet_seconds = min(self.seconds, MAX_QUIET_SECONDS)
        self._python = context.facts.python
        # The store runs without the settings under test and without a proxy, so that a rank can
        # still report a bad setting or proxy.
        direct = {n: v for n, v in context.environ.items() if not n.startswith(proxy.VARIABLES)}
        self._environ = child_environment(context.facts.prefix, direct, Settings.NONE)
        self._probe: Channel | None = None
        self._has_answered = False

    def close(self) -> None:
        if self._probe:
            self._probe.close()
        self._probe = None

    def post(self, topic: str, value: object) -> None:
        self._request({"key": f"{topic}/{self.member.rank}", "value": json.dumps(value)})

    def leave(self) -> None:
        """Errors are ignored, because rank 0 may close the store before it confirms the post."""
        self.quiet_seconds = 1
        with suppress(UnreachableError):
            self.post("bye", True)

    def read(self, topic: str) -> dict[int, Any]:
        entries = self._request({"key": topic}).entries
        return {int(key.rpartition("/")[2]): json.loads(value) for key, value in entries}

    def gather(
        self, topic: str, ranks: set[int], *, seconds: float | None = None
    ) -> dict[int, Any]:
        """Waits for the posts of `ranks`. Without `seconds`, it waits while those ranks live."""
        start = time.monotonic()
        heartbeats: dict[int, tuple[object, float]] = dict.fromkeys(ranks, (None, start))
        while True:
            posts, now = self.read(topic), time.monotonic()
            waiting = ranks - posts.keys()
            if seconds is None and waiting and self.member.rank == 0:
                for rank, heartbeat in self.read("heartbeat").items():
                    if rank in heartbeats and heartbeats[rank][0] != heartbeat:
                        heartbeats[rank] = heartbeat, now
                waiting = {
                    rank for rank in waiting if now - heartbeats[rank][1] < self.quiet_seconds
                }
            if not waiting or (seconds is not None and now - start > seconds):
                return {rank: posts[rank] for rank in sorted(ranks & posts.keys())}
            time.sleep(POLL_SECONDS * (1 + self.member.size / 100))

    def _request(self, request: dict[str, str]) -> StoreReply:
        deadline = time.monotonic() + (self.quiet_seconds if self._has_answered else self.seconds)
        why = "no answer"
        while (left := deadline - time.monotonic()) > 0:
            try:
                probe = self._probe or self._start(left)
                probe.send(request)
                reply = probe.receive(left)
                assert isinstance(reply, StoreReply)
                if not reply.raised:
                    self._has_answered = True
                    return reply
                why = reply.raised.partition("\n")[0][:200]
            except NoReplyError as error:
                log = self._probe.new_log().strip() if self._probe else ""
                self.close()
                if self.member.rank == 0 or "Error: " in log.rpartition("\n")[2]:
                    why = f"the process {error}: {log.rpartition(chr(10))[2][:200]}"
                    break
            time.sleep(POLL_SECONDS)
        raise self._unreachable(why)

    def _start(self, seconds: float) -> Channel:
        member = self.member
        self._probe = Channel(self._python, "key_value_store", self._environ)
        bind_address = member.bind_address(member.port) if member.rank == 0 else None
        self._probe.send(
            {
                "address": f"{member.host}:{member.port}",
                "bind_address": bind_address,
                "rank": member.rank,
            }
        )
        self._probe.receive(seconds)
        return self._probe

    def _unreachable(self, why: str) -> UnreachableError:
        rank, address = self.member.rank, f"{self.member.host}:{self.member.port}"
        if rank == 0:
            problem = f"rank 0 cannot serve at {address} ({why})"
            return UnreachableError(
                problem, "check that JAX works on rank 0, and that the port is free"
            )
        if self._has_answered:
            problem = f"rank {rank}: rank 0 at {address} has stopped answering"
            return UnreachableError(problem, "read the log of rank 0 for the cause")
        return UnreachableError(
            f"rank {rank} answered, but cannot reach rank 0 at {address} ({why})",
            "check that rank 0 runs there with the same jaxlib, or give --coordinator",
        )
