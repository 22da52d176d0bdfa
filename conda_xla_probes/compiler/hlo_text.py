"""Reads the instructions of a dumped program, and the line of source behind each."""

import re
from typing import NamedTuple

_INSTRUCTION = re.compile(r"^\s+(ROOT )?%?([\w.-]+) = (\(.*?\)|\S+) ([a-z][\w-]*)\((.*)")
_COMPUTATION = re.compile(r"^(?:ENTRY )?%?([\w.-]+) .*\{$")


class Instruction(NamedTuple):
    shape: str
    operation: str
    rest: str  # its operands and attributes

    def attribute(self, pattern: str) -> str:
        found = re.search(pattern, self.rest)
        return found[1] if found else ""


class HloText:
    def __init__(self, text: str) -> None:
        self.instructions: dict[str, Instruction] = {}
        self.bodies: dict[str, list[Instruction]] = {}  # of each computation
        self._tables: dict[str, dict[str, str]] = {}
        body: list[Instruction] = []
        table: dict[str, str] = {}
        for line in text.splitlines():
            if found := _INSTRUCTION.match(line):
                self.instructions[found[2]] = Instruction(*found.groups()[2:])
                body.append(self.instructions[found[2]])
            elif found := _COMPUTATION.match(line):
                body = self.bodies.setdefault(found[1], [])
            elif line.isalpha():  # new releases keep the frames in tables at the top
                table = self._tables.setdefault(line, {})
            elif line[:1].isdigit():
                number, _, row = line.partition(" ")
                table[number] = row

    def origin(self, instruction: Instruction) -> str:
        """As file:line, or empty. A fusion with no line of its own has the last line inside it."""
        if path := instruction.attribute(r'source_file="((?:[^"\\]|\\.)+)"'):
            return f"{_unescaped(path)}:{instruction.attribute(r'source_line=([0-9]+)')}"
        frames = self._tables.get("StackFrames", {})
        if frame := frames.get(instruction.attribute(r"stack_frame_id=(\d+)")):
            place = self._tables["FileLocations"][_field(frame, "file_location_id")]
            path = self._tables["FileNames"][_field(place, "file_name_id")][1:-1]
            return f"{_unescaped(path)}:{_field(place, 'line')}"
        inside = self.bodies.get(instruction.attribute(r"calls=%?([\w.-]+)"), [])
        return next(filter(None, map(self.origin, reversed(inside))), "")


def _field(row: str, name: str) -> str:
    found = re.search(rf"\b{name}=(\d+)", row)
    return found[1] if found else ""


def _unescaped(path: str) -> str:
    """XLA writes a path as a C string, with an octal escape for each byte that is not ASCII."""
    return path.encode().decode("unicode_escape").encode("latin-1").decode(errors="surrogateescape")
