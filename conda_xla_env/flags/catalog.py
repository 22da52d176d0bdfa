"""The shipped record of what each release accepts. `./dev catalog` generates its data.

A file lists its releases, then gives each name a list of spans. A span is a range of releases in
which the name has the same type, traits and default.
"""

import functools
import json
import os
from typing import Any, NamedTuple

from conda_xla_env.flags import SettingKey, Spec

DATA = os.path.join(os.path.dirname(__file__), "data")


class Entry(NamedTuple):
    spec: Spec
    default: str | None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Entry":
        spec = Spec(data["type"], tuple(data.get("members", ())), tuple(data.get("traits", ())))
        return cls(spec, data.get("default"))


class Span(NamedTuple):
    first: str
    last: str
    entry: Entry


class Catalog:
    def __init__(self, package: str, data: dict[str, Any]) -> None:
        self.package = package
        self.releases: list[str] = data["releases"]
        self.names: dict[str, list[dict[str, Any]]] = data["names"]
        self._order = {release: index for index, release in enumerate(self.releases)}

    def release(self, version: str) -> dict[str, Entry] | None:
        if version not in self._order:
            return None
        order, at = self._order, self._order[version]
        return {
            name: Entry.from_json(span)
            for name, spans in self.names.items()
            for span in spans
            if order[span["from"]] <= at <= order[span["to"]]
        }

    def spans(self, name: str) -> list[Span]:
        return [Span(s["from"], s["to"], Entry.from_json(s)) for s in self.names.get(name, ())]

    def lifetime(self, name: str) -> str:
        """In words, such as "jaxlib 0.4.36 to 0.7.1"."""
        runs: list[list[str]] = []
        for first, last, _ in self.spans(name):
            if runs and self._order[runs[-1][1]] + 1 == self._order[first]:
                runs[-1][1] = last
            else:
                runs.append([first, last])
        return f"{self.package} " + " and ".join(a if a == b else f"{a} to {b}" for a, b in runs)


@functools.cache
def catalog(package: str) -> Catalog:
    """`package` is "jaxlib" for XLA's flags, or "jax" for JAX's variables."""
    with open(os.path.join(DATA, f"{package}.json"), encoding="utf-8") as file:
        return Catalog(package, json.load(file))


def accumulates(key: SettingKey) -> bool:
    """Whether a repeat of the flag adds to its list."""
    spans = catalog("jaxlib").spans(key.name) if key.is_xla_flag else []
    return bool(spans) and "accumulates" in spans[-1].entry.spec.traits
