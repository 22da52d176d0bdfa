"""Splits shell code into commands and words without running any of it.

shlex cannot say which dollar signs were quoted, and that decides what a value means.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from conda_xla_env.flags import template

UNKNOWABLE = "\0"  # stands for the output of a command, or an expansion that a policy lacks
_NAME = r"[A-Za-z_]\w*"
_HEREDOC = re.compile(rf"<<-?\s*['\"\\]?({_NAME})['\"]?")


class Command(NamedTuple):
    line: int
    words: list[str]  # each in a policy's own syntax: $$ for a dollar sign, ${NAME} to expand
    is_conditional: bool = False  # it follows && or ||


class Scanner:
    """`known` holds the variables assigned so far. The caller adds to it between commands."""

    def __init__(self, text: str, known: Mapping[str, str], separators: str = ";&|()") -> None:
        self.text, self.known, self.separators = text + "\n", known, separators
        self.at = 0
        self.defaulted: list[str] = []

    def commands(self) -> Iterator[Command]:
        text = self.text
        words: list[str] = []
        line = counted = 0
        heredoc_end, is_conditional = None, False
        while self.at < len(text):
            character = text[self.at]
            if text.startswith("\\\n", self.at):
                self.at += 2
            elif character == "#":
                self.at = text.index("\n", self.at)
            elif character in " \t\xa0":
                self.at += 1
            elif character == "\n" or character in self.separators:
                if words:
                    yield Command(line + 1, words, is_conditional)
                is_chained = text.startswith(("&&", "||"), self.at)
                is_conditional, words = is_chained or (is_conditional and not words), []
                self.at += 1
                if character == "\n" and heredoc_end:
                    end = re.compile(rf"^\s*{heredoc_end}$|\Z", re.MULTILINE).search(text, self.at)
                    self.at, heredoc_end = end.end() if end else len(text), None
            elif self.separators and (heredoc := _HEREDOC.match(text, self.at)):
                self.at, heredoc_end = heredoc.end(), heredoc[1]
            else:
                if not words:
                    line, counted = line + text.count("\n", counted, self.at), self.at
                words.append(self._read(" \t\n" + self.separators))
        if words:
            yield Command(line + 1, words, is_conditional)

    def _read(self, stops: str, in_quotes: bool = False, depth: int = 0) -> str:
        text, parts = self.text, []
        while self.at < len(text) and text[self.at] not in stops:
            character = text[self.at]
            self.at += 1
            if character == "\\":
                escaped = text[self.at : self.at + 1]
                self.at += 1
                kept = "\\" if in_quotes and escaped not in '$`"\\\n' else ""
                parts.append("" if escaped == "\n" else kept + template.escape(escaped))
            elif character == "'" and not in_quotes:
                parts.append(self._until("'").replace("$", "$$"))
            elif character == '"' and depth < 32:
                parts.append(self._read('"', True, depth + 1))
                parts.append("" if self.at < len(text) else UNKNOWABLE)
                self.at += 1
            elif character == "`":
                self._until("`")
                parts.append(UNKNOWABLE)
            elif character == "$":
                parts.append(self._expansion(in_quotes, depth))
            else:
                parts.append(character)
        if not in_quotes and parts[-1:] == ["="] and text.startswith("(", self.at):  # an array
            self._skip_brackets("(", ")")
            parts.append(UNKNOWABLE)
        return "".join(parts)

    def _until(self, mark: str) -> str:
        end = self.text.find(mark, self.at)
        found = self.text[self.at : end] if end >= 0 else UNKNOWABLE
        self.at = end + 1 if end >= 0 else len(self.text)
        return found

    def _expansion(self, in_quotes: bool, depth: int) -> str:
        text = self.text
        if plain := re.compile(rf"({_NAME})|\{{({_NAME})\}}").match(text, self.at):
            self.at, name = plain.end(), plain[1] or plain[2]
            if name == "env" and text[self.at] in "(:":  # Tcl's and PowerShell's own syntax
                return UNKNOWABLE
            return self.known.get(name, f"${{{name}}}")
        if depth < 32 and (start := re.compile(rf"\{{({_NAME}):?([-+=])").match(text, self.at)):
            self.at, name = start.end(), start[1]
            other = self._read("}", in_quotes, depth + 1)
            self.at += 1
            if name not in self.known and start[2] != "+" and other.startswith("--"):
                self.defaulted.append(name)  # a policy expands within a value, not into flags
                return other
            if name not in self.known:
                return UNKNOWABLE if start[2] == "+" else f"${{{name}:-{other}}}"
            if start[2] == "+":
                return other if self.known[name] else ""
            return self.known[name] or other
        following = text[self.at : self.at + 1]
        if following in ("(", "{"):
            self._skip_brackets(following, ")" if following == "(" else "}")
            return UNKNOWABLE
        is_special = following != "" and following in "0123456789@*#?$!-" + "'" * (not in_quotes)
        return UNKNOWABLE if is_special else "$$"

    def _skip_brackets(self, opening: str, closing: str) -> None:
        depth = 0
        while self.at < len(self.text):
            depth += {opening: 1, closing: -1}.get(self.text[self.at], 0)
            self.at += 1
            if depth == 0:
                return
