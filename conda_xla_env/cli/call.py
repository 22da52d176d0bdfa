"""One invocation of the command line, and the options that several verbs share."""

import argparse
import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from conda_xla_env import locations
from conda_xla_env.environment import target
from conda_xla_env.errors import Mistake, UsageError

if TYPE_CHECKING:
    from conda_xla_env.effective_policy import EffectivePolicy
    from conda_xla_env.environment.cards import Card


class Call:
    def __init__(self, program: str, layout: target.CondaLayout | None, wants_json: bool) -> None:
        self.program, self.layout, self.wants_json = program, layout, wants_json
        self.environ = dict(os.environ)
        self.options = argparse.Namespace()

    @cached_property
    def prefix(self) -> str:
        return target.find(self.options.name, self.options.prefix, self.environ, self.layout)

    @cached_property
    def edited(self) -> "EffectivePolicy":
        """The target once an edit is saved. It is worked out once, so do not ask before then."""
        from conda_xla_env.effective_policy import EffectivePolicy

        return EffectivePolicy(self.prefix, self.environ)

    @property
    def target_option(self) -> str:
        """How a command that we print names the same environment."""
        import shlex

        if self.options.name:
            return f"-n {shlex.quote(self.options.name)} "
        return f"-p {shlex.quote(self.prefix)} " if self.options.prefix else ""

    @property
    def card(self) -> "Card | None":
        if self.options.card is None:
            return None
        from conda_xla_env.environment.cards import card_named

        return card_named(self.options.card)

    @property
    def presets(self) -> list[str]:
        return preset_names(self.options.preset)

    @property
    def command(self) -> list[str]:
        if not self.options.command:
            raise UsageError(
                "there is no command to run", "put it after --, as in `-- python x.py`"
            )
        return list(self.options.command)

    def runnable(self, environ: Mapping[str, str]) -> list[str]:
        import shutil

        command = self.command
        if not shutil.which(command[0], path=environ.get("PATH")):
            raise UsageError(
                f"there is no program {command[0]!r}", "check its name and permissions"
            )
        return command

    @property
    def policy_path(self) -> str:
        """The file that an edit goes to."""
        layer = getattr(self.options, "layer", None) or locations.ENVIRONMENT
        sources = locations.policy_sources(self.prefix, self.environ)
        return next(source.path for source in sources if source.layer == layer)


def preset_names(written: list[str]) -> list[str]:
    from conda_xla_env.policy.load import preset_name

    try:
        return [preset_name(name) for names in written for name in names.split(",")]
    except Mistake as mistake:
        raise UsageError(mistake.problem, mistake.remedy) from None


def add_layer_options(parser: argparse.ArgumentParser) -> None:
    layer = parser.add_mutually_exclusive_group()
    for name, whose in ((locations.USER, "all your environments"), (locations.SITE, "every user")):
        summary = f"edit the policy for {whose}"
        layer.add_argument(
            f"--{name}", dest="layer", action="store_const", const=name, help=summary
        )


def add_preset_option(parser: argparse.ArgumentParser, summary: str) -> None:
    parser.add_argument("--preset", action="append", default=[], metavar="P", help=summary)


def add_card_option(parser: argparse.ArgumentParser) -> None:
    summary = "assume this GPU, such as a100, whatever is there"
    parser.add_argument("--card", metavar="NAME", help=summary)


def add_strict_option(
    parser: argparse.ArgumentParser, summary: str = "exit 1 on a warning"
) -> None:
    parser.add_argument("--strict", action="store_true", help=summary)


def add_command_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("command", nargs=argparse.REMAINDER, default=[], metavar="-- CMD")


def add_words_argument(parser: argparse.ArgumentParser, metavar: str, summary: str) -> None:
    parser.add_argument("words", nargs="*", default=[], metavar=metavar, help=summary)


def positive(text: str) -> float:
    number = float(text)
    if not 0 < number < 1e9:
        raise ValueError(text)
    return number
