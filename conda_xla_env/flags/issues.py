"""Known issues. data/issues.yaml describes the fields."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from conda_xla_env.flags.advice import read_data


class Exposure(NamedTuple):
    when: Mapping[str, str] = {}
    settings: Mapping[str, str] = {}
    unless: Mapping[str, str] = {}


class Issue(NamedTuple):
    id: str
    summary: str
    settings: list[str]
    evidence: dict[str, str]
    remedy: str
    links: list[str]
    detail: str = ""
    exposed: Sequence[Exposure] = ()
    gpu_only: bool = False
    is_certain: bool = False
    checks: Sequence[str] = ()
    fixes: Sequence[dict[str, str]] = ()

    @property
    def claims(self) -> str:
        return "; ".join(f"{kind}: {what}" for kind, what in self.evidence.items())


@functools.cache
def known_issues() -> list[Issue]:
    return [
        Issue(**record)._replace(exposed=[Exposure(**one) for one in record.get("exposed", ())])
        for record in read_data("issues.yaml")
    ]
