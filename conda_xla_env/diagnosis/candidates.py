"""The changes of packages that may cure a mismatch, and which of them the evidence supports.

A mismatch has two ways out: move the package that asked, or move the package that was asked.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from conda_xla_env.common.releases import in_range, release_of
from conda_xla_env.diagnosis.shared_limits import with_limits
from conda_xla_env.effective.context import Context
from conda_xla_env.effective.cuda_builds import NEEDING_A_CARD, cuda_requirements
from conda_xla_env.environment.package_requests import read_requirement
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.requirements import Need
from conda_xla_env.environment.stack import JAX_ITSELF
from conda_xla_env.flags import api_history
from conda_xla_env.flags.api_history import Release
from conda_xla_env.flags.issues import ISSUES, known_issues

# JAX warns for about this long before it removes a name, so a library may have followed earlier.
NOTICE = timedelta(days=90)
_NUMPY_2 = ("numpy", "2.0")
# These releases of jax do not import beside that release of the other package, or a later one.
_LIMITS_OF_OLD_JAX = {"<0.4.26": _NUMPY_2, "<0.4.24": ("scipy", "1.13")}


class Candidate(NamedTuple):
    requirements: tuple[str, ...]
    doubt: str = ""  # why a remedy in words does not offer it. `--fix` still tries it.
    is_last_resort: bool = False  # it is offered in spite of the doubt, if no other candidate is
    caveat: str = ""  # is said in place of the doubt, if the change is offered


def after_removal(
    asker: Package | None, used: Package, removal: Release, context: Context
) -> list[Candidate]:
    """`asker` is None for the user's own code."""
    back = going_back(used, removal.version, context)
    if used.name in context.stack.dependents:
        doubt = f"A release of {used.name} before {removal.version} may not work with this jax."
        back = Candidate(back.requirements, doubt)
    if asker is None:
        return [back]
    if JAX_ITSELF.fullmatch(asker.name):  # a newer JAX may break the libraries that build on it
        doubt = "A newer jax is not offered, because it may break the packages that build on it."
        doubt = doubt if offered([back]) else ""
        return [back, Candidate((f"jax>{context.facts.version('jax')}",), doubt)]
    newer, *newest = _upgrades(asker, used, context, removal)
    if not any(other == asker for other, _ in context.stack.excluding(_before(used, removal))):
        # The upgrade of a library that the catalog lacks may not exist, or may not import.
        is_unknown = not api_history.newest_known(asker.name)
        return [back, newer, *newest] if is_unknown and not back.doubt else [newer, back, *newest]
    # The package requires a release that lacks the name, so the use may be a new fault of its own.
    older = downgrade(asker, context)
    doubt = f"An older {asker.name} may not have the fault."
    return [newer, older._replace(doubt=doubt), back, *newest]


def _before(used: Package, removal: Release) -> dict[str, str]:
    return {_moving_name(used): _just_before(removal.version)}


def before_addition(
    asker: Package | None, used: Package, first: Release, context: Context
) -> list[Candidate]:
    """The first release with the name is the smallest step, and so it breaks the least."""
    wanted, version = f">={first.version}", first.version
    if used.name == "jax":
        version = api_history.first_installable("jax", version, context.stack.python)
        wanted = f"=={version}"
    forward = _moved({used.name: (wanted, version)}, context)
    installable = api_history.release_named(used.name, version)
    if api_history.needs_a_later_python(used.name, version, python := context.stack.python):
        forward = Candidate((), f"{used.name} {version} needs a later Python than {python}.")
    if asker is None or JAX_ITSELF.fullmatch(asker.name):
        return [forward]
    is_dated = first.date and installable.date and forward.requirements
    if is_dated and _day(installable) - _day(first) > NOTICE:
        doubt = (
            f"The first {used.name} with the name that can still be installed is {version}. It is "
            "so much later that it may break the packages that build on it."
        )
        forward = Candidate(forward.requirements, doubt)
    # The release just before the installed one usually uses the name too.
    back = downgrade(asker, context)
    doubt = f"To keep {used.name}, take a release of {asker.name} from before {first.date}."
    return [forward, back._replace(doubt=doubt, is_last_resort=True)]


