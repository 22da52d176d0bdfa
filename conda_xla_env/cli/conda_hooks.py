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
    return not all(source.is_absent for source in locations.policy_sources(prefix, os.environ))


def warn_of_withheld(prefix: str) -> None:
    with suppress(Exception):
        if _has_policy(prefix):
            from conda_xla_env.cli.output import print_findings
            from conda_xla_env.effective_policy import EffectivePolicy

            effective = EffectivePolicy(
                prefix, {**os.environ, "CONDA_XLA_ASK_TIMEOUT": ASK_SECONDS}
            )
            print_findings(f for f in effective.resolution.findings if f.code in _RELEASE_CODES)


def print_health(prefix: str) -> None:
    from conda_xla_env.cli.output import say
    from conda_xla_env.effective_policy import EffectivePolicy
    from conda_xla_env.lint.environment import check_environment

    try:
        effective = EffectivePolicy(prefix, {**os.environ, "CONDA_XLA_ASK_TIMEOUT": ASK_SECONDS})
        if not effective.resolution.used:
            say("✅ The environment has no XLA policy.", "")
        elif findings := check_environment(effective):
            details = (f"  {finding.severity}: {finding.message}" for finding in findings)
            say("❌ The XLA policy or variables need attention:", *details, "")
        else:
            say(
                "✅ The XLA policy is valid; `conda xla doctor` tests that JAX computes correctly.",
                "",
            )
    except Exception as error:
        say(f"❌ The XLA policy could not be checked ({error!r}); run `conda xla check`.", "")
