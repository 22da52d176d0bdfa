"""The same results as JSON, JUnit and Markdown."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any
from xml.etree import ElementTree

from conda_xla_env.doctor.result import (
    ERROR,
    FAIL,
    PASS,
    SKIP,
    WARN,
    Result,
    has_details,
    headline,
    status_of,
)
from conda_xla_env.exporter import markdown
from conda_xla_env.findings import PROGRAM, printable
from conda_xla_env.flags.grammar import write_setting

MAX_PROBLEMS = 3  # of one reproducer, in the views that people read
_WORDS = {PASS: "passed", WARN: "warned", FAIL: "failed", ERROR: "broke", SKIP: "skipped"}


def tally(results: list[Result]) -> str:
    counts = Counter(result.status for result in results)
    return ", ".join(
        f"{counts[status]} {word}" for status, word in _WORDS.items() if counts[status]
    )


def details(result: Result) -> Iterator[tuple[str, str]]:
    """Labelled lines. One with no label is a heading."""
    shown = sorted(result.findings, key=lambda found: found != result.leading)
    if result.cases:  # one case says enough of each pass at fault
        by_pass = {found.after_pass: found for found in reversed(shown) if found.after_pass}
        shown = [found for found in shown if found in by_pass.values()] or shown[:MAX_PROBLEMS]
        if len({found.got for found in result.findings}) == 1:
            shown = shown[:1]
    for found in shown:
        if not result.leading or headline(found) != headline(result.leading):
            yield "", headline(found)
        if found.after_pass:
            yield "", f"expected {found.expected}, got {found.got}"
            yield "", f"first wrong after the pass {found.after_pass}"
            continue
        fields = {
            "expected": found.expected,
            "got": found.got,
            "remedy": found.remedy,
            "see": found.link,
        }
        yield from ((label, text) for label, text in fields.items() if text and has_details(found))
    if len(shown) < len(result.findings):
        yield "", f"and {len(result.findings) - len(shown)} more, which --json lists"
    for cause in result.causes:
        yield "cause", cause.summary
        yield from (("here", text) for text in cause.here if cause.applies_here)
        if cause.remedy:
            yield "remedy", cause.remedy
        yield from (("see", link) for link in cause.links[:1])
    if cure := result.cure:
        added = [write_setting(key, v) for key, v in cure.settings.items() if v is not None]
        dropped = [key.name for key, value in cure.settings.items() if value is None]
        settings = " ".join([*added, *(f"{name}=null" for name in dropped)])
        yield (
            "",
            f"It passes without {' '.join(dropped)}" if dropped else f"It passes with {settings}",
        )
        yield from (("at fault", setting) for setting in cure.at_fault)
        if cure.written_to:
            yield "fixed", f"by a new rule in {cure.written_to}"
        elif cure.obstacle:
            yield "to apply", cure.obstacle
        else:
            yield (
                "to apply",
                f"run `{PROGRAM} {'doctor --fix' if result.is_bad else f'set {settings}'}`",
            )
        if cure.link:
            yield "see", cure.link
    if result.advice:
        yield "next", result.advice


def as_json(results: list[Result], description: Mapping[str, Any]) -> dict[str, Any]:
    return {"environment": description, "checks": [_as_json(result) for result in results]}


def _as_json(result: Result) -> dict[str, Any]:
    names = ("id", "status", "summary", "device", "cases", "seconds", "log", "advice", "script")
    problems = [
        {"status": status_of(found), "case": headline(found), "code": found.code or result.id}
        | {name: getattr(found, name) for name in ("expected", "got", "remedy", "link")}
        | {name: getattr(found, name) or None for name in ("setting", "origin", "after_pass")}
        for found in result.findings
    ]
    cure = None
    if result.cure:
        settings = {key.name: value for key, value in result.cure.settings.items()}
        cure = vars(result.cure) | {"settings": settings}
    found = {"problems": problems, "cure": cure, "causes": [*map(vars, result.causes)]}
    return {name: getattr(result, name) for name in names} | found


def as_junit(results: list[Result], description: Mapping[str, Any], strict: bool) -> str:
    tags = {FAIL: "failure", ERROR: "error", SKIP: "skipped"} | (
        {WARN: "failure"} if strict else {}
    )
    counts = Counter(tags.get(result.status) for result in results)
    totals = {
        "tests": len(results),
        "failures": counts["failure"],
        "errors": counts["error"],
        "skipped": counts["skipped"],
    }
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", {n: str(v) for n, v in totals.items()})
    suite.attrib |= {"name": "conda-xla doctor", "hostname": printable(description["host"])}
    for result in results:
        named = {
            "classname": "conda-xla.doctor",
            "name": result.id,
            "time": f"{result.seconds:.3f}",
        }
        case = ElementTree.SubElement(suite, "testcase", named)
        lines = [
            f"{result.status}: {result.summary}",
            *([f"device: {result.device}"] if result.device else []),
        ]
        lines += [f"{label}: {text}" if label else text for label, text in details(result)]
        text = "\n".join(
            map(printable, lines + result.log.splitlines())
        )  # XML has no control codes
        if result.status in tags:
            ElementTree.SubElement(
                case, tags[result.status], message=printable(result.summary)
            ).text = text
        else:
            ElementTree.SubElement(case, "system-out").text = text
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def as_markdown(results: list[Result], description: Mapping[str, Any]) -> str:
    rows = [
        [r.id, r.status, markdown.text(r.device or ""), markdown.text(r.summary)] for r in results
    ]
    setting = {key: description[key] for key in ("versions", "driver", "gpus", "variables")}
    parts = [
        f"## conda-xla doctor: {tally(results)}\n",
        markdown.table(["Check", "Status", "Device", "Summary"], rows),
        markdown.block(json.dumps(setting, indent=2), "json"),
    ]
    for result in results:
        if result.status in (PASS, SKIP):
            continue
        parts.append(f"### {result.id}: {markdown.text(result.summary)}\n")
        lines = (f"  {label}: {text}" if label else text for label, text in details(result))
        parts += [markdown.block(text) for text in ["\n".join(map(printable, lines))] if text]
        for title, content, language in (
            ("Log", result.log, ""),
            ("Standalone script", result.script, "python"),
        ):
            if content:
                folded = markdown.block(content, language)
                parts.append(f"<details><summary>{title}</summary>\n\n{folded}\n</details>\n")
    return "\n".join(parts)
