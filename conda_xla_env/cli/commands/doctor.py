import argparse
import shlex
import sys
import time
from dataclasses import replace

from conda_xla_env.cli import doctor_report, output
from conda_xla_env.cli.call import Call
from conda_xla_env.cli.doctor_options import add_options, chosen_checks, is_check
from conda_xla_env.cli.doctor_session import Report, context_of, examined
from conda_xla_env.common import files, processes
from conda_xla_env.common.errors import UsageError
from conda_xla_env.common.findings import Finding
from conda_xla_env.common.masking import masked_command
from conda_xla_env.diagnosis.results import WARN, Result
from conda_xla_env.doctor import views
from conda_xla_env.doctor.checks import CHECKS, is_static


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser)


def execute(call: Call) -> int:
    options = call.options
    if options.command and all(is_check(word) for word in options.command):
        options.checks, options.command = options.checks + options.command, []  # `-- CHECK...`
    ids = chosen_checks(call)
    if options.list:
        if not call.wants_json:
            output.table(["", ""], [(name, CHECKS[name].summary) for name in ids])
        listed = [{"id": n, "summary": CHECKS[n].summary, "static": is_static(n)} for n in ids]
        return output.finish(call, {"checks": listed}, [])
    processes.interrupt_on_termination()
    if options.distributed:
        return _on_every_rank(call, ids)
    if (options.coordinator, options.rank, options.size) != (None, None, None):
        raise UsageError("--coordinator, --rank and --size need --distributed", "add --distributed")

    start = time.monotonic()
    if options.fix or options.requirements:
        from conda_xla_env.cli.doctor_copies import TrialsInterrupted, examined_with_copies

        try:
            return _conclude(call, examined_with_copies(call, ids), start)
        except TrialsInterrupted as interruption:
            if not call.wants_json:  # JSON is one document, and that is the error
                _conclude(call, interruption.report, start)
            raise
    return _conclude(call, examined(call, context_of(call), ids), start)


def _on_every_rank(call: Call, ids: list[str]) -> int:
    from conda_xla_env.doctor.cluster.launcher import find_membership
    from conda_xla_env.doctor.cluster.rounds import take_part

    options = call.options
    if options.fix or options.requirements:
        option = "--fix" if options.fix else "--with"
        raise UsageError(
            f"{option} cannot go with --distributed",
            f"run `doctor {option}` on the host of the rank that failed",
        )
    member = find_membership(options.coordinator, options.rank, options.size, call.environ)
    start, context = time.monotonic(), context_of(call)
    status, why = take_part(
        context,
        member,
        ids,
        lambda results, groups: _conclude(
            call, Report.of(context, results, {"groups": groups}), start
        ),
    )
    # If many ranks printed this line, the lines would push the report off the screen.
    if why and member.size <= 8:
        output.print_findings(
            [Finding("failed", "error", f"rank {member.rank}: {why}", "rank 0 has the report")]
        )
    return status


def _with_commands(result: Result, call: Call) -> Result:
    """A command repeats the options, since a failure may need that profile, card or program."""
    fixing = f"{call.program} doctor --fix {shlex.join(masked_command(call.arguments))}".rstrip()
    if result.changes and not (call.options.fix or call.options.distributed):
        hint = f"`{fixing}` tries changes of packages in a copy of the environment"
        result = result._replace(diagnosed=replace(result.diagnosed, not_tried=hint))
    if (cure := result.diagnosed.cure) is None or cure.command:
        return result
    command = fixing
    if not result.observed.is_bad:  # --fix writes no setting for a warning
        words = [f"{k.name}={'null' if v is None else v}" for k, v in cure.settings.items()]
        command = f"{call.program} set {call.target_option}{shlex.join(words)}"
        if call.options.fix and not (result.diagnosed.advice or cure.written_to):
            advice = "--fix writes a setting only for a check that fails, and this check warns."
            result = result._replace(diagnosed=replace(result.diagnosed, advice=advice))
    return result.with_cure(replace(cure, command=command))


def _conclude(call: Call, report: Report, start: float) -> int:
    results = [_with_commands(result, call) for result in report.results]
    options, description = call.options, report.description
    if not call.wants_json:
        title, changes = description["prefix"], masked_command(options.requirements)
        doctor_report.print_results(
            f"A copy of {title} with {' and '.join(changes)}" if changes else title,
            results,
            time.monotonic() - start,
            compact=options.distributed,
            card=report.card,
        )
    if options.junit:
        files.save(options.junit, views.as_junit(results, description, options.strict))
    if options.markdown:
        files.save(options.markdown, views.as_markdown(results, description))
    if call.wants_json:
        output.as_json(views.as_json(results, description) | report.more_json)
    sys.stdout.flush()
    return int(
        any(r.observed.is_bad or (options.strict and r.observed.status == WARN) for r in results)
    )
