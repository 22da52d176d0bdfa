"""A dotenv file, as python-dotenv reads it."""

import io
import re

from dotenv.parser import parse_stream
from dotenv.variables import Literal, Variable, parse_variables

from conda_xla_env.common.errors import Error
from conda_xla_env.flags import MAX_VARIABLE_BYTES
from conda_xla_env.importer.found import (
    NO_FLAGS_YET,
    UNKNOWABLE,
    Found,
    is_of_the_stack,
    lines,
    with_literal_tilde,
)

_SHELL_CODE = re.compile(r"\$[(\w]|`|^~/| [A-Z_]+=")


def read_dotenv(found: Found) -> None:
    # python-dotenv's time grows with the square of the number of blanks in a row.
    if " " * 1000 in found.text.replace("\t", " "):
        raise Error(f"{found.label} has 1,000 blanks in a row", "delete them")
    known = dict.fromkeys(NO_FLAGS_YET, "")
    for name, value, (text, line), is_invalid in parse_stream(io.StringIO(found.text)):
        first = line + text[: len(text) - len(text.lstrip())].count("\n")
        where = lines(first, first + text.strip().count("\n"))
        if is_invalid:
            remedy = "close its quote, or give --format sh"
            found.remark(where, "python-dotenv cannot read this line", remedy)
        elif name and value is not None:
            known[name] = _expanded(value, known)
            found.assign(name, with_literal_tilde(known[name]), where)
            if is_of_the_stack(name) and _SHELL_CODE.search(value):
                problem = (
                    f"{name} is read as python-dotenv reads it, but a shell would read it "
                    "differently"
                )
                found.remark(where, problem, "give --format sh if a shell reads this file", name)


def _expanded(value: str, known: dict[str, str]) -> str:
    # python-dotenv's time also grows with the square of the number of ${ in a value.
    if value.count("${") > 100:
        return UNKNOWABLE
    parts, size = [], 0
    for atom in parse_variables(value):
        if isinstance(atom, Literal):
            parts.append(atom.value.replace("$", "$$"))
        elif isinstance(atom, Variable):
            default = "" if atom.default is None else ":-" + atom.default.replace("$", "$$")
            unknown = f"${{{atom.name}{default}}}" if atom.name.isidentifier() else UNKNOWABLE
            parts.append(known.get(atom.name, unknown))
        size += len(parts[-1])
        if size > MAX_VARIABLE_BYTES:
            return UNKNOWABLE
    return "".join(parts)
