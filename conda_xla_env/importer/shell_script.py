"""The variables that a shell script sets, found without running it."""

import re
from collections.abc import Iterator

from conda_xla_env.flags.variables import is_allowed
from conda_xla_env.importer.found import Found, FoundValue
from conda_xla_env.importer.shell_words import UNKNOWABLE, Scanner

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_DECLARERS = ("export", "declare", "typeset", "readonly", "local", "env")
_OPENERS = ("if", "case", "for", "while", "until", "{", "function")
_CLOSERS = ("fi", "esac", "done", "}", "endif", "end")
_FILLERS = ("then", "else", "do", "{", "and", "or", "$$")  # the last is a pasted prompt
_MAX_VALUE = 2**18


def read_script(label: str, text: str, found: Found) -> None:
    known = {"XLA_FLAGS": ""}  # a script that extends the user's flags adds nothing to a policy
    scanner = Scanner(_only_run_time_sections(text), known)
    depth = 0
    for line, words, is_conditional in scanner.commands():
        place, first = f"{label}:{line}", words[0]
        depth = max(0, depth + (first in _OPENERS) - (first in _CLOSERS))
        is_conditional = is_conditional or depth > 0 or first in ("and", "or")
        while words and words[0] in _FILLERS:
            del words[0]
        assignments = list(_assignments(words))
        is_for_one_command = words[:1] == ["env"] or 0 < len(assignments) < len(words)
        is_for_one_command &= bool(words) and ("=" in words[0] or words[0] == "env")
        for name, appends, value in assignments:
            value = known.get(name, "") + value if appends else value
            known[name] = value if len(value) <= _MAX_VALUE else UNKNOWABLE
            found.variables[name] = FoundValue(known[name], place)
            if is_allowed(name) and (is_conditional or is_for_one_command):
                when = "under a condition" if is_conditional else "for one command"
                problem = f"{name} is set {when}, but in the policy it always applies"
                remedy = "unset it, or move it into a rule, if that is wrong"
                found.remark(place, problem, remedy, name)
        if assignments or not words or words[0] in (*_DECLARERS, *_OPENERS, "echo", "printf"):
            continue
        if words[0] in ("unset", "unsetenv") and not is_conditional:
            for name in words[1:]:
                known[name] = ""
                found.variables.pop(name, None)
        elif words[0] in ("source", "."):
            found.remark(place, "a sourced file is not followed", "import it too")
        elif any(is_allowed(name) for name in re.findall(r"\w+", " ".join(words))):
            found.remark(place, "this line is not carried over", "use `set` if it matters")
    for name in dict.fromkeys(scanner.defaulted):
        found.remark(label, f"the default of ${name} is taken, and ${name} no longer read")


def _only_run_time_sections(text: str) -> str:
    """Of an Apptainer definition, only %environment lasts beyond the build."""
    _, *sections = parts = re.split(r"^(%[a-z]+)\b", text, flags=re.MULTILINE)
    if "%environment" not in sections:
        return text
    bodies = zip(["", *sections[::2]], parts[::2], strict=True)
    return "".join(b if name == "%environment" else "\n" * b.count("\n") for name, b in bodies)


def _assignments(words: list[str]) -> Iterator[tuple[str, bool, str]]:
    options = [word for word in words[1:2] if re.fullmatch(r"-[gxU]+", word)]
    if words[:1] == ["setenv"] or (words[:1] == ["set"] and options):  # csh and fish
        name, *parts = words[1 + len(options) :] or [""]
        if parts:
            yield name, False, " ".join(parts)
        return
    is_declared = bool(words) and words[0] in _DECLARERS
    for word in words[is_declared:]:
        if match := _ASSIGNMENT.fullmatch(word):
            yield match[1], bool(match[2]), match[3]
        elif not is_declared:
            return
