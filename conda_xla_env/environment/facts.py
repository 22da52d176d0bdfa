import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from conda_xla_env.environment import packages
from conda_xla_env.environment.children import Settings, child_environment
from conda_xla_env.flags.knowledge import Installation, Knowledge

if TYPE_CHECKING:
    from conda_xla_env.environment.cards import Card
    from conda_xla_env.environment.gpus import Driver, DriverError
    from conda_xla_env.environment.libtpu import Libtpu


class Facts:
    """What a policy's rules can ask about. Each fact is looked up on first use."""

    def __init__(
        self,
        prefix: str,
        environ: Mapping[str, str],
        assume: str | None = None,
        card: "Card | None" = None,
        *,
        is_starting: bool = False,
    ) -> None:
        """With `assume`, the facts are as they would be with that release of jax and jaxlib.
        With `card`, rules see that card instead of the GPUs that are installed.
        `is_starting` says that a shell or a Python is waiting to start."""
        self.card, self.is_starting = card, is_starting
        self.prefix, self.environ, self.assumed = prefix, environ, assume
        self.python = packages.python_of(prefix)
        self.import_folders = packages.import_folders(prefix, environ)
        self.driver_trouble: DriverError | None = None

    @cached_property
    def packages(self) -> dict[str, packages.Package]:
        return packages.installed(self.prefix, self.import_folders)

    def version(self, name: str) -> str | None:
        if self.assumed and name in ("jax", "jaxlib"):
            return self.assumed
        return self.packages[name].version if name in self.packages else None

    @cached_property
    def jaxlib(self) -> Knowledge:
        return self._knowledge("jaxlib")

    @cached_property
    def jax(self) -> Knowledge:
        return self._knowledge("jax")

    @cached_property
    def libtpu(self) -> "Libtpu | None":
        from conda_xla_env.environment.libtpu import find_libtpu

        return find_libtpu(self.import_folders, self.environ)

    @cached_property
    def driver(self) -> "Driver | None":
        from conda_xla_env.environment import gpus

        try:
            return gpus.find_driver(self.environ)
        except gpus.DriverError as error:
            self.driver_trouble = error
            return None

    @property
    def compute_capabilities(self) -> list[str]:
        """The compute capability of each GPU that rules see."""
        if self.card:
            return [self.card.compute_capability]
        return [gpu.compute_capability for gpu in self.driver.gpus] if self.driver else []

    @cached_property
    def processor(self) -> str:
        """The CPU's model. Linux on Arm gives only a part number."""
        if os.uname().sysname == "Darwin":
            import subprocess

            command = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.run(command, capture_output=True, text=True).stdout.strip()
        with suppress(OSError), open("/proc/cpuinfo", errors="replace") as file:
            for line in file:
                if line.startswith(("model name", "CPU part")):
                    return " ".join(line.partition(":")[2].split())
        return os.uname().machine

    @property
    def device_names(self) -> list[str]:
        gpus = self.driver.gpus if self.driver else []
        return [self.processor, *([self.card.id] if self.card else (gpu.name for gpu in gpus))]

    @property
    def platform_names(self) -> list[str]:
        """Python's and conda's names for this platform."""
        system, machine = os.uname().sysname.lower(), os.uname().machine
        short = {"darwin": "osx"}.get(system, system)
        subdir = f"{short}-{'64' if machine == 'x86_64' else machine}"
        names = [system, short, subdir, f"{system}-{machine}"]
        return [*names, "macos"] if short == "osx" else names

    def was_used(self, fact: str) -> bool:
        return fact in self.__dict__

    def _knowledge(self, name: str) -> Knowledge:
        version, package = self.version(name), self.packages.get(name)
        if package is None or package.version != version:
            return Knowledge(name, version)
        environ = child_environment(self.prefix, self.environ, Settings.NONE)
        installation = Installation(self.python, package.metadata, environ)
        return Knowledge(name, version, installation, is_starting=self.is_starting)
