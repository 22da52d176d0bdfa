"""Hides secrets in what is printed or saved for others to read."""

import hashlib
import re
from collections.abc import Mapping, Sequence

_SECRET_ANYWHERE = re.compile(
    r"token(?!s|iz)|secret|passw|passphrase|credential|(api|access|auth|private)[_-]?key"
    r"|(?<![a-z])(auth|authorization|cookie|creds?)(?![a-z])"
)
_SECRET_AT_THE_END = re.compile(r"(?<![a-z])(?<!prng_)(keys?|pass|pwd|pat|sig|signature)[\d_]*$")
_NUMBER_OR_SWITCH = re.compile(
    r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|0x[\da-f]{1,8}|true|false|yes|no|on|off|[tfyn]|",
    re.IGNORECASE,
)
_HIDDEN = re.compile(r"<hidden:\w{4}>")
_NAMED_VALUE = re.compile(r"(?<![\w-])([\w-]{1,99})=")
_VALUE_OF_NAME = re.compile(r""""[^"\n]*"|'[^'\n]*'|[^\s"'&;]+""")
_BY_SHAPE = re.compile(
    r"(://[^\s/:@]{0,256}:)([^\s/]{1,512}|[^\s@]{1,512})(?=@)"  # a URL's password
    r"|(\b[Bb]earer +)([\w.~+/=-]{8,})"
    r"|(?<![\w-])()((?:hf|gh[pousr]|github_pat|wandb_v1)_\w{16,}|(?:sk|glpat|xox[abp]|nvapi)-[\w-]{16,}"
    r"|A[KS]IA[A-Z\d]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w.-]{16,})"
)


def is_secret(name: str, value: str) -> bool:
    return masked(name, value) != value


def masked(name: str, value: str) -> str:
    return _hidden(value) if _names_a_secret(name) else masked_text(value)


def masked_variables(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: masked(name, value) for name, value in variables.items()}


def masked_command(words: Sequence[str]) -> list[str]:
    shown = []
    for before, word in zip(["", *words], words, strict=False):
        name, equals, value = word.partition("=")
        if re.fullmatch(r"--?[\w-]+", before) and _names_a_secret(before) and word[:2] != "--":
            shown.append(_hidden(word))
        elif equals and re.fullmatch(r"[\w.+-]+", name):
            shown.append(f"{name}={masked(name, value)}")
        else:
            shown.append(masked_text(word))
    return shown


def masked_text(text: str, environ: Mapping[str, str] | None = None) -> str:
    """With `environ`, it also hides the values of secret variables wherever they occur."""
    for name, value in (environ or {}).items():
        if (
            len(value) >= 6
            and value in text
            and not value.startswith("/")
            and _names_a_secret(name)
        ):
            text = text.replace(value, _hidden(value))
    text = _BY_SHAPE.sub(_hide_last_group, text)
    parts, at = [], 0
    for named in _NAMED_VALUE.finditer(text):
        is_named = named.start() >= at and _names_a_secret(named[1])
        if is_named and (secret := _VALUE_OF_NAME.match(text, named.end())):
            parts += [text[at : named.end()], _hidden(secret[0].strip("'\""))]
            at = secret.end()
    return "".join(parts) + text[at:]


def _hide_last_group(found: re.Match[str]) -> str:
    before, secret = (group for group in found.groups() if group is not None)
    return before + _digest(secret)


def _names_a_secret(name: str) -> bool:
    """Some XLA flags have "pass" or "key" in their name, but no XLA flag takes a secret."""
    name = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    is_flag = name.startswith(("--xla_", "xla_gpu_", "xla_cpu_", "xla_dump_", "xla_tpu_"))
    return not is_flag and bool(_SECRET_ANYWHERE.search(name) or _SECRET_AT_THE_END.search(name))


def _hidden(value: str) -> str:
    return value if _NUMBER_OR_SWITCH.fullmatch(value) else _digest(value)


def _digest(value: str) -> str:
    """Four digits tell two ranks' values apart, and are too few to confirm a guess."""
    if _HIDDEN.fullmatch(value) or re.fullmatch(r"\$\{\w+\}", value):
        return value
    return f"<hidden:{hashlib.sha256(value.encode(errors='backslashreplace')).hexdigest()[:4]}>"
