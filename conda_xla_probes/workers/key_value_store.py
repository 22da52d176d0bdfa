"""The key-value store of jax.distributed's coordinator, through which a job's ranks talk.

jax.distributed.initialize blocks until all ranks have connected, and aborts all ranks if one dies.
So it cannot say which ranks answered, and this module uses its service and client directly.
"""

import importlib
import time
from contextlib import suppress
from typing import Any

from conda_xla_probes.transport.doctor_link import DoctorLink
from conda_xla_probes.transport.messages import StoreReply

DAY = 86400
HEARTBEAT_SECONDS = 1


def connect(address: str, bind_address: str | None) -> tuple[Any, Any]:
    library = importlib.import_module("jax._src.lib")
    runtime = getattr(library, "_jax", None) or library.xla_extension
    # From jaxlib 0.10, the store serves only tasks that have registered. A recoverable task may
    # register many times, so on those releases every rank registers as the service's only task.
    must_register = "recoverable" in runtime.get_distributed_runtime_service.__doc__
    long_timeout = {"heartbeat_timeout": DAY} if must_register else {}
    service = None
    if bind_address:
        extra = {"recoverable": True, **long_timeout} if must_register else {}
        service = runtime.get_distributed_runtime_service(bind_address, 1, **extra)
    client = runtime.get_distributed_runtime_client(
        address, 0, init_timeout=DAY, shutdown_on_destruction=False, **long_timeout
    )
    if must_register:
        client.connect()
    return service, client


def main() -> None:
    link = DoctorLink()
    request = link.receive()
    _service, client = connect(request["address"], request["bind_address"])
    link.send(StoreReply([]))
    heartbeat, last_heartbeat = f"heartbeat/{request['rank']}", 0.0
    while True:
        request = link.receive(HEARTBEAT_SECONDS)
        if time.monotonic() - last_heartbeat >= HEARTBEAT_SECONDS:
            last_heartbeat = time.monotonic()
            with suppress(Exception):
                client.key_value_set(heartbeat, str(last_heartbeat), allow_overwrite=True)
        if request is None:
            continue
        try:
            if "value" in request:
                client.key_value_set(request["key"], request["value"], allow_overwrite=True)
                link.send(StoreReply([]))
            else:
                link.send(StoreReply(client.key_value_dir_get(request["key"])))
        except Exception as error:
            link.send(StoreReply([], str(error) or repr(error)))
