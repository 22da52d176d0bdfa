"""What we add to `conda install` and `conda doctor`. Neither may fail because of us."""

import os
from contextlib import suppress

from conda_xla_env import locations

ASK_SECONDS = "10"  # for a jaxlib that the catalog lacks; the next activation reuses the answer
_RELEASE_CODES = (
    "unknown-flag",
    "removed-flag",
    "bad-value",
    "unknown-variable",
    "ignored-variable",
)


def _has_policy(prefix: str) -> bool:
    return any(
        content is not None for _, _, content in locations.policy_sources(prefix, os.environ)
    )


def warn_of_withheld(prefix: str) -> None:
    with suppress(Exception):
        if _has_policy(prefix):
            from conda_xla_env.cli.output import print_findings
            from conda_xla_env.survey import Survey

            survey = Survey(prefix, {**os.environ, "CONDA_XLA_ASK_TIMEOUT": ASK_SECONDS})
            print_findings(f for f in survey.resolution.findings if f.code in _RELEASE_CODES)


def print_health(prefix: str) -> None:
    from conda_xla_env.cli.output import say
    from conda_xla_env.lint.environment import check_environment
    from conda_xla_env.survey import Survey

    try:
        survey = Survey(prefix, {**os.environ, "CONDA_XLA_ASK_TIMEOUT": ASK_SECONDS})
        if not survey.resolution.used:
            say("✅ The environment has no XLA policy.", "")
        elif findings := check_environment(survey):
            details = (f"  {finding.severity}: {finding.message}" for finding in findings)
            say("❌ The XLA policy or variables need attention:", *details, "")
        else:
            say(
                "✅ The XLA policy is valid; `conda xla doctor` tests that JAX computes correctly.",
                "",
            )
    except Exception as error:
        say(f"❌ The XLA policy could not be checked ({error!r}); run `conda xla check`.", "")
