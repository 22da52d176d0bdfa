"""Makes CPU devices stand for the cards, with further CPU devices for the host.

A program may keep arrays on `jax.devices("cpu")` on purpose. Those take no memory on a card, so the
host needs devices of its own. With a count of 0 there is no card to judge the program for, and it
keeps the CPU devices of a plain run.
"""

import functools
import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import jax

from conda_xla_probes.program import events
from conda_xla_probes.program.journal import Journal
from conda_xla_probes.program.origins import package_of

DEVICE_COUNT = "--xla_force_host_platform_device_count"
IDS_OF_A_PROCESS = 2048  # the ids of each process's CPU devices start at a multiple of this
# jax.default_backend() returns this very object, so jax.devices() can tell it from a literal "cpu".
# Python shares equal literals, so the text is computed.
PLATFORM_OF_THE_CARDS = "CPU".lower()
bridge: Any = importlib.import_module("jax._src.xla_bridge")


class PretendedCards:
    def __init__(
        self, journal: Journal, on_start: Callable[[], None], *, is_starting: bool
    ) -> None:
        self.on_start = on_start
        self.journal, self.count = journal, journal.instructions.cards
        self.has_started = self.is_running = False
        self.host_count = 1  # the CPU devices that a plain run has
        self._replace(bridge, "backends", self._backends)
        # Starting the CUDA plugin would take time and memory, and log that there is no driver.
        self._replace(bridge, "discover_pjrt_plugins", lambda real: None)
        self._replace(bridge, "_get_backend_uncached", self._backend)
        for name in ("devices", "local_devices"):
            self._replace(bridge, name, self._devices)
        self._replace(bridge, "device_count", _device_count)
        self._replace(bridge, "local_device_count", _local_device_count)
        self._replace(bridge, "default_backend", _default_backend)
        executables = importlib.import_module("jax.experimental.serialize_executable")
        self._replace(executables, "deserialize_and_load", _load_on_the_cards)
        self._replace(jax.distributed, "initialize", _join_only_a_named_cluster)
        mlir: Any = importlib.import_module("jax._src.interpreters.mlir")
        if hasattr(mlir.ModuleContext, "get_backend"):
            self._replace(mlir.ModuleContext, "get_backend", _backend_for_any_platform)
        with suppress(ImportError):  # on new releases, Pallas asks which card it is
            gpu_info: Any = importlib.import_module("jax._src.gpu_info")
            gpu_info.get_device_kind = lambda: journal.instructions.card_name
        if is_starting:
            self._before_the_start()

    def is_card(self, device: Any) -> bool:
        # The device of another process has no local_hardware_id.
        return bool(not self.count or device.id % IDS_OF_A_PROCESS < self.count)

    @property
    def is_host_the_default(self) -> bool:
        """JAX takes the first CPU device for `default_device("cpu")`, and that one is a card."""
        return bool(self.count and jax.config.jax_default_device == "cpu")

    @contextmanager
    def with_compute_capability(self) -> Iterator[None]:
        """Pallas asks the device for it. At any other time, a library may take it for the sign of
        a real GPU."""
        jax.Device.compute_capability = self.journal.instructions.compute_capability
        try:
            yield
        finally:
            with suppress(AttributeError):  # another thread may have lowered at the same time
                del jax.Device.compute_capability

    def _replace(self, owner: Any, name: str, replacement: Callable[..., Any]) -> None:
        real = getattr(owner, name)

        @functools.wraps(real)
        def replaced(*given: Any, **named: Any) -> Any:
            return replacement(real, *given, **named)

        if hasattr(real, "cache_clear"):  # JAX calls this as the program ends
            vars(replaced)["cache_clear"] = real.cache_clear
        for module in (owner, jax) if getattr(jax, name, None) is real else (owner,):
            setattr(module, name, replaced)

    def _backends(self, real: Callable[[], Any]) -> Any:
        if self.has_started:
            if self.is_running and not bridge._backends:  # the program has cleared the backends
                self.on_start()
            backends, self.is_running = real(), True
            return backends
        flags = self._before_the_start()
        try:
            return real()
        finally:
            self.is_running = True
            with self.journal.own_changes():
                _quietly_set(flags)  # the program's children must not take our count for the host's

    def _before_the_start(self) -> str:
        """Notes the settings that a card would get, and then moves JAX to the CPU."""
        self.has_started = True
        if watch := getattr(os.environ, "conda_xla_watch", None):
            watch.on_backend_start()  # the start-up hook merges the policy's flags at this moment
        variables = {n: v for n, v in os.environ.items() if n.startswith(("XLA_", "TF_FORCE_"))}
        self.host_count = _cpu_devices_of_a_plain_run()
        self.journal.write(events.BackendStarted(os.getpid(), variables, self.host_count))
        self.on_start()
        with self.journal.own_changes():
            return self._move_to_the_cpu()

    def _move_to_the_cpu(self) -> str:
        flags = os.environ.get("XLA_FLAGS", "")
        jax.config.update("jax_platforms", "cpu")
        if not self.count:
            return flags
        total = self.count + self.host_count
        if "jax_num_cpu_devices" in jax.config.values:
            configured = jax.config.values["jax_num_cpu_devices"]
            jax.config.update("jax_num_cpu_devices", total)
            self._replace(jax.config, "update", functools.partial(_update, configured))
        else:
            _quietly_set(f"{DEVICE_COUNT}={total} " + re.sub(rf"{DEVICE_COUNT}=\d+", "", flags))
        return flags

    def _backend(self, real: Callable[..., Any], platform: Any = None) -> Any:
        return real("cpu" if platform in (None, "gpu", "cuda") else platform)

    def _devices(self, real: Callable[..., Any], *given: Any, **named: Any) -> list[Any]:
        devices: list[Any] = real(*given, **named)
        if not self.count:
            return devices
        backends = (*given, named.get("backend"))
        wants_host = any(one == "cpu" and one is not PLATFORM_OF_THE_CARDS for one in backends)
        if wants_host and package_of(sys._getframe(2)) == "keras":
            # Keras calls a card "cpu:0", and then looks for that number among the CPU's devices.
            return sorted(devices, key=self.is_card)
        return [device for device in devices if self.is_card(device) != wants_host]


