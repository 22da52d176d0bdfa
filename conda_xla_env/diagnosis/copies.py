"""Finds JAX-related packages that are installed twice, or come from an unexpected place."""

import os
import shlex
from collections.abc import Iterator

from conda_xla_env.common.findings import Finding
from conda_xla_env.diagnosis.results import FAIL, WARN, finding
from conda_xla_env.effective.context import Context
from conda_xla_env.environment import target
from conda_xla_env.environment.installers import reinstall_command
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.provenance import USER_SITE, contents, module_folder, outside_place
from conda_xla_env.environment.stack import JAX_ITSELF

FOR_A_MIXTURE = (
    "Remove these packages with both conda and pip, then install them all with only conda or "
    "only pip."
)


def way_out_of(package: Package, context: Context) -> str:
    """The remedy for a package that is imported from outside the environment, where a new
    install would not replace it. Empty for any other package."""
    return _way_out(os.path.dirname(package.metadata), context)


def _way_out(folder: str, context: Context) -> str:
    place = outside_place(folder, context.facts)
    if place == USER_SITE:
        is_environment = target.is_conda(context.facts.prefix) or target.is_venv(
            context.facts.prefix
        )
        remedy = f"Export PYTHONNOUSERSITE=1, or uninstall the copy in {folder}."
        return remedy if is_environment else ""
    return f"Take {folder} out of PYTHONPATH." if place else ""


def check_copies(context: Context) -> Iterator[Finding]:
    stack = context.stack
    for name in (*stack.core, *stack.dependents):
        if hidden := hidden_copy(name, context):
            yield hidden
        used = stack.installed[name]
        home = os.path.dirname(used.metadata)
        twins = [p for p in stack.copies_of(name) if os.path.dirname(p.metadata) == home]
        if len({package.version for package in twins}) > 1:
            case = f"{name} has two records, so its files may be mixed"
            stale = shlex.join(package.metadata for package in twins if package != used)
            remedy = f"Run `rm -r {stale}`, then `{reinstall_command(context.facts, used)}`."
            got = f"{' and '.join(p.version for p in twins)}, and {used.version} fits the files"
            yield finding(WARN, case, "one record", got, remedy)


def hidden_copy(name: str, context: Context) -> Finding | None:
    """Clusters' module systems supply packages through PYTHONPATH on purpose. So a package on
    PYTHONPATH is reported only if it hides the environment's copy."""
    stack, facts, used = context.stack, context.facts, context.stack.installed[name]
    home = os.path.dirname(used.metadata)
    folder = module_folder(name, stack.folders) or home
    place, way_out = outside_place(folder, facts), _way_out(folder, context)
    if not way_out:
        return None
    copies = stack.copies_of(name)
    own = [p for p in copies if not outside_place(os.path.dirname(p.metadata), facts)]
    hides_one = own and (folder != home or own[0].version != used.version)
    if not hides_one and not (place == USER_SITE and JAX_ITSELF.fullmatch(name)):
        return None
    case = f"{name} is imported from {place}, and not from the environment"
    expected = f"the environment's {own[0].version if own else 'own'}"
    got = f"{used.version if folder == home else 'a file or folder of that name'} in {folder}"
    is_a_script = not os.path.isdir(f"{folder}/{name.replace('-', '_')}") and folder != home
    return finding(FAIL if is_a_script else WARN, case, expected, got, way_out)


def has_replaced_condas(package: Package, context: Context) -> bool:
    """For jax and jaxlib, whether pip has installed it over conda's copy."""
    stack, is_of_the_pair = context.stack, package.name in ("jax", "jaxlib")
    is_recorded = is_of_the_pair and package.name in stack.records
    return is_recorded and not (stack.is_condas(package) or way_out_of(package, context))


def check_mixtures(context: Context) -> Iterator[Finding]:
    stack = context.stack
    jax, jaxlib = stack.installed["jax"], stack.installed["jaxlib"]
    inside = [p for p in (jax, jaxlib, *context.plugins) if not way_out_of(p, context)]
    for package in (jax, jaxlib):
        if has_replaced_condas(package, context):
            got = f"{package.version} from pip, over conda's {stack.records[package.name].version}"
            case = f"pip has replaced conda's {package.name}"
            yield finding(WARN, case, "one copy", got, FOR_A_MIXTURE)
    for package in inside if jaxlib in inside else ():
        if stack.is_condas(package) != stack.is_condas(jaxlib) and not _came_with(package, context):
            one, other = ("conda" if stack.is_condas(p) else "pip" for p in (jaxlib, package))
            status = WARN if package is jax else FAIL  # two compiled builds share no ABI
            case = f"{package.name} is from {other}, and jaxlib from {one}"
            mixed = finding(status, case, f"both from {one}", "one of each", FOR_A_MIXTURE)
            yield mixed._replace(kind="" if package is jax else "plugin-mismatch")


def _came_with(plugin: Package, context: Context) -> bool:
    """conda-forge's jaxlib package also contains the plugins."""
    record = context.stack.records.get("jaxlib")
    folder = os.fsencode(f"/{os.path.basename(plugin.metadata)}/")
    return bool(record and folder in contents(record.metadata))
