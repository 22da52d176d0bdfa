"""Finds the package that a traceback shows to be at fault, and the command that fixes it."""

from conda_xla_env.common.findings import Finding
from conda_xla_env.diagnosis.copies import hidden_copy, way_out_of
from conda_xla_env.diagnosis.results import FAIL, finding
from conda_xla_env.diagnosis.tracebacks import Blame
from conda_xla_env.diagnosis.unmet_needs import for_unmet
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.installers import install_command, reinstall_command
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.provenance import missing_file


def package_to_change(found: Blame, context: Context) -> Finding | None:
    """Says which package to change.

    A package's metadata usually excludes releases that are too old, but cannot know of later
    releases. So if its requirements are met, the package that raised the error is out of date.
    """
    user, used = found.user, found.used
    if broken := _broken_install(found, context):
        return broken
    if user is None:
        return None
    title = f"{user.name} {user.version}"
    unmet = [one for one in context.stack.unmet() if one.asker.name == user.name]
    if one := next((one for one in unmet if used is None or one.need.name == used.name), None):
        there = f"has {one.found.version}" if one.found else "lacks it"
        problem = f"{title} needs {one.need}, and the environment {there}"
        return finding(FAIL, problem, remedy=for_unmet(one, context).remedy)
    upgrade = f"Run `{upgrade_command(user, context)}`"
    if used:
        problem = f"{title} was written for another {used.name} than {used.version}"
        remedy = f"{upgrade}, or install the {used.name} that it was written for."
        remedy = way_out_of(used, context) or remedy
    elif found.missing_module:
        problem = f"{title} needs the module {found.missing_module}, which is not installed"
        remedy = f"{upgrade}, or install the package that has that module."
    else:
        problem, remedy = f"{title} raises an error in {found.file}", f"{upgrade}."
    return finding(FAIL, problem, remedy=way_out_of(user, context) or remedy)


def _broken_install(found: Blame, context: Context) -> Finding | None:
    """A package that is hidden or has lost files explains any error, so versions do not matter."""
    involved = [package for package in (found.used, found.user) if package]
    for name in (*(package.name for package in involved), *context.stack.core):
        hidden = hidden_copy(name, context) if name in context.stack.installed else None
        if hidden and (hidden.is_error or (found.used and name == found.used.name)):
            return hidden._replace(problem=f"{hidden.problem}: {hidden.got}")
    for package in involved:
        # A conda package's RECORD may list files that it does not ship.
        if not context.stack.is_condas(package) and (path := missing_file(package)):
            problem = f"{package.name} {package.version} has lost files, such as {path}"
            return finding(
                FAIL, problem, remedy=f"Run `{reinstall_command(context.facts, package)}`."
            )
    return None


def upgrade_command(package: Package, context: Context) -> str:
    """The command pins jax to its installed version, unless it upgrades jax or jaxlib."""
    jax = context.facts.version("jax")
    kept_jax = [f"jax=={jax}"] if jax and package.name not in ("jax", "jaxlib") else []
    return install_command(context.facts, f"{package.name}>{package.version}", *kept_jax)
