"""What CONDA_XLA_STRICT refuses. This module is imported only if that variable is set."""

import os

from conda_xla_env.common import locations, state
from conda_xla_env.common.findings import Finding
from conda_xla_env.environment import packages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from conda_xla_env.activation.plan import Plan

# The warnings that say that a whole file, profile or variable of the policy is not applied.
_NOT_APPLIED = (locations.MISSING_PROJECT, "newer-state", "stale-tuning", "unmerged")


def applies_to(plan: "Plan") -> bool:
    """A trial leaves settings out on purpose."""
    is_trial = plan.previous is not None and plan.previous.pin == state.TRIAL
    return state.is_on(plan.environ, state.STRICT) and not is_trial


def obstacles(findings: "Iterable[Finding]") -> list[Finding]:
    """The findings that mean that the policy, or a part of it, is not in force."""
    return [f for f in findings if f.is_error or f.is_withheld or f.code in _NOT_APPLIED]


def reasons(plan: "Plan") -> list[str]:
    """Why the policy is not in force after this plan. The list is empty if it is in force."""
    if state.is_on(plan.environ, state.DISABLE):
        return [f"{state.DISABLE} is set; unset one of the two variables"]
    return [finding.message for finding in obstacles(plan.findings)]


def fails_activation(plan: "Plan", prefix: str) -> bool:
    """If the activation must fail, this also adds the finding that says so."""
    if not (applies_to(plan) and reasons(plan)):
        return False
    # conda passes through its base on the way to every environment, and a profile that is meant
    # for that environment is unknown in base.
    if os.path.isdir(f"{prefix}/condabin") and "jaxlib" not in packages.installed(
        prefix, packages.import_folders(prefix, plan.environ)
    ):
        return False
    cause = (
        f"unset {state.DISABLE}"
        if state.is_on(plan.environ, state.DISABLE)
        else "fix the problem above"
    )
    problem = f"{state.STRICT} is set, and the policy is not in force"
    plan.findings.append(Finding("not-in-force", "error", problem, cause))
    return True
