"""Starts JAX once, then runs each reproducer that the doctor asks for."""

import gc
import importlib
import traceback
from typing import Any

from lifeline import Lifeline


def reproduce(line: Lifeline, module: str, options: dict[str, Any]) -> dict[str, Any]:
    from harness import Probe, Skip

    probe = Probe(line.send, options)
    try:
        outcome = {"summary": importlib.import_module(f"reproducers.{module}").run(probe)}
    except Skip as reason:
        outcome = {"skipped": str(reason)}
    except Exception as error:
        traceback.print_exc()
        outcome = {"raised": f"{type(error).__name__}: {error}"}
    found = {name: getattr(probe, name) for name in ("cases", "problems", "device", "fingerprint")}
    return {"done": True, **found, **outcome}


def main() -> None:
    line = Lifeline()
    request = line.receive()
    gc.disable()  # importing JAX makes no garbage, and a fifth of its time goes on looking for some
    try:
        if "cluster" in request["options"]:
            importlib.import_module("reproducers.cross_process").join(request["options"]["cluster"])
        import harness

        line.send({"started": harness.device_name()})
    except Exception as error:
        traceback.print_exc()
        line.send({"done": True, "raised": f"{type(error).__name__}: {error}"})
        return
    gc.freeze()
    gc.enable()
    while True:
        line.send(reproduce(line, request["module"], request["options"]))
        request = line.receive()


if __name__ == "__main__":
    main()
