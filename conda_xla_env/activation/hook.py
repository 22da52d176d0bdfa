"""What a shim runs: `launch.py ACTION DIALECT [PREFIX]`.

Shell code goes to stdout, and messages go to stderr. Hooks that are already installed contain this
command line, so later releases must keep accepting it.
"""

import os
import sys

from conda_xla_env.activation.plan import Plan, is_disabled
from conda_xla_env.common import state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from conda_xla_env.activation.cache import CompiledPolicy

SHIM, INIT_SHIM = "conda-xla-env", "conda-xla-env-init"
# This ends the sourced shim with a failure, even though the shim ignores the status of `eval`. Only
# the sh family has `set -e`, so the other shells get no such code.
FAIL = "return 1\n"


def main(arguments: list[str]) -> None:
    sys.stdout = sys.stderr  # nothing that is printed by accident may reach the shell as code
    try:
        if arguments[0] == "compile":
            answer = _compiled_for(arguments[1])
        else:
            answer = (
                _advice_for(*arguments[1:]) if arguments[0] == "advise" else _code_for(*arguments)
            )
        with open(1, "wb", closefd=False) as output:
            output.write(answer)
    except (Exception, KeyboardInterrupt) as error:
        from conda_xla_env.common.findings import PROGRAM, Finding, warn_on_stderr

        problem = f"cannot {arguments[0]} ({error!r}), so nothing was changed"
        warn_on_stderr([Finding("crash", "error", problem, f"`{PROGRAM} check` may say more")])
        if arguments[:2] == ["activate", "sh"] and state.is_on(os.environ, state.STRICT):
            os.write(1, FAIL.encode())
    os._exit(0)  # tearing the interpreter down would take a tenth of the time


def _code_for(action: str, dialect: str, *given: str) -> bytes:
    from conda_xla_env.activation.shells import render

    environ = dict(os.environ)
    if "PIXI_PROJECT_ROOT" in environ:
        environ = _flags_on_one_line(environ) | _variables_from_pixi_manifest(environ)
    prefix = _prefix_to_apply(action, given, environ)
    plan = _plan_for(prefix, environ)
    code = render(dialect, plan.changes())
    if dialect == "csh" and max(code, default="") > "\uffff":
        problem = "tcsh can damage an emoji or other character past U+FFFF"
        plan.warn("shell-limit", problem, "take it out of the value")
    if action == "activate" and prefix and state.STRICT in environ:
        from conda_xla_env.activation.strict import fails_activation

        if fails_activation(plan, prefix) and dialect == "sh":
            code += FAIL
    plan.print_findings()
    return os.fsencode(code)


def _compiled_for(prefix: str) -> bytes:
    """The start-up hook runs this in a child process, so that the user's program does not import
    the modules of the cold path."""
    import marshal

    from conda_xla_env.common.cache_files import MARSHAL_VERSION

    policy = _current_policy(prefix, os.environ)
    return marshal.dumps(policy and policy.flattened(), MARSHAL_VERSION)


def _advice_for(prefix: str, *flags: str) -> bytes:
    """What to write in place of each flag that jaxlib lacks. This runs in a child process too."""
    import marshal

    from conda_xla_env.common.cache_files import MARSHAL_VERSION

    _make_dependencies_importable()
    from conda_xla_env.activation.compile import remedies_for

    return marshal.dumps(remedies_for(flags, prefix, os.environ), MARSHAL_VERSION)


def _plan_for(prefix: str | None, environ: "Mapping[str, str]") -> Plan:
    plan = Plan(environ)
    if prefix and not plan.is_frozen and not is_disabled(environ):
        prefix = os.path.abspath(prefix)
        if policy := _current_policy(prefix, plan.environ):
            plan.apply(policy, prefix, os.uname().nodename)
    return plan


def _current_policy(prefix: str, environ: "Mapping[str, str]") -> "CompiledPolicy | None":
    from conda_xla_env.activation.cache import PolicyCache, could_have_policy

    cache = PolicyCache(prefix, environ)
    if entry := cache.read():
        return entry.policy
    if not could_have_policy(prefix, environ):
        return None
    _make_dependencies_importable()
    from conda_xla_env.activation.compile import compile_and_cache

    return compile_and_cache(cache)


def has_shims(prefix: str) -> bool:
    folder = f"{prefix}/etc/conda/activate.d"
    return os.path.exists(f"{folder}/{SHIM}.sh") or os.path.exists(f"{folder}/{INIT_SHIM}.sh")


def _prefix_to_apply(action: str, given: tuple[str, ...], environ: dict[str, str]) -> str | None:
    conda_prefix = environ.get("CONDA_PREFIX")
    if action == "activate":
        return given[0] if given else conda_prefix
    if action == "leave" and conda_prefix and has_shims(conda_prefix):
        return conda_prefix  # a venv ends, and the conda environment around it is active again
    return None


def _variables_from_pixi_manifest(environ: dict[str, str]) -> dict[str, str]:
    try:
        with open(environ.get("PIXI_PROJECT_MANIFEST", ""), "rb") as file:
            manifest = file.read()
    except OSError:
        return {}
    if b"CONDA_XLA_" not in manifest:
        return {}
    _make_dependencies_importable()
    from conda_xla_env.activation.pixi import manifest_variables

    return manifest_variables(manifest, environ)


def _flags_on_one_line(environ: dict[str, str]) -> dict[str, str]:
    """pixi keeps only the first line of a value that a script changes."""
    from conda_xla_env.flags import FLAG_VARIABLES
    from conda_xla_env.flags.grammar import tokenize

    broken = [name for name in FLAG_VARIABLES if "\n" in environ.get(name, "")]
    return environ | {n: " ".join(token.raw for token in tokenize(environ[n])) for n in broken}


def _make_dependencies_importable() -> None:
    """Under `python -S`, sys.path has only the folder that holds this package. Some installs keep
    the dependencies in another folder."""
    try:
        import platformdirs  # noqa: F401
        import yaml  # noqa: F401
    except ImportError:
        import site

        site.main()
