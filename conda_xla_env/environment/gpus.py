"""NVIDIA GPUs as NVML reports them. `read_nvml` is the only code that asks a driver."""

import threading
from collections.abc import Mapping
from typing import NamedTuple

NVML_SECONDS = 10


class Gpu(NamedTuple):
    uuid: str
    name: str
    compute_capability: str
    total_bytes: int | None  # None where the card shares the host's memory
    free_bytes: int | None


class Driver(NamedTuple):
    version: str
    cuda: tuple[int, int]  # the newest CUDA that it runs
    gpus: list[Gpu]


class DriverError(Exception):
    """A driver is installed but does not work."""


def read_nvml() -> Driver | None:
    import pynvml

    absent = (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED)
    try:
        pynvml.nvmlInit()
        gpus = []
        for index in range(pynvml.nvmlDeviceGetCount()):
            card = pynvml.nvmlDeviceGetHandleByIndex(index)
            try:
                memory = pynvml.nvmlDeviceGetMemoryInfo(card)
                total, free = memory.total, memory.free
            except pynvml.NVMLError:
                total = free = None
            capability = "{}.{}".format(*pynvml.nvmlDeviceGetCudaComputeCapability(card))
            uuid, name = pynvml.nvmlDeviceGetUUID(card), pynvml.nvmlDeviceGetName(card)
            gpus.append(Gpu(uuid, name, capability, total, free))
        cuda = pynvml.nvmlSystemGetCudaDriverVersion()
        driver = Driver(
            pynvml.nvmlSystemGetDriverVersion(), (cuda // 1000, cuda % 1000 // 10), gpus
        )
        pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        if error.value in absent:
            return None
        raise DriverError(str(error)) from None
    return driver


def find_driver(environ: Mapping[str, str]) -> Driver | None:
    """The driver with the GPUs that a program would see. A wedged driver can block for minutes."""
    outcome: list[Driver | Exception | None] = []

    def read() -> None:
        try:
            outcome.append(read_nvml())
        except Exception as error:
            outcome.append(error)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    reader.join(NVML_SECONDS)
    if not outcome:
        raise DriverError(f"NVML did not answer in {NVML_SECONDS} s")
    if isinstance(driver := outcome[0], Exception):
        raise DriverError(str(driver))
    return driver and driver._replace(gpus=visible(driver.gpus, environ))


def visible(gpus: list[Gpu], environ: Mapping[str, str]) -> list[Gpu]:
    """As in CUDA, the list ends at the first entry that names no device."""
    if "CUDA_VISIBLE_DEVICES" not in environ:
        return gpus
    chosen = []
    for entry in map(str.strip, environ["CUDA_VISIBLE_DEVICES"].split(",")):
        if entry.isdecimal():
            matches = gpus[int(entry) : int(entry) + 1]
        elif entry.startswith("MIG-"):  # a slice; a host's partitioned cards are of one model
            matches = gpus[:1]
        else:
            matches = [gpu for gpu in gpus if entry and gpu.uuid.startswith(entry)]
        if len(matches) != 1:
            break
        chosen += matches
    return chosen
