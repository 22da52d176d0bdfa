import argparse
import os

from conda_xla_env.cli import edits
from conda_xla_env.cli.call import Call, add_layer_options, add_words_argument
from conda_xla_env.errors import Error, UsageError
from conda_xla_env.findings import Finding, nearest
from conda_xla_env.policy import names
from conda_xla_env.policy.edit import editing


def configure(parser: argparse.ArgumentParser) -> None:
    add_words_argument(parser, "NAME", "a setting, named as for `set`")
    add_layer_options(parser)


def execute(call: Call) -> int:
    if not call.options.words:
        raise UsageError("there is nothing to unset; name a setting, such as gc_guard")
    path = call.policy_path
    with editing(path, dry_run=not os.path.lexists(path)) as editor:
        present = [setting.name for setting in editor.policy.rules[0].settings]
        wanted = [_name(word.partition("=")[0], present) for word in call.options.words]
        removed = [name for name in wanted if editor.unset(name)]

    resolved = call.edited.resolution.settings
    still_set = {r.choice.setting.name: r.choice.setting for r in resolved if r.words}
    remarks = []
    for name in wanted:
        if setting := still_set.get(name):
            by = f"the preset {setting.preset}" if setting.preset else setting.origin
            message = (
                f"{name} is still set by {by}; change that, or withdraw it with `set {name}=null`"
            )
            remarks.append(Finding("still-set", "warning", message))
        elif name not in removed:
            close = nearest(name, present)
            message = f"{path} does not set {name}" + (f"; did you mean {close}?" if close else "")
            remarks.append(Finding("not-set", "warning", message))
    lines = [f"Took {', '.join(removed)} out of {path}"] if removed else []
    return edits.conclude(call, {"unset": removed}, lines, remarks)


def _name(written: str, present: list[str]) -> str:
    """A misspelt name that is in the file can be taken out as it stands there."""
    for name in (written, written.lower(), f"JAX_{written.upper()}"):
        if name in present:
            return name
    try:
        return names.classify(written)[1]
    except ValueError as error:
        raise Error(f"cannot unset {written}: {error}") from None
