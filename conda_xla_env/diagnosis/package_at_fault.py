"""Says which package a traceback shows to be at fault, and what may cure the fault."""

from collections.abc import Sequence
from typing import NamedTuple

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import release_of
from conda_xla_env.diagnosis import candidates
from conda_xla_env.diagnosis.candidates import Candidate
from conda_xla_env.diagnosis.copies import hidden_copy, way_out_of
from conda_xla_env.diagnosis.failed_use import FailedUse, Name
from conda_xla_env.diagnosis.other_pythons import LATER, python_wanted
from conda_xla_env.diagnosis.overwritten_files import overwritten_module
from conda_xla_env.diagnosis.package_changes import untried_remedy
from conda_xla_env.diagnosis.plugin_mismatch import plugin_mismatch
from conda_xla_env.diagnosis.results import FAIL, Evidence, finding
from conda_xla_env.diagnosis.suspects import how_to_try, other_releases
from conda_xla_env.diagnosis.tracebacks import UNKNOWN_FRAME
from conda_xla_env.diagnosis.unmet_needs import for_unmet
from conda_xla_env.effective.context import Context
from conda_xla_env.effective.cuda_builds import cuda_requirements
from conda_xla_env.environment.installers import reinstall_command
from conda_xla_env.environment.packages import Package, normalized
from conda_xla_env.environment.provenance import missing_file
from conda_xla_env.environment.stack import JAX_ITSELF
from conda_xla_env.flags import api_history
from conda_xla_env.flags.api_history import Release
from conda_xla_env.flags.data_files import read_data


class Blame(NamedTuple):
    found: Finding
    applies: bool | None = True  # whether this environment has the fault
    history: str = ""  # when the name came or went, as a sentence
    issue: str = ""  # the id of its issue, if that outweighs the issue that the message names

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.text, self.applies, self.found.remedy, self.found.changes)

    @property
    def text(self) -> str:
        return f"{self.found.problem}. {self.history}".strip()


class _Change(NamedTuple):
    """The release of a package that made the difference for a name."""

    release: Release
    is_removal: bool

    def sentence(self, use: FailedUse) -> str:
        assert use.name
        what = "removed" if self.is_removal else "added"
        when = f" on {self.release.date}" if self.release.date else ""
        return (
            f"{use.asker.place} uses {use.name.title}, which {use.used} {self.release.version} "
            f"{what}{when}."
        )


def blame(use: FailedUse, context: Context, *, is_local: bool) -> Blame | None:
    """`is_local` says that the error was raised in this environment. None if no package is at
    fault, as for a misspelt name in the user's own code."""
    asker, used = use.asker.package, use.used_package
    if is_local and use.name and use.name.instead and not used:
        return None  # a package that is not installed cannot have refused the call
    if broken := _broken_install(use, context):
        return Blame(broken)
    if asker in context.plugins and (mismatch := plugin_mismatch(context)):
        releases = f"It is of release {mismatch.got}, and jaxlib is of {mismatch.expected}."
        return Blame(mismatch, True, releases, "plugin-api")
    if unmet := _unmet_need(use, context):
        return Blame(unmet)
    if asker and not used and (wanted := python_wanted(use)):
        return _of_another_python(use, asker, wanted, context)
    if use.is_module_missing and not (use.name and use.name.spans):
        return _missing_module(use, context)
    change = _change_of(use.name, used) if use.name else None
    was_always_there = use.name and not use.name.spans and api_history.releases(use.used)
    if use.is_of_a_submodule and not change and (is_local or was_always_there):
        return _submodule_not_imported(use)
    if used and change and change.is_removal and use.is_of_a_pickle:
        return _of_a_pickle(use, used, change)
    is_elsewhere = (use.asker.library and not asker) or (use.used and not used)
    if use.name and use.name.spans and not change and not is_local:
        return _elsewhere(use, _change_of(use.name, None), has_the_name=bool(used))
    if is_elsewhere:
        return _elsewhere(use, change, has_the_name=False)
    if used and change:
        return _with_a_direction(use, used, change, context)
    if asker is None:
        return _unknown_name(use, context)
    if overwritten := overwritten_module(use, context):
        return Blame(overwritten)
    if used is None:
        return Blame(_own_error(use, asker, context))
    if used == asker:
        problem = f"{use.asker.owner} lacks a part of itself, so its files may be of two releases"
        remedy = f"Run `{reinstall_command(context.facts, asker)}` (not tried)."
        return Blame(finding(FAIL, problem, remedy=remedy))
    choices = candidates.in_both_directions(asker, used, context)
    history = f"{use.asker.place} uses {use.name.title}." if use.name else ""
    return Blame(_with_remedy(_mismatch(use, used), choices, use, context), True, history)


