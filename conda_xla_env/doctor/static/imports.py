"""Whether the packages that build on JAX import, which their metadata does not promise."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from conda_xla_env.doctor.channel import Channel, NoReplyError
from conda_xla_env.doctor.context import Context
from conda_xla_env.doctor.probe_environments import on_the_cpu
from conda_xla_env.doctor.result import FAIL, Result, finding, judged, skipped
from conda_xla_env.doctor.static.copies import hidden_copy, way_out_of
from conda_xla_env.doctor.static.settings import remedy_of
from conda_xla_env.doctor.static.versions import for_unmet
from conda_xla_env.environment.installers import install_command, reinstall_command
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.provenance import missing_file, modules_of, subpackages_of
from conda_xla_env.findings import Finding
from conda_xla_env.logs.message_search import find_messages
from conda_xla_env.logs.tracebacks import Blame, blame
from conda_xla_env.probes.messages import ImportReply

JAX_PARTS = ("jax.scipy.linalg", "jax.scipy.special")  # they wrap SciPy, and load on demand


def imports(context: Context) -> Result:
    stack = context.stack
    if "jax" not in stack.installed:
        return skipped("there is no jax")
    modules = {name: modules_of(stack.installed[name]) for name in stack.dependents}
    if not any(modules.values()) and "imports" not in context.named:
        return skipped("no package builds on JAX, and backend imports JAX itself")
    findings, logs, fine = [], [], []
    with closing(_Importer(context)) as importer:
        for name, its_modules in ({"jax": ["jax"]} | modules).items():
            failures = list(_failures(stack.installed[name], its_modules, importer))
            findings += [found for found, _ in failures]
            logs += [log for _, log in failures]
            fine += [name] * bool(its_modules and not failures)
            if name == "jax" and any(found.is_error for found in findings):
                break
    result = judged(findings, f"{', '.join(fine)} import{'s' * (len(fine) == 1)}")
    result.log = "\n".join(logs)
    return result


def _failures(
    package: Package, modules: list[str], importer: "_Importer"
) -> Iterator[tuple[Finding, str]]:
    """An extra or a subpackage may need anything, so there only a clash with JAX counts."""
    context, title = importer.context, f"{package.name} {package.version}"
    is_by_extra = context.stack.dependents.get(package.name, False)
    for module in modules:
        if (failure := importer.load(module)).raised:
            if not is_by_extra or _is_clash(failure, context):
                yield _not_imported(title, package, failure, context), failure.traceback
            importer.close()  # it has left modules half imported
            return
        parts = JAX_PARTS if module == "jax" else subpackages_of(package, module)
        for part in () if is_by_extra else parts:
            if (failure := importer.load(part)).raised and _is_clash(failure, context):
                found = _not_imported(f"{part} of {title}", package, failure, context)
                yield found._replace(severity="warning"), failure.traceback
                return


def _is_clash(failure: ImportReply, context: Context) -> bool:
    found = blame(failure.traceback, failure.raised, context.stack.installed)
    return bool(found and found.used and found.used.name in context.stack.core)


class _Importer:
    """One process for as long as it lasts."""

    def __init__(self, context: Context) -> None:
        self.context, self.held = context, ExitStack()
        self.channel: Channel | None = None

    def close(self) -> None:
        self.held.close()
        self.channel = None

    def load(self, module: str) -> ImportReply:
        if self.channel is None:
            python, environ = self.context.facts.python, on_the_cpu(self.context)
            channel = Channel(python, "import_modules.py", environ)
            self.channel = self.held.enter_context(closing(channel))
        self.channel.send({"module": module})
        try:
            reply = self.channel.receive(self.context.seconds)
            assert isinstance(reply, ImportReply)
        except NoReplyError as error:
            reply = ImportReply(f"the process {error}", self.channel.new_log())
            self.close()
        return reply


def _not_imported(title: str, package: Package, failure: ImportReply, context: Context) -> Finding:
    case = f"{title} does not import"
    found = blame(failure.traceback, failure.raised, context.stack.installed)
    known = [s.issue for s in find_messages([failure.traceback.encode(errors="replace")])]
    known = [i for i in known if not (i.is_of_a_package or i.is_harmless or i.is_at_start)]
    if known and not context.stack.unmet():
        case += f": {known[0].summary}"
        remedy = remedy_of(known[0], context)
    elif found and (odds := at_odds(found, context)):
        why = odds.problem.replace(f"{package.name} {package.version}", "it", 1)
        case += f": {why if found.user == package else odds.problem}"
        remedy = odds.remedy
    else:
        remedy = (
            f"Try `{_upgrade(package, context)}`, or `{reinstall_command(context.facts, package)}`."
        )
    return finding(FAIL, case, got=failure.raised[:300], remedy=remedy)


def at_odds(found: Blame, context: Context) -> Finding | None:
    """Which package to change. Metadata rarely allows a release that is too old, and cannot know
    of later ones, so where it is met, the package that asks is the one out of date."""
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
    upgrade = f"Run `{_upgrade(user, context)}`"
    if used:
        problem = f"{title} was written for another {used.name} than {used.version}"
        remedy = f"{upgrade}, or install the {used.name} that it was written for."
        remedy = way_out_of(used, context) or remedy
    elif found.missing_module:
        problem = f"{title} needs the module {found.missing_module}, which is not installed"
        remedy = f"{upgrade}, or install the package that has that module."
    else:
        problem, remedy = f"{title} raises in {found.file}", f"{upgrade}."
    return finding(FAIL, problem, remedy=way_out_of(user, context) or remedy)


def _broken_install(found: Blame, context: Context) -> Finding | None:
    """A package that is hidden or has lost files explains any error, so versions do not matter."""
    involved = [package for package in (found.used, found.user) if package]
    for name in (*(package.name for package in involved), *context.stack.core):
        hidden = hidden_copy(name, context) if name in context.stack.installed else None
        if hidden and (hidden.is_error or (found.used and name == found.used.name)):
            return hidden._replace(problem=f"{hidden.problem}: {hidden.got}")
    for package in involved:
        # conda-forge moves some of a wheel's files, and leaves its RECORD as it was.
        if not context.stack.is_condas(package) and (path := missing_file(package)):
            problem = f"{package.name} {package.version} has lost files, such as {path}"
            return finding(
                FAIL, problem, remedy=f"Run `{reinstall_command(context.facts, package)}`."
            )
    return None


def _upgrade(package: Package, context: Context) -> str:
    """With JAX held where it is, unless it is the one to upgrade."""
    jax = context.facts.version("jax")
    held = [f"jax=={jax}"] if jax and package.name not in ("jax", "jaxlib") else []
    return install_command(context.facts, f"{package.name}>{package.version}", *held)
