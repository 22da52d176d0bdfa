"""A user's program, run as a shell runs a job: in a process group of its own, on our terminal."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from conda_xla_env.trials import group_leader

FORWARDED = (
    *(signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGTSTP),
)
SECONDS_FOR_THE_LEADER = 5  # it answers at once, unless someone has stopped it


class WrappedJob:
    def __init__(self, leader: "subprocess.Popen[bytes]", terminal: int | None) -> None:
        self.leader, self.terminal = leader, terminal
        self.process: subprocess.Popen[bytes]
        # The clock starts here, so that the leader's start-up is not timed.
        self.start = time.monotonic()
        self.received: list[int] = []  # the signals that the wrapper received and passed on
        self.saw_ctrl_c = False
        self.is_stopped = False  # by the wrapper, on purpose
        self.wants_terminal = False
        self._leader_knows_of_the_end = False

    def forward(self, number: int, frame: object = None) -> None:
        if number != signal.SIGTSTP:
            self.received.append(number)
        self.send(number)

    def stop(self, number: int) -> None:
        self.is_stopped = True
        self.send(number)

    def send(self, number: int) -> None:
        # The program may have made a process group of its own.
        for group in (self.leader.pid, self.process.pid):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, number)

    def follow_terminal(self) -> None:
        """Stops us when the program is stopped, and gives the program the terminal on demand."""
        numbers = set(self._new_signals())
        self.saw_ctrl_c |= signal.SIGINT in numbers
        if not numbers & {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}:
            return
        self.wants_terminal |= signal.SIGTSTP not in numbers
        if signal.SIGTSTP in numbers or not self.hand_terminal(os.getpgrp(), self.leader.pid):
            had_terminal = self.hand_terminal(self.leader.pid, os.getpgrp())
            handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            os.kill(0 if had_terminal else os.getpid(), signal.SIGTSTP)  # returns on `fg` or `bg`
            signal.signal(signal.SIGTSTP, handler)
            if self.wants_terminal:
                self.hand_terminal(os.getpgrp(), self.leader.pid)
        self.send(signal.SIGCONT)

    def _new_signals(self) -> bytes:
        """A program can end on Ctrl-C before the leader has reported the signal. So the first call
        after the program's end waits for the leader."""
        to_leader, from_leader = self.leader.stdin, self.leader.stdout
        assert to_leader
        assert from_leader
        numbers = from_leader.read(256) or b""
        if self.process.returncode is None or self._leader_knows_of_the_end:
            return numbers
        self._leader_knows_of_the_end = True
        with suppress(BrokenPipeError):  # a SIGKILL of the group ends the leader too
            to_leader.write(b"\n")
        while 0 not in numbers and select.select([from_leader], [], [], SECONDS_FOR_THE_LEADER)[0]:
            numbers += from_leader.read(256) or b"\0"  # an empty read means that it has ended
        return numbers

    def hand_terminal(self, holder: int, taker: int) -> bool:
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        try:
            if self.terminal is None or os.tcgetpgrp(self.terminal) not in (holder, taker):
                return False
            os.tcsetpgrp(self.terminal, taker)
        except OSError:  # the terminal was closed
            return False
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        return True


@contextmanager
def running(
    command: Sequence[str], environ: Mapping[str, str], *, is_interactive: bool, **streams: Any
) -> Iterator[WrappedJob]:
    """Passes on the signals that we get, and ends the whole group on the way out."""
    with ExitStack() as stack:
        words = [sys.executable, "-I", "-S", group_leader.__file__]
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        leader = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=quiet, bufsize=0)
        stack.enter_context(leader)
        assert leader.stdin
        assert leader.stdout
        leader.stdout.read(1)  # the leader writes one byte when it is ready
        os.set_blocking(leader.stdout.fileno(), False)
        terminal = None
        with suppress(OSError):
            terminal = os.open("/dev/tty", os.O_RDWR)
            stack.callback(os.close, terminal)
        job = WrappedJob(leader, terminal)
        stack.callback(job.hand_terminal, leader.pid, os.getpgrp())
        if is_interactive:
            job.wants_terminal = job.hand_terminal(os.getpgrp(), leader.pid)
        job.process = stack.enter_context(
            subprocess.Popen(
                command, env=environ, preexec_fn=lambda: os.setpgid(0, leader.pid), **streams
            )
        )
        stack.callback(job.send, signal.SIGKILL)
        leader.stdin.write(b"%d" % job.process.pid)
        for number in FORWARDED:
            if signal.getsignal(number) != signal.SIG_IGN:  # nohup stays in force
                stack.callback(signal.signal, number, signal.signal(number, job.forward))
        yield job
