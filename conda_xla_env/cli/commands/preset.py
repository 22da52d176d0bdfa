import argparse
import os

from conda_xla_env.cli import edits, output, tables
from conda_xla_env.cli.call import Call, add_layer_options, preset_names
from conda_xla_env.common.errors import UsageError
from conda_xla_env.common.findings import Finding
from conda_xla_env.exporter import markdown
from conda_xla_env.policy import conditions, load
from conda_xla_env.policy.model import Policy


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        choices=("list", "show", "add", "remove"),
        help="`list` names the presets, and `show` prints their settings. `add` and `remove` put "
        "presets into the policy and take them out.",
    )
    parser.add_argument(
        "names",
        nargs="*",
        metavar="PRESET",
        help="Name the presets to show, add or remove. Without a name, `show` prints all presets.",
    )
    add_layer_options(parser)
    tables.add_format_options(parser)


def execute(call: Call) -> int:
    action, names = call.options.action, preset_names(call.options.names)
    if action in ("add", "remove"):
        return _edit(call, action, names)
    presets = {name: load.load_preset(name) for name in names or load.preset_names()}
    if action == "show" and tables.wants_markdown(call):
        return tables.deliver(call, "\n".join(_markdown(*item) for item in presets.items()), [])
    if call.wants_json:
        described = [_describe(*item, in_full=action == "show") for item in presets.items()]
        output.as_json({"presets": described})
    elif action == "list":
        output.table(["", ""], [(name, preset.summary) for name, preset in presets.items()])
    else:
        for name, preset in presets.items():
            _print(name, preset)
    return 0


def _edit(call: Call, action: str, names: list[str]) -> int:
    if not names:
        raise UsageError(f"name a preset to {action}", f"`{call.program} preset list` shows them")
    path = call.policy_path
    with call.editing(dry_run=action == "remove" and not os.path.lexists(path)) as editor:
        absent = [name for name in names if action == "remove" and not editor.remove_preset(name)]
        for name in names if action == "add" else ():
            editor.add_preset(name)
    in_rules = {n: origin for rule in editor.policy.rules for n, origin in rule.presets.items()}
    remarks = []
    for name in names if action == "remove" else ():
        if name in in_rules:
            problem, origin = f"a rule still chooses the preset {name}", str(in_rules[name])
            remedy = "delete the preset from that rule"
            remarks.append(Finding("still-set", "warning", problem, remedy, origin=origin))
        elif name in absent:
            problem = f"{edits.place(call)} has no preset {name}"
            remarks.append(Finding("not-set", "warning", problem))
    now = list(editor.policy.presets)
    line = f"Presets in {edits.place(call)}: {', '.join(now) or 'none'}"
    return edits.conclude(call, {"presets": now}, [line], remarks)


def _describe(name: str, preset: Policy, in_full: bool) -> dict[str, object]:
    settings = [
        {
            "name": setting.name,
            "value": tables.written_value(setting),
            "when": rule.when,
            "reason": setting.reason,
            "source": setting.source,
        }
        for rule in preset.rules
        for setting in rule.settings
    ]
    return {"name": name, "summary": preset.summary} | ({"settings": settings} if in_full else {})


def _print(name: str, preset: Policy) -> None:
    output.say(f"{name}: {preset.summary}")
    for when, settings, *_ in preset.rules:
        for setting in settings:
            value = tables.written_value(setting)
            condition = f"  (when {conditions.describe(when)})" if when else ""
            shown = "null" if value is None else value or '""'
            output.say(f"  {setting.name} = {shown}{condition}")
        if settings:
            output.say(f"      {settings[0].reason}", f"      {settings[0].source}")


def _markdown(name: str, preset: Policy) -> str:
    rows = [
        [*tables.setting_cells(setting), markdown.code(conditions.describe(when)) or "always"]
        for when, settings, *_ in preset.rules
        for setting in settings
    ]
    table = markdown.table(["Setting", "Value", "Why", "When"], rows)
    return f"## {name}\n\n{markdown.text(preset.summary)}.\n\n{table}"
