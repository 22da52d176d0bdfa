"""The variables of the image that a Dockerfile builds."""

import re
from collections import ChainMap
from collections.abc import Iterator
from typing import NamedTuple

from conda_xla_env.importer.found import (
    NO_FLAGS_YET,
    UNKNOWABLE,
    Found,
    FoundValue,
    is_of_the_stack,
    lines,
    with_literal_tilde,
)
from conda_xla_env.importer.readers.shell_words import IMAGE, Known, Scanner

_HEREDOC = re.compile(r"""(?:^|[\s\d])<<(-?)(["']?)([A-Za-z_][\w.-]*)\2""")


class _Stage(NamedTuple):
    base: "_Stage | None"
    own: dict[str, FoundValue]
    arguments: Known  # a stage inherits the ARGs of the stage that it is built on


def read_dockerfile(found: Found) -> None:
    stages: dict[str, _Stage] = {}
    expanded = set(re.findall(r"\$\{?(\w+)", found.text))
    global_arguments: Known = {}
    # Outside its scope, an ARG is empty or has the base image's value. It never has the user's.
    out_of_scope: Known = {}
    values: Known = {}
    stage = _Stage(None, {}, global_arguments)
    every_stage = [stage]
    for where, instruction in _instructions(found.text):
        keyword, rest = [*instruction.split(None, 1), ""][:2]
        keyword = keyword.upper()
        known = ChainMap[str, str | None](values, stage.arguments, {**NO_FLAGS_YET}, out_of_scope)
        if keyword == "FROM":
            written = Scanner(rest, global_arguments, IMAGE).all_words()
            image, *naming = [word.lower() for word in written if not word.startswith("--")] or [""]
            base = stages.get(image)
            stage = _Stage(base, {}, dict(base.arguments) if base else {})
            if naming[:1] == ["as"]:
                stages[naming[-1]] = stage
            every_stage.append(stage)
            found.variables = {n: v for one in _lineage(stage) for n, v in one.own.items()}
            values = {name: one.value for name, one in found.variables.items()}
        elif keyword == "ARG":
            for word in Scanner(rest, known, IMAGE).all_words():
                name, equals, value = word.partition("=")
                earlier = global_arguments.get(name, stage.arguments.get(name, UNKNOWABLE))
                stage.arguments[name] = value if equals else earlier
                out_of_scope[name] = UNKNOWABLE
                found.saw(f"ARG {name}", FoundValue(value, where))
                if name in expanded:
                    found.only_reads(name, where)
        elif keyword == "ENV":
            for name, value in _assignments(rest, Scanner(rest, known, IMAGE)):
                values[name] = value
                found.assign(name, with_literal_tilde(value), where)
                stage.own[name] = found.variables[name]
        elif keyword == "RUN":
            for name in filter(is_of_the_stack, re.findall(r"(?:^|[;&] *)export +(\w+)=", rest)):
                problem = f"`RUN export {name}` has no effect beyond that RUN, so it is left out"
                found.remark(where, problem, "use `set` if it was meant to last", name)
    in_image = set(map(id, _lineage(stage)))
    for unused in (one for one in every_stage if id(one) not in in_image):
        for name, lost in unused.own.items():
            found.passed_over(name, lost, "the last stage is not built on this stage")


def _lineage(stage: "_Stage | None") -> list["_Stage"]:
    """The stages that this stage is built on, and then the stage itself. Docker allows at most 127
    layers."""
    found: list[_Stage] = []
    while stage and len(found) < 127:
        found.insert(0, stage)
        stage = stage.base
    return found


def _assignments(rest: str, scanner: Scanner) -> list[tuple[str, str]]:
    if old_form := re.match(r"([^\s=]+)\s+", rest):  # ENV NAME the rest
        scanner.at = old_form.end()
        return [(old_form[1], scanner.rest_as_one_word().rstrip())]
    return [word.partition("=")[::2] for word in scanner.all_words() if "=" in word]


def _instructions(text: str) -> Iterator[tuple[range, str]]:
    """Docker joins continued lines before it looks at quotes, and drops comments among them."""
    directive = re.match(r"(?:#.*\n){0,3}?# *escape *= *`", text, re.IGNORECASE)
    escape = "`" if directive else "\\"
    start, parts, numbered = 0, [], enumerate(text.split("\n"), 1)
    for number, line in numbered:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        start = start or number
        parts.append(line.rstrip().removesuffix(escape))
        if line.rstrip().endswith(escape):
            continue
        joined = "".join(parts).strip()
        if directive:
            joined = re.sub(r"\\|`", lambda mark: "\\\\" if mark[0] == "\\" else "\\", joined)
        yield lines(start, number), joined
        start, parts = 0, []
        if re.match(r"(ONBUILD\s+)?(RUN|COPY|ADD)\s", joined, re.IGNORECASE):
            for drops_tabs, _, end in _HEREDOC.findall(joined):
                for _, inner in numbered:
                    if (inner.lstrip("\t") if drops_tabs else inner) == end:
                        break
    if "".join(parts).strip():
        yield lines(start, text.count("\n") + 1), "".join(parts).strip()
