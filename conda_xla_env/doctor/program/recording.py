"""Runs the user's program under watch, and collects what its processes report."""

import json
import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from conda_xla_env.common.processes import PROBES
from conda_xla_env.doctor.program.repetitions import Repetition
from conda_xla_env.trials.program import Exit, Program
from conda_xla_env.trials.runner import Output
from conda_xla_env.trials.variation import Variation
from conda_xla_probes.program import events

# The doctor's own reasons to stop a program.
TIMED_OUT, COMPARED, REPEATING = "timed-out", "compared", "repeating"
SECONDS_FOR_STACKS = 0.3
KEPT_LOG_BYTES = 2**16
MANY_CALLS = 100
QUIET_SHARE = 1 / 12  # of --timeout
# A loop of single operations may only prepare the data, so it gets this many times as long.
PATIENCE_WITH_OPERATIONS = 3


@dataclass
class Computation:
    compiled: events.Compiled
    least_bytes: int = 0
    fullest_call: events.Called | None = None  # the call with the most other arrays alive
    saved_calls: list[events.Called] = field(default_factory=list)
    lines: Counter[str] = field(default_factory=Counter)  # the calls from each line, in order
    donatable: Mapping[str, int] = field(default_factory=dict)
    repetition: Repetition | None = None

    def add(self, call: events.Called) -> None:
        self.least_bytes = call.least_bytes
        self.lines[call.origin] += 1
        self.donatable = call.donatable or self.donatable
        if call.has_saved_arguments:
            self.saved_calls.append(call)
        if self.fullest_call is None or call.other_bytes > self.fullest_call.other_bytes:
            self.fullest_call = call

    @property
    def calls(self) -> int:
        return self.lines.total()

    @property
    def other_bytes(self) -> int:
        return self.fullest_call.other_bytes if self.fullest_call else 0

    @property
    def title(self) -> str:
        return self.compiled.name


