"""What there is to say about a check. checks.py has the table of them."""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, NamedTuple

from conda_xla_env.diagnosis.results import Observation
from conda_xla_env.doctor.probe_environments import ProbeEnvironment, plain, with_host_devices
from conda_xla_env.effective.context import Context

Options = dict[str, Any]


class Static(NamedTuple):
    summary: str
    run: Callable[[Context], Observation]
    imports_jax: bool = False  # in a child, which takes too long for --static


class Isolation(Enum):
    SHARED = auto()
    LAST = auto()  # it may end its process, so the others there go first
    ALONE = auto()  # it may spoil a GPU's context, so there it gets a process of its own


class Reproducer(NamedTuple):
    summary: str
    module: str  # in conda_xla_probes; it and what it imports there make the standalone script
    # The options of each run, each in a different process; or why it does not apply.
    runs: Callable[[Context], list[Options] | str] = lambda context: [{}]
    parts: int = 1  # a long one deals its cases out among this many jobs, for any process
    environments: tuple[ProbeEnvironment, ...] = (plain, with_host_devices)  # any one will do
    isolation: Isolation = Isolation.SHARED
    judges_the_start: bool = False  # so what JAX logs as it starts may explain a failure
    needs_gpu: bool = False  # under --require-gpu, a skip is a failure
    advice: str = ""  # for a case that is not as expected, if nothing cures it
    verdict: str = (
        "{} are wrong"  # the summary, where the probe names the kinds of program at fault
    )
    is_cardless: bool = False  # it compiles for a card, under the settings that rules give there
    # It fails where a setting is at fault, or for want of a card. Only bisecting tells which.
    needs_a_culprit: bool = False
    pass_finder: str = ""  # the check that can name the compiler pass behind a failure on a GPU

    def context_for(self, context: Context) -> Context:
        return context.on_card if self.is_cardless else context
