"""Our variables in a pixi manifest's [activation.env], which pixi exports only after the shims."""

import os
import sys
from collections.abc import Mapping
from string import Template
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def variables_to_come(manifest: bytes, environ: Mapping[str, str]) -> dict[str, str]:
    document = tomllib.loads(manifest.decode("utf-8-sig"))
    document = document.get("tool", {}).get("pixi", document)
    chosen = document.get("environments", {}).get(environ.get("PIXI_ENVIRONMENT_NAME"), [])
    chosen = {"features": chosen} if isinstance(chosen, list) else chosen
    features = [document.get("feature", {}).get(name, {}) for name in chosen.get("features", ())]
    found: dict[str, Any] = {}
    # The first feature that is listed wins, and the default one comes last.
    for feature in reversed(features + [document] * (not chosen.get("no-default-feature"))):
        targets = [feature.get("target", {}).get(name, {}) for name in _platforms()]
        for table in (feature, *targets):
            found |= table.get("activation", {}).get("env", {})
    ours = {name: str(value) for name, value in found.items() if name.startswith("CONDA_XLA_")}
    return {name: Template(value).safe_substitute(environ) for name, value in ours.items()}


def _platforms() -> list[str]:
    system = "osx" if sys.platform == "darwin" else "linux"
    return ["unix", system, f"{system}-{os.uname().machine.replace('x86_64', '64')}"]
