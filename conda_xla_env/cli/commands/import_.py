import argparse
import difflib
import os
import sys

from conda_xla_env import locations
from conda_xla_env.activation.plan import Plan
from conda_xla_env.cli import edits, output
from conda_xla_env.cli.call import Call, add_layer_options, add_strict_option
from conda_xla_env.environment.facts import Facts
from conda_xla_env.errors import Error, UsageError
from conda_xla_env.findings import Finding
from conda_xla_env.flags import variables
from conda_xla_env.importer import formats
from conda_xla_env.importer.convert import Converter
from conda_xla_env.importer.found import Found
from conda_xla_env.policy import document

MAX_SETTINGS = 500  # each edit is read back, so the time grows with the square


def configure(parser: argparse.ArgumentParser) -> None:
    summary = (
        "a shell script, Dockerfile, environment.yml, or what docker inspect, skopeo inspect or "
        "`conda env config vars list` prints; - is stdin (default: this shell's own variables)"
    )
    parser.add_argument("file", nargs="?", metavar="FILE", help=summary)
    parser.add_argument("--flags", metavar="TEXT", help="a value of XLA_FLAGS")
    parser.add_argument("--dry-run", action="store_true", help="print the change, and save nothing")
    add_layer_options(parser)
    add_strict_option(parser, "save nothing, and exit 1, if anything cannot be carried over")


def execute(call: Call) -> int:
    options, path = call.options, edits.place(call)
    facts = Facts(call.prefix, call.environ)
    converted = Converter(_find(call), facts.jaxlib.or_newest(), facts.jax.or_newest())
    remarks = converted.found.remarks
    if len(converted.settings) > MAX_SETTINGS:
        raise Error(f"that is more than the limit of {MAX_SETTINGS} settings", "import it in parts")
    if not converted.settings or (remarks and options.strict):
        why = "not all of it can be carried over" if converted.settings else "no setting was found"
        refusal = Finding("nothing-imported", "error", f"{why}, so the policy is as it was")
        return output.finish(call, {"imported": {}}, [], [*remarks, refusal])

    with call.editing(dry_run=options.dry_run) as editor:
        before = editor.text
        for setting in converted.settings:
            editor.set(*setting)
    imported = {
        "imported": {name.key.name: ",".join(values) for name, values in converted.settings}
    }
    diff = difflib.unified_diff(before.splitlines(), editor.text.splitlines(), n=0)
    lines = [line for line in list(diff)[2:] if not line.startswith("@@")]
    tally = output.count(len(converted.settings), "setting")
    if options.dry_run:
        return output.finish(call, imported, [*lines, f"Would write {tally} to {path}"], remarks)
    options.strict = False  # it is saved, so the policy's other warnings are no failure
    return edits.conclude(call, imported, [*lines, f"Wrote {tally} to {path}"], remarks)


def _find(call: Call) -> Found:
    file, found = call.options.file, Found()
    if file is not None and call.options.flags is not None:
        raise UsageError("give FILE or --flags, not both", "import them one after the other")
    if call.options.flags is not None:
        found.add_literals("--flags", {"XLA_FLAGS": call.options.flags})
    elif file is None:
        own = Plan(call.environ).environ
        found.add_literals(
            "this shell", {n: own[n] for n in sorted(own) if variables.is_allowed(n)}
        )
    else:
        label = "stdin" if file == "-" else file
        found = formats.read(label, document.decode(label, _read(file)).content)
    return found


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
