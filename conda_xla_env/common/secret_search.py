"""Finds the secrets in a text, in linear time. A log mixes syntaxes and is often cut short, so no
parser of one format could read it."""

import functools
import re
from collections.abc import Iterator

Span = tuple[int, int]

_SECRET_ANYWHERE = re.compile(
    r"token(?!s|iz)|secret|passw|passphrase|credential|(api|access|auth|private)[_-]?(key|token)"
    r"|(?<![a-z])(auth|authorization|cookies?|creds?)(?![a-z])"
)
_SECRET_AT_THE_END = re.compile(r"(?<![a-z])(?<!prng_)(keys?|pass|pwd|pat|sig|signature)[\d_]*$")

# A word starts after any other character, or after an escape such as \n, %20 or a colour code.
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?<=%[\dA-F]{2})|(?<=\[\dm)|(?<=\[\d\dm))"
_COLOURS = r"(?:\x1b\[[\d;]{0,16}m){0,4}"
# A quote as JSON, Python, a shell, HTML or a URL writes it inside other text.
_QUOTE = r"""(?:'"'"'|'\\''|\\{0,15}(?:["']|\\u002[27])|&quot;|&#(?:39|x27|34);|%2[27])"""
_NAME_AND_SEPARATOR = re.compile(
    rf"{_WORD_START}(?P<name>[\w-]{{1,99}})(?P<quote>{_QUOTE}{{1,2}}\]?)?{_COLOURS}(?:"
    # Kubernetes and others put the name and the value into two fields.
    rf"(?P<field>(?:,|\\n|\s){{1,40}}{_QUOTE}?[Vv]alue{_QUOTE}? ?[:=] ?)"
    r"|(?P<equals>[ \t]{1,40}(?:=>|:?=)[ \t]{0,40}|=>|=|%3D|\\u003d)"
    r"|(?P<colon> ?(?::(?![:/])|%3A)[ \t]{0,40})"
    rf"|(?P<comma>,\s{{0,40}}(?={_COLOURS}b?{_QUOTE}))"
    r"|(?P<tag>>)"
    r"|(?P<blank>(?:[ \t]|\\\n){1,40})"
    r")"
)
# Before the quote there may be a prefix or a type, as in b'...' and SecretStr('...').
_OPENING_QUOTE = re.compile(rf"""(?:[bru$]|\w{{1,30}}\()?(\"\"\"|'''|""(?=\w)|{_QUOTE})""")
_WORD = re.compile(r"""(?:\\ |[^\s"'&;\x1b]|[&;](?![\w-]{1,99}=|[\s&]|$)|(?<=\w)["'](?=\w))+""")
_SCHEME = re.compile(r"(?:basic|bearer|token|api-?key|negotiate) +", re.IGNORECASE)
_REST_OF_HEADER = re.compile(r"""(?:="[^"\n]*"|[^\n"'])*""")
_BRACKET = re.compile(r"[][{}\n]")
_BLOCK_MARK = re.compile(r"(?:[|>][-+]?)?[ \t]*\n")
_LINE = re.compile(r"([ \t]*)(.*)\n?")
_START_OF_A_DOTTED_OPTION = re.compile(r"--[\w.-]+\.$")  # as in --config.hf_token
_SETS_A_VARIABLE = re.compile(r"\b(?:setenv|ENV|env|set(?: -[\w-]+){0,3}) +$")

# In each pattern, the only group is the secret.
_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"(?::\\?/\\?/[^\s/:@]{0,256}:)([^\s/]{1,512}|[^\s@]{1,512})(?=@)",  # a URL's password
        r"https?:\\?/\\?/([A-Za-z\d]{24,256})(?=:?@)",  # a token in place of the user's name
        r"%3A%2F%2F[\w.-]{0,256}%3A([\w.%-]{1,512})(?=%40)",
        r"[Bb]earer(?: +|%20)([\w.~+/=-]{8,})",
        r"""\bcurl [^\n]{0,256}?(?<= )(?:-u ?|--user[ =])["']?[^\s:]{0,99}:([^\s"']+)""",
        r"""\b(?:wandb login(?: --[\w-]{1,20})?|sshpass -p) ["']?([^\s"'-][^\s"']*)""",
        r"""\b(?:docker|podman) login [^\n]{0,256}?(?<= )-p ["']?([^\s"']+)""",
        r"PRIVATE KEY-----\s?((?:[\w+/=\s\\:,]|-(?!--))+)",
        _WORD_START + r"((?:hf|gh[pousr]|github_pat|wandb_v1)_\w{16,}"
        r"|(?:sk|glpat|xox[abp]|nvapi)-[\w-]{16,}|A[KS]IA[A-Z\d]{16}|AIza[\w-]{30,}"
        r"|ya29\.[\w.-]{20,}|eyJ[\w-]{8,512}\.[\w.-]{16,})",
    )
]


