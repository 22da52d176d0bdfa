"""A requirement that the installed packages do not meet, with the command that would meet it."""

import os

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import release_of
from conda_xla_env.diagnosis import copies
from conda_xla_env.diagnosis.results import FAIL, WARN, finding
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.installers import install_command
from conda_xla_env.environment.packages import Package, normalized
from conda_xla_env.environment.provenance import outside_place
from conda_xla_env.environment.stack import Unmet

OF_A_LIBRARY = "library-mismatch"  # a finding's code; such a fault cannot keep JAX from starting


def titled(package: Package, context: Context) -> str:
    place = outside_place(os.path.dirname(package.metadata), context.facts)
    return f"{package.name} {package.version}" + (f" (from {place})" if place else "")


def for_unmet(unmet: Unmet, context: Context) -> Finding:
    (asker, need, found), stack, facts = unmet, context.stack, context.facts
    # Old releases of jax require jaxlib only in their extras.
    is_pair = (asker.name, need.name) == ("jax", "jaxlib")
    is_required = is_pair or not need.extra
    who = titled(asker, context) + ("" if is_required else f" with its extra {need.extra}")
    remedy = f"Run `{install_command(facts, str(need))}`."
    if is_pair and found and release_of(found.version) > release_of(asker.version):
        upgrade = install_command(facts, f"jax=={found.version}")
        remedy = f"Run `{upgrade}`, or to keep this jax, `{install_command(facts, str(need))}`."
    if found is None:
        case = f"{who} needs {need.name}, which is not installed"
    elif need.name in ("jax", "jaxlib") and asker.name not in stack.core:
        case = f"{who} does not go with {titled(found, context)}"
        kept = install_command(
            facts, f"{asker.name}!={asker.version}", f"{found.name}=={found.version}"
        )
        moved = install_command(facts, _jax_with_its_plugin(need.range, context))
        remedy = f"Run `{kept}` for a release that does, or `{moved}`."
    else:
        case = f"{titled(found, context)} does not go with {who}"
    for package in filter(None, (found, asker)):
        hidden = copies.hidden_copy(normalized(package.name), context)
        remedy = hidden.remedy if hidden else remedy
    is_severe = is_required and (asker.name in stack.core or need.name in ("jax", "jaxlib"))
    got = f"{found.name} {found.version}" if found else "none"
    mismatch = finding(FAIL if is_severe else WARN, case, str(need), got, remedy)
    return mismatch if asker.name in stack.core else mismatch._replace(code=OF_A_LIBRARY)


def _jax_with_its_plugin(clauses: str, context: Context) -> str:
    plugins = [p.name.split("-")[1] for p in context.plugins if not context.stack.is_condas(p)]
    extra = "rocm" if context.other_accelerator == "ROCm" else "".join(plugins[:1])
    return f"jax[{extra}]{clauses}" if plugins else f"jax{clauses}"