def wants_a_cuda_build(use: FailedUse, context: Context) -> bool:
    has_only_a_cpu = context.cuda_major is None and not context.other_accelerator
    is_asked_for = use.needs_a_gpu and use.asker.library in context.stack.dependents
    return bool(is_asked_for and has_only_a_cpu and cuda_requirements(context))


def _submodule_not_imported(use: FailedUse) -> Blame:
    assert use.name
    module = use.name.title
    problem = f"{use.asker.owner} uses the module {module}, and nothing has imported that module"
    remedy = f"Add `import {module}` at the start of your program."
    return Blame(finding(FAIL, problem, remedy=remedy), issue="submodule-not-imported")


def _of_another_python(use: FailedUse, asker: Package, wanted: str, context: Context) -> Blame:
    problem = f"{use.asker.owner} was written for {wanted} Python than the one that ran it"
    move = candidates.downgrade if wanted == LATER else candidates.upgrade
    found = _with_remedy(problem, [move(asker, context)], use, context)
    remedy = f"{found.remedy} The other way is a new environment with {wanted} Python.".strip()
    what = f"uses {use.name.title}" if use.name else "has code that this Python refuses"
    history = f"{use.asker.place} {what}."
    return Blame(found._replace(remedy=remedy), True, history, "package-mismatch")


def _own_error(use: FailedUse, asker: Package, context: Context) -> Finding:
    problem = f"{use.asker.owner} raises an error in {use.asker.place}"
    if not wants_a_cuda_build(use, context):
        found = _with_remedy(problem, [candidates.upgrade(asker, context)], use, context)
        if use.error.startswith(("ValueError", "KeyError")):
            advice = "Read the message first, because it may be about a setting of yours."
            return found._replace(remedy=f"{advice} {found.remedy}")
        return found
    problem += " that mentions a GPU, and this JAX has no CUDA plugin"
    return _with_remedy(problem, [candidates.cuda_build(context)], use, context)


def _unknown_name(use: FailedUse, context: Context) -> Blame | None:
    """The user's own code asks a library that builds on JAX for a name. No catalog can tell a
    misspelt name from one that another release has."""
    if not (use.name and use.used_package and use.used in context.stack.dependents):
        return None
    who = "the code" if use.asker is UNKNOWN_FRAME else f"your own code at {use.asker.place}"
    problem = (
        f"{who} uses {use.name.title}, which {use.used} {use.used_package.version} does not have"
    )
    remedy = f"Unless the name is misspelt, the code was written for another release of {use.used}."
    remedy += f" An older or a newer {use.used} may have it.{how_to_try(context.facts)}"
    # A library usually removes names only with a new series, such as 0.6.
    series = use.used_package._replace(version=".".join(use.used_package.version.split(".")[:2]))
    earlier = [candidates.downgrade(series, context)] if series.version != "0.0" else []
    before_the_series = candidates.to_try(earlier, context)
    changes = (*other_releases(use.used_package, context), *before_the_series)
    return Blame(finding(FAIL, problem, remedy=remedy)._replace(changes=changes), None)


def _mismatch(use: FailedUse, used: Package) -> str:
    return f"{use.asker.owner} was written for another {used.name} than {used.version}"


def _change_of(name: Name, used: Package | None) -> _Change | None:
    """Why the installed release lacks the name. With no release, it is the name's last change."""
    if not name.spans:
        return None
    if used is None:
        last = name.spans[-1]
        return _Change(last.removal or last.first, bool(last.removal))
    if any(span.has(used.version) for span in name.spans):
        return None
    earlier = [s for s in name.spans if release_of(s.first.version) <= release_of(used.version)]
    if earlier and earlier[-1].removal and earlier[-1] == name.spans[-1]:
        return _Change(earlier[-1].removal, True)
    return _Change(name.spans[len(earlier)].first, False)


def _of_a_pickle(use: FailedUse, used: Package, change: _Change) -> Blame:
    remedy = (
        f"The pickled file holds the name. Load the file in an environment with {used.name}"
        f"<{change.release.version}, and save its arrays with numpy.savez."
    )
    problem = f"a file was pickled under another {used.name} than {used.version}"
    return Blame(finding(FAIL, problem, remedy=remedy), True, change.sentence(use))


def _with_a_direction(use: FailedUse, used: Package, change: _Change, context: Context) -> Blame:
    choose = candidates.after_removal if change.is_removal else candidates.before_addition
    choices = choose(use.asker.package, used, change.release, context)
    if use.asker is UNKNOWN_FRAME:  # one line is too little evidence to move other packages too
        choices = [choice._replace(is_last_resort=False) for choice in choices]
    found = _with_remedy(_mismatch(use, used), choices, use, context)
    if use.asker.package is None:
        or_else = f", or else change {used.name}" if candidates.offered(choices) else ""
        how = (use.name and use.name.instead) or "Change the code that uses the name"
        found = found._replace(remedy=f"{how}{or_else}. {found.remedy}")
    return Blame(found, True, change.sentence(use))


