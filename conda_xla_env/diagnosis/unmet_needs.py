"""A requirement that the installed packages do not meet, with the command that would meet it."""

import os
import re

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import release_of
from conda_xla_env.diagnosis import copies
from conda_xla_env.diagnosis.candidates import keeping_jax, last_of_its_time, may_come_from_an_index
from conda_xla_env.diagnosis.package_changes import Change, with_changes
from conda_xla_env.diagnosis.results import FAIL, WARN, finding
from conda_xla_env.effective.context import Context
from conda_xla_env.effective.cuda_builds import with_torch_in_step
from conda_xla_env.environment.packages import Package, normalized
from conda_xla_env.environment.provenance import outside_place
from conda_xla_env.environment.requirements import Need, name_in
from conda_xla_env.environment.stack import JAX_ITSELF, Unmet
from conda_xla_env.flags import api_history
from conda_xla_env.policy.printed_commands import command_for

OLD_LIBRARY = "old-library"  # the kind of a finding, and the id of the issue that it shows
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
    changes = [keeping_jax(str(need), context).requirements]
    if is_pair and found:
        changes = _for_the_pair(changes[0], asker, found, context)
    if found is None:
        case = f"{who} needs {need.name}, which is not installed"
    elif need.name in ("jax", "jaxlib") and asker.name not in stack.core:
        case = f"{who} does not go with {titled(found, context)}"
        staying = (name for name in ("jax", found.name) if facts.version(name))
        held = dict.fromkeys(f"{name}=={facts.version(name)}" for name in staying)
        changes.insert(0, (_asker_suiting(found, unmet, context), *held))
        changes[1] = (f"jax{need.range}",)
        changes = changes if may_come_from_an_index(asker, context) else changes[1:]
        if need.allows(jax := facts.version("jax") or "") and need.name == "jaxlib":
            changes = [(f"jaxlib=={jax}",)]  # only jaxlib has stayed behind
        elif len(changes) > 1 and _needs_a_later_python(need, stack.python):
            del changes[1]
    else:
        case = f"{titled(found, context)} does not go with {who}"
    is_severe = is_required and (asker.name in stack.core or need.name in ("jax", "jaxlib"))
    got = f"{found.name} {found.version}" if found else "none"
    mismatch = finding(FAIL if is_severe else WARN, case, str(need), got)
    mismatch = mismatch if asker.name in stack.core else mismatch._replace(code=OF_A_LIBRARY)
    for package in filter(None, (asker, found)):
        if hidden := copies.hidden_copy(normalized(package.name), context):
            return mismatch._replace(remedy=hidden.remedy)
        if copies.has_replaced_condas(package, context):
            # pip may refuse to uninstall it, so only `--fix` can say whether a command works.
            fix = command_for(facts, "doctor", "--fix", "versions")
            remedy = f"{copies.FOR_A_MIXTURE} `{fix}` looks for a shorter way in a copy."
            return mismatch._replace(remedy=remedy, changes=tuple(changes))
    if found is None:
        return _with_all_that_is_missing(mismatch, unmet, context)
    if need.name.startswith("nvidia-"):
        return _with_cuda_moved(mismatch._replace(kind=OLD_LIBRARY), unmet, context)
    return with_changes(mismatch, facts, changes)


def _needs_a_later_python(need: Need, python: str) -> bool:
    return any(api_history.needs_a_later_python("jax", one, python) for one in need.lower_limits)


def _asker_suiting(jax: Package, unmet: Unmet, context: Context) -> str:
    """The releases of the asker that may go with this jax or jaxlib. A resolver ignores the
    requirements of an extra, and conda's records often lack a limit that the wheel has. In both
    cases the dates must choose the release."""
    asker, need, _ = unmet
    limits = [release_of(text) for text in re.findall(r"\d[\d.]*", need.range)]
    if not (limits and (need.extra or context.stack.is_condas(asker))):
        return f"{asker.name}!={asker.version}"
    if release_of(jax.version) >= min(limits):
        return f"{asker.name}>{asker.version}"
    last = last_of_its_time(asker.name, context)
    is_older = last and release_of(last) < release_of(asker.version)
    return f"{asker.name}<={last}" if is_older else f"{asker.name}<{asker.version}"


