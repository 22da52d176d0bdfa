"""`explain --log`."""

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call
from conda_xla_env.cli.output import paragraph
from conda_xla_env.diagnosis.causes import causes_of, explains_a_failure
from conda_xla_env.diagnosis.evidence import Examiner
from conda_xla_env.diagnosis.leads import lead_from_frames, leads_from_checks
from conda_xla_env.diagnosis.log_file import chunks_of
from conda_xla_env.diagnosis.message_search import find_sightings
from conda_xla_env.diagnosis.results import Cause
from conda_xla_env.doctor.examine import static_results
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.installers import install_command
from conda_xla_env.policy.printed_commands import command_for

_VERDICTS = {
    True: "Found in this environment:",
    False: "Not found in this environment; the job may have run elsewhere, or with other settings:",
    None: "This environment neither confirms nor rules out the cause:",
}


def explain_log(call: Call, path: str) -> int:
    context, sightings = Context.of(call.effective()), find_sightings(chunks_of(path))
    static = static_results(context)
    found = causes_of(sightings, Examiner(context, static, is_local=False))
    causes = [cause for _, cause in found]
    leads = []
    if not any(explains_a_failure(issue) and not c.was_survived for issue, c in found):
        last_line = max((cause.line for cause in causes if not cause.was_survived), default=0)
        lead = lead_from_frames([s for s in sightings if s.line_number > last_line], context)
        leads = [*filter(None, [lead.error, lead.frames])] if lead else []
    if leads or all(cause.is_harmless for cause in causes):
        # A log with no error in it is not worth the seconds that the loader takes.
        checked = context if leads else Context.of(context.effective, is_quick=True)
        leads += leads_from_checks(checked, static if leads else static_results(checked))
    if call.wants_json:
        output.as_json({"causes": [cause.as_json() for cause in causes], "leads": leads}, [])
        return int(not causes)
    if leads or not causes:
        _print_leads(leads, context, has_causes=bool(causes))
    for index, cause in enumerate(causes):
        if index or leads:
            output.say("")
        _print(cause, context.facts, causes[:index])
    return int(not causes)


def _print(cause: Cause, facts: Facts, earlier: list[Cause]) -> None:
    paragraph("", cause.summary + (" (harmless)" if cause.is_harmless else ""), 0)
    paragraph(f"line {cause.line}", cause.message)
    for text in cause.notes:
        paragraph(" ", text)
    alike = (one for one in earlier if (one.here, one.remedy) == (cause.here, cause.remedy))
    if cause.applies_here and (same := next(alike, None)):
        paragraph("here", f"It has the same cause and the same remedy as line {same.line}.")
        return
    if cause.applies_here:
        for confirmed in cause.possible_causes:
            paragraph("cause", confirmed.summary)
    if cause.here:
        paragraph("here", _VERDICTS[cause.applies_here])
    for text in cause.here:
        paragraph(" ", text)
    for label, text in cause.ways_out(earlier):
        paragraph(label, text)
    paragraph("to test", _how_to_test(cause, facts))
    for link in cause.links:
        paragraph("see", link)


def _how_to_test(cause: Cause, facts: Facts) -> str:
    """A log proves nothing about the other packages, which a change may break."""
    for change in cause.changes:
        if f"Run `{install_command(facts, *change)}`" in cause.remedy:
            options = [word for requirement in change for word in ("--with", requirement)]
            return (
                f"`{command_for(facts, 'doctor', *options)}` makes that change in a copy of the "
                "environment, and shows what it breaks. To run your program there too, add -- and "
                "your program's command."
            )
    return ""


def _print_leads(leads: list[str], context: Context, *, has_causes: bool) -> None:
    """These come first, so that nobody takes the remedy of a mere warning for the cure."""
    what = "explains a failure" if has_causes else "is"
    output.say(f"No known message {what} in this log.")
    for lead in leads:
        paragraph("lead", lead)
    doctor = command_for(context.facts, "doctor")
    paragraph(
        "next",
        f"`{doctor}` examines the environment. If the program once worked, `{doctor} --fix -- CMD` "
        "searches for the release that broke it.",
    )
    if has_causes:
        output.say("", "The log also has these messages, which may have nothing to do with it.")
