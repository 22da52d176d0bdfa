import argparse

from conda_xla_env.cli import output
from conda_xla_env.cli.call import Call, add_words_argument
from conda_xla_env.cli.output import paragraph
from conda_xla_env.common.errors import Error, UsageError
from conda_xla_env.diagnosis.explanation import (
    Explanation,
    PresetUse,
    explain,
    find_settings,
    preset_named,
    preset_uses,
    releases_with,
)
from conda_xla_env.diagnosis.symptoms import (
    Answer,
    Record,
    answer,
    is_a_sentence,
    symptom_ids,
    symptom_named,
)
from conda_xla_env.environment.facts import Facts
from conda_xla_env.flags import advice

_TYPES = {
    "bool": "true or false",
    "int32": "integer",
    "int64": "integer",
    "custom": "a syntax of its own",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_words_argument(
        parser,
        "NAME",
        "Name the XLA flag, JAX option, variable or preset to describe, or give words to search "
        "for. You can also name a symptom: slow, reproducible, memory, hang, nan, wrong, threads, "
        "no-gpu, few-gpus, crash or cluster.",
    )
    summary = (
        "Find known error messages in the log FILE, and explain their causes. Give - to read the "
        "log from stdin."
    )
    parser.add_argument("--log", metavar="FILE", help=summary)


def execute(call: Call) -> int:
    if call.options.log is not None:
        from conda_xla_env.cli.log_report import explain_log

        if call.options.words:
            raise UsageError("give NAME or --log FILE, not both")
        return explain_log(call, call.options.log)
    words = [word.lstrip("-–—").partition("=")[0].lower() for word in call.options.words]
    if not any(words):
        raise UsageError("name a flag or option, or part of one, such as deterministic")
    facts, symptom = Facts(call.prefix, call.environ), symptom_named(words)
    answered = {"symptom": _answer(call, symptom).as_json()} if symptom else {}
    try:
        matches = find_settings(words, facts, within_words=not symptom)
    except Error as error:
        if symptom:
            return output.finish(call, answered, [])
        if symptom := symptom_named(words, is_no_setting=True):
            return output.finish(call, {"symptom": _answer(call, symptom).as_json()}, [])
        if is_a_sentence(words):
            remedy = f"name one of the symptoms {', '.join(symptom_ids())}, or give a log to --log"
            raise Error(error.problem, remedy) from None
        raise
    follows_an_answer = symptom and not call.wants_json
    if follows_an_answer:
        output.say("", f"A search of all settings for {' '.join(words)!r} finds:")
    # After a symptom's answer, a setting that merely has the word in its name gets only one line.
    if len(matches) > 1 or follows_an_answer:
        uses = preset_uses(preset) if (preset := preset_named(words)) else []
        if not call.wants_json:
            output.table(["", ""], [(key.name, releases_with(key, facts) or "") for key in matches])
            _print_uses(uses)
        listed = {"matches": [key.name for key in matches], "presets": [u._asdict() for u in uses]}
        return output.finish(call, listed | answered, [])
    explained = explain(matches[0], facts)
    if not call.wants_json:
        _print(explained)
    return output.finish(call, explained.as_json() | answered, [])


def _answer(call: Call, symptom: Record) -> Answer:
    """Also prints the answer, unless JSON is wanted."""
    from conda_xla_env.effective.context import Context  # no other use of `explain` needs a policy

    def printed(command: str) -> str:
        verb, _, arguments = command.partition(" ")
        return f"{call.program} {verb} {call.target_option}{arguments}"

    found = answer(symptom, Context.of(call.effective()), printed)
    if not call.wants_json:
        _print_answer(found)
    return found


def _print_answer(found: Answer) -> None:
    output.say(f"{found.summary}.")
    for setting in (setting for setting in found.settings if setting.is_suspect):
        output.say("", f"A possible cause here: {setting.name} is {setting.here}")
        paragraph("", setting.why)
    output.say("", "These commands observe the cause. Put your own program in place of train.py.")
    for step in found.commands:
        output.say("", f"  {step.command}")
        paragraph("", step.shows, 6)
    for setting in (setting for setting in found.settings if not setting.is_suspect):
        output.say("", f"Setting: {setting.name}")
        paragraph("", setting.why)
        paragraph("here", setting.here)
        if setting.command:
            output.say(f"  {'try':<12}{setting.command}")  # a wrapped command cannot be pasted
        paragraph("see", setting.link)
    for issue in found.issues:
        output.say("")
        paragraph("", f"Known issue: {issue.summary}", 0)
        if issue.exposed_by:
            paragraph("here", f"A program here can meet it, with {' and '.join(issue.exposed_by)}")
        paragraph("remedy", issue.remedy)
        paragraph("see", next(iter(issue.links), None))


def _print_uses(uses: list[PresetUse]) -> None:
    for use in uses:
        action = f"withdraws {use.name}" if use.value is None else f"sets {use.name}={use.value}"
        output.say("")
        condition = f" on {use.when}" if use.when else ""
        paragraph("", f"The preset {use.preset} {action}{condition}", 0)
        paragraph("because", use.reason)
        paragraph("see", use.source)


def _print(explained: Explanation) -> None:
    key, traits = explained.key, explained.traits
    kind = _TYPES.get(explained.type or "", explained.type)
    if explained.members:
        kind = f"{'a list of' if 'list' in traits else 'one of'} {', '.join(explained.members)}"
    output.say(f"--{key.name}" if key.is_flag else key.name)
    paragraph("", explained.description)
    paragraph("type", kind)
    for index, span in enumerate(span for span in explained.defaults if span.default is not None):
        releases = " to ".join(dict.fromkeys((span.first, span.last)))
        when = f" ({releases})" if len(explained.defaults) > 1 else ""
        paragraph(" " if index else "default", (span.default or "empty") + when)
    if not explained.defaults:
        paragraph("default", explained.default)
    paragraph("releases", explained.releases)
    if explained.accepted is not None:
        paragraph("here", f"{explained.installed} {'has' if explained.accepted else 'lacks'} it")
    paragraph("but", explained.caveat)
    paragraph("instead", explained.advice)
    paragraph("note", advice.ignored_option(key.name).message if "ignored" in traits else None)
    _print_uses(explained.presets)
    for issue in explained.issues:
        output.say("")
        paragraph("", f"Known issue: {issue.summary}", 0)
        paragraph("", issue.detail)
        for index, (kind, text) in enumerate(issue.evidence.items()):
            paragraph(" " if index else "evidence", f"{kind}: {text}")
        paragraph("remedy", issue.remedy)
        for link in issue.links:
            paragraph("see", link)
