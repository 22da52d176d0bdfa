"""Hands the saved computations to the GPU compiler, under the settings that the program had."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from conda_xla_env.common.state import assign
from conda_xla_env.diagnosis.causes import StaticResults
from conda_xla_env.diagnosis.results import ERROR, PASS, SKIP, Observation
from conda_xla_env.doctor.probe_environments import without_a_card
from conda_xla_env.doctor.program import wording
from conda_xla_env.doctor.program.recording import Computation, Recording
from conda_xla_env.doctor.program.watching import Recordings
from conda_xla_env.doctor.runs import why_not_cardless
from conda_xla_env.doctor.worker import Worker
from conda_xla_env.effective.context import Context
from conda_xla_env.flags import XLA_FLAGS, flag_key, grammar, variable_key
from conda_xla_env.installer import startup_files
from conda_xla_env.lint.jax_variables import DEFAULT_FRACTION, memory_fraction
from conda_xla_env.trials.variation import Variation

BUDGETED_SHARE = 0.8  # with no card, XLA plans for this share of the memory that is described


class LeftOut(NamedTuple):
    computation: Computation
    why: str

    def __str__(self) -> str:
        where = wording.line(self.computation.compiled.origin)
        return f"Not examined: {self.computation.title} at {where}, because {self.why}"


def pool_bytes(environ: Mapping[str, str], card_bytes: int) -> int:
    """How much of a card JAX allows itself under these variables."""
    fraction = memory_fraction(environ) or DEFAULT_FRACTION
    if environ.get("TF_FORCE_UNIFIED_MEMORY", "").lower() in ("1", "true"):
        return int(card_bytes * max(fraction, 1))
    allocator = environ.get("XLA_PYTHON_CLIENT_ALLOCATOR", "").lower()
    has_pool = allocator in ("", "default", "bfc", "vmm")
    return int(card_bytes * fraction) if has_pool and 0 < fraction < 1 else card_bytes


def judging_environment(context: Context) -> dict[str, str]:
    """One CPU device stands for each card."""
    changes = {
        flag_key("xla_force_host_platform_device_count"): str(context.card.number),
        variable_key("JAX_NUM_CPU_DEVICES"): None,
    }
    # The reproducers trade memory for speed with MALLOC_TOP_PAD_, but a user's program is larger.
    lean = context.with_environ({"MALLOC_TOP_PAD_": str(2**22), **context.environ})
    return Variation.of(without_a_card(lean)).changed(changes).environ()


class Judge:
    """What the program's checks share in one examination."""

    def __init__(
        self,
        context: Context,
        recordings: Recordings,
        static: StaticResults,
        on_step: Callable[[str], None],
    ) -> None:
        self.context, self.recordings = context.on_card, recordings
        self.static, self.on_step = static, on_step
        self._worker: Worker | None = None
        self._compiled: dict[tuple[str, int], Observation] = {}
        self._contexts: dict[int, Context] = {}

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    @property
    def recording(self) -> Recording:
        assert self.recordings.preview
        return self.recordings.preview

    @property
    def computations(self) -> list[Computation]:
        """Those that were called, and the one that the program was compiling when it was ended."""
        everything = [*self.recording.computations.values()]
        was_cut_short = self.recording.exit_status != 0
        return [c for c in everything if c.calls or (was_cut_short and c is everything[-1])]

    @property
    def device(self) -> str:
        card = self.context.card
        cards = card.title if card.number == 1 else f"{card.number} x {card.title}"
        return f"{cards}, compiled without a card"

    def obstacle(self) -> str:
        """Why nothing can be compiled for the card, if that is so."""
        if self.recording.computations and not self.computations:
            return "no call of a computation was seen; see program-run"
        if not self.computations:
            return "no computation was seen; see program-run"
        return why_not_cardless(self.context, is_asked_for=True)

    def context_of(self, computation: Computation) -> Context:
        """With the variables as the program had changed them when its backend started."""
        pid = computation.compiled.pid
        if pid not in self._contexts:
            environ = dict(self.context.environ)
            for name, value in self.changed_by_program(computation).items():
                is_edited = environ.get(name) != self.recording.given.get(name)  # by --fix
                if name == XLA_FLAGS and is_edited and self.keeps_the_policys_flags(computation):
                    value = " ".join([environ.get(name, ""), *self.own_flags(computation)]).strip()
                assign(environ, name, value)
            self._contexts[pid] = self.context.with_environ(environ)
        return self._contexts[pid]

    def changed_by_program(self, computation: Computation) -> dict[str, str | None]:
        given, left = self.recording.given, self.recording.variables.get(computation.compiled.pid)
        if left is None:
            return {}
        names = {*left, *(name for name in given if name.startswith("XLA_"))}
        return {name: left.get(name) for name in sorted(names) if left.get(name) != given.get(name)}

    def own_flags(self, computation: Computation) -> list[str]:
        """The flags that the program itself has set."""
        return flags_set_by(self.recording, computation.compiled.pid)

    def keeps_the_policys_flags(self, computation: Computation) -> bool:
        changed = self.changed_by_program(computation)
        if XLA_FLAGS not in changed:
            return True
        given = set(_flags_in(self.recording.given.get(XLA_FLAGS)))
        merges = self.context.effective.resolution.program_flags == "merge"
        return bool(given and given <= set(_flags_in(changed[XLA_FLAGS]))) or (
            merges and startup_files.is_in_effect(self.context.facts.prefix)
        )

    def pool_of(self, computation: Computation) -> int:
        return pool_bytes(self.context_of(computation).environ, self.context.card.memory_bytes)

    def options_for(self, computation: Computation, pool: int = 0) -> dict[str, Any]:
        """XLA recomputes values to stay within the pool, so the description must give the pool."""
        card = self.context.card
        described = card.with_memory(int((pool or self.pool_of(computation)) / BUDGETED_SHARE))
        return {
            "device": self.device,
            "descriptions": described.descriptions(self.context.cuda_major or 0),
            "cards": card.number,
            "folder": self.recording.folder,
            "id": computation.compiled.id,
        }

    def ask(self, module: str, computation: Computation, options: dict[str, Any]) -> Observation:
        """One process serves for as long as it lives and the settings stay the same."""
        if not computation.compiled.is_saved:
            return Observation(SKIP, computation.compiled.problem)
        context = self.context_of(computation)
        environ = judging_environment(context)
        if self._worker is None or self._worker.environ != environ:
            self.close()
            self._worker = Worker(context, environ, threading.Event())
        return self._worker.run(module, options)

    def compiled(self, computation: Computation, pool: int = 0) -> Observation:
        """If it passes, `measured` has the memory and the scatters."""
        key = computation.compiled.id, pool
        if key not in self._compiled:
            self.on_step(f"compiling {computation.title} for the {self.context.card.title}")
            options = self.options_for(computation, pool)
            seen = self.ask("saved_compilation", computation, options | {"has_crashed": False})
            if seen.status == ERROR and self._worker and self._worker.has_crashed:
                options["has_crashed"] = True  # so it does without CUDA's libraries at once
                seen = self.ask("saved_compilation", computation, options)
            self._compiled[key] = seen if seen.status == PASS else replace(seen, status=SKIP)
        return self._compiled[key]


def flags_set_by(recording: Recording, pid: int) -> list[str]:
    """The flags that this process had added when its backend started."""
    given = _flags_in(recording.given.get(XLA_FLAGS))
    left = _flags_in(recording.variables.get(pid, {}).get(XLA_FLAGS))
    return [flag for flag in left if flag not in given]


def _flags_in(text: str | None) -> list[str]:
    return [token.raw for token in grammar.live_tokens(text or "", XLA_FLAGS)]


def left_out_notes(left_out: list[LeftOut]) -> list[str]:
    notes = [*dict.fromkeys(map(str, left_out))]
    more = len(notes) - wording.MOST_NAMED
    return notes[: wording.MOST_NAMED] + ([f"{more} more were not examined."] if more > 0 else [])
