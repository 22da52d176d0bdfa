"""A probe's end of the channel to the doctor that started it."""

import json
import os
import queue
import resource
import shutil
import sys
import threading
from typing import Any

from conda_xla_probes.transport.messages import Message, encode


class DoctorLink:
    """Create the link before importing jax. From then on, all printed text goes to the log."""

    def __init__(self) -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # some aborts are intended
        self._output = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        self._requests: queue.Queue[Any] = queue.Queue()
        threading.Thread(target=self._listen, daemon=True).start()

    def receive(self, seconds: float | None = None) -> Any:
        try:
            return self._requests.get(timeout=seconds)
        except queue.Empty:
            return None

    def send(self, message: Message) -> None:
        print("\n" + encode(message), file=self._output, flush=True)

    def _listen(self) -> None:
        for line in sys.stdin:
            self._requests.put(json.loads(line))
        # The doctor is gone. If it was killed, nobody else will clean up.
        shutil.rmtree(os.environ["CONDA_XLA_SCRATCH"], ignore_errors=True)
        os._exit(0)
