import argparse
import shutil
import textwrap
from typing import Any

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call, add_words_argument
from conda_xla_env.environment.facts import Facts
from conda_xla_env.errors import Error, UsageError
from conda_xla_env.findings import nearest
from conda_xla_env.flags import advice, ask, variables
from conda_xla_env.flags.issues import known_issues
from conda_xla_env.flags.knowledge import Knowledge
from conda_xla_env.lint.environment import judge

_TYPES = {
    "bool": "true or false",
    "int32": "integer",
    "int64": "integer",
    "custom": "a syntax of its own",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_words_argument(parser, "NAME", "a flag, option or variable, or words to search for")


def execute(call: Call) -> int:
    words = [word.lstrip("-–—").partition("=")[0].lower() for word in call.options.words]
    if not any(words):
        raise UsageError("name a flag or option, or part of one, such as deterministic")
    facts = Facts(call.prefix, call.environ)
    names = {*advice.read_data("descriptions.yaml"), *advice.read_data("retired.yaml")}
    for known in (facts.jaxlib, facts.jax):
        names |= {*known.catalog.names, *(known.entries or ())}
    wanted = variables.GC_GUARD.lower() if words == ["gc_guard"] else "_".join(words)
    exact = [prefix + wanted for prefix in ("", "jax_", "xla_", "xla_gpu_", "xla_cpu_")]
    matches = [name for name in names if name.lower() == wanted]
    matches = matches or sorted(name for name in names if name.lower() in exact)
    matches = matches or sorted(n for n in names if all(word in n.lower() for word in words))
    if not matches:
        close = nearest(wanted, names)
        code, way_out = advice.for_unknown_flag(wanted, judge(facts.jaxlib))
        if code == "unknown-flag":
            way_out = f"did you mean {close}?" if close else "try a shorter part of the name"
        raise Error(f"no flag or option matches {' '.join(words)}; {way_out}")
    if len(matches) > 1:
        rows = [(name, _knowledge(name, facts).catalog) for name in matches]
        if not call.wants_json:
            output.table(["", ""], [(n, c.lifetime(n) if c.spans(n) else "") for n, c in rows])
        return output.finish(call, {"matches": matches}, [])
    described = _describe(matches[0], _knowledge(matches[0], facts))
    if not call.wants_json:
        _print(described)
    return output.finish(call, described, [])


def _knowledge(name: str, facts: Facts) -> Knowledge:
    return facts.jax if name.isupper() else facts.jaxlib


def _describe(name: str, known: Knowledge) -> dict[str, Any]:
    spec = known.spec(name) or variables.spec_of(name)
    spans, entry = known.catalog.spans(name), (judge(known).entries or {}).get(name)
    defaults: list[dict[str, str | None]] = []
    for first, last, (_, default) in spans:
        if defaults and defaults[-1]["default"] == default:
            defaults[-1]["to"] = last
        else:
            defaults.append({"from": first, "to": last, "default": default})
    is_versioned = not name.isupper() or name.startswith("JAX")
    retired = advice.retired(name) or {}
    return {
        "name": name,
        "description": advice.read_data("descriptions.yaml").get(name) or _own_help(name, known),
        "type": spec and spec[0],
        "members": list(spec[1]) if spec else [],
        "traits": list(spec[2]) if spec else [],
        "default": entry and entry.default,
        "defaults": defaults,
        "releases": known.catalog.lifetime(name) if spans else None,
        "installed": str(known) if is_versioned and known.version else None,
        "accepted": entry is not None if is_versioned and known.entries else None,
        "replacement": retired.get("replacement"),
        "advice": retired.get("advice"),
        "issues": [
            {
                key: getattr(issue, key)
                for key in ("id", "summary", "detail", "evidence", "remedy", "links")
            }
            for issue in known_issues()
            if name in issue.settings
        ],
    }


def _own_help(name: str, known: Knowledge) -> str | None:
    if known.installation is None or name not in (known.entries or {}):
        return None
    python, _, environ = known.installation
    try:
        return str(ask.ask(python, known.package, environ, "help", name)) or None
    except ask.NoAnswerError:
        return None


def _print(described: dict[str, Any]) -> None:
    width = min(shutil.get_terminal_size().columns, 100)

    def paragraph(label: str, text: str | None, indent: int = 2) -> None:
        lead = " " * indent + (f"{label:<12}" if label else "")
        options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
        following = " " * len(lead)
        output.say(
            *textwrap.wrap(
                text or "", width, initial_indent=lead, subsequent_indent=following, **options
            )
        )

    name, traits = described["name"], described["traits"]
    kind = _TYPES.get(described["type"], described["type"])
    if described["members"]:
        kind = f"{'a list of' if 'list' in traits else 'one of'} {', '.join(described['members'])}"
    output.say(name if name.isupper() else f"--{name}")
    paragraph("", described["description"])
    paragraph("type", kind)
    for index, span in enumerate(d for d in described["defaults"] if d["default"] is not None):
        releases = " to ".join(dict.fromkeys((span["from"], span["to"])))
        when = f" ({releases})" * (len(described["defaults"]) > 1)
        paragraph(" " if index else "default", (span["default"] or "empty") + when)
    if not described["defaults"]:
        paragraph("default", described["default"])
    paragraph("releases", described["releases"])
    if described["accepted"] is not None:
        paragraph(
            "here", f"{described['installed']} {'has' if described['accepted'] else 'lacks'} it"
        )
    paragraph("instead", described["advice"])
    paragraph("note", advice.for_ignored_option(name) if "ignored" in traits else None)
    for issue in described["issues"]:
        output.say("")
        paragraph("", f"Known issue: {issue['summary']}", 0)
        paragraph("", issue["detail"])
        for label, text in (*issue["evidence"].items(), ("remedy", issue["remedy"])):
            paragraph(label, text)
        for link in issue["links"]:
            paragraph("see", link)
