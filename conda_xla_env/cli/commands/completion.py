import argparse

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call
from conda_xla_env.cli.main import VERBS, parser_for
from conda_xla_env.environment.cards import cards
from conda_xla_env.flags.catalog import catalog
from conda_xla_env.policy.load import preset_names

# Each script passes the words typed so far, and falls back to file names.
_SCRIPTS = {
    "bash": """\
_conda_xla() {
  COMPREPLY=($(conda-xla completion bash --words="${COMP_WORDS[*]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _conda_xla conda-xla
""",
    "zsh": """\
_conda_xla() {
  local -a found=(${(f)"$(conda-xla completion zsh --words="${words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _conda_xla conda-xla
""",
    "fish": """\
complete -c conda-xla -a '(conda-xla completion fish --words=(string join " " -- \
(commandline -opc)[2..] (commandline -ct | string collect -a)) 2>/dev/null)'
""",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "shell", choices=tuple(_SCRIPTS), help="Print the completion script for this shell."
    )
    parser.add_argument("--words", dest="typed", help=argparse.SUPPRESS)


def execute(call: Call) -> int:
    if call.options.typed is None:
        script = _SCRIPTS[call.options.shell]
        return output.finish(call, {"text": script}, script.splitlines())
    *earlier, current = call.options.typed.split(" ")
    output.say(*(word for word in _candidates(earlier, current) if word.startswith(current)))
    return 0


def _candidates(earlier: list[str], current: str) -> list[str]:
    if not earlier:
        return list(VERBS)
    verb = earlier[0]
    if verb not in VERBS or "--" in earlier:
        return []
    actions = parser_for("", verb)[0]._actions
    shown = [action for action in actions if action.help != argparse.SUPPRESS]
    if current.startswith("-"):
        return [option for action in shown for option in action.option_strings]
    if earlier[-1] == "--preset" or (verb == "preset" and len(earlier) > 1):
        return preset_names()
    if earlier[-1] == "--card":
        return list(cards())
    for action in shown:
        if earlier[-1] in action.option_strings and action.nargs != 0:
            return list(action.choices or ())
    if verb in ("set", "unset", "explain"):
        return ["gc_guard", *catalog("jaxlib").names, *map(str.lower, catalog("jax").names)]
    if verb == "doctor":
        from conda_xla_env.doctor.checks import CHECKS

        return list(CHECKS)
    return [
        choice for action in shown if not action.option_strings for choice in action.choices or ()
    ]
