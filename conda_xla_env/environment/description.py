"""What it takes to tell one run's setting from another's: for records, bug reports and ranks."""

import os
from collections.abc import Mapping
from typing import Any

from conda_xla_env.environment import packages
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags.variables import is_allowed

_STACK = ("jax", "numpy", "nvidia-", "libtpu", "cuda-version", "cudnn", "nccl", "tensorflow")
_SECRETS = ("TOKEN", "SECRET", "PASSWORD", "CREDENTIAL", "_KEY_", "API_KEY", "ACCESS_KEY")


def stack_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Terraform shares TF_, and records get pasted into public bug reports."""
    names = [
        name for name in sorted(environ) if is_allowed(name) and not name.startswith("TF_VAR_")
    ]
    return {name: environ[name] for name in names if not any(word in name for word in _SECRETS)}


def describe(facts: Facts, environ: Mapping[str, str]) -> dict[str, Any]:
    versions = {n: p.version for n, p in sorted(facts.packages.items()) if n.startswith(_STACK)}
    python = (packages.library_name(facts.prefix) or "").removeprefix("python")
    driver = facts.driver
    return {
        "prefix": facts.prefix,
        "host": os.uname().nodename,
        "variables": stack_variables(environ),
        "versions": {"python": python, **versions},
        "driver": driver and driver.version,
        "gpus": [
            {
                "name": gpu.name,
                "compute_capability": gpu.compute_capability,
                "bytes": gpu.total_bytes,
            }
            for gpu in (driver.gpus if driver else ())
        ],
    }
