"""The CONDA_XLA_ variables in the [activation.env] table of a pixi manifest. pixi exports them only
after it has run the shims, so they are read from the file."""

import os
import sys
from collections.abc import Mapping
from string import Template
from typing import Any

from conda_xla_env.common.pixi_features import features_of

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def manifest_variables(manifest: bytes, environ: Mapping[str, str]) -> dict[str, str]:
    document = tomllib.loads(manifest.decode("utf-8-sig"))
    features = features_of(document, environ.get("PIXI_ENVIRONMENT_NAME"))
    found: dict[str, Any] = {}
    # The first feature that is listed wins, and the default feature comes last.
    for _, feature in reversed(features):
        targets = [feature.get("target", {}).get(name, {}) for name in _platforms()]
        for table in (feature, *targets):
            found |= table.get("activation", {}).get("env", {})
    ours = {name: str(value) for name, value in found.items() if name.startswith("CONDA_XLA_")}
    return {name: Template(value).safe_substitute(environ) for name, value in ours.items()}


def _platforms() -> list[str]:
    system = "osx" if sys.platform == "darwin" else "linux"
    return ["unix", system, f"{system}-{os.uname().machine.replace('x86_64', '64')}"]