def _with_remedy(
    problem: str, choices: Sequence[Candidate], use: FailedUse, context: Context
) -> Finding:
    """A new install would not replace a package that comes from outside the environment."""
    involved = filter(None, (use.asker.package, use.used_package))
    if way_out := next(filter(None, (way_out_of(package, context) for package in involved)), ""):
        return finding(FAIL, problem, remedy=way_out)
    commands = candidates.offered(choices)
    parts = [untried_remedy(context.facts, commands)] if commands else []
    parts += candidates.remarks(choices)
    changes = candidates.to_try(choices, context)
    return finding(FAIL, problem, remedy=" ".join(filter(None, parts)))._replace(changes=changes)


def _elsewhere(use: FailedUse, change: _Change | None, *, has_the_name: bool) -> Blame | None:
    """The log is of an environment with other packages, so no command can be given."""
    library = use.asker.library
    if not use.used or not (change or library):
        return None
    if use.used_package and has_the_name:
        here = f"{use.used} {use.used_package.version} here has the name"
    else:
        here = f"{library if use.used_package else use.used} is not installed here"
    problem = f"{library or use.asker.owner} was written for another {use.used} than the job had"
    remedy = f"try a newer {library} or an older {use.used}"
    if change:
        sign, direction = ("<", "a newer") if change.is_removal else (">=", "an older")
        other = f"use {direction} {library}" if library else "change the code"
        remedy = f"install {use.used}{sign}{change.release.version}, or {other}"
    found = finding(FAIL, f"{problem}; {here}", remedy=f"Where the job ran, {remedy}.")
    return Blame(found, False if has_the_name else None, change.sentence(use) if change else "")


def _unmet_need(use: FailedUse, context: Context) -> Finding | None:
    """What the asker's own metadata requires, or else what another package requires of it."""
    unmet, asker = context.stack.unmet(), use.asker.library
    its_own = [one for one in unmet if one.asker.name == asker]
    its_own = [one for one in its_own if not use.used_package or one.need.name == use.used]
    of_others = [one for one in unmet if one.need.name == asker]
    if asker in ("jax", "jaxlib") and use.used not in ("", "jax", "jaxlib"):
        # An older release of a library would meet that library's need, and leave JAX's fault.
        of_others = [one for one in of_others if JAX_ITSELF.fullmatch(one.asker.name)]
    one = next(iter(its_own or of_others), None)
    if one is None:
        return None
    there = f"has {one.found.version}" if one.found else "lacks it"
    cure = for_unmet(one, context)
    problem = f"{one.asker.name} {one.asker.version} needs {one.need}, and the environment {there}"
    return finding(FAIL, problem, remedy=cure.remedy)._replace(changes=cure.changes)


def _missing_module(use: FailedUse, context: Context) -> Blame | None:
    """A module's name need not be the name of its package, and a stranger may own that name. So
    there is a command only for a package that is known, or that a package in the frames names."""
    assert use.name
    if package := use.used_package:
        problem = f"{package.name} {package.version} is installed here"
        return Blame(
            finding(FAIL, problem, remedy="Start the job with this environment's Python."), False
        )
    packages = [frame.package for frame in use.frames if frame.package]
    needs = (need for package in packages for need in context.stack.needs(package))
    named = {need.name for need in needs if not need.has_an_address}
    name = normalized(use.name.module.partition(".")[0])
    is_known = name in named or api_history.releases(name) or api_history.newest_known(name)
    if requirement := read_data("modules.yaml").get(normalized(use.name.module)):
        name, is_known = requirement, True
    if not (is_known or use.asker.library):
        return None
    problem = f"{use.asker.owner} needs the module {use.name.module}, which is not installed"
    if not is_known:
        remedy = "Install the package that has that module."
        return Blame(finding(FAIL, problem, remedy=remedy), bool(use.asker.package) or None)
    return Blame(_with_remedy(problem, [candidates.keeping_jax(name, context)], use, context))


def _broken_install(use: FailedUse, context: Context) -> Finding | None:
    """A package that is hidden or has lost files explains any error, so versions do not matter."""
    involved = [package for package in (use.used_package, use.asker.package) if package]
    for name in (*(package.name for package in involved), *context.stack.core):
        hidden = hidden_copy(name, context) if name in context.stack.installed else None
        if hidden and (hidden.is_error or name == use.used):
            return hidden._replace(problem=f"{hidden.problem}: {hidden.got}")
    for package in involved:
        # A conda package's RECORD may list files that it does not ship.
        if not context.stack.is_condas(package) and (path := missing_file(package)):
            problem = f"{package.name} {package.version} has lost files, such as {path}"
            remedy = f"Run `{reinstall_command(context.facts, package)}` (not tried)."
            return finding(FAIL, problem, remedy=remedy)
    return None
