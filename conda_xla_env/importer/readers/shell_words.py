"""Splits shell code into commands and words without running any of it.

shlex cannot say which dollar signs were quoted, and that decides what a value means. The maintained
shell parsers read only sh. The parsers that cover all of sh are compiled extensions, which are too
heavy for conda's base environment.
"""

import re
from collections.abc import Iterator, MutableMapping
from typing import NamedTuple

from conda_xla_env.flags import MAX_VARIABLE_BYTES
from conda_xla_env.importer.found import UNKNOWABLE, lines, or_default

SH, CSH, FISH = "sh", "csh", "fish"
IMAGE = "image"  # the words of a Dockerfile or a Compose file, which have no commands among them
# None means that the variable is unset. A name that is missing gets its value from the user's
# environment.
Known = MutableMapping[str, str | None]
MAX_DEPTH = 32

_NAME = r"[A-Za-z_]\w*"
_PLAIN_NAME = re.compile(rf"({_NAME})|\{{({_NAME})\}}", re.ASCII)
_WITH_DEFAULT = re.compile(rf"\{{({_NAME})(:?)([-+=])", re.ASCII)
_BLANKS = re.compile(r"(?:[ \t\xa0]|\\\n)+")
_OPERATOR = re.compile(r"\n|;;&?|;&|&&|\|\||\|&|[;&|()]")
_HEREDOC = re.compile(r"""<<(-?)[ \t]*((?:[^\s;&|()<>'"]|'[^'\n]*'|"[^"\n]*")+)""")
_REDIRECTION = re.compile(r"\d?(?:<<<|>>|>\||>&|<&|<>|[<>])[ \t]*|&>>?[ \t]*")
_PLAIN_TEXT = re.compile(r"[\w/.,:+-]+")
_WITHIN_BRACKETS = re.compile(r"""\\.|'[^'\n]*'|"(?:\\.|[^"\\\n])*"|[(){}\[\]]""", re.DOTALL)
_ASSIGNED = re.compile(rf"{_NAME}\+?=")
_CHANGED_BY_ARITHMETIC = re.compile(
    rf"\b({_NAME}) *(?:[-+*/%&|^:]?=(?!=)|<<=|>>=|\+\+|--)|(?:\+\+|--) ?({_NAME})"
)
_QUOTED = re.compile(r"""\\.|'[^']*'?|"(?:\\.|[^"\\])*"?|\$\{\w+\}""", re.DOTALL)
# What each shell expands outside quotes, and this reader does not: lists in braces, wildcards, and
# a ~ after a colon. sh leaves the braces of an assignment alone, unless it follows a command name.
_TILDE_IN_A_LIST = re.compile(":~")
_NOT_FOLLOWED = {
    SH: re.compile(r"=[^=]*?:~|(?<!\$)\{[^{}]*(?:,|\.\.)"),
    CSH: re.compile(r":~|(?<!\$)\{[^{}]+\}|[*?]|\[[^][]+\]"),
    FISH: re.compile(r"\*"),
}
# Shells set these themselves, and so they mean something else, or nothing, at activation.
_SET_BY_THE_SHELL = (
    *("PWD", "OLDPWD", "RANDOM", "SECONDS", "LINENO", "PPID", "UID", "EUID", "HOSTNAME", "OSTYPE"),
    *("BASH_SOURCE", "OPTARG", "REPLY", "argv", "status", "cwd", "hostname", "fish_pid"),
)


def changed_by_arithmetic(text: str) -> list[str]:
    return ["".join(pair) for pair in _CHANGED_BY_ARITHMETIC.findall(text)]


class Command(NamedTuple):
    lines: range
    words: list[str]  # each in a policy's own syntax: $$ for a dollar sign, ${NAME} to expand
    ending: str  # the operator after it
    is_redirected: bool
    reads: set[str]  # the variables that its words expand
    defaults: dict[str, str]  # what its expansions assign, as ${NAME:=value} and $((NAME++)) do


