import argparse
import os

from conda_xla_env.cli import edits, output
from conda_xla_env.cli.call import Call, add_preset_option
from conda_xla_env.common import locations, project
from conda_xla_env.common.errors import UsageError
from conda_xla_env.installer import startup_files, wiring
from conda_xla_env.lint import shell_state
from conda_xla_env.policy.edit import PROJECT_STARTER, STARTER, editing


def configure(parser: argparse.ArgumentParser) -> None:
    add_preset_option(parser, "Add the preset P to the policy. You can repeat this option.")
    summary = (
        "Make the environment use the project's policy, which is the file xla.yaml in DIR "
        "(default: the current folder). The file is created if it is missing."
    )
    parser.add_argument("--project", nargs="?", const=".", metavar="DIR", help=summary)
    parser.add_argument(
        "--remove",
        action="store_true",
        help="Remove the hooks that init installed in the environment. The policy file stays.",
    )
    parser.add_argument(
        "--startup-hook",
        action=argparse.BooleanOptionalAction,
        help="Choose whether the environment's Python applies the policy when it starts, even "
        "without activation. By default, this is on for a venv, and for an environment that "
        "uses a project's policy.",
    )


def execute(call: Call) -> int:
    prefix, presets, folder = project.owner_of(call.prefix), call.presets, call.options.project
    if call.options.remove:
        return _remove(call, prefix)
    linked = "" if folder is None else _project_file(folder)
    path, starter = linked or call.policy_path, PROJECT_STARTER if linked else STARTER
    if presets:
        with editing(path, dry_run=True):  # a broken policy must stop this before anything is wired
            pass
    changed = wiring.wire(prefix, startup_hook=call.options.startup_hook, project_file=linked)
    if presets or not os.path.lexists(path):
        with editing(path, starter=starter) as editor:
            for preset in presets:
                editor.add_preset(preset)
    has_hook = startup_files.is_in_effect(prefix)
    when = "on activation, and whenever its Python starts" if has_hook else "on activation"
    lines = [f"{prefix} applies its policy {when}.", f"Policy: {path}"]
    return edits.conclude(call, {"prefix": prefix, "changed": changed}, lines)


def _project_file(written: str) -> str:
    folder = os.path.abspath(os.path.expanduser(written))
    if os.path.basename(folder) in project.FILE_NAMES:
        folder = os.path.dirname(folder)
    if not os.path.isdir(folder):
        raise UsageError(f"{folder} is not a folder", "give --project the project's folder")
    return project.file_in(folder) or f"{folder}/{project.FILE_NAMES[0]}"


def _remove(call: Call, prefix: str) -> int:
    if call.options.preset or call.options.startup_hook or call.options.project:
        raise UsageError(
            "--remove takes no --preset, --project or --startup-hook", "run them separately"
        )
    changed = wiring.unwire(prefix)
    lines = [f"Took the hooks out of {prefix}." if changed else "init has left nothing here."]
    if shell_state.is_wired(prefix):
        lines.append(
            "Activation still applies the policy, until conda-xla-env is uninstalled there."
        )
    elif changed and call.environ.get("CONDA_XLA_STATE"):
        lines.append("A shell that is active now keeps its variables; open a new one.")
    own = locations.specific_sources(prefix, {})
    lines += [
        f"The policy stays: {s.path}"
        for s in own
        if s.content is not None and s.layer != locations.PACKAGES
    ]
    return output.finish(call, {"prefix": prefix, "changed": changed}, lines)
