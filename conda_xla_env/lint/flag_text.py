"""What is wrong with one XLA_FLAGS text, where, and what to write in its place."""

from collections.abc import Iterator

from conda_xla_env.common.findings import PROGRAM, Finding
from conda_xla_env.flags import Spec, advice, grammar, values
from conda_xla_env.flags.grammar import Token
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.flags.values import DROPPED_TAIL, faults_in
from conda_xla_env.policy.names import DASH_LOOKALIKES


def check_flags(text: str, jaxlib: Knowledge, label: str = "XLA_FLAGS") -> list[Finding]:
    findings = []
    if grammar.names_a_file(text):
        try:
            label, text = text, grammar.read_flags_file(text)
        except OSError as error:
            return [_no_such_file(text, label, error)]
        except ValueError as error:
            problem, remedy = f"{text} {error}, so it is not checked", "use a plain text file"
            return [Finding("unchecked-file", "warning", problem, remedy, origin=f"{label}:1:1")]
        if not text:
            problem = f"XLA_FLAGS names {label}, which holds no flags"
            findings.append(Finding("no-flags", "warning", problem, "write --name=value instead"))

    def located(token: Token, finding: Finding) -> Finding:
        line, column = text.count("\n", 0, token.start), text.rfind("\n", 0, token.start)
        origin = f"{label}:{line + 1}:{token.start - column}"
        return finding._replace(setting=token.name, origin=origin)

    tokens = grammar.tokenize(text)
    faults = faults_in(tokens, jaxlib.specs, str(jaxlib))
    for fault in faults:
        crash = fault.code == "bad-value" and advice.for_crashing_flag(fault.token.name, jaxlib)
        if crash:
            findings.append(located(fault.token, crash))
            continue
        code, remedy = _code_and_remedy(fault.code, fault.token, tokens, jaxlib)
        found = Finding(code, "warning" if code == DROPPED_TAIL else "error", fault.problem, remedy)
        findings.append(located(fault.token, found))
    at_fault = {fault.token for fault in faults}
    valid = [token for token in tokens if token.live and token not in at_fault]
    further_findings = (*_check_valid_tokens(valid, jaxlib), *_conflicting_repeats(valid, jaxlib))
    return findings + [located(token, finding) for token, finding in further_findings]


def _no_such_file(text: str, label: str, error: OSError) -> Finding:
    words = text.split()
    remedy = f"for {words[0]}, {_for_stray_word(words[0])}" if words else "unset it"
    if "/" in text and "=" not in text:
        remedy = "correct the path, or write a flag such as --xla_gpu_cuda_data_dir=PATH"
    problem = (
        "XLA takes text that does not start with - for a file name, and aborts because it "
        "cannot open "
        f"{text[:200]!r} ({error.strerror})"
    )
    code = "typographic-dash" if _has_typographic_dash(text) else "not-a-file"
    return Finding(code, "error", problem, remedy, origin=f"{label}:1:1")


def _has_typographic_dash(word: str) -> bool:
    return any(character in DASH_LOOKALIKES for character in word.strip()[:2])


def _for_stray_word(word: str) -> str:
    if _has_typographic_dash(word):
        return f"its dash is typographic, so write --{word.lstrip('-' + DASH_LOOKALIKES)}"
    if word.startswith("\ufeff"):
        return "save the file without a byte order mark"
    if word.startswith("\\"):
        return "delete the backslash, as a line break is enough"
    if word[0] in "'\"“‘":
        return "delete the quotes, which count only right after an ="
    if word.lstrip("-").startswith("xla_"):
        return f"write --{word.lstrip('-')}"
    limits = f"; {advice.THREAD_LIMITS}" if "parallelism_threads" in word else ""
    return f"delete it, as it is not an XLA flag{limits}"


def _code_and_remedy(
    code: str, token: Token, tokens: list[Token], jaxlib: Knowledge
) -> tuple[str, str]:
    if code == "unknown-flag" and not _has_typographic_dash(token.name):
        return advice.for_unknown_flag(token.name, jaxlib)
    if code == "bad-value":
        spec = jaxlib.spec(token.name)
        assert spec, "only a flag that has a spec can have a bad value"
        following = tokens[tokens.index(token) + 1 :][:1]
        meant = token.value
        if meant is None and following and not following[0].live:
            meant = following[0].raw
        meant = meant and values.respell(spec, meant)
        if not values.fault(spec, meant):
            return code, f"write {grammar.write_flag(token.name, meant)}"
        example = "" if "empty" in spec.traits else (spec.members or ("VALUE",))[0]
        example = {"bool": "true", "int32": "1", "int64": "1", "float": "1.0"}.get(
            spec.type, example
        )
        return code, f"write it like --{token.name}={example}"
    remedy = _for_stray_word(token.raw)
    earlier = tokens[tokens.index(token) - 1]
    if code == DROPPED_TAIL and remedy.startswith("delete it") and "=" not in token.raw:
        if earlier.name and earlier.value is None:
            remedy = f"write {earlier.raw}={token.raw}"
        elif earlier.name and (jaxlib.spec(earlier.name) or Spec("")).type == "string":
            quoted = grammar.write_flag(earlier.name, f"{earlier.value} {token.raw}")
            remedy = f"delete it, or if it is part of the value write {quoted}"
    return code, remedy


def _check_valid_tokens(tokens: list[Token], jaxlib: Knowledge) -> Iterator[tuple[Token, Finding]]:
    specs = jaxlib.specs or {}
    doubtful = [
        t for t in tokens if t.name in specs and not values.is_certain(specs[t.name], t.value)
    ]
    answers = jaxlib.starts_with([token.raw for token in doubtful])
    for index, token in enumerate(doubtful):
        if answers is None:
            problem = f"only jaxlib itself can check {token.raw}"
            remedy = f"check again with {jaxlib} installed"
            yield token, Finding("unverified-value", "warning", problem, remedy)
        elif not answers[index]:
            remedy = f"`{PROGRAM} explain {token.name}` shows which values it accepts"
            yield token, Finding("bad-value", "error", f"{jaxlib} refuses {token.raw}", remedy)
    for token in tokens:
        first, *others = (token.value or "").split(",")
        spec = specs.get(token.name)
        takes_only_one = spec and "one-modifier" in spec.traits
        if spec and (dead := advice.for_dead_flag(token.name, jaxlib)):
            yield token, dead
        if others and takes_only_one and values.adds_to_earlier(spec, first):
            apart = " ".join(grammar.write_flag(token.name, item) for item in (first, *others))
            problem = f"{jaxlib} applies only the first + or - of {token.raw}"
            yield token, Finding("lost-modifier", "warning", problem, f"write {apart}")
        if "\xa0" in token.raw:
            problem = f"a no-break space makes XLA read {token.raw!a} as one flag"
            yield token, Finding("no-break-space", "warning", problem, "retype it as a plain space")
        if not token.closed:
            problem = f"the quote in --{token.name} runs to the end of the text"
            yield token, Finding("open-quote", "warning", problem, "close it")


def _conflicting_repeats(tokens: list[Token], jaxlib: Knowledge) -> Iterator[tuple[Token, Finding]]:
    last: dict[str, Token] = {}
    for token in tokens:
        spec, earlier = jaxlib.spec(token.name), last.get(token.name)
        last[token.name] = token
        if earlier is None or values.adds_to_earlier(spec, token.value):
            continue
        if not values.mean_the_same(spec, earlier.value, token.value):
            problem = f"{token.raw} replaces the earlier {earlier.raw}"
            yield token, Finding("conflicting-repeat", "warning", problem, "delete one of them")
