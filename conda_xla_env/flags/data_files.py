"""The tables in data/ that are written by hand."""

import functools
import os
from typing import Any

import yaml

from conda_xla_env.common import cache_files
from conda_xla_env.flags.catalog import DATA


@functools.cache
def read_data(name: str) -> Any:
    """Takes a file name in data/, or an absolute path. The result is cached on disk, because
    parsing would take a tenth of `check`'s time."""
    path = os.path.join(DATA, name)
    entry, version = cache_files.entry_path("data", path, os.environ), cache_files.stat(path)
    saved = cache_files.read_entry(entry)
    if not saved or saved[0] != version:
        with open(path, encoding="utf-8") as file:
            saved = version, yaml.load(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        cache_files.write_entry(entry, saved)
    return saved[1]
