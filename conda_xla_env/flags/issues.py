"""Known issues. data/issues.yaml describes the fields."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from conda_xla_env.flags.advice import read_data


class Issue(NamedTuple):
    id: str
    summary: str
    settings: list[str]
    evidence: dict[str, str]
    remedy: str
    links: list[str]
    detail: str = ""
    when: Mapping[str, str] = {}
    gpu_only: bool = False
    fails_on: str = ""
    trigger: Mapping[str, str] = {}
    check: str = ""
    fixes: Sequence[dict[str, str]] = ()

    @property
    def claims(self) -> str:
        return "; ".join(f"{kind}: {what}" for kind, what in self.evidence.items())


@functools.cache
def known_issues() -> list[Issue]:
    return [Issue(**record) for record in read_data("issues.yaml")]