def in_both_directions(asker: Package, used: Package, context: Context) -> list[Candidate]:
    """A package's metadata usually excludes the releases that are too old, but it cannot know of
    later releases. So `used` is more likely to be too new than too old, unless the dates of the
    two releases say otherwise."""
    numbers = release_of(used.version)
    limit = used.version if numbers[:1] == (0,) else ".".join(map(str, numbers[:2]))
    back = going_back(used, limit, context)
    forward = _moved({_moving_name(used): (f">{used.version}", f"{used.version}.999")}, context)
    if JAX_ITSELF.fullmatch(asker.name):
        return [back, forward, Candidate((f"jax>{context.facts.version('jax')}",))]
    if _is_much_older(used, asker):
        doubt = back.doubt or f"{used.name} is more likely to be too old than too new."
        return [upgrade(used, context), upgrade(asker, context), back._replace(doubt=doubt)]
    doubt = forward.doubt or f"{used.name} is more likely to be too new than too old."
    newer, *newest = _upgrades(asker, used, context)
    return [newer, back, *newest, Candidate(forward.requirements, doubt)]


def _is_much_older(library: Package, other: Package) -> bool:
    """Whether the library had a later release long before the other library's release came."""
    later, version = _later_releases(library), release_of(other.version)
    known = api_history.monthly_releases(other.name)
    until_other = [one for one in known if release_of(one.version) <= version]
    return bool(later and until_other) and _day(later[0]) + NOTICE < _day(until_other[-1])


def _upgrades(
    asker: Package, used: Package, context: Context, removal: Release | None = None
) -> list[Candidate]:
    """The upgrade to a release of the installed jax's time, if there are later ones, and then the
    upgrade to the newest release. Libraries often forget to raise their lower limit on jax, so
    the newest release that a resolver allows may use names that this jax does not have yet."""
    newest = upgrade(asker, context, removal)
    is_of_jax = _moving_name(used) == "jax"
    last = _release_for_this_jax(asker, context) if is_of_jax and newest.requirements else None
    if last is None:
        return [newest]
    first, *others = newest.requirements
    doubt = newest.doubt or f"A later {asker.name} than {last} may need a later jax than it says."
    limited = newest._replace(requirements=(f"{first},<={last}", *others))
    return [limited, newest._replace(doubt=doubt)]


def _release_for_this_jax(library: Package, context: Context) -> str | None:
    """None if that is the library's newest release, or if the dates are not known."""
    later = [one.version for one in _later_releases(library)]
    if not (later and _installed_jax(context).date):
        return None
    of_its_time = last_of_its_time(library.name, context)
    fitting = [version for version in later if _fits(library.name, version, context)] or later
    last = of_its_time if of_its_time in later else fitting[0]
    return None if last == later[-1] else last


def last_of_its_time(library: str, context: Context) -> str | None:
    """The library's last release that fits this environment, and that came before the installed jax
    or soon after it."""
    jax = _installed_jax(context)
    known = api_history.monthly_releases(library) if jax.date else []
    early = (one.version for one in known[::-1] if _day(one) <= _day(jax) + NOTICE)
    return next((one for one in early if _fits(library, one, context)), None)


def _fits(library: str, version: str, context: Context) -> bool:
    return not _what_it_refuses(library, version, context)


def _what_it_refuses(library: str, version: str, context: Context) -> str:
    """It is "python" or "jax", or empty if the release accepts both of this environment."""
    # If only the series of the environment's Python is known, any release of that series counts.
    here = {"python": f"{context.stack.python}.99", "jax": _installed_jax(context).version}
    ranges = (Need(name, api_history.required_range(library, version, name)) for name in here)
    refused = next((need.name for need in ranges if not need.allows(here[need.name])), "")
    return refused or ("jax" if _is_a_known_bad_pair(library, version, here["jax"]) else "")


def _is_a_known_bad_pair(library: str, version: str, jax: str) -> bool:
    """A remedy must not lead to releases that the check known-issues warns of."""
    exposures = (one for issue in known_issues(ISSUES) for one in issue.exposed)
    return any(
        in_range(jax, one.when["jax"]) and in_range(version, one.packages[library])
        for one in exposures
        if "jax" in one.when and library in one.packages
    )


def _installed_jax(context: Context) -> Release:
    return api_history.release_named("jax", context.facts.version("jax") or "0")


