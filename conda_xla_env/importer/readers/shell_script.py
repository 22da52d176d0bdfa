"""The variables that a shell script sets, found by following it without running it."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field

from conda_xla_env.common.errors import Error
from conda_xla_env.flags import MAX_VARIABLE_BYTES
from conda_xla_env.importer.found import (
    NO_FLAGS_YET,
    NOWHERE,
    UNKNOWABLE,
    Found,
    FoundValue,
    builds_on,
    is_of_the_stack,
    lines,
    with_literal_tilde,
)
from conda_xla_env.importer.readers.shell_statements import Effect, effect_of
from conda_xla_env.importer.readers.shell_words import (
    CSH,
    FISH,
    MAX_DEPTH,
    SH,
    Command,
    Known,
    Scanner,
)

_OPENERS = ("if", "case", "switch", "for", "foreach", "select", "while", "until", "{", "begin")
_CLOSERS = ("fi", "esac", "done", "}", "endif", "endsw", "end")
_FILLERS = ("then", "do", "!", "not", "time", "$$")  # $$ is the $ of a pasted prompt
_LOOPS = ("for", "foreach", "select", "while", "until")
_CONDITION = "under a condition"
_TESTS = ("[", "[[", "test", "echo", "printf", "printenv")


@dataclass
class _Block:
    """Code that may not run. Each of its branches starts from the values before it."""

    opener: str
    before: dict[str, FoundValue | None] = field(default_factory=dict)
    branches: list[dict[str, FoundValue]] = field(default_factory=lambda: [{}])
    has_else: bool = False


def read_script(found: Found, dialect: str) -> None:
    _Script(found, dialect).follow()


class _Script:
    def __init__(self, found: Found, dialect: str) -> None:
        self.found, self.dialect = found, dialect
        self.known: Known = {**NO_FLAGS_YET}
        self.scanner = Scanner(_only_run_time_sections(found.text), self.known, dialect)
        self.values: dict[str, FoundValue] = {}
        self.blocks: list[_Block] = []
        self.doubts: dict[str, str] = {}  # when each value applies, if it does not always apply
        # Values from before a block, which were kept instead of the value of a branch.
        self.defaults: set[tuple[str, FoundValue]] = set()
        self.may_change_later: set[str] = set()  # variables that a function may change at any call
        self.converted: set[str] = set()  # variables whose every value the shell converts
        self.exported: set[str] = set()
        self.perhaps_exported: set[str] = set()
        self.shell_only: set[str] = set()
        self.one_command: list[tuple[str, FoundValue]] = []
        self.last_program_line = 0  # the line on which the script last ran a program
        self.exports_all = False
        # A script that exports nothing is a plain list of assignments, and all of them count.
        self.exports_some = False

    def follow(self) -> None:
        for name, value in _sbatch_exports(self.found.text):
            self._assign(name, value)
            self.exported.add(name)
        previous = ""
        for command in self.scanner.commands():
            if command.words[:1] == ["exit"] and not self.blocks and previous not in ("&&", "||"):
                break
            self._follow(command, previous)
            previous = command.ending
        while self.blocks:
            self._close()
        self._report()

    def _follow(self, command: Command, previous: str) -> None:
        words, ending = self._past_keywords(command), command.ending
        is_chained = previous in ("&&", "||") or command.words[:1] in (["and"], ["or"])
        is_apart = self.dialect == SH and (previous in ("|", "|&") or ending in ("|", "|&", "&"))
        is_one_line_if = self.dialect == CSH and words[:1] == ["if"]
        if is_chained or is_apart or is_one_line_if:
            self._open("(" if is_apart else "if")
        # In a `case`, the words before ) are a pattern, not a command.
        if ending != ")" or not self._is_in("case"):
            self._run(command, words[2:] if is_one_line_if else words)
        if is_chained or is_apart or is_one_line_if:
            self._close()
        if ending == "(" and not (self._is_in("case") and previous.startswith(";;")):
            self._open("(")
        elif ending == ")" and self._is_in("("):
            self._close()
        elif ending.startswith(";;") and self.blocks:
            self._next_branch()

    def _past_keywords(self, command: Command) -> list[str]:
        words = command.words
        for at, word in enumerate(words):
            if word in ("else", "elif") and self.blocks:
                self._next_branch()
                self.blocks[-1].has_else = word == "else" and words[at + 1 : at + 2] != ["if"]
                if self.dialect != SH and not self.blocks[-1].has_else:
                    return []
            elif word in ("case", "default:") and self.dialect != SH and self.blocks:
                self._next_branch()
                return []
            elif word in _CLOSERS:
                self._close()
            elif word == "function":
                if self.dialect != SH or "{" in words:
                    self._open(word)
                return words[words.index("{") + 1 :] if "{" in words else []
            elif word == "if" and self.dialect == CSH and words[-1] != "then":
                return words[at:]
            elif word in _OPENERS:
                self._open(word)
                if word in ("for", "foreach", "select", "case", "switch"):
                    return words[at:]
            elif word not in (*_FILLERS, "and", "or"):
                return words[at:]
        return []

    def _run(self, command: Command, words: list[str]) -> None:
        where = command.lines
        for name, default in command.defaults.items():
            self._assign(name, FoundValue(default, where))
        if not words:
            return
        self.exports_all |= words[0] == "set" and bool({"-a", "allexport"} & set(words[1:]))
        if effect := effect_of(words, self.known):
            self._apply(effect, command)
        if effect and not effect.is_for_one_command:
            return
        if words[0] in ("source", ".", "eval"):
            what = "evaluated code" if words[0] == "eval" else "a sourced file"
            self.found.remark(
                where, f"{what} is not followed", "import it too if it sets any variables"
            )
        elif words[0] in _TESTS or words[:2] == ["set", "-q"]:
            is_kept = command.is_redirected or command.ending in ("|", "|&") or len(where) > 1
            for name in [] if is_kept else re.findall(r"\w+", " ".join(words)[:4096]):
                self.found.only_reads(name, where)
        elif words[0] not in (":", "set", "cd", "true", "case", "switch"):
            self.last_program_line = where.start

    def _apply(self, effect: Effect, command: Command) -> None:
        where = command.lines
        # From here on, the loop variable hides a global variable of the same name.
        if self.dialect == FISH and command.words[0] == "for":
            self.may_change_later.update(effect.values)
        if not effect.is_for_one_command:
            if self.blocks:
                self.perhaps_exported |= set(effect.exported) - self.exported
            else:
                self.perhaps_exported -= set(effect.exported)
            self.exported.update([*effect.exported, *(effect.values if self.exports_all else ())])
            self.exports_some |= bool(effect.exported)
        for name in effect.exported:
            self.found.only_reads(name, where)
        if effect.converts_later_values:
            self.converted.update(effect.values)
        for name, value in effect.values.items():
            if value is None:
                self._unset(name, where)
                continue
            is_known = len(value) <= MAX_VARIABLE_BYTES and name not in self.converted
            new = FoundValue(value if is_known else UNKNOWABLE, where)
            if effect.is_for_one_command:
                self.one_command.append((name, new))
                continue
            doubts = [self.doubts[read] for read in sorted(command.reads) if read in self.doubts]
            self._assign(name, new, *doubts[:1])
            if effect.is_list or command.reads & self.scanner.lists:
                self.scanner.lists.add(name)
            elif not self.blocks:
                self.scanner.lists.discard(name)
            if effect.is_shell_only and (self.dialect == CSH or name not in self.exported):
                self.shell_only.add(name)
            elif effect.exported:
                self.shell_only.discard(name)

    def _assign(self, name: str, new: FoundValue, doubt: str = "") -> None:
        self.found.saw(name, new)
        old = self.values.get(name)
        if old and not builds_on(new.value, old.value):
            if not self.blocks and old.lines.start < self.last_program_line:
                self.found.passed_over(name, old, f"line {new.lines.start} replaces it")
        elif old and new.value != old.value and any(b.opener in _LOOPS for b in self.blocks):
            # The value grows on each pass of the loop.
            new = new._replace(value=f"{new.value} {UNKNOWABLE}")
        self._store(name, new)
        is_extended = old and old.value in new.value
        if doubt:
            self.doubts[name] = doubt
        elif not (self.blocks or name in self.may_change_later or is_extended):
            self.doubts.pop(name, None)

    def _store(self, name: str, new: FoundValue) -> None:
        if self.blocks:
            self.blocks[-1].before.setdefault(name, self.values.get(name))
            self.blocks[-1].branches[-1][name] = new
        self.values[name], self.known[name] = new, new.value

    def _unset(self, name: str, where: range) -> None:
        if self.blocks:
            if name in self.values:
                self.doubts.setdefault(name, _CONDITION)
            if is_of_the_stack(name):
                problem = f"this line is not carried over, and it may unset {name}"
                self.found.remark(where, problem, "use a rule if it matters", name)
            return
        old, self.known[name] = self.values.pop(name, None), None
        self.exported.discard(name)
        if old:
            self.found.only_reads(name, where)
        if old and old.lines.start < self.last_program_line:
            self.found.passed_over(name, old, f"line {where.start} unsets it")

    def _is_in(self, opener: str) -> bool:
        return bool(self.blocks) and self.blocks[-1].opener == opener

    def _open(self, opener: str) -> None:
        if len(self.blocks) >= MAX_DEPTH:
            problem = f"{self.found.label} nests blocks more than {MAX_DEPTH} deep"
            raise Error(problem, "import the part that sets variables")
        self.blocks.append(_Block(opener))

    def _next_branch(self) -> None:
        block = self.blocks[-1]
        for name in block.branches[-1]:
            if old := block.before[name]:
                self.values[name], self.known[name] = old, old.value
            else:
                self.values.pop(name, None)
                self.known.pop(name, None)
        for name in NO_FLAGS_YET:
            self.known.setdefault(name, None)
        block.branches.append({})

    def _close(self) -> None:
        """Keeps the value from the last branch. If the block may be skipped and that value would
        replace an earlier value instead of extending it, the earlier value is kept."""
        if not self.blocks:
            return
        self._next_branch()
        block = self.blocks.pop()
        offers: dict[str, list[FoundValue]] = {name: [] for name in block.before}
        for name, value in (pair for branch in block.branches for pair in branch.items()):
            offers[name].append(value)
        for name, offered in offers.items():
            old, is_replaced = block.before[name], block.has_else and name in block.branches[-2]
            usable = [
                one for one in offered if is_replaced or not old or builds_on(one.value, old.value)
            ]
            kept = next((one for one in usable[::-1] if UNKNOWABLE not in one.value), None)
            kept = None if block.opener == "(" else kept or (usable[-1] if usable else None)
            why = "it holds only in a subshell"
            if block.opener != "(":
                winner = kept or old or offered[0]
                why = f"it is set {_CONDITION}, and line {winner.lines.start} differs"
                if old and not kept and name not in self.doubts:
                    self.defaults.add((name, old))
                self.doubts[name] = _CONDITION
            if block.opener in ("{", "function"):
                self.may_change_later.add(name)
            for lost in offered:
                if lost.value not in [one.value for one in (kept or old,) if one]:
                    self.found.passed_over(name, lost, why)
            if kept:
                self._store(name, kept)

    def _report(self) -> None:
        found = self.found
        for name, (value, where) in self.values.items():
            kept = FoundValue(with_literal_tilde(value), where)
            if name in self.shell_only:
                found.passed_over(name, kept, "no program sees a variable of the shell itself")
                continue
            found.variables[name] = kept
            if name not in self.exported:
                found.local.add(name)
            if name in self.doubts and (name, self.values[name]) not in self.defaults:
                found.always_applies(name, kept, self.doubts[name])
            elif name in self.perhaps_exported:
                found.always_applies(name, kept, _CONDITION)
            elif name not in self.exported and self.exports_some:
                found.always_applies(name, kept, "with no export")
        for name, (value, where) in self.one_command:
            found.assign(name, with_literal_tilde(value), where, "for one command")
        for name in dict.fromkeys(self.scanner.defaulted):
            found.remark(
                NOWHERE, f"the default of ${name} is taken, and the policy does not read ${name}"
            )


def _sbatch_exports(text: str) -> list[tuple[str, FoundValue]]:
    """Slurm reads directives up to the first command, and the last --export wins."""
    exports: list[tuple[str, FoundValue]] = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            break
        with suppress(ValueError):  # an unclosed quote
            words = shlex.split(line[7:], comments=True) if line.startswith("#SBATCH") else []
            for before, word in zip(["", *words], words, strict=False):
                if before == "--export" or word.startswith("--export="):
                    pairs = re.findall(r"(?:^|,)(\w+)=([^,]*)", word.removeprefix("--export="))
                    exports = [
                        (n, FoundValue(v.replace("$", "$$"), lines(number))) for n, v in pairs
                    ]
    return exports


def _only_run_time_sections(text: str) -> str:
    """Of an Apptainer definition, only %environment lasts beyond the build."""
    _, *sections = parts = re.split(r"^(%[a-z]+)\b", text, flags=re.MULTILINE)
    if "%environment" not in sections:
        return text
    bodies = zip(["", *sections[::2]], parts[::2], strict=True)
    return "".join(b if name == "%environment" else "\n" * b.count("\n") for name, b in bodies)
