"""What a reader found in a file: variables, and remarks on what it could not take."""

from collections.abc import Mapping
from typing import NamedTuple

from conda_xla_env.findings import Finding
from conda_xla_env.flags import template


class FoundValue(NamedTuple):
    value: str  # in a policy's own syntax
    origin: str


class Found:
    def __init__(self) -> None:
        self.variables: dict[str, FoundValue] = {}
        self.remarks: list[Finding] = []

    def remark(self, origin: str, problem: str, remedy: str = "", setting: str = "") -> None:
        self.remarks.append(Finding("not-imported", "warning", problem, remedy, setting, origin))

    def add_literals(self, origin: str, variables: Mapping[str, object]) -> None:
        for name, value in variables.items():
            self.variables[name] = FoundValue(template.escape(str(value)), origin)
