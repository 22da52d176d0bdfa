"""What a reader found in a file: variables, and remarks on what it could not take."""

from collections.abc import Mapping
from typing import NamedTuple

from conda_xla_env.flags import template


class Assignment(NamedTuple):
    value: str  # in a policy's own syntax
    place: str


class Found:
    def __init__(self) -> None:
        self.variables: dict[str, Assignment] = {}
        self.remarks: list[str] = []

    def add_literals(self, place: str, variables: Mapping[str, object]) -> None:
        for name, value in variables.items():
            self.variables[name] = Assignment(template.escape(str(value)), place)
