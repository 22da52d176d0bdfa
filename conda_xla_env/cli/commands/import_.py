import argparse
import difflib
import os
import re
import sys

from conda_xla_env.activation.plan import Plan
from conda_xla_env.cli import edits, output
from conda_xla_env.cli.call import Call, add_layer_options, add_strict_option
from conda_xla_env.common import locations
from conda_xla_env.common.errors import Error, UsageError
from conda_xla_env.common.findings import Finding
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import variables
from conda_xla_env.importer import formats
from conda_xla_env.importer.combine import Combined
from conda_xla_env.importer.convert import Converter
from conda_xla_env.importer.found import Found
from conda_xla_env.policy import document

MAX_SETTINGS = 500
_SETTING_IN_UTF8 = re.compile(rb"(?:[A-Z]{2}|xla|jax)_\w{1,99}[=:\s'\"]")


def configure(parser: argparse.ArgumentParser) -> None:
    summary = (
        "Read the settings from FILE. It can be a shell script, Python file, notebook, Dockerfile, "
        "dotenv file, environment.yml, Compose file, Kubernetes manifest or GitHub workflow, or "
        "the output of `docker inspect`, `skopeo inspect` or `conda env config vars list`. Give - "
        "to read stdin. If you give several files, a later file overrides an earlier file. Without "
        "FILE, the variables of this shell are imported."
    )
    parser.add_argument("files", nargs="*", default=[], metavar="FILE", help=summary)
    summary = (
        f"Read FILE in this format, which is one of {', '.join(formats.READERS)}. By default, the "
        "format is detected from the name and content of FILE."
    )
    parser.add_argument(
        "--format", choices=formats.READERS, type=str.lower, metavar="FORMAT", help=summary
    )
    parser.add_argument(
        "--flags",
        metavar="TEXT",
        help="Import the flags in TEXT, which is a value of XLA_FLAGS, in place of a file.",
    )
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="Print how the policy would change, and save nothing.",
    )
    add_layer_options(parser)
    add_strict_option(
        parser,
        "If any setting cannot be imported or causes a warning, save nothing and exit with "
        "status 1.",
    )


def execute(call: Call) -> int:
    options, path = call.options, edits.place(call)
    facts = Facts(call.prefix, call.environ)
    jaxlib, jax = facts.jaxlib.or_newest(), facts.jax.or_newest()
    converted = Combined([Converter(found, jaxlib, jax) for found in _find(call)])
    remarks = converted.remarks
    if len(converted.settings) > MAX_SETTINGS:
        raise Error(f"that is more than the limit of {MAX_SETTINGS} settings", "import it in parts")
    if not converted.settings:
        return _refuse(call, "no setting was found", remarks)

    with call.editing(dry_run=options.dry_run) as editor:
        before = editor.text
        editor.set_all(dict(converted.settings))
        after = call.draft = editor.text
        names = {name.key.name for name, _ in converted.settings}
        remarks += [found for found in edits.doubts(call) if found.setting in names]
        if is_refused := bool(remarks and options.strict):
            editor.abandon()
    if is_refused:
        return _refuse(call, "not all of it can be carried over", remarks)
    diff = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0)
    lines = [line for line in list(diff)[2:] if not line.startswith("@@")]
    tally = output.count(len(converted.settings), "setting")
    lines.append(f"{'Would write' if options.dry_run else 'Wrote'} {tally} to {path}")
    # --strict applies only to the import, not to the policy's other warnings.
    options.strict = False
    return edits.conclude(
        call, {"imported": converted.as_json()}, lines, remarks, is_saved=not options.dry_run
    )


def _refuse(call: Call, why: str, remarks: list[Finding]) -> int:
    refusal = Finding("nothing-imported", "error", f"{why}, so the policy is as it was")
    return output.finish(call, {"imported": {}}, [], [*remarks, refusal])


def _find(call: Call) -> list[Found]:
    # Stdin can be read only once, so a file that is named twice counts at its last place.
    files, flags = list(dict.fromkeys(reversed(call.options.files)))[::-1], call.options.flags
    if files and flags is not None:
        raise UsageError("give FILE or --flags, not both", "import them one after the other")
    if files:
        return [_found_in(file, call.options.format) for file in files]
    if call.options.format:
        raise UsageError("--format needs a FILE", "name a file, or - for stdin")
    if flags is not None:
        found = Found("--flags")
        found.add_literals({"XLA_FLAGS": flags})
    else:
        found, own = Found("this shell"), Plan(call.environ).environ
        found.add_literals({name: own[name] for name in sorted(own) if variables.is_allowed(name)})
    return [found]


def _found_in(file: str, format_name: str | None) -> Found:
    label = "stdin" if file == "-" else file
    data = _read(file)
    text = document.decode(label, data)
    # `>>` can append UTF-16 to UTF-8, or the reverse. No reader would see the appended settings.
    has_utf8_part = text.encoding.startswith("utf-16") and _SETTING_IN_UTF8.search(data)
    if has_utf8_part or "\0" in text.content:
        problem = f"{label} is not text, or its parts have different encodings"
        raise Error(problem, "save the whole file as UTF-8")
    return formats.read(label, text.content, format_name)


def _read(file: str) -> bytes:
    try:
        with open(os.dup(sys.stdin.fileno()) if file == "-" else file, "rb") as stream:
            data = stream.read(locations.MAX_POLICY_BYTES + 1)
    except OSError as error:
        raise Error(
            f"cannot read {file} ({error.strerror})", "name a file, or - for stdin"
        ) from None
    if len(data) > locations.MAX_POLICY_BYTES:
        raise Error(
            f"{file} is larger than the limit of 1 MiB", "import the part that sets variables"
        )
    return data