@functools.lru_cache(4096)
def names_a_secret(name: str) -> bool:
    """Some XLA flags have "pass" or "key" in their name, but no XLA flag takes a secret."""
    name = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    is_flag = name.startswith(("--xla_", "xla_gpu_", "xla_cpu_", "xla_dump_", "xla_tpu_"))
    return not is_flag and bool(_SECRET_ANYWHERE.search(name) or _SECRET_AT_THE_END.search(name))


def secrets_by_shape(text: str) -> Iterator[Span]:
    for shape in _SHAPES:
        yield from (found.span(1) for found in shape.finditer(text))


def values_of_secret_names(text: str) -> Iterator[Span]:
    at = 0
    while named := _NAME_AND_SEPARATOR.search(text, at):
        at = named.start() + 1  # in \nkey=, the name may also start after the escape
        if names_a_secret(named["name"]) and _introduces_a_value(named):
            start, at = _value_after(named)
            yield start, at


def _text_before(named: re.Match[str]) -> str:
    """The last characters before the name, within its line."""
    return named.string[max(named.start() - 80, 0) : named.start()].rpartition("\n")[2]


def _introduces_a_value(named: re.Match[str]) -> bool:
    """Sentences also use words such as "key" and "pass", and must stay readable."""
    name, before = named["name"], _text_before(named)
    following = named.string[named.end() : named.end() + 16]
    is_option = name.startswith("-") or _START_OF_A_DOTTED_OPTION.search(before)
    if named["blank"]:
        takes_a_value = is_option or _SETS_A_VARIABLE.search(before)
        return bool(takes_a_value) and not following.startswith("--")
    if named["comma"]:
        is_pair = bool(is_option) or before.rstrip("\\\"'b").endswith("(")
        return is_pair and not following.lstrip("\\\"'").startswith("--")
    if named["tag"]:
        return before.endswith("<")
    if named["colon"] and not named["quote"]:
        if before.endswith("/") or name.endswith(("Error", "Exception", "Warning")):
            return False
        is_common_word = _SECRET_AT_THE_END.fullmatch(name.lower())
        if is_common_word and (earlier := re.search(r"(\w+) $", before)):
            return bool(_SECRET_ANYWHERE.search(f"{earlier[1]}_{name}".lower()))
    return True


def _value_after(named: re.Match[str]) -> Span:
    text = named.string
    start = _end_of(re.compile(_COLOURS), text, named.end())
    if named["tag"]:
        return start, _end_of(re.compile(r"[^<\s]*"), text, start)
    if opening := _OPENING_QUOTE.match(text, start):
        return opening.end(), _closing_quote(text, opening[1], opening.end())
    if text.startswith(("[", "{"), start):
        return start, _closing_bracket(text, start)
    before = _text_before(named)
    starts_its_line = not before.strip(" \t-")
    if named["colon"] and starts_its_line and (block := _BLOCK_MARK.match(text, start)):
        return _indented_lines(text, block.end(), len(before))
    if named["colon"] and named["name"].lower().endswith(("authorization", "cookie")):
        start = _end_of(_SCHEME, text, start)
        return start, _end_of(_REST_OF_HEADER, text, start)
    # In YAML and INI files, a value without quotes may have several words.
    if (
        starts_its_line
        and not named["quote"]
        and (named["colon"] or " " in (named["equals"] or ""))
    ):
        return start, _end_of(re.compile(".*"), text, start)
    if "auth" in named["name"].lower():
        start = _end_of(_SCHEME, text, start)
    word = text[start : _end_of(_WORD, text, start)]
    return start, start + len(word.rstrip(",)]\\" if "{" in word else ",)]}\\"))


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _closing_quote(text: str, quote: str, start: int) -> int:
    """A quote inside the value has more backslashes than the opening quote. If the log was cut
    before the closing quote, the value ends with its line."""
    line_end = "" if quote in ('"""', "'''") else r"|\n"
    closing = re.compile(
        rf"(?<!\\)(?:\\\\)*?({re.escape(quote)}(?!\w|{re.escape(quote)}){line_end})"
    )
    for found in closing.finditer(text, start):
        # Each level of escaping doubles the backslashes that belong to the value.
        if (found.start(1) - found.start()) % (2 * quote.count("\\") + 2) == 0:
            return found.start(1)
    return len(text)


def _closing_bracket(text: str, start: int) -> int:
    depth = 0
    for found in _BRACKET.finditer(text, start):
        depth += (found[0] in "[{") - (found[0] in "]}")
        if depth == 0:  # a password may merely start with a bracket
            return _end_of(re.compile(r"""[^\s"',\]})]*"""), text, found.end())
        # A list may have an item on each line, but an unclosed bracket must not hide a whole log.
        if found[0] == "\n" and not text.startswith((" ", "\t"), found.end()):
            return found.start()
    return len(text)


def _indented_lines(text: str, start: int, indent_of_name: int) -> Span:
    lines = []
    for line in _LINE.finditer(text, start):
        is_item = len(line[1]) == indent_of_name and line[2].startswith("- ")
        if len(line[1]) <= indent_of_name and not is_item:
            break
        lines.append(line.span(2))
    return (lines[0][0], lines[-1][1]) if lines else (start, start)
