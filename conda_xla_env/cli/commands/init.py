import argparse
import os

from conda_xla_env.cli import edits, output
from conda_xla_env.cli.call import Call, add_preset_option
from conda_xla_env.errors import UsageError
from conda_xla_env.installer import startup_files, wiring
from conda_xla_env.lint import shell_state
from conda_xla_env.policy.edit import editing


def configure(parser: argparse.ArgumentParser) -> None:
    add_preset_option(parser, "add this preset to the policy")
    parser.add_argument("--remove", action="store_true", help="take out all but the policy")
    parser.add_argument(
        "--startup-hook",
        action=argparse.BooleanOptionalAction,
        help="apply the policy in a Python that skipped activation (default: in a venv only)",
    )


def execute(call: Call) -> int:
    prefix, path, presets = call.prefix, call.policy_path, call.presets
    if call.options.remove:
        return _remove(call)
    if presets:
        with editing(path, dry_run=True):  # a broken policy must stop this before anything is wired
            pass
    changed = wiring.wire(prefix, startup_hook=call.options.startup_hook)
    if presets or not os.path.lexists(path):
        with editing(path) as editor:
            for preset in presets:
                editor.add_preset(preset)
    has_hook = startup_files.is_installed(prefix)
    when = "on activation, and whenever its Python starts" if has_hook else "on activation"
    lines = [f"{prefix} applies its policy {when}.", f"Policy: {path}"]
    return edits.conclude(call, {"prefix": prefix, "changed": changed}, lines)


def _remove(call: Call) -> int:
    if call.options.preset or call.options.startup_hook:
        raise UsageError("--remove takes no --preset or --startup-hook", "run them separately")
    changed = wiring.unwire(call.prefix)
    lines = [f"Took the hooks out of {call.prefix}." if changed else "init has left nothing here."]
    if shell_state.is_wired(call.prefix):
        lines.append(
            "Activation still applies the policy, until conda-xla-env is uninstalled there."
        )
    elif changed and call.environ.get("CONDA_XLA_STATE"):
        lines.append("A shell that is active now keeps its variables; open a new one.")
    if os.path.lexists(call.policy_path):
        lines.append(f"The policy stays: {call.policy_path}")
    return output.finish(call, {"prefix": call.prefix, "changed": changed}, lines)
