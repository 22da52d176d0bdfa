"""Writes Markdown with users' text escaped, and updates the marked block of a Markdown file."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from conda_xla_env.common import files
from conda_xla_env.common.errors import Error, remedy_for
from conda_xla_env.common.findings import printable

BEGIN, END = "<!-- conda-xla:begin -->", "<!-- conda-xla:end -->"


def text(words: str) -> str:
    plain = printable(" ".join(words.split()))
    return re.sub(r"[\\`*\[\]<>|~&$]|(?<!\w)_|_(?!\w)", r"\\\g<0>", plain)


def code(value: str) -> str:
    """A code span for a table cell. There, an unescaped | ends the cell even inside a code span."""
    value = printable(value).replace("|", "\\|")
    fence = "`" * (max(map(len, re.findall("`+", value)), default=0) + 1)
    pad = " " if value[:1] in "` " or value[-1:] in "` " else ""
    return f"{fence}{pad}{value}{pad}{fence}" if value else ""


def link(label: str, address: str) -> str:
    if not address.startswith(("https://", "http://")):
        return text(address)
    return f"[{label}]({quote(address, safe=':/#?=&%+,@')})"


def block(content: str, language: str = "") -> str:
    fence = "`" * max(3, max(map(len, re.findall("`+", content)), default=0) + 1)
    return f"{fence}{language}\n{content.rstrip()}\n{fence}\n"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def update(path: str, content: str, *, write: bool) -> bool:
    """Returns whether the block was stale."""
    try:
        with open(path, "rb") as file:
            saved = files.Text.decode(file.read())
        marks = list(re.finditer(f"^[ \t]*({BEGIN}|{END})[ \t]*$", saved.content, re.MULTILINE))
        if [mark[1] for mark in marks] != [BEGIN, END]:
            raise Error(f"{path} needs one line {BEGIN}, and after it one line {END}", "add them")
        before, after = saved.content[: marks[0].end()], saved.content[marks[1].start() :]
        fresh = f"{before}\n{content}{after}"
        if write and fresh != saved.content:
            files.write_atomically(path, saved.encode(fresh))
    except OSError as error:
        raise Error(
            f"cannot update {path} ({error.strerror})", remedy_for(error, "check the path")
        ) from None
    except files.UndecodableError as error:
        raise Error(
            error.problem, error.remedy, origin=f"{path}:{error.line}:{error.column}"
        ) from None
    return fresh != saved.content
