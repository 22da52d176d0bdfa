"""What a reader found in a file: variables, and remarks on what it could not import."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from conda_xla_env.common.errors import Error, sentence
from conda_xla_env.common.findings import Finding
from conda_xla_env.common.masking import masked_text
from conda_xla_env.flags import FLAG_VARIABLES, template
from conda_xla_env.flags.variables import is_allowed

UNKNOWABLE = "\0"  # stands for the output of a command, or an expansion that a policy lacks
CONTAINER_PREFIXES = ("APPTAINERENV_", "SINGULARITYENV_")
NOWHERE = range(0)
# Helm and Jinja start their placeholders in this way. ${{ belongs to GitHub, and {%d} to printf.
TEMPLATE_MARK = re.compile(r"(?<!\$)\{\{|\{%[-+\s]")
# Readers start with the flag variables unset. A line such as XLA_FLAGS="$XLA_FLAGS --x" then
# imports only --x, and none of the user's own flags.
NO_FLAGS_YET: Mapping[str, None] = dict.fromkeys(FLAG_VARIABLES)
# The limit on the characters of all values together. Aliases and repeats can multiply them.
MAX_EXPANDED = 2**27
_COST_OF_A_VALUE = 512


def lines(first: int, last: int | None = None) -> range:
    return range(first, (last or first) + 1)


def inside_container(name: str) -> str:
    return name.partition("_")[2] if name.startswith(CONTAINER_PREFIXES) else name


def is_of_the_stack(name: str) -> bool:
    return is_allowed(inside_container(name))


class FoundValue(NamedTuple):
    value: str  # in a policy's own syntax
    lines: range


class Found:
    def __init__(self, label: str, text: str = "") -> None:
        self.label, self.text = label, text
        self.place_of: Callable[[int], str] = lambda line: f"{label}:{line}"
        self.variables: dict[str, FoundValue] = {}
        self.local: set[str] = set()  # a script's own variables, which no program sees
        self._remarks: dict[int | Finding, list[Finding]] = defaultdict(list)
        # mentions.py uses these two to find the lines that no reader handled.
        self.assignments: list[tuple[str, FoundValue]] = []
        self.explained: dict[str, set[range]] = defaultdict(set)
        self._expanded = 0

    @property
    def remarks(self) -> list[Finding]:
        """A line of the file gets at most one remark, which says everything about that line."""
        return [_combined(remarks) for remarks in self._remarks.values()]

    def origin(self, where: range) -> str:
        return self.place_of(where.start) if where else self.label

    def remark(self, where: range, problem: str, remedy: str = "", setting: str = "") -> None:
        problem, remedy, origin = masked_text(problem), masked_text(remedy), self.origin(where)
        remark = Finding("not-imported", "warning", problem, remedy, setting, origin)
        self._remarks[where.start or remark].append(remark)
        self.explained[setting].add(where)

    def only_reads(self, name: str, where: range) -> None:
        """Notes that these lines mention the name, but do not set it."""
        self.explained[name].add(where)

    def saw(self, name: str, new: FoundValue) -> None:
        """Notes an assignment that was understood, whether or not its value is kept."""
        self._expanded += len(new.value) + _COST_OF_A_VALUE
        if self._expanded > MAX_EXPANDED:
            problem = f"the values in {self.label} expand past the limit of 128 MiB"
            raise Error(problem, "import the part that sets variables")
        self.assignments.append((name, new))

    def assign(self, name: str, value: str, where: range, scope: str = "") -> None:
        """`scope` says when the value applies, if it does not always apply. A value with a scope
        replaces an earlier value only if it extends that value, or if that value is unknown."""
        new, old = FoundValue(value, where), self.variables.get(name)
        self.saw(name, new)
        if scope and old and not builds_on(value, old.value) and UNKNOWABLE not in old.value:
            self.passed_over(
                name, new, f"it holds only {scope}, and line {old.lines.start} differs"
            )
            return
        self.variables[name] = new
        if scope and not (old and old.value == value):
            self.always_applies(name, new, scope)

    def always_applies(self, name: str, kept: FoundValue, scope: str) -> None:
        if is_of_the_stack(name) and UNKNOWABLE not in kept.value:
            problem = f"{name} is set {scope}, but in the policy it always applies"
            remedy = "unset it, or move it into a rule or a profile, if that is wrong"
            self.remark(kept.lines, problem, remedy, name)

    def passed_over(self, name: str, lost: FoundValue, why: str) -> None:
        if is_of_the_stack(name):
            flags = ", ".join(re.findall(r"--\w+", lost.value)) if name in FLAG_VARIABLES else ""
            what = f"{name} ({flags})" if flags else name
            problem = f"this value of {what} is left out, as {why}"
            self.remark(lost.lines, problem, "put it in a rule or a profile if it matters", name)

    def add_literals(self, variables: Mapping[str, object], where: range = NOWHERE) -> None:
        for name, value in variables.items():
            self.assign(name, template.escape(str(value)), where)


def _combined(remarks: list[Finding]) -> Finding:
    """Problems that have the same remedy are listed together, before that remedy."""
    problems: dict[str, dict[str, None]] = defaultdict(dict)
    for remark in remarks:
        problems[remark.remedy][remark.problem] = None
    *earlier, (last, remedy) = (("; ".join(texts), remedy) for remedy, texts in problems.items())
    problem = ". Also, ".join([*(sentence("", *pair) for pair in earlier), last])
    setting = next((remark.setting for remark in remarks if remark.setting), "")
    return remarks[0]._replace(problem=problem, remedy=remedy, setting=setting)


def builds_on(new: str, old: str) -> bool:
    """Whether the new value still has all the words of the old one."""
    return f" {old.strip()} " in f" {new} " or new == old or not old.strip()


def with_literal_tilde(value: str) -> str:
    """Escapes a leading ~/. Readers have already replaced each ~ that their format expands with
    ${HOME}, so a remaining ~ is plain text."""
    return "$" + value if value.startswith("~/") else value


def or_default(value: str, default: str) -> str:
    """Returns `value`, or `default` if `value` is empty. If `value` is an unexpanded ${NAME}, the
    result is ${NAME:-default}."""
    if value.startswith("${") and value[2:-1].isidentifier():
        return (
            f"{value[:-1]}:-{default}}}"
            if "}" not in default.replace("${HOME}", "")
            else UNKNOWABLE
        )
    return value or default
