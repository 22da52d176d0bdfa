"""The commands that a remedy tells the user to run. Each command must work as it is printed."""

import sys

from conda_xla_env.common.findings import PROGRAM
from conda_xla_env.environment.facts import Facts


def command_for(facts: Facts, verb: str, *words: str) -> str:
    """The command names the environment, unless it would use that environment by default."""
    import shlex  # these imports are needed only if there is something to report

    from conda_xla_env.environment import target

    is_default = target.is_same(target.active(facts.environ) or sys.prefix, facts.prefix)
    option = [] if is_default else ["-p", facts.prefix]
    return f"{PROGRAM} {shlex.join([verb, *option, *words])}"
