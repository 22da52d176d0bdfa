"""Variable changes as code for each shell. Values are quoted, so that they never run as code."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping


def quote_sh(text: str) -> str:
    # The quote goes in double quotes: zsh's RC_QUOTES option gives '' a meaning of its own.
    return "'" + text.replace("'", "'\"'\"'") + "'"


def quote_fish(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def quote_csh(text: str) -> str:
    # These characters go outside the quotes. Inside quotes, csh still expands ! from its history,
    # and its backslash_quote option changes what \ means.
    outside = {ord(character): f"'\\{character}'" for character in "'\\!"}
    return "'" + text.translate(outside | {ord("\n"): "\\\n"}) + "'"


def quote_powershell(text: str) -> str:
    """The result is one line of ASCII, because PowerShell decodes text with the console's code
    page, and also ends a string at a curly quote."""
    if text.isascii() and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    numbers = ",".join(map(str, text.encode("utf-8", "surrogateescape")))
    return f"[Text.Encoding]::UTF8.GetString([byte[]]@({numbers}))"


# How to quote, how to set, and how to unset.
DIALECTS: "dict[str, tuple[Callable[[str], str], str, str]]" = {
    "sh": (quote_sh, "export {}={}", "unset {}"),
    "fish": (quote_fish, "set -gx {} {}", "set -eg {}; or true"),
    "csh": (quote_csh, "setenv {} {}", "unsetenv {}"),
    "powershell": (quote_powershell, "$env:{} = {}", "Remove-Item -ErrorAction Ignore Env:{}"),
}


def render(dialect: str, changes: "Mapping[str, str | None]") -> str:
    quote, set_form, unset_form = DIALECTS[dialect]
    return "".join(
        (unset_form.format(name) if value is None else set_form.format(name, quote(value))) + "\n"
        for name, value in changes.items()
    )
