import argparse

from conda_xla_env.cli import edits
from conda_xla_env.cli.call import Call, add_layer_options, add_words_argument
from conda_xla_env.common.errors import UsageError
from conda_xla_env.environment.facts import Facts
from conda_xla_env.lint.edited import check_written
from conda_xla_env.policy.assignment import read_assignment


def configure(parser: argparse.ArgumentParser) -> None:
    summary = (
        "Give the settings to write. NAME is an XLA flag, a JAX option, an environment variable "
        "(in upper case) or gc_guard. NAME=null cancels a value that a preset or a weaker policy "
        "file sets."
    )
    add_words_argument(parser, "NAME=VALUE", summary)
    add_layer_options(parser)
    parser.add_argument(
        "--enforce",
        action="store_true",
        help="Make these settings win over stronger policy files, and over values that users set "
        "in their shells.",
    )
    parser.add_argument(
        "--reason",
        metavar="TEXT",
        help="Record why you chose these settings. The `show` command prints the reason.",
    )
    parser.add_argument(
        "--force",
        action="store_true",
        help="Accept a name even if no known release of JAX or jaxlib has it.",
    )


def execute(call: Call) -> int:
    if not call.options.words:
        raise UsageError("there is nothing to set", "write NAME=VALUE, such as gc_guard=log")
    facts = Facts(call.prefix, call.environ)
    assignments = [read_assignment(w, facts, force=call.options.force) for w in call.options.words]
    with call.editing() as editor:
        for name, value in assignments:
            editor.set(name, None if value is None else [value])
            if call.options.enforce:
                editor.enforce(name.key)
            if call.options.reason:
                editor.give_reason(name.key, call.options.reason)
    written = {name.key.name: value for name, value in assignments}
    shown = ", ".join(f"{name}={'null' if v is None else v}" for name, v in written.items())
    remarks = check_written(
        call.edited, [name.key for name, _ in assignments], call.policy_path, call.profile
    )
    return edits.conclude(call, {"set": written}, [f"Set {shown} in {edits.place(call)}"], remarks)