class Scanner:
    """`known` holds the variables assigned so far. The caller adds to it between commands."""

    def __init__(self, text: str, known: Known, dialect: str) -> None:
        self.text, self.known, self.dialect = text + "\n", known, dialect
        self.at = 0
        self.defaulted: list[str] = []
        self.lists: set[str] = set()  # fish repeats a word for each item of these
        self._reads: set[str] = set()
        self._defaults: dict[str, str] = {}
        # In `A=1 B=$A`, B gets the new value of A, which `known` does not have yet.
        self._just_assigned: set[str] = set()
        self._has_command_name = False
        self._line = 1
        self._counted = 0

    def commands(self) -> Iterator[Command]:
        text = self.text
        words: list[str] = []
        heredocs: list[tuple[str, bool]] = []
        first, is_redirected = 0, False
        stops = " \t\n;&|<>" if self.dialect == FISH else " \t\n;&|<>()"
        while self.at < len(text):
            if self._take(_BLANKS):
                continue
            if text[self.at] == "#":
                self.at = text.index("\n", self.at)
            elif self.dialect != FISH and (heredoc := self._take(_HEREDOC)):
                heredocs.append((re.sub(r"""['"\\]""", "", heredoc[2]), bool(heredoc[1])))
            elif self._take(_REDIRECTION):
                is_redirected = self._word(stops) not in ("1", "2") or is_redirected
            elif text[self.at] == "(" and (self.dialect == CSH or text.startswith("((", self.at)):
                first = first or self._line_at()
                words += self._bracketed()
            elif (self.dialect != FISH or text[self.at] not in "()") and (
                operator := self._take(_OPERATOR)
            ):
                if words or operator[0] != "\n":
                    where = lines(first or self._line_at(), self._line_at(operator.start()))
                    yield Command(
                        where, words, operator[0], is_redirected, self._reads, self._defaults
                    )
                words, first, is_redirected = [], 0, False
                self._reads, self._defaults = set(), {}
                self._just_assigned, self._has_command_name = set(), False
                while operator[0] == "\n" and heredocs:
                    self._skip_heredoc(*heredocs.pop(0))
            else:
                first = first or self._line_at()
                assigned = _ASSIGNED.match(text, self.at)
                words.append(self._word(stops))
                if assigned and not self._has_command_name:
                    self._just_assigned.add(assigned[0].rstrip("+="))
                elif words[-1] not in ("then", "else", "do", "{"):
                    self._just_assigned, self._has_command_name = set(), True
        if words:  # a quote was never closed
            yield Command(lines(first), words, "\n", is_redirected, self._reads, self._defaults)

    def all_words(self) -> list[str]:
        words = []
        while self.at < len(self.text) - 1:
            if not self._take(_BLANKS):
                words.append(self._read(" \t\n"))
        return words

    def rest_as_one_word(self) -> str:
        return self._read("\n")

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def _line_at(self, at: int | None = None) -> int:
        at = self.at if at is None else at
        if at > self._counted:
            self._line += self.text.count("\n", self._counted, at)
            self._counted = at
        return self._line

    def _skip_heredoc(self, last_line: str, drops_tabs: bool) -> None:
        while self.at < len(self.text):
            end = self.text.index("\n", self.at)
            line, self.at = self.text[self.at : end], end + 1
            if (line.lstrip("\t") if drops_tabs else line) == last_line:
                return
            self.known.update(dict.fromkeys(re.findall(r"\$\{(\w+):?=", line), UNKNOWABLE))
            self._forget_changed(line.partition("$((")[2])

    def _forget_changed(self, arithmetic: str) -> None:
        for name in changed_by_arithmetic(arithmetic):
            self._defaults[name] = self.known[name] = UNKNOWABLE

    def _bracketed(self) -> list[str]:
        """In sh, the brackets hold arithmetic, which becomes a `let` command. In csh, they hold a
        condition or a list."""
        start = self.at
        self._skip_brackets()
        inner = self.text[start + 1 : self.at - 1]
        if self.dialect == SH:
            return ["let", inner]
        return [" ".join(inner.split()) if re.fullmatch(r"[\w\s/.,:=+-]*", inner) else UNKNOWABLE]

    def _word(self, stops: str) -> str:
        assigned = self._take(_ASSIGNED) if self.dialect != FISH else None
        start, head = self.at, assigned[0] if assigned else ""
        if assigned and self.text[start] == "(":  # an array
            self._skip_brackets()
            self._forget_changed(self.text[start : self.at].partition("$((")[2])
            return head + UNKNOWABLE
        word = self._tilde(stops) + self._read(stops)
        written = self.text[start : self.at]
        is_plain_assignment = assigned and not self._has_command_name
        not_followed = _TILDE_IN_A_LIST if is_plain_assignment else _NOT_FOLLOWED[self.dialect]
        if not_followed.search(head + _QUOTED.sub("_", written)):
            return head + UNKNOWABLE
        if self.dialect == FISH and not re.fullmatch(r'\$\w+|"[^"]*"', written):
            expands_a_list = self.lists.intersection(re.findall(r"\$(\w+)", written))
            if expands_a_list:
                word += UNKNOWABLE
        return head + word

    def _tilde(self, stops: str) -> str:
        if not self.text.startswith("~", self.at):
            return ""
        self.at += 1
        is_home = self.text[self.at] in "/" + stops
        return (self.known.get("HOME") or "${HOME}") if is_home else UNKNOWABLE

    def _read(self, stops: str, in_quotes: bool = False, depth: int = 0) -> str:
        text, parts, size = self.text, [], 0
        while self.at < len(text) and text[self.at] not in stops:
            if plain := self._take(_PLAIN_TEXT):
                parts.append(plain[0])
                continue
            character = text[self.at]
            self.at += 1
            if character == "\\":
                parts.append(self._escaped(in_quotes))
                if in_quotes and depth > 2:  # shells differ on "${a:-"\b"}"
                    parts.append(UNKNOWABLE)
            elif character == "'" and not in_quotes:
                parts.append(self._single_quoted().replace("$", "$$"))
            elif character == '"' and depth < MAX_DEPTH:
                parts.append(self._read('"', True, depth + 1))
                parts.append("" if self.at < len(text) else UNKNOWABLE)
                self.at += 1
            elif character == "`" and self.dialect in (SH, CSH):
                self._until("`")
                parts.append(UNKNOWABLE)
            elif character in "({" and self.dialect == FISH and not in_quotes:
                self.at -= 1
                parts.append(self._fish_brackets())
            elif character == "$":
                parts.append(self._expansion(in_quotes, depth))
                size += len(parts[-1])
            else:
                parts.append(character)
        return "".join(parts) if size <= MAX_VARIABLE_BYTES else UNKNOWABLE

    def _escaped(self, in_quotes: bool) -> str:
        escaped = self.text[self.at : self.at + 1]
        if self.dialect == CSH and in_quotes and escaped != "\n":
            return "\\"
        self.at += 1
        if escaped == "\n":
            return "\n" if self.dialect == CSH else ""
        if self.dialect == FISH and not in_quotes and escaped.isalnum():
            return {"n": "\n", "t": "\t"}.get(escaped, UNKNOWABLE)
        is_special = escaped in '$"\\' or (escaped == "`" and self.dialect == SH)
        backslash = "\\" if in_quotes and not is_special else ""
        return backslash + escaped.replace("$", "$$")

    def _single_quoted(self) -> str:
        if self.dialect == CSH:
            return self._until("'").replace("\\\n", "\n")
        if self.dialect == FISH and (
            body := self._take(re.compile(r"((?:\\.|[^'\\])*)'", re.DOTALL))
        ):
            return re.sub(r"\\(['\\])", r"\1", body[1])
        return self._until("'")

    def _until(self, mark: str) -> str:
        end = self.text.find(mark, self.at)
        found = self.text[self.at : end] if end >= 0 else UNKNOWABLE
        self.at = end + 1 if end >= 0 else len(self.text)
        return found

    def _fish_brackets(self) -> str:
        if variable := self._take(re.compile(rf"\{{\$({_NAME})\}}")):
            return self._value_of(variable[1]) or ""
        self._skip_brackets()
        return UNKNOWABLE

    def _value_of(self, name: str) -> str | None:
        self._reads.add(name)
        if name in self._just_assigned:
            return UNKNOWABLE
        return self.known.get(name, UNKNOWABLE if name in _SET_BY_THE_SHELL else f"${{{name}}}")

    def _expansion(self, in_quotes: bool, depth: int) -> str:
        if plain := self._take(_PLAIN_NAME):
            name, following = plain[1] or plain[2], self.text[self.at : self.at + 2]
            is_foreign = name == "env" and following[0] in "(:"  # Tcl's and PowerShell's own syntax
            is_indexed = self.dialect in (CSH, FISH) and following[0] == "["
            has_modifier = self.dialect == CSH and re.fullmatch(":[a-z]", following)
            if plain[1] and (is_foreign or is_indexed or has_modifier):
                return UNKNOWABLE
            return self._value_of(name) or ""
        if depth < MAX_DEPTH and (start := self._take(_WITH_DEFAULT)):
            home = self._tilde("}") if self.dialect == SH and not in_quotes else ""
            other = home + self._read("}", in_quotes, depth + 1)
            self.at += 1
            return self._with_default(start[1], bool(start[2]), start[3], other)
        following = self.text[self.at : self.at + 1]
        if following == "{" or (following in ("(", "[") and self.dialect != IMAGE):
            first = self.at
            self._skip_brackets()
            # A command in $(...) runs in a subshell, so it cannot change the script's variables.
            if self.dialect == SH and (following != "(" or self.text.startswith("((", first)):
                self._forget_changed(self.text[first : self.at])
            return UNKNOWABLE
        if following == "'" and (not in_quotes or depth > 1) and self.dialect == SH:
            self._take(re.compile(r"'(?:\\.|[^'\\])*'", re.DOTALL))
            return UNKNOWABLE
        starts_a_quote = following == '"' and not in_quotes
        is_special = starts_a_quote or (following != "" and following in "0123456789@*#?$!-")
        return UNKNOWABLE if is_special else "$$"

    def _with_default(self, name: str, also_if_empty: bool, operator: str, other: str) -> str:
        value = self._value_of(name)
        is_unexpanded = value is not None and value.startswith("${") and value[2:-1].isidentifier()
        if operator == "+":
            is_set = bool(value) or (value is not None and not also_if_empty)
            if is_unexpanded or value == UNKNOWABLE:
                return UNKNOWABLE
            return other if is_set else ""
        if is_unexpanded and other.startswith("--"):
            # A policy can expand $NAME inside a value, but not into whole flags.
            self.defaulted.append(name)
            result = other
        elif value is None:
            result = other
        else:
            result = or_default(value, other) if also_if_empty or name not in self.known else value
        if operator == "=" and result != value:
            self._defaults[name] = self.known[name] = result
        return result

    def _skip_brackets(self) -> None:
        opening = self.text[self.at]
        steps, depth = {opening: 1, {"(": ")", "{": "}", "[": "]"}[opening]: -1}, 0
        for found in _WITHIN_BRACKETS.finditer(self.text, self.at):
            depth += steps.get(found[0], 0)
            if depth == 0:
                self.at = found.end()
                return
        self.at = len(self.text)
