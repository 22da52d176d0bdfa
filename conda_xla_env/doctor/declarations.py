"""The records that describe a check. checks.py has the table of all checks."""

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
    # The check imports JAX in a child process, which is too slow for --static.
    imports_jax: bool = False
    runs_a_probe: bool = False  # in the environment's Python, which must not be too old for that


class Isolation(Enum):
    SHARED = auto()
    LAST = auto()  # the reproducer may end its process, so it runs last in that process
    # The reproducer may damage a GPU's context, so on a GPU it gets a process of its own.
    ALONE = auto()


class Reproducer(NamedTuple):
    summary: str
    # A module of conda_xla_probes.reproducers. The standalone script consists of this module and
    # the probe modules that it imports.
    module: str
    # Returns the options of each run, or the reason why the check does not apply. Each run gets a
    # different process.
    runs: Callable[[Context], list[Options] | str] = lambda context: [{}]
    # A slow reproducer divides its cases among this many jobs, which any worker may take.
    parts: int = 1
    # The reproducer can run in any one of these environments.
    environments: tuple[ProbeEnvironment, ...] = (plain, with_host_devices)
    isolation: Isolation = Isolation.SHARED
    # The check tests how JAX starts, so JAX's start-up messages may explain a failure.
    tests_startup: bool = False
    needs_gpu: bool = False  # under --require-gpu, a skip is a failure
    advice: str = ""  # shown if a case is not as expected and no remedy is found
    # The summary of a failure, if the probe names the kinds of program that are at fault.
    verdict: str = "{} are wrong"
    # The reproducer compiles for a card that need not be present, under the settings that the
    # policy's rules give for that card.
    is_cardless: bool = False
    # The reproducer may fail because of a setting, or only because there is no card. Only bisecting
    # can tell the two apart.
    needs_a_culprit: bool = False
    pass_finder: str = ""  # the check that can name the compiler pass behind a failure on a GPU

    def context_for(self, context: Context) -> Context:
        return context.on_card if self.is_cardless else context
