import argparse
import sys

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call, add_card_option, add_job_options, add_strict_option
from conda_xla_env.common.errors import UsageError
from conda_xla_env.common.findings import Finding
from conda_xla_env.common.locations import remembered_config_folders
from conda_xla_env.effective.in_effect import InEffect
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import XLA_FLAGS, SettingKey
from conda_xla_env.flags.catalog import catalog
from conda_xla_env.lint.environment import changed_defaults
from conda_xla_env.lint.flag_text import check_flags
from conda_xla_env.lint.known_issues import check_known_issues
from conda_xla_env.lint.verdict import Verdict
from conda_xla_env.policy.resolve import troubles


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--flags",
        metavar="TEXT",
        help="Check only TEXT, as a value of XLA_FLAGS. The policy and this shell's variables "
        "are then not checked.",
    )
    parser.add_argument(
        "--jaxlib",
        metavar="V",
        help="Check against jaxlib version V, which need not be installed. `latest` means the "
        "newest version that this tool knows.",
    )
    add_job_options(parser)
    add_card_option(parser)
    add_strict_option(parser)


def execute(call: Call) -> int:
    installed = Facts(call.prefix, call.environ)
    assume = call.options.jaxlib
    releases = catalog("jaxlib").releases
    if assume == "latest":
        assume = releases[-1]
    elif f"{assume}.0" in releases:
        assume = f"{assume}.0"
    if assume is not None and assume not in (*releases, installed.version("jaxlib")):
        raise UsageError(
            f"jaxlib {assume} is not in the catalog, which has {', '.join(releases)}",
            "install that jaxlib in an environment, and check that environment",
        )
    if call.options.flags is None:
        folders = remembered_config_folders()
        effective = call.effective(assume=assume, folders=folders)
        facts, findings = effective.facts, Verdict(effective).findings
    else:
        facts = Facts(call.prefix, call.environ, assume, call.card)
        findings = _check_text(call.options.flags, facts)
    jaxlib = facts.jaxlib.or_newest()
    defaults = changed_defaults(installed, facts) if assume else []

    if call.wants_json:
        changes = [change._asdict() for change in defaults]
        output.as_json({"jaxlib": jaxlib.version, "changed_defaults": changes}, findings)
        return output.exit_status(call, findings)
    output.print_findings(findings, sys.stdout)
    if defaults:
        output.say(output.Prose(f"Defaults that differ between {installed.jaxlib} and {jaxlib}:"))
        output.say(
            *(f"  {name}: {old or '(empty)'} -> {new or '(empty)'}" for name, old, new in defaults)
        )
    errors = sum(finding.severity == "error" for finding in findings)
    tally = f"{output.count(errors, 'error')}, {output.count(len(findings) - errors, 'warning')}"
    guessed = "" if facts.jaxlib.version else " (the newest known; none is installed)"
    output.say(output.Prose(f"{tally if findings else 'No problems'} on {jaxlib}{guessed}."))
    return output.exit_status(call, findings)


def _check_text(text: str, facts: Facts) -> list[Finding]:
    def origin_of(key: SettingKey) -> str:
        return "--flags" if in_effect.is_written(key) else "the default"

    in_effect = InEffect(facts, {XLA_FLAGS: text}, origin_of)
    findings = check_flags(text, facts.jaxlib.or_newest(), "--flags")
    # An issue that names no setting comes from the packages, and not from this text.
    findings += [found for found in check_known_issues(in_effect) if found.setting]
    return list(dict.fromkeys(findings + troubles(facts)))