def upgrade(package: Package, context: Context, removal: Release | None = None) -> Candidate:
    if not may_come_from_an_index(package, context):
        doubt = f"{package.name} came from a repository or a folder, which may have a newer one."
        return Candidate((), doubt)
    newest, doubt = api_history.newest_known(package.name), ""
    if newest:
        is_too_early = removal and removal.date and _day(newest) < _day(removal) - NOTICE
        if is_too_early or _is_the_newest_known(package):
            doubt = (
                f"The newest {package.name} that conda-xla knows is {newest.version}, of "
                f"{newest.date}. A later one, if there is one, may let you keep the other packages."
            )
    doubt = doubt or _why_no_later_release_fits(package, context)
    following = _following(package)
    holding_back = {other for other, _ in context.stack.excluding({package.name: following})}
    movable = {one for one in holding_back if may_come_from_an_index(one, context)}
    if staying := sorted(one.name for one in holding_back - movable):
        doubt = f"A newer {package.name} would break {staying[0]}, "
        doubt += "which did not come from an index."
    elif newest_ones := sorted(one.name for one in movable if _is_the_newest_known(one)):
        doubt = f"A newer {package.name} would break the newest known {newest_ones[0]}."
    others = (f"{other.name}>{other.version}" for other in sorted(movable))
    moved = keeping_jax(f"{package.name}>{package.version}", context)
    change = (*moved.requirements, *others, *_undeclared_needs(package, context))
    requirements = with_limits(package, change, context.stack)
    caveat = (
        f"conda-xla does not know the releases of {package.name}. A later one may not exist, or "
        "may need other packages to move too."
    )
    is_known = newest or api_history.releases(package.name)
    return Candidate(requirements, doubt, caveat="" if is_known else caveat)


def _undeclared_needs(moving: Package, context: Context) -> Iterator[str]:
    """The cures of known issues between later releases of this package and another package."""
    for issue in known_issues(ISSUES):
        for exposure in (one for one in issue.exposed if not (one.when or one.settings)):
            ranges = dict(exposure.packages)
            is_of_later_ones = ranges.pop(moving.name, "").startswith(">")
            if is_of_later_ones and all(
                in_range(context.facts.version(n), r) for n, r in ranges.items()
            ):
                yield from issue.install


def _is_the_newest_known(library: Package) -> bool:
    newest = api_history.newest_known(library.name)
    return bool(newest and release_of(library.version) == release_of(newest.version))


def _why_no_later_release_fits(library: Package, context: Context) -> str:
    later = _later_releases(library)
    refused = {_what_it_refuses(library.name, one.version, context) for one in later}
    if not refused or "" in refused:
        return ""
    words = {"jax": "another jax", "python": f"a later Python than {context.stack.python}"}
    needed = " or ".join(words[name] for name in sorted(refused))
    return f"The later releases of {library.name} that conda-xla knows need {needed}."


def _later_releases(library: Package) -> list[Release]:
    known = api_history.monthly_releases(library.name)
    return [one for one in known if release_of(one.version) > release_of(library.version)]


def _following(package: Package) -> str:
    """The next release that the catalog knows, or else the next number."""
    *series, last = release_of(package.version) or (0,)
    later = _later_releases(package)
    return later[0].version if later else ".".join(map(str, [*series, last + 1]))


def downgrade(package: Package, context: Context) -> Candidate:
    if not may_come_from_an_index(package, context):
        return Candidate((), f"{package.name} came from a repository or a folder.")
    return keeping_jax(f"{package.name}<{package.version}", context)


def may_come_from_an_index(package: Package, context: Context) -> bool:
    """Otherwise a stranger may own the name there, and a command would install that package."""
    is_known = api_history.releases(package.name) or api_history.newest_known(package.name)
    return bool(is_known) or context.stack.is_from_an_index(package)


def cuda_build(context: Context) -> Candidate:
    """It has no requirements if no CUDA build of this jax fits."""
    needs_a_card = in_range(context.facts.version("jaxlib"), NEEDING_A_CARD)
    doubt = (
        "This jax then needs JAX_PLATFORMS=cpu wherever there is no GPU." if needs_a_card else ""
    )
    return Candidate(cuda_requirements(context), doubt, is_last_resort=True)


def offered(candidates: Sequence[Candidate]) -> list[tuple[str, ...]]:
    possible = [one for one in candidates if one.requirements]
    sure = [one for one in possible if not one.doubt]
    return [one.requirements for one in sure or [c for c in possible if c.is_last_resort]]


def remarks(candidates: Sequence[Candidate]) -> list[str]:
    """What a remedy in words says of the first candidates, beside its commands."""
    commands = offered(candidates)
    return [
        (one.caveat or one.doubt) if one.requirements in commands else one.doubt
        for one in candidates[:2]
    ]


def to_try(candidates: Sequence[Candidate], context: Context) -> tuple[tuple[str, ...], ...]:
    """`--fix` tries first the changes that keep jax."""
    kept = f"jax=={context.facts.version('jax')}"
    changes = (one.requirements for one in candidates if one.requirements)
    return tuple(sorted(changes, key=lambda change: kept not in change))


def _day(release: Release) -> date:
    return date.fromisoformat(release.date)


