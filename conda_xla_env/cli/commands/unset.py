import argparse
import os

from conda_xla_env.cli import edits
from conda_xla_env.cli.call import Call, add_layer_options, add_words_argument
from conda_xla_env.common.errors import Error, Mistake, UsageError
from conda_xla_env.common.findings import Finding
from conda_xla_env.common.spelling import nearest
from conda_xla_env.flags import SettingKey
from conda_xla_env.lint.edited import check_taken_out
from conda_xla_env.policy import names


def configure(parser: argparse.ArgumentParser) -> None:
    add_words_argument(
        parser,
        "NAME",
        "Name the settings to take out of the policy. Write each name as for the `set` command.",
    )
    add_layer_options(parser)


def execute(call: Call) -> int:
    if not call.options.words:
        raise UsageError("there is nothing to unset", "name a setting, such as gc_guard")
    path = call.policy_path
    with call.editing(dry_run=not os.path.lexists(path)) as editor:
        present = {setting.name: setting.key for setting in editor.policy.rules[0].settings}
        wanted = [_key(word.partition("=")[0], present) for word in call.options.words]
        in_rules = {s.key: s.origin for rule in editor.policy.rules[1:] for s in rule.settings}
        removed = [key.name for key in wanted if editor.unset(key)]

    remarks = []
    for key in wanted:
        if still_set := check_taken_out(call.edited, key, edits.place_options(call)):
            remarks.append(still_set)
        elif key in in_rules and key.name not in removed:
            problem = f"a rule at {in_rules[key]} sets {key.name}, where its conditions hold"
            remarks.append(Finding("still-set", "warning", problem, "edit that rule", key.name))
        elif key.name not in removed:
            close = nearest(key.name, present)
            problem, remedy = (
                f"{edits.place(call)} does not set {key.name}",
                close and f"did you mean {close}?",
            )
            remarks.append(Finding("not-set", "warning", problem, remedy or "", key.name))
    lines = [f"Took {', '.join(removed)} out of {edits.place(call)}"] if removed else []
    return edits.conclude(call, {"unset": removed}, lines, remarks)


def _key(written: str, present: dict[str, SettingKey]) -> SettingKey:
    """A misspelt name that is in the file can be taken out as it stands there."""
    for name in (written, written.lower(), f"JAX_{written.upper()}"):
        if name in present:
            return present[name]
    try:
        return names.classify(written).key
    except Mistake as mistake:
        problem = f"cannot unset {written}: {mistake.problem}"
        raise Error(problem, mistake.remedy, setting=written) from None
