import argparse

from conda_xla_env.activation import shells
from conda_xla_env.activation.plan import Plan
from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call, add_job_options, add_preset_option, add_strict_option
from conda_xla_env.common import state
from conda_xla_env.common.errors import Error, UsageError
from conda_xla_env.exporter import variable_formats
from conda_xla_env.flags import FLAG_VARIABLES, SYNONYMS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        choices=(*shells.DIALECTS, *variable_formats.FORMATS),
        help="Print the variables in the syntax of this shell or file type. This option is "
        "required, unless you give --json.",
    )
    add_preset_option(
        parser, "Also export the settings of the preset P. You can repeat this option."
    )
    add_job_options(parser)
    add_strict_option(parser, "If there is a warning, export nothing and exit with status 1.")


def execute(call: Call) -> int:
    format_name = call.options.format or ("json" if call.wants_json else None)
    if format_name is None:
        raise UsageError("name a format, as in --format sh", "--help lists the formats")
    try:
        effective = call.effective()
    except Error:
        _print_failing_code(call, format_name)
        raise
    # These files are used outside this shell, so they must not include this shell's own values.
    if format_name in ("dotenv", "dockerfile"):
        addressed = {*FLAG_VARIABLES, *SYNONYMS, "CONDA_XLA_DISABLE", state.VARIABLE}
        addressed.update(key.variable for key in effective.plan.words)
        others = {
            name: value
            for name, value in Plan(call.environ).environ.items()
            if name not in addressed
        }
        effective = call.effective(others)
    findings = [*effective.findings]
    if format_name == "dotenv":
        findings += variable_formats.dotenv_warnings(effective.variables())
    if output.exit_status(call, findings):
        _print_failing_code(call, format_name)
        return output.finish(call, {}, [], findings)

    variables = effective.variables()
    # With the record, the next activation or `run` can tell these values from the user's own.
    record = {
        name: effective.plan.environ[name]
        for name in [state.VARIABLE]
        if name in effective.plan.environ
    }
    record |= call.chosen_variables
    if format_name in shells.DIALECTS:
        text = shells.render(format_name, {**variables, **effective.plan.changes(), **record})
    else:
        text = variable_formats.write(
            format_name, variables | (record if format_name == "github" else {})
        )
    if call.wants_json and format_name != "json":
        return output.finish(call, {"text": text}, [], findings)
    output.write_exactly(text)
    output.print_findings(findings)
    return 0


def _print_failing_code(call: Call, format_name: str) -> None:
    """`eval "$(...)"` ignores our exit status, so the printed code itself must fail."""
    if format_name in shells.DIALECTS and not call.wants_json:
        output.say("throw 'conda-xla export failed'" if format_name == "powershell" else "false")
