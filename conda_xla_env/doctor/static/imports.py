"""Tests that the packages that build on JAX can be imported. Metadata cannot show this."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace

from conda_xla_env.common.findings import Finding
from conda_xla_env.diagnosis import candidates
from conda_xla_env.diagnosis.causes import explains_a_failure
from conda_xla_env.diagnosis.failed_use import FailedUse, failed_use
from conda_xla_env.diagnosis.message_search import find_messages
from conda_xla_env.diagnosis.package_at_fault import blame
from conda_xla_env.diagnosis.package_changes import untried_remedy, with_changes
from conda_xla_env.diagnosis.results import FAIL, Observation, finding, from_findings, skipped
from conda_xla_env.doctor.channel import Channel, NoReplyError
from conda_xla_env.doctor.probe_environments import on_the_cpu
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.installers import reinstall_command
from conda_xla_env.environment.packages import Package, recorded_sizes
from conda_xla_env.environment.provenance import modules_of, subpackages_of
from conda_xla_env.policy.printed_commands import command_for
from conda_xla_probes.transport.messages import ImportReply

NOT_IMPORTED = "not_imported"  # the packages that do not import, with those that may not be in use
JAX_PARTS = ("jax.scipy.linalg", "jax.scipy.special")  # they wrap SciPy, and load on demand


def imports(context: Context) -> Observation:
    stack = context.stack
    if "jax" not in stack.installed:
        return skipped("there is no jax")
    modules = {name: modules_of(stack.installed[name]) for name in stack.dependents}
    if not any(modules.values()) and "imports" not in context.named:
        return skipped("no package builds on JAX, and the backend check imports JAX itself")
    findings, logs, imported, excused, failed = [], [], [], [], []
    with closing(_Importer(context)) as importer:
        for name, its_modules in ({"jax": ["jax"]} | modules).items():
            failures = list(_failures(stack.installed[name], its_modules, importer))
            findings += [found for found, _ in failures if found]
            logs += [reply.traceback for found, reply in failures if found]
            excused += [f"{name} ({reply.raised[:100]})" for found, reply in failures if not found]
            failed += [name for found, _ in failures if not found or found.is_error]
            if its_modules and not failures:
                imported.append(name)
            if name == "jax" and any(found.is_error for found in findings):
                break
    verb = "imports" if len(imported) == 1 else "import"
    result = from_findings(findings, f"{', '.join(imported)} {verb}")
    notes = [f"These do not import, and may not be in use: {', '.join(excused)}"] if excused else []
    return replace(result, log="\n".join(logs), notes=notes, measured={NOT_IMPORTED: failed})


def _failures(
    package: Package, modules: list[str], importer: "_Importer"
) -> Iterator[tuple[Finding | None, ImportReply]]:
    """A subpackage, or a package that needs JAX only in an extra, may lack optional
    dependencies. So its failure counts only if it is a clash with JAX. A package whose failure
    does not count gets no finding."""
    context, title = importer.context, f"{package.name} {package.version}"
    is_by_extra = context.stack.dependents.get(package.name, False)
    for module in modules:
        if (failure := importer.load(module)).raised:
            is_optional = is_by_extra or _only_came_along(package, failure, context)
            counts = not is_optional or _is_clash(failure, context)
            yield _not_imported(title, package, failure, context) if counts else None, failure
            importer.close()  # the failed import has left other modules half imported
            return
        parts = JAX_PARTS if module == "jax" else subpackages_of(package, module)
        for part in [*_backend_for_jax(package, module), *(() if is_by_extra else parts)]:
            if (failure := importer.load(part)).raised and _is_clash(failure, context):
                found = _not_imported(f"{part} of {title}", package, failure, context)
                yield found._replace(severity="warning"), failure
                return


def _only_came_along(package: Package, failure: ImportReply, context: Context) -> bool:
    """Another package requires this one, and it lacks a module that it does not itself require, as
    orbax-export lacks TensorFlow. If the other package needs it, that package's import fails."""
    stack, use = context.stack, _use_in(failure, context)
    if not (use and use.is_module_missing and use.asker.package == package):
        return False
    others = (stack.installed[name] for name in stack.dependents)
    needs = (stack.range_of(other, package.name) for other in others if other != package)
    return any(need and not need.extra for need in needs)


def _backend_for_jax(package: Package, module: str) -> list[str]:
    """A library with several backends has a subpackage for JAX, and imports it only on demand."""
    pattern = re.compile(rf"{re.escape(module.replace('.', '/'))}(/[a-z]\w*)?/jax/__init__\.py")
    paths = filter(pattern.fullmatch, recorded_sizes(package))
    return [path.removesuffix("/__init__.py").replace("/", ".") for path in sorted(paths)][:1]


def _is_clash(failure: ImportReply, context: Context) -> bool:
    use = _use_in(failure, context)
    return bool(use and use.used in context.stack.core)


def _use_in(failure: ImportReply, context: Context) -> FailedUse | None:
    frames = failure.traceback.rpartition(f"\n{failure.raised}")[0] or failure.traceback
    return failed_use(frames, failure.raised, context.stack)


class _Importer:
    """Imports modules in one child process, and starts a new process after that one ends."""

    def __init__(self, context: Context) -> None:
        self.context, self.resources = context, ExitStack()
        self.channel: Channel | None = None

    def close(self) -> None:
        self.resources.close()
        self.channel = None

    def load(self, module: str) -> ImportReply:
        if self.channel is None:
            python, environ = self.context.facts.python, on_the_cpu(self.context)
            channel = Channel(python, "import_modules", environ)
            self.channel = self.resources.enter_context(closing(channel))
        self.channel.send({"module": module})
        try:
            reply = self.channel.receive(self.context.seconds)
            assert isinstance(reply, ImportReply)
        except NoReplyError as error:
            reply = ImportReply(f"the process {error}", self.channel.new_log())
            self.close()
        return reply


def _not_imported(title: str, package: Package, failure: ImportReply, context: Context) -> Finding:
    not_imported = finding(FAIL, f"{title} does not import", got=failure.raised[:300])
    use = _use_in(failure, context)
    seen = [s.issue for s in find_messages([failure.traceback.encode(errors="replace")])]
    known = [i for i in seen if i and explains_a_failure(i) and not i.is_of_a_package]
    if known and not context.stack.unmet():
        problem = f"{not_imported.problem}: {known[0].summary}"
        explain = command_for(context.facts, "explain", "--log", "-")
        remedy = (
            known[0].remedy or f"Import it, and pipe the error into `{explain}` for its causes."
        )
        not_imported = not_imported._replace(problem=problem, remedy=remedy)
        return with_changes(not_imported, context.facts, filter(None, [known[0].install]))
    if use and (blamed := blame(use, context, is_local=True)):
        why = blamed.found.problem
        if use.asker.package == package:
            why = why.replace(use.asker.owner, "it", 1)
        remedy = f"{blamed.history} {blamed.found.remedy}".strip()
        problem = f"{not_imported.problem}: {why}"
        return not_imported._replace(problem=problem, remedy=remedy, changes=blamed.found.changes)
    reinstall = f"If its files may be damaged, run `{reinstall_command(context.facts, package)}`."
    upgrade = candidates.upgrade(package, context)
    remedy = f"{upgrade.doubt or untried_remedy(context.facts, [upgrade.requirements])} {reinstall}"
    return not_imported._replace(remedy=remedy, changes=candidates.to_try([upgrade], context))