def _cpu_devices_of_a_plain_run() -> int:
    asked = re.findall(rf"{DEVICE_COUNT}=(\d+)", os.environ.get("XLA_FLAGS", ""))
    configured = jax.config.values.get("jax_num_cpu_devices") or 0
    return max(configured if configured > 0 else int([1, *asked][-1]), 1)


def _default_backend(real: Callable[[], str]) -> str:
    real()  # it starts the backend
    return PLATFORM_OF_THE_CARDS


def _load_on_the_cards(real: Callable[..., Any], *given: Any, **named: Any) -> Any:
    """By default JAX loads an executable on all devices of the backend, and so on the host's."""
    signature = inspect.signature(real)
    call = signature.bind(*given, **named).arguments
    if "execution_devices" in signature.parameters and call.get("execution_devices") is None:
        call["execution_devices"] = bridge.devices(call.get("backend"))
    return real(**call)


def _device_count(real: Callable[..., int], backend: Any = None) -> int:
    return len(bridge.devices(backend))


def _local_device_count(real: Callable[..., int], backend: Any = None) -> int:
    return len(bridge.local_devices(backend=backend))


def _update(configured: int, real: Callable[..., None], name: str, val: Any) -> None:
    """JAX lets a program repeat the number of devices that it has, but it now has our number."""
    if name != "jax_num_cpu_devices" or val != configured:
        real(name, val)


def _quietly_set(flags: str) -> None:
    """XLA reads the process's real variables, and os.environ stays as the program has left it."""
    os.putenv("XLA_FLAGS", flags)


def _backend_for_any_platform(
    real: Callable[..., Any], context: Any, *given: Any, **named: Any
) -> Any:
    """JAX refuses to lower a host callback for CUDA with the CPU's backend, which would do."""
    is_for_card = tuple(context.platforms) == ("cuda",) and not (
        any(given) or named.get("optional")
    )
    return context.backend if is_for_card and context.backend else real(context, *given, **named)


def _join_only_a_named_cluster(real: Callable[..., Any], *given: Any, **named: Any) -> None:
    """With no address, JAX would search for a cluster, but this one process has all the cards."""
    if any(given[:1]) or named.get("coordinator_address"):
        real(*given, **named)