def keeping_jax(requirement: str, context: Context) -> Candidate:
    """A resolver may upgrade NumPy along the way. An old jax does not declare its limits, and
    neither does a package that was compiled for NumPy 1. A NumPy or a SciPy that is missing would
    come in its newest release, so it gets the old jax's limit too."""
    version, need = context.facts.version, read_requirement(requirement)
    if not version("jax") or need.name == "jax":
        return Candidate((requirement,))
    of_jax = limits_of_old_jax(version("jax"))
    limits = {name: limit for name, limit in of_jax if not version(name)}
    if need.name == "jaxlib":
        return Candidate((requirement, *(f"{name}<{limit}" for name, limit in limits.items())))
    limits |= {n: limit for n, limit in (_NUMPY_2, *of_jax) if in_range(version(n), f"<{limit}")}
    of_numpy = context.stack.range_of(context.stack.installed["jax"], "numpy")
    if of_numpy and not of_numpy.allows(_just_before(_NUMPY_2[1])):
        limits.pop("numpy", None)  # this jax itself needs NumPy 2
    limit = limits.pop(need.name, None)
    if limit and need.allows(_just_before(limit)) and need.allows("999"):
        requirement += f"{',' * bool(need.range)}<{limit}"
    held = (f"{name}<{limit}" for name, limit in limits.items())
    return Candidate((requirement, f"jax=={version('jax')}", *held))


def limits_of_old_jax(jax: str | None) -> list[tuple[str, str]]:
    """Each package that this release of jax needs below some release, with that release."""
    return [limit for releases, limit in _LIMITS_OF_OLD_JAX.items() if in_range(jax, releases)]


def going_back(used: Package, limit: str, context: Context) -> Candidate:
    facts, python = context.facts, context.stack.python
    limits = {(name := _moving_name(used)): limit}
    jax = _just_before(limit) if name == "jax" else facts.version("jax")
    for other, its_limit in limits_of_old_jax(jax):
        if in_range(facts.version(other), f">={its_limit}"):
            limits[other] = min(limits.get(other, its_limit), its_limit, key=release_of)
    candidate = _moved({n: (f"<{v}", _just_before(v)) for n, v in limits.items()}, context)
    oldest = api_history.oldest_wheel(name, python)
    if oldest and release_of(limit) <= release_of(oldest):
        doubt = f"No {name} before {limit} can be installed on Python {python}."
        return Candidate(candidate.requirements, doubt)
    return candidate


def _moving_name(used: Package) -> str:
    return "jax" if used.name == "jaxlib" else used.name  # jax takes its jaxlib along


def _just_before(limit: str) -> str:
    numbers = [*release_of(limit)]
    while numbers and not numbers[-1]:
        numbers.pop()
    return ".".join(map(str, [*numbers[:-1], numbers[-1] - 1, 999])) if numbers else "0"


def _moved(moves: Mapping[str, tuple[str, str]], context: Context) -> Candidate:
    """`moves` gives each package a clause, and the nearest version that the clause allows.

    pip installs what it is told to, even if that breaks another package. So a package that
    excludes a move must move too.
    """
    first, *more = (_with_lower_limits(name, move[0], context) for name, move in moves.items())
    requirements = (*keeping_jax(first, context).requirements, *more)
    excluding = [*context.stack.excluding({name: nearest for name, (_, nearest) in moves.items()})]
    if not excluding:
        return Candidate(requirements)
    other, need = excluding[0]
    harm = f"would break {other.name} {other.version}, which needs {need}"
    if need.name != next(iter(moves)):
        harm = f"needs {need.name}{moves[need.name][0]}, which would break {other.name}"
    doubt = f"{first} is not offered, because it {harm}."
    others = {other.name: other.version for other, _ in excluding}
    can_move = all(may_come_from_an_index(other, context) for other, _ in excluding)
    if any(map(JAX_ITSELF.fullmatch, others)) or not can_move:
        return Candidate(requirements, doubt)
    sign = "<" if "<" in first else ">"
    with_them = (*requirements, *(name + sign + version for name, version in others.items()))
    caveat = f"The command moves {other.name} too, because {first} alone {harm}."
    return Candidate(with_them, doubt, sign == "<", caveat)


def _with_lower_limits(name: str, clause: str, context: Context) -> str:
    """conda does not read what pip's packages require, and it need not take the newest release."""
    stack = context.stack
    if not (clause.startswith("<") and stack.is_condas(stack.installed[name])):
        return name + clause
    wheels = (one for one in stack.installed.values() if not stack.is_condas(one))
    needs = (need for one in wheels if (need := stack.range_of(one, name)) and not need.extra)
    limits = [limit for need in needs for limit in need.lower_limits]
    below = [limit for limit in limits if release_of(limit) < release_of(clause[1:])]
    return f"{name}>={max(below, key=release_of)},{clause}" if below else name + clause
