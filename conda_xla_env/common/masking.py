"""Hides secrets in what is printed or saved for others to read."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

from conda_xla_env.common.secret_search import (
    Span,
    names_a_secret,
    secrets_by_shape,
    values_of_secret_names,
)

_PLAIN_VALUE = re.compile(
    r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|0x[\da-f]{1,8}|true|false|yes|no|on|off|[tfyn]"
    # The end of a requirement is no secret either, as in google-auth==2.3.0 or tiktoken=0.7.0=py_0.
    # A backtick and a full stop may close the command that holds it.
    r"|=?\d{1,8}(\.\d{1,8})+((a|b|rc|\.post|\.dev)\d{1,14}){0,3}(\.\*|=[a-z\d_]+_\d+)?`?\.?"
    r"|none|null|",
    re.IGNORECASE,
)
_HIDDEN_OR_REFERENCE = re.compile(r"<hidden:\w{4}>|\$\{\w+\}")


def is_secret(name: str, value: str) -> bool:
    return masked(name, value) != value


def masked(name: str, value: str) -> str:
    return _hidden(value) if names_a_secret(name) else masked_text(value)


def masked_variables(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: masked(name, value) for name, value in variables.items()}


def masked_command(words: Sequence[str]) -> list[str]:
    shown = []
    for at, word in enumerate(words):
        name, equals, value = word.partition("=")
        option = words[at - 1] if at else ""
        if re.fullmatch(r"--?[\w.-]+", option) and names_a_secret(option) and word[:2] != "--":
            shown.append(_hidden(word))
        elif equals and re.fullmatch(r"[\w.+-]+", name) and names_a_secret(name):
            shown.append(f"{name}={_hidden(value)}")
        else:
            # Plain words give the context, as in `wandb login KEY`.
            plain = [one for one in words[max(at - 8, 0) : at] if re.fullmatch(r"[\w./-]+", one)]
            before = " ".join([*plain, ""]) if plain[-1:] == [option] else ""
            shown.append(masked_text(word, before=before))
    return shown


def masked_text(text: str, environ: Mapping[str, str] | None = None, *, before: str = "") -> str:
    """With `environ`, it also hides the values of secret variables wherever they occur.

    If `text` was cut from a longer text, `before` is the part in front of it. That part may hold
    the name or the start of a secret.
    """
    whole = before + text
    named = [*values_of_secret_names(whole), *_values_of_variables(whole, environ or {})]
    spans = [span for span in named if not _PLAIN_VALUE.fullmatch(whole[slice(*span)])]
    parts, at = [], len(before)
    for start, end in _joined([*spans, *secrets_by_shape(whole)]):
        if end > at:
            parts += [whole[at:start], _digest(whole[start:end])]
            at = end
    return "".join(parts) + whole[at:]


def _values_of_variables(text: str, environ: Mapping[str, str]) -> Iterator[Span]:
    for name, value in environ.items():
        if len(value) >= 6 and not value.startswith("/") and names_a_secret(name):
            in_a_url = quote(value, safe="", errors="replace")
            for spelling in {value, json.dumps(value)[1:-1], repr(value)[1:-1], in_a_url}:
                yield from (found.span() for found in re.finditer(re.escape(spelling), text))


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def _hidden(value: str) -> str:
    return value if _PLAIN_VALUE.fullmatch(value) else _digest(value)


def _digest(value: str) -> str:
    """Four digits tell two ranks' values apart, and are too few to confirm a guess."""
    if _HIDDEN_OR_REFERENCE.fullmatch(value):
        return value
    return f"<hidden:{hashlib.sha256(value.encode(errors='backslashreplace')).hexdigest()[:4]}>"
