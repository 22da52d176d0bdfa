"""What we add to `conda install`, `conda env` and `conda doctor`. These hooks must never make a
conda command fail."""

import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress

from conda_xla_env.common import locations, project

# How long to wait for a jaxlib that is not in the catalog to list its flags. The next activation
# reuses the answer.
ASK_SECONDS = "10"
_RELEASE_CODES = (
    "unknown-flag",
    "removed-flag",
    "bad-value",
    "unknown-variable",
    "ignored-variable",
    "known-issue",
    "lapsed-fix",
    "lost-hook",
)


def _has_policy(prefix: str) -> bool:
    return not all(source.is_absent for source in locations.policy_sources(prefix, os.environ))


def prefix_named_in(environment_file: str, locate: Callable[[str], object], otherwise: str) -> str:
    """The prefix of the environment that the file names. It is empty if the file cannot be read,
    because a guess could link the wrong environment."""
    import yaml

    with suppress(Exception), open(environment_file, "rb") as file:
        name = yaml.load(file, yaml.BaseLoader).get("name")
        return str(locate(name)) if name else otherwise
    return ""


def link_project(prefix: str, environment_files: list[str]) -> None:
    folders = [os.path.dirname(os.path.abspath(f)) for f in environment_files if os.path.isfile(f)]
    if not (path := next(filter(None, map(project.file_in, folders)), "")):
        return
    from conda_xla_env.common.findings import PROGRAM, Finding, printable, warn_on_stderr
    from conda_xla_env.installer import startup_files, wiring

    try:
        if project.is_strangers(path, prefix):
            raise PermissionError("another user owns it")
        is_known = project.find_project(prefix).path == path
        if not (is_known and startup_files.is_switched_off(prefix)):
            wiring.wire(prefix, startup_hook=None, project_file=path)
        print(printable(f"conda-xla: this environment runs under {path}"), file=sys.stderr)
    except Exception as error:
        options = shlex.join(["-p", prefix, "--project", os.path.dirname(path)])
        remedy = f"run `{PROGRAM} init {options}`"
        warn_on_stderr([Finding("not-wired", "warning", f"cannot link {path} ({error})", remedy)])


def warn_of_losses(prefix: str) -> None:
    with suppress(Exception):
        if _has_policy(prefix):
            from conda_xla_env.cli.output import print_findings
            from conda_xla_env.effective.policy import EffectivePolicy
            from conda_xla_env.lint.verdict import Verdict

            effective = EffectivePolicy(
                prefix, {**os.environ, "CONDA_XLA_ASK_TIMEOUT": ASK_SECONDS}
            )
            verdict = Verdict(effective, for_a_job=True)
            findings = verdict.policy + verdict.known_issues
            print_findings(found for found in findings if found.code in _RELEASE_CODES)


def print_health(prefix: str) -> None:
    from conda_xla_env.cli.output import say
    from conda_xla_env.effective.policy import EffectivePolicy
    from conda_xla_env.lint.verdict import Verdict

    target = f"-p {shlex.quote(prefix)}"
    try:
        effective = EffectivePolicy(prefix, {**os.environ, "CONDA_XLA_ASK_TIMEOUT": ASK_SECONDS})
        # The shell's variables mean nothing to an environment that has no policy and no jaxlib.
        is_concerned = effective.resolution.used or effective.facts.version("jaxlib")
        if is_concerned and (findings := Verdict(effective).findings):
            details = (f"  {finding.severity}: {finding.message}" for finding in findings)
            say("❌ The XLA policy or variables need attention:", *details, "")
        elif not effective.resolution.used:
            say("✅ The environment has no XLA policy.", "")
        else:
            command = f"conda xla doctor {target}"
            say(f"✅ The XLA policy is valid; `{command}` tests that JAX computes correctly.", "")
    except Exception as error:
        command = f"conda xla check {target}"
        say(f"❌ The XLA policy could not be checked ({error!r}); run `{command}`.", "")
