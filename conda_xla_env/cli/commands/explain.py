import argparse
import shutil
import textwrap
from typing import Any

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call, add_words_argument
from conda_xla_env.environment.facts import Facts
from conda_xla_env.errors import UsageError
from conda_xla_env.explanation import Explanation, explain, find_settings, releases_with
from conda_xla_env.flags import advice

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
    matches = find_settings(words, facts)
    if len(matches) > 1:
        if not call.wants_json:
            output.table(["", ""], [(key.name, releases_with(key, facts) or "") for key in matches])
        return output.finish(call, {"matches": [key.name for key in matches]}, [])
    explained = explain(matches[0], facts)
    if not call.wants_json:
        _print(explained)
    return output.finish(call, explained.as_json(), [])


def _print(explained: Explanation) -> None:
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

    key, traits = explained.key, explained.traits
    kind = _TYPES.get(explained.type or "", explained.type)
    if explained.members:
        kind = f"{'a list of' if 'list' in traits else 'one of'} {', '.join(explained.members)}"
    output.say(f"--{key.name}" if key.is_flag else key.name)
    paragraph("", explained.description)
    paragraph("type", kind)
    for index, span in enumerate(span for span in explained.defaults if span.default is not None):
        releases = " to ".join(dict.fromkeys((span.first, span.last)))
        when = f" ({releases})" * (len(explained.defaults) > 1)
        paragraph(" " if index else "default", (span.default or "empty") + when)
    if not explained.defaults:
        paragraph("default", explained.default)
    paragraph("releases", explained.releases)
    if explained.accepted is not None:
        paragraph("here", f"{explained.installed} {'has' if explained.accepted else 'lacks'} it")
    paragraph("instead", explained.advice)
    paragraph("note", advice.ignored_option(key.name).message if "ignored" in traits else None)
    for issue in explained.issues:
        output.say("")
        paragraph("", f"Known issue: {issue.summary}", 0)
        paragraph("", issue.detail)
        for index, (kind, text) in enumerate(issue.evidence.items()):
            paragraph(" " if index else "evidence", f"{kind}: {text}")
        paragraph("remedy", issue.remedy)
        for link in issue.links:
            paragraph("see", link)
