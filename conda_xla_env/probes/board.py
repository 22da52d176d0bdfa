"""A notice board for the ranks of a job: the key-value store of jax.distributed's coordinator.

jax.distributed.initialize lets no rank in until all have come, and aborts them all if one dies, so
it cannot say who answered. Its service and client are therefore used directly, with no roll call.
"""

import importlib
import time
from contextlib import suppress
from typing import Any

from lifeline import Lifeline

DAY = 86400
PULSE_SECONDS = 1


def connect(address: str, bind_address: str | None) -> tuple[Any, Any]:
    library = importlib.import_module("jax._src.lib")
    runtime = getattr(library, "_jax", None) or library.xla_extension
    # From jaxlib 0.10 the store serves only those who have registered. A recoverable task may
    # register again and again, so there every rank registers as the one task of the service.
    must_register = "recoverable" in runtime.get_distributed_runtime_service.__doc__
    patience = {"heartbeat_timeout": DAY} if must_register else {}
    service = None
    if bind_address:
        extra = {"recoverable": True, **patience} if must_register else {}
        service = runtime.get_distributed_runtime_service(bind_address, 1, **extra)
    client = runtime.get_distributed_runtime_client(
        address, 0, init_timeout=DAY, shutdown_on_destruction=False, **patience
    )
    if must_register:
        client.connect()
    return service, client


def main() -> None:
    line = Lifeline()
    request = line.receive()
    _service, client = connect(request["address"], request["bind_address"])
    line.send({"done": True})
    pulse, last_pulse = f"pulse/{request['rank']}", 0.0
    while True:
        request = line.receive(PULSE_SECONDS)
        if time.monotonic() - last_pulse >= PULSE_SECONDS:
            last_pulse = time.monotonic()
            with suppress(Exception):
                client.key_value_set(pulse, str(last_pulse), allow_overwrite=True)
        if request is None:
            continue
        try:
            if "value" in request:
                client.key_value_set(request["key"], request["value"], allow_overwrite=True)
                line.send({"done": True})
            else:
                line.send({"done": True, "entries": client.key_value_dir_get(request["key"])})
        except Exception as error:
            line.send({"done": True, "raised": str(error)})


if __name__ == "__main__":
    main()
