"""The one parser behind `conda xla`, `conda-xla` and `python -m conda_xla_env`."""

import argparse
import atexit
import functools
import gc
import importlib
import os
import sys
from types import ModuleType
from typing import NoReturn

from conda_xla_env import __version__
from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call
from conda_xla_env.common.errors import Error, UsageError
from conda_xla_env.common.findings import SCRIPT
from conda_xla_env.common.locations import SITE
from conda_xla_env.common.spelling import nearest, suggestion
from conda_xla_env.environment.target import CondaLayout

# Only the verb that is used gets imported.
VERBS_BY_JOB = {
    "Set up a policy": {
        "init": "make an environment apply its policy, and create the policy file",
        "set": "write settings into the policy",
        "unset": "take settings out of the policy",
        "preset": "list, show, add or remove presets, which are named groups of settings",
        "import": "copy the settings of a script, notebook or Dockerfile into the policy",
        "completion": "print a script that adds tab completion to a shell",
    },
    "Look at the settings": {
        "show": "print each setting that is in effect, and where it comes from",
        "check": "validate the policy and XLA_FLAGS without starting JAX",
        "export": "print the policy's variables for a shell, a container or CI",
    },
    "Run a program": {
        "run": "run a program under the policy",
        "tune": "find the settings that make a program faster and keep its results",
    },
    "Diagnose a problem": {
        "doctor": "test with real reproducers that the environment computes correctly",
        "explain": "describe a setting, or name the causes of the errors in a log",
        "bisect": "find the smallest set of settings under which a program fails",
        "cycles": "find the lines of a program that hold arrays in reference cycles",
    },
}
VERBS = {verb: summary for verbs in VERBS_BY_JOB.values() for verb, summary in verbs.items()}
_TARGET_OPTIONS = ("-n", "--name", "-p", "--prefix")
# The values of these options may start with dashes, and argparse would mistake them for options.
_TAKE_DASHES = (("check", "--flags"), ("import", "--flags"), ("tune", "--try"))


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str) -> None:
        # Given a width, argparse does not import shutil. That import would take a twentieth of the
        # time of `check`.
        formatter = functools.partial(argparse.HelpFormatter, width=80)
        super().__init__(
            prog, description=description, formatter_class=formatter, allow_abbrev=False
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, f"see `{self.prog} --help`")


def main(
    arguments: list[str] | None = None,
    program: str = SCRIPT,
    layout: CondaLayout | None = None,
) -> int:
    if arguments is None:
        # We own this process, and garbage collection would take a tenth of the time of `check`.
        arguments = sys.argv[1:]
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    output.prepare()
    call = Call(program, layout, wants_json="--json" in _before_dashes(arguments))
    try:
        status = _dispatch(call, arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        output.give_up_stdout()
        return 141
    except (Error, OSError) as error:
        return output.fail(call, error)
    except KeyboardInterrupt:
        output.fail(call, Error("interrupted"))
        return 130
    return status


def parser_for(program: str, verb: str) -> tuple[Parser, ModuleType]:
    module = importlib.import_module(f"{__package__}.commands.{verb.replace('import', 'import_')}")
    description = f"{VERBS[verb][0].upper()}{VERBS[verb][1:]}."
    parser = Parser(f"{program} {verb}", description)
    module.configure(parser)
    target = parser.add_mutually_exclusive_group()
    target.add_argument("-n", "--name", help="Use the conda environment that has this name.")
    target.add_argument(
        "-p",
        "--prefix",
        help="Use the conda environment or venv at this path (default: the active environment).",
    )
    parser.add_argument(
        "--json",
        action="store_true",
        help="Print the result as one JSON document, in place of text.",
    )
    return parser, module


def _before_dashes(arguments: list[str]) -> list[str]:
    return arguments[: arguments.index("--")] if "--" in arguments else arguments


def _dispatch(call: Call, arguments: list[str]) -> int:
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in _TARGET_OPTIONS else 1
    if at >= len(arguments):
        return _without_verb(call, arguments)
    verb, arguments = arguments[at], arguments[:at] + arguments[at + 1 :]
    if verb not in VERBS:
        raise UsageError(f"there is no command {verb!r}", suggestion(verb, VERBS))

    parser, module = parser_for(call.program, verb)
    call.options, call.arguments = _parse(parser, verb, arguments), arguments
    call.wants_json = call.options.json
    if getattr(call.options, "layer", None) == SITE:
        # Every user must be able to read the site's policy, whatever the admin's umask is.
        os.umask(0o022)
    return int(module.execute(call))


def _parse(parser: Parser, verb: str, arguments: list[str]) -> argparse.Namespace:
    """argparse sees only what stands before the first --. The rest is a command, or more words."""
    ours = _before_dashes(arguments)
    dashes_and_rest = arguments[len(ours) :]
    rest = dashes_and_rest[1:]
    while at_option := [at for at, word in enumerate(ours[:-1]) if (verb, word) in _TAKE_DASHES]:
        at = at_option[0]
        ours = [*ours[:at], "=".join(ours[at : at + 2]), *ours[at + 2 :]]

    if any(action.nargs == argparse.REMAINDER for action in parser._actions):
        options = parser.parse_args(ours)
        # If the command began before the --, the -- is one of the command's own arguments.
        options.command = options.command + dashes_and_rest if options.command else rest
    elif parser.get_default("command") is not None:  # the verb has words of its own, too
        options = parser.parse_intermixed_args(ours)
        options.command = rest
    # The words may be pasted flags, which start with --.
    elif parser.get_default("words") is not None:
        options, unknown = parser.parse_known_args(ours)
        _refuse_unknown_options(parser, unknown, getattr(options, "force", False))
        options.words = [word for word in ours if word in options.words + unknown] + rest
    else:
        options = parser.parse_intermixed_args(ours + rest)
    return options


def _refuse_unknown_options(parser: Parser, unparsed: list[str], takes_any_flag: bool) -> None:
    from conda_xla_env.policy.names import is_pasted_flag

    for word in unparsed:
        is_setting = is_pasted_flag(word) or (takes_any_flag and "=" in word)
        if word.startswith("-") and not is_setting:
            options = [option for action in parser._actions for option in action.option_strings]
            close = nearest(word.partition("=")[0], options)
            remedy = f"did you mean {close}?" if close else f"see `{parser.prog} --help`"
            raise UsageError(f"there is no option {word}", remedy)


def _without_verb(call: Call, arguments: list[str]) -> int:
    if "--version" in arguments or "-V" in arguments:
        print(f"conda-xla-env {__version__}")
        return 0
    if "--help" not in arguments and "-h" not in arguments:
        raise UsageError(
            "name a command, such as init, show or doctor", f"see `{call.program} --help`"
        )
    print(f"usage: {call.program} COMMAND [-n NAME | -p PREFIX] [--json] ...\n")
    print("Keeps XLA_FLAGS and JAX's settings in a policy file, which activation applies.")
    for job, verbs in VERBS_BY_JOB.items():
        print(f"\n{job}:")
        print("\n".join(f"  {verb:<12}{summary}" for verb, summary in verbs.items()))
    print(f"\n`{call.program} COMMAND --help` describes a command and its options.")
    return 0