class Recording:
    def __init__(self, folder: str, instructions: events.Instructions, seconds: float) -> None:
        self.folder, self.instructions, self.seconds = folder, instructions, seconds
        self.computations: dict[str, Computation] = {}
        self.digests: list[events.Digested] = []
        self.given: dict[str, str] = {}  # the variables that the program started with
        self.variables: dict[int, dict[str, str]] = {}  # of each process, as its backend started
        self.cpu_devices = 1  # the most that the settings of a process have asked for
        self.repetitions: dict[str, Repetition] = {}  # by the place of the compilations
        # The lines at which a library had JAX compile. The latest one is last.
        self.library_lines: dict[str, None] = {}
        self.cache_uses: list[events.CacheUse] = []
        self.history: list[events.Assigned | events.Reached | events.ChildStarted] = []
        self.forks: set[int] = set()  # the processes that inherited a running backend
        self.unsupported: list[str] = []
        self.zero_calls = 0
        self.stop: events.StopWanted | None = None
        self.most_digests: int | None = None  # a second run is stopped where the first one was
        self.exit, self.log = Exit(0, None), b""
        self._failed_test = ""  # the traceback of the first one
        self.silent_seconds = 0.0  # from the last event to the timeout
        self._read_bytes, self._deadline, self._last_event = 0, 0.0, time.monotonic()
        self._last_novelty = 0.0  # when something was compiled that is not yet a fault

    @property
    def is_compile_only(self) -> bool:
        return self.instructions.mode == events.COMPILE_ONLY

    @property
    def is_unwatched(self) -> bool:
        return self.instructions.mode == events.UNWATCHED

    @property
    def exit_status(self) -> int | None:
        """As a shell gives it, or None for a program that was stopped."""
        status = self.exit.status
        return None if self.stop else status if status >= 0 else 128 - status

    @property
    def has_gone_well(self) -> bool:
        return self.stop.reason == events.QUIET if self.stop else self.exit_status == 0

    @property
    def function_calls(self) -> int:
        """The number of single operations is left out, because it differs between releases."""
        return sum(c.calls for c in self.computations.values() if not c.compiled.is_operation)

    @property
    def may_have_been_too_slow(self) -> bool:
        """The watch slows each call, so it may break an assertion about the time of many calls."""
        has_asserted = bool(self.exit_status) and b"AssertionError" in self.log
        return has_asserted and self.function_calls >= MANY_CALLS

    def record(self, program: Program, settings: Variation, pass_on: Output) -> None:
        """`pass_on` gets the program's stderr."""
        with open(f"{self.folder}/{events.INSTRUCTIONS_FILE}", "w", encoding="utf-8") as file:
            json.dump(self.instructions, file)
        paths = [f"{PROBES}/program/site", settings.fixed.get("PYTHONPATH")]
        watching = {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            events.FOLDER_VARIABLE: self.folder,
            "CONDA_XLA_CAPTURE_START": f"{PROBES}/start.py",  # for jax_plugin.py
            "PYTHONFAULTHANDLER": "1",  # a crash then shows its frames
        }
        settings = settings._replace(fixed=settings.fixed | watching)

        def keep_and_pass_on(data: bytes) -> None:
            self.log = (self.log + data)[-KEPT_LOG_BYTES:]
            pass_on(data)

        self.given, self._deadline = settings.environ(), time.monotonic() + self.seconds
        self.exit = replace(program, stop_signal=self._stop_signal)(settings, keep_and_pass_on)
        if self.exit.was_interrupted:
            raise KeyboardInterrupt
        stop = self.stop
        self._read_events()
        if self.stop and self.stop.reason == REPEATING:  # the program may have ended by itself
            self.stop = stop
        if self.log[-1:] not in (b"", b"\n"):  # such as a progress bar
            pass_on(b"\n")
        if self.exit_status:  # a script may go on after its tests, so a later error comes last
            self.log = self._failed_test.encode(errors="replace") + self.log

    def stacks(self) -> list[str]:
        """What each process printed as its stack, when the time ran out."""
        paths = sorted(Path(self.folder).glob(f"{events.STACK_FILE}*"))
        return [path.read_text(errors="replace") for path in paths]

    def stacks_of_forks(self) -> list[str]:
        paths = (Path(events.stack_path(self.folder, pid)) for pid in sorted(self.forks))
        return [path.read_text(errors="replace") for path in paths if path.exists()]

    def _stop_signal(self, send: Callable[[int], None]) -> int | None:
        self._read_events()
        if self.most_digests is not None and len(self.digests) >= self.most_digests:
            self.stop = self.stop or events.StopWanted(COMPARED)
        if time.monotonic() > self._deadline and not self.stop:
            self.stop = events.StopWanted(TIMED_OUT)
            self.silent_seconds = time.monotonic() - self._last_event
            send(events.ASK_FOR_THE_STACK)
            time.sleep(SECONDS_FOR_STACKS)
        if self.stop is None:
            return None
        # A handler might save a checkpoint, and under --compile-only that would hold zeros.
        return signal.SIGKILL if self.is_compile_only else signal.SIGTERM

    def _read_events(self) -> None:
        with open(f"{self.folder}/{events.EVENTS_FILE}", "a+b") as file:
            file.seek(self._read_bytes)
            whole_lines = file.read().rpartition(b"\n")[0]
        self._read_bytes += len(whole_lines)
        for line in filter(None, whole_lines.split(b"\n")):
            self._last_event = time.monotonic()
            try:
                self._add(events.decode(line))
            except (ValueError, KeyError):
                self._add(events.Unsupported("a record was cut short, as on a full disk"))

    def _add(self, event: events.Event) -> None:
        match event:
            case events.Called():
                self.computations[event.computation].add(event)
                self.zero_calls += event.gave_zeros
                if repetition := self.computations[event.computation].repetition:
                    repetition.calls += 1
            case events.Compilation():
                self._add_compilation(event)
            case events.CacheUse():
                self.cache_uses.append(event)
            case events.Assigned() | events.Reached() | events.ChildStarted():
                self.history.append(event)
            case events.Compiled():
                self.computations[event.id] = Computation(event)
            case events.Digested():
                self.digests.append(event)
            case events.BackendStarted():
                self.variables[event.pid] = event.variables
                self.cpu_devices = max(self.cpu_devices, event.cpu_devices)
            case events.ForkedWithJax():
                self.forks.add(event.pid)
            case events.TestFailed():
                self._failed_test = self._failed_test or event.traceback
            case events.StopWanted():
                self.stop = self.stop or event
            case events.Unsupported() if event.problem not in self.unsupported:
                self.unsupported.append(event.problem)

    def _add_compilation(self, event: events.Compilation) -> None:
        """A program that compiles for ever is never quiet, and waiting would show nothing more."""
        repetition = self.repetitions.setdefault(event.place, Repetition())
        self.library_lines.pop(event.library_line, None)
        self.library_lines[event.library_line] = None
        was_fault = repetition.is_fault
        repetition.add(event)
        if event.computation in self.computations:
            self.computations[event.computation].repetition = repetition
        patience = self.instructions.quiet_seconds
        patience *= PATIENCE_WITH_OPERATIONS if event.is_operation else 1
        if not was_fault:
            self._last_novelty = time.monotonic()
        elif (
            time.monotonic() > self._last_novelty + patience
            and self.function_calls >= self.instructions.least_calls
        ):
            self.stop = self.stop or events.StopWanted(REPEATING, event.name, event.origin)
