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
from conda_xla_env.environment.target import CondaLayout
from conda_xla_env.errors import Error, UsageError
from conda_xla_env.locations import SITE
from conda_xla_env.spelling import nearest, suggestion

# Only the verb that is used gets imported.
VERBS = {
    "init": "wire an environment's activation, and create its policy",
    "set": "write settings into the policy",
    "unset": "take settings out of the policy",
    "preset": "list, show, add or remove presets",
    "show": "print each effective setting, and where it comes from",
    "check": "validate the policy and XLA_FLAGS without starting JAX",
    "explain": "describe a setting and its known issues, or name the causes in a log",
    "import": "write existing settings into the policy",
    "export": "print the variables for a shell, a container or CI",
    "run": "run a command under the policy",
    "doctor": "prove with real reproducers that the environment computes correctly",
    "bisect": "find the smallest set of settings under which a command fails",
    "tune": "find the settings that make a command faster, and leave its results alone",
    "cycles": "find the lines of a program that hold arrays in reference cycles",
    "completion": "print a script that completes this command in a shell",
}
_TARGET_OPTIONS = ("-n", "--name", "-p", "--prefix")
# argparse would take their values for options.
_TAKE_DASHES = (("check", "--flags"), ("import", "--flags"), ("tune", "--try"))


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str) -> None:
        # With a width, argparse need not import shutil, which would be a twentieth of `check`.
        formatter = functools.partial(argparse.HelpFormatter, width=80)
        super().__init__(
            prog, description=description, formatter_class=formatter, allow_abbrev=False
        )

    def error(self, message: str) -> NoReturn:
        raise UsageError(message, f"see `{self.prog} --help`")


def main(
    arguments: list[str] | None = None,
    program: str = "conda-xla",
    layout: CondaLayout | None = None,
) -> int:
    if (
        arguments is None
    ):  # this is the whole program, and looking for garbage is a tenth of `check`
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
    target.add_argument("-n", "--name", help="a conda environment, by name")
    target.add_argument("-p", "--prefix", help="any environment, by path (default: the active one)")
    parser.add_argument("--json", action="store_true", help="print one JSON document")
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
    ours = _before_dashes(arguments)
    rest = arguments[len(ours) + 1 :]
    while at_option := [at for at, word in enumerate(ours[:-1]) if (verb, word) in _TAKE_DASHES]:
        at = at_option[0]
        ours = [*ours[:at], "=".join(ours[at : at + 2]), *ours[at + 2 :]]
    if parser.get_default("command") is not None:
        call.options = parser.parse_args(ours)
        call.options.command += arguments[len(ours) :] if call.options.command else rest
    elif parser.get_default("words") is not None:  # these may be pasted --flags
        call.options, unknown = parser.parse_known_args(ours)
        _refuse_unknown_options(parser, unknown, getattr(call.options, "force", False))
        call.options.words = [word for word in ours if word in call.options.words + unknown] + rest
    else:
        call.options = parser.parse_intermixed_args(ours + rest)
    call.wants_json = call.options.json
    if getattr(call.options, "layer", None) == SITE:
        os.umask(0o022)  # every user must be able to read it, whatever the admin's own mask
    return int(module.execute(call))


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
    print("One policy file for XLA_FLAGS and JAX's settings, applied on activation.\n")
    print("\n".join(f"  {verb:<12}{summary}" for verb, summary in VERBS.items()))
    print(f"\n`{call.program} COMMAND --help` describes one.")
    return 0
