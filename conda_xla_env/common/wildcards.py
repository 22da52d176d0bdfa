"""Conditions on the host and on variables. On the hot path, so it does not import fnmatch."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

HOST = ""  # stands for the host name, where a Question otherwise has a variable's name
Question = tuple[str, str]  # a variable's name or HOST, and a pattern


def answer(question: Question, environ: "Mapping[str, str]") -> bool:
    name, pattern = question
    if name != HOST:
        return name in environ and matches(environ[name], pattern)
    host = os.uname().nodename.lower()
    return matches(host, pattern) or matches(host.partition(".")[0], pattern)


def matches(text: str, pattern: str) -> bool:
    """In the pattern, * matches any text, and ? matches any one character."""
    reached = {0}
    for mark in pattern:
        if mark == "*":
            reached = set(range(min(reached, default=len(text) + 1), len(text) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(text) and mark in ("?", text[at])}
    return len(text) in reached
