import argparse

from conda_xla_env.activation import shells, state
from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call, add_preset_option, add_strict_option
from conda_xla_env.errors import UsageError
from conda_xla_env.exchange import export
from conda_xla_env.flags import TWINS
from conda_xla_env.survey import Survey


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=(*shells.DIALECTS, *export.FORMATS))
    add_preset_option(parser, "add this preset to what is exported")
    add_strict_option(parser, "export nothing, and exit 1, on a warning")


def execute(call: Call) -> int:
    format_name = call.options.format or ("json" if call.wants_json else None)
    if format_name is None:
        raise UsageError("name a format, as in --format sh; --help lists them")
    survey = Survey(call.prefix, call.environ, presets=call.presets)
    if format_name in ("dotenv", "dockerfile"):  # these outlive the caller's shell
        addressed = {"XLA_FLAGS", *TWINS, *survey.plan.words, "CONDA_XLA_DISABLE", state.VARIABLE}
        others = {name: value for name, value in survey.own.items() if name not in addressed}
        survey = Survey(call.prefix, others, presets=call.presets)
    if output.exit_status(call, survey.findings):
        if format_name in shells.DIALECTS and not call.wants_json:  # eval "$(...)" drops our status
            output.say(
                "throw 'conda-xla export failed'" if format_name == "powershell" else "false"
            )
        return output.finish(call, {}, [], survey.findings)

    variables = survey.variables()
    # With the record, the next activation or `run` can tell these values from the user's own.
    record = {
        name: survey.plan.environ[name] for name in [state.VARIABLE] if name in survey.plan.environ
    }
    if format_name in shells.DIALECTS:
        text = shells.render(format_name, {**variables, **survey.plan.changes(), **record})
    else:
        text = export.write(format_name, variables | (record if format_name == "github" else {}))
    if call.wants_json and format_name != "json":
        return output.finish(call, {"text": text}, [], survey.findings)
    output.write_exactly(text)
    output.print_findings(survey.findings)
    return 0
