"""Settings as Markdown, for `show` and `preset show`."""

import argparse

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call
from conda_xla_env.common.errors import UsageError
from conda_xla_env.common.findings import Finding
from conda_xla_env.exporter import markdown
from conda_xla_env.policy.model import Setting


def add_format_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=("table", "markdown"),
        help="Print the settings as plain text (table, the default) or as Markdown.",
    )
    summary = (
        "Write the settings as Markdown into FILE, between its conda-xla:begin and conda-xla:end "
        "comments."
    )
    parser.add_argument("--update", metavar="FILE", help=summary)
    parser.add_argument(
        "--check",
        action="store_true",
        help="With --update, do not write FILE, but exit with status 1 if FILE is out of date.",
    )


def wants_markdown(call: Call) -> bool:
    options = call.options
    if options.check and not options.update:
        raise UsageError("--check needs --update FILE")
    if options.update and options.format == "table":
        raise UsageError("--update writes Markdown", "leave out --format table")
    return bool(options.update) or options.format == "markdown"


def written_value(setting: Setting) -> str | None:
    if setting.values is None:
        return None
    return ",".join("true" if value.text is None else value.text for value in setting.values)


def setting_cells(setting: Setting) -> list[str]:
    """Name, value as written, and reason: nothing that differs from one machine to the next."""
    value = written_value(setting)
    shown = "withdrawn" if value is None else markdown.code(value) or "empty"
    source = f" ({markdown.link('source', setting.source)})" if setting.source else ""
    return [markdown.code(setting.name), shown, (markdown.text(setting.reason) + source).strip()]


def deliver(call: Call, content: str, findings: list[Finding]) -> int:
    path = call.options.update
    if not path:
        if not call.wants_json:
            print(content, end="")
        return output.finish(call, {"markdown": content}, [], findings)
    is_valid = all(finding.severity != "error" for finding in findings)
    may_write = is_valid and not call.options.check
    is_stale = markdown.update(path, content, write=may_write)
    lines = [f"Updated {path}" if is_stale else f"{path} is up to date"]
    if is_stale and not may_write:
        way_out = "run this again without --check" if is_valid else "fix the policy first"
        lines, findings = (
            [],
            [*findings, Finding("stale-block", "error", f"{path} is stale", way_out)],
        )
    return output.finish(call, {"stale": is_stale}, lines, findings)
