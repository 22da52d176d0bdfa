"""Checks, from their metadata, that JAX and the related packages fit together."""

import sys
from collections.abc import Iterator

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import in_range, release_of
from conda_xla_env.diagnosis import copies
from conda_xla_env.diagnosis.candidates import keeping_jax
from conda_xla_env.diagnosis.evidence import OLD_RELEASE
from conda_xla_env.diagnosis.package_changes import with_changes
from conda_xla_env.diagnosis.plugin_mismatch import plugin_mismatch
from conda_xla_env.diagnosis.results import FAIL, WARN, Observation, finding, from_findings
from conda_xla_env.diagnosis.unmet_needs import for_unmet, titled
from conda_xla_env.effective.context import Context
from conda_xla_env.environment import target
from conda_xla_env.environment.installers import reinstall_command
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.provenance import module_folder
from conda_xla_env.environment.stack import JAX_ITSELF, Unmet
from conda_xla_env.policy.printed_commands import command_for

INSTALLING = "https://docs.jax.dev/en/latest/installation.html"
ISSUES = "https://github.com/jax-ml/jax/issues"
OLDEST_PYTHON = "3.10"


def versions(context: Context) -> Observation:
    stack = context.stack
    if missing := [name for name in ("jax", "jaxlib") if name not in stack.installed]:
        return from_findings([_missing(missing[0], context)])
    jax, jaxlib = stack.installed["jax"], stack.installed["jaxlib"]
    unmet = [one for one in stack.unmet() if not _has_its_own_rule(one)]
    unmet = list({str(one.need): one for one in reversed(unmet)}.values())[::-1]
    of_jax = {one.asker for one in unmet if one.need.name == "jax"}
    unmet = [one for one in unmet if one.need.name != "jaxlib" or one.asker not in of_jax]
    findings = [
        *copies.check_copies(context),
        *(for_unmet(one, context) for one in unmet),
        *_mismatches(jaxlib, context),
        *copies.check_mixtures(context),
        *_broken_metadata(context),
    ]
    summary = ", ".join(titled(package, context) for package in (jax, jaxlib, *context.plugins))
    count = len({*stack.core, *stack.dependents} - {"jax", "jaxlib"}) - len(context.plugins)
    if count > 0:
        summary += (
            f"; {count} related packages fit with them"
            if count > 1
            else "; 1 related package fits with them"
        )
    return from_findings(findings, summary)


def _missing(name: str, context: Context) -> Finding:
    facts = context.facts
    jax = facts.version("jax")
    changes = [keeping_jax(f"jaxlib<={jax}" if jax else "jax", context).requirements]
    if folder := module_folder(name, context.stack.folders):
        case = f"{name} in {folder} has no metadata, so its version is not known"
        return with_changes(finding(WARN, case, link=INSTALLING), facts, changes)
    case = f"{name} is not installed in {facts.prefix}"
    if name == "jax" and not target.active(facts.environ) and facts.prefix == sys.prefix:
        remedy = (
            "No environment is active, so conda-xla has examined its own. Activate your "
            "environment, or name it with -n or -p."
        )
        return finding(FAIL, case, remedy=remedy, link=INSTALLING)
    remedy = "If you meant another environment, name it with -n or -p."
    return with_changes(finding(FAIL, case, remedy=remedy, link=INSTALLING), facts, changes)


def _has_its_own_rule(unmet: Unmet) -> bool:
    """Two requirements are not taken from the metadata. A plugin must match jaxlib, which
    `_mismatches` checks. A development version of JAX works with any recent jaxlib."""
    name, is_of_jax = unmet.need.name, unmet.asker.name == "jax"
    is_plugin = name.startswith("jax-") and JAX_ITSELF.fullmatch(name) and unmet.found
    is_checkout = is_of_jax and name == "jaxlib" and "dev" in unmet.asker.version
    return bool(is_checkout or (is_plugin and JAX_ITSELF.fullmatch(unmet.asker.name)))


def _mismatches(jaxlib: Package, context: Context) -> Iterator[Finding]:
    stack = context.stack
    yield from filter(None, [plugin_mismatch(context)])
    families = sorted({plugin.name.rpartition("-")[0] for plugin in context.plugins})
    if len(families) > 1:
        case, got = "two GPU plugins are installed", " and ".join(families)
        two = finding(FAIL, case, "one", got, "Uninstall one of them.", INSTALLING)
        yield two._replace(kind="plugin-mismatch")
    oldest = context.facts.jaxlib.catalog.releases[0]
    if release_of(jaxlib.version) < release_of(oldest):
        case = "this jaxlib is older than the releases that the checks were written for"
        behind = "jaxlib" if context.facts.version("jax") == oldest else "jax"
        command = command_for(context.facts, "doctor", "--with", f"{behind}=={oldest}")
        remedy = f"The checks may miss its faults. `{command}` shows what an upgrade would break."
        old = finding(WARN, case, f"{oldest} or later", jaxlib.version, remedy, INSTALLING)
        yield old._replace(kind=OLD_RELEASE)
    if in_range(stack.python, f"<{OLDEST_PYTHON}"):
        case = "this Python is too old for the checks that run in it"
        remedy = f"Use an environment with Python {OLDEST_PYTHON} or later."
        old = finding(WARN, case, f"{OLDEST_PYTHON} or later", stack.python, remedy)
        yield old._replace(kind=OLD_RELEASE)


def _broken_metadata(context: Context) -> Iterator[Finding]:
    for package, why in sorted(context.stack.broken.items()):
        if not package.name.startswith("~"):  # pip's leftovers, which nothing reads
            case = f"the metadata of {package.name} is broken, so its requirements are not known"
            remedy = f"Run `{reinstall_command(context.facts, package)}`."
            yield finding(WARN, case, "metadata that can be read", why, remedy)
