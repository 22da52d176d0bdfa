"""The tables in data/ that are written by hand."""

import functools
import os
from typing import Any

import yaml

from conda_xla_env.flags.catalog import DATA


@functools.cache
def read_data(name: str) -> Any:
    with open(os.path.join(DATA, name), encoding="utf-8") as file:
        return yaml.load(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
