"""The variables, versions and GPUs of a run, for records, bug reports and comparing ranks."""

import os
from collections.abc import Mapping
from typing import Any

from conda_xla_env.common.masking import masked_variables
from conda_xla_env.environment import packages
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags.variables import is_setting

_STACK = ("jax", "numpy", "nvidia-", "libtpu", "cuda-version", "cudnn", "nccl", "tensorflow")


def stack_variables(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: environ[name] for name in sorted(environ) if is_setting(name)}


def describe(facts: Facts, environ: Mapping[str, str]) -> dict[str, Any]:
    versions = {n: p.version for n, p in sorted(facts.packages.items()) if n.startswith(_STACK)}
    python = (packages.library_name(facts.prefix) or "").removeprefix("python")
    driver = facts.driver
    return {
        "prefix": facts.prefix,
        "host": os.uname().nodename,
        "variables": masked_variables(stack_variables(environ)),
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


def describe_with_libraries(facts: Facts, environ: Mapping[str, str]) -> dict[str, Any]:
    """Adds the versions of the packages that build on JAX. To find them, it reads the metadata of
    every package."""
    from conda_xla_env.environment.stack import Stack  # `run` needs it only for --record

    described, stack = describe(facts, environ), Stack(facts)
    described["versions"] |= {
        name: stack.installed[name].version for name in stack.dependents if name in stack.installed
    }
    return described
