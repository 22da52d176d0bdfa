"""Hides secrets in what is printed or saved for others to read."""

import hashlib
import os
import re
from collections.abc import Mapping

_SECRET_WORDS = {"key", "keys", "pass", "passwd", "pwd", "auth", "pat", "cookie", "sig", "cred"}
_SECRET_PARTS = re.compile("token(?!s|iz)|secret|password|passphrase|credential|apikey|accesskey")
_NUMBER_OR_SWITCH = re.compile(
    r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|0x[\da-f]{1,8}|true|false|yes|no|on|off|[tfyn]|",
    re.IGNORECASE,
)


def is_secret(name: str, value: str) -> bool:
    return masked(name, value) != value


def masked(name: str, value: str) -> str:
    return _hidden(value) if _names_a_secret(name) else value


def masked_variables(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: masked(name, value) for name, value in variables.items()}


def _names_a_secret(name: str) -> bool:
    words = re.findall("[a-z]+", name.lower())
    return bool(_SECRET_WORDS.intersection(words) or _SECRET_PARTS.search(name.lower()))


def _hidden(value: str) -> str:
    """Four digits tell two ranks' values apart, and are too few to confirm a guess."""
    if _NUMBER_OR_SWITCH.fullmatch(value):
        return value
    return f"<hidden {hashlib.sha256(os.fsencode(value)).hexdigest()[:4]}>"