def _for_the_pair(
    moving_jaxlib: Change, jax: Package, jaxlib: Package, context: Context
) -> list[Change]:
    """Either one can follow the other. Such a pair often comes from a package that has pinned only
    one of the two, and then its requirement decides."""
    python, moving_jax = context.stack.python, (f"jax=={jaxlib.version}",)
    is_jaxlib_newer = release_of(jaxlib.version) > release_of(jax.version)
    installable = api_history.first_installable("jax", jax.version, python)
    if release_of(installable) != release_of(jax.version):  # its jaxlib is no longer published
        return [moving_jax if is_jaxlib_newer else (f"jax=={installable}",)]
    may_jax_stay, may_jaxlib_stay = (_suits_all(p.version, context) for p in (jax, jaxlib))
    can_jax_follow = api_history.first_installable("jax", jaxlib.version, python) == jaxlib.version
    if may_jaxlib_stay and not may_jax_stay and can_jax_follow:
        return [moving_jax]
    is_a_choice = is_jaxlib_newer and (may_jaxlib_stay or not may_jax_stay)
    return [moving_jaxlib, moving_jax] if is_a_choice else [moving_jaxlib]


def _suits_all(release: str, context: Context) -> bool:
    """Whether every other package accepts a jax and a jaxlib of this release."""
    stack = context.stack
    others = (one for name, one in stack.installed.items() if not JAX_ITSELF.fullmatch(name))
    needs = (need for package in others for need in stack.needs(package) if not need.extra)
    return all(need.allows(release) for need in needs if need.name in ("jax", "jaxlib"))


def _with_all_that_is_missing(mismatch: Finding, unmet: Unmet, context: Context) -> Finding:
    """One command adds them all, as is needed after `pip install --no-deps`."""
    asker, need, _ = unmet
    if need.has_an_address:
        remedy = (
            f"{asker.name} takes {need.name} from a repository or a file, and not from an index. "
            f"Install {asker.name} again, with its requirements."
        )
        return mismatch._replace(remedy=remedy)
    missing = (one.need for one in context.stack.unmet() if one.asker == asker and not one.found)
    each = {n: keeping_jax(str(n), context).requirements for n in missing if not n.has_an_address}
    limits = (limit for _, *its_limits in each.values() for limit in its_limits)
    held = [limit for limit in limits if name_in(limit) not in {need.name for need in each}]
    together = tuple(dict.fromkeys([*(wanted for wanted, *_ in each.values()), *held]))
    # One of the others may not be installable, so `--fix` also tries this one alone.
    changes = tuple(dict.fromkeys([together, each[need]]))
    return with_changes(mismatch, context.facts, [together])._replace(changes=changes)


def _with_cuda_moved(mismatch: Finding, unmet: Unmet, context: Context) -> Finding:
    """CUDA's libraries work only as a set."""
    stack, facts = context.stack, context.facts
    needs = [one.need for one in stack.unmet() if one.asker == unmet.asker]
    needs = [need for need in needs if need.name.startswith("nvidia-")] or [unmet.need]
    change = (*map(str, needs), *keeping_jax(str(unmet.need), context).requirements[1:])
    if pinning := [package for need in needs for package in stack.pinning(need.name)]:
        remedy = (
            f"{titled(pinning[0], context)} pins these libraries, and other releases would break "
            f"it. Take a release of {pinning[0].name} with the libraries that JAX needs, or give "
            "each of the two an environment of its own."
        )
        return mismatch._replace(remedy=remedy, changes=(with_torch_in_step(facts, change),))
    # A newer cuSPARSE needs a newer nvJitLink, and does not declare that.
    linker = "nvidia-nvjitlink-cu12"
    if (version := facts.version(linker)) and "nvidia-cusparse-cu12" in (n.name for n in needs):
        change = (*change, f"{linker}>{version}")
    return with_changes(mismatch, facts, [change])
