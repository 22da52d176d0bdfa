"""Which packages may be behind a failure whose cause is not known.

The user's own call may be wrong too, so nothing here is blamed or gets a command. Only a run of the
program in a changed copy can tell, and `doctor --fix` makes that run.
"""

import re
from collections.abc import Sequence
from datetime import date
from itertools import takewhile
from typing import NamedTuple

from conda_xla_env.diagnosis import candidates
from conda_xla_env.diagnosis.message_search import Sighting
from conda_xla_env.diagnosis.package_changes import Change
from conda_xla_env.diagnosis.package_source import places_of
from conda_xla_env.diagnosis.shared_names import is_defined_by_the_user
from conda_xla_env.diagnosis.tracebacks import (
    BEFORE_TRANSFORMATION,
    Frame,
    exception_in,
    frames_before,
    hides_frames_of_jax,
    whole_exception,
)
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.provenance import owner_of
from conda_xla_env.environment.stack import Stack
from conda_xla_env.flags import api_history
from conda_xla_env.policy.printed_commands import command_for

HASTY_DAYS = 5  # JAX releases about once a month, so a release that comes this soon mends a fault
_ON_PURPOSE = re.compile(r"\braise\b")
_OF_PLAIN_VALUES = re.compile(
    r"'(NoneType|bool|int|float|str|bytes|list|tuple|dict|set|function)' object"
    r"|(Key|Index|ZeroDivision|FileNotFound)Error"
)
_OF_NONE = re.compile("'NoneType' object")
_OF_SHAPES = re.compile(r"shape|dimension|broadcast|\b(rank|axis|axes|sizes?)\b", re.IGNORECASE)
_INTERNAL = r"Error: INTERNAL: (?!.*[Cc]allback)"  # a callback's error is the user's own
# JAX does not refuse a wrong input in these ways.
_ACCIDENT_IN_JAX = re.compile(
    rf"^(Assertion|System)Error|{_INTERNAL}"
    r"|: _\w+\(\) (got|missing|takes) |: safe_(map|zip)\("
)
_OBJECT = re.compile(
    r"'(?P<kind>[A-Z]\w+)' object|: (?P<called>\w+)(\.\w+)?\(\) (got an|got multiple|missing|takes)"
)
# This is how Python names a compiled class or a type, and how a compiled method lists its forms.
_OBJECT_WITH_ITS_MODULE = re.compile(r"'(\w+)\.[\w.]+'(?: object|>)|\(self(?:: |, )(\w+)\.")
_OF_A_CALL = re.compile(r"^TypeError: \S+\(\) (got an|got multiple|missing|takes)")
# These errors are about the result of a call, and do not name what was called.
_OF_A_RESULT = re.compile(r"values to unpack|cannot unpack non-iterable|Error: __a?(enter|exit)__")
_CALLED = re.compile(r"\w\.(\w+)\(|\b([A-Z]\w+)\(")
_IF_RIGHT = "If your call is right,"
_CALL_OF_JAX = re.compile(r"\b(jax|jnp|lax)\.")


class Suspicion(NamedTuple):
    text: str  # a sentence that ends with what may cure the failure
    changes: tuple[Change, ...]

    def in_words(self, context: Context) -> str:
        return self.text + how_to_try(context.facts)


def how_to_try(facts: Facts) -> str:
    """`--fix` takes this sentence out of its report again."""
    fix = command_for(facts, "doctor", "--fix")
    return f" `{fix} -- CMD` tries that in copies of the environment."


def suspicion_between_packages(seen: Sighting, context: Context) -> Suspicion | None:
    """For a known error whose usual remedy is to change the code. If that code is in a library
    that builds on JAX, the user cannot change it, and it may suit other releases."""
    frames = frames_before(seen.before, context.stack.installed)
    outside_jax = [frame for frame in frames if frame.library not in ("jax", "jaxlib")]
    called = [*takewhile(lambda frame: frame.library, reversed(outside_jax))]
    library = next((f.package for f in called if f.library in context.stack.dependents), None)
    if not (library and (jax := context.stack.installed.get("jax"))):
        return None
    others = [f.package for f in called if f.package and f.package != library][:1]
    text = (
        f"That code is not yours. {_IF_RIGHT} {library.name} may have been written for another "
        f"release of {' or '.join([*(package.name for package in others), 'jax'])}, and a change "
        "of packages may cure it."
    )
    older = (candidates.downgrade(package, context) for package in others)
    older_jax = candidates.going_back(jax, jax.version, context)
    return Suspicion(
        text, candidates.to_try([candidates.upgrade(library, context), *older, older_jax], context)
    )


def suspicion_of(frames: Sequence[Frame], seen: Sighting, context: Context) -> Suspicion | None:
    stack, error = context.stack, exception_in(seen.line)
    if "jax" not in stack.installed or _OF_SHAPES.search(error):
        return None
    if not frames:
        text = "XLA has failed within itself, so another release of jax may cure it."
        is_internal = re.search(_INTERNAL, error)
        return Suspicion(text, other_releases_of_jax(context)) if is_internal else None
    last, jax = frames[-1], stack.installed["jax"]
    is_in_jax = last.library in ("jax", "jaxlib")
    if is_own_assertion(error, frames):
        text = (
            "If the assertion is about JAX's results, and once held, an earlier jax may meet it. "
            "So may another release of a library that computed them."
        )
        return Suspicion(text, (candidates.going_back(jax, jax.version, context).requirements,))
    if _ON_PURPOSE.search(last.code) and not is_in_jax:
        is_of_a_release = last.library in stack.dependents and "FileNotFoundError" not in error
        raiser = last.package if is_of_a_release else None
        return _once_accepted_by(raiser, context) if raiser else None
    is_hidden = hides_frames_of_jax(seen.before + seen.after) or BEFORE_TRANSFORMATION in seen.line
    may_be_in_jax = is_in_jax or (is_hidden and (last.library or _CALL_OF_JAX.search(last.code)))
    # Some libraries, such as Keras, use JAX and do not require it.
    callers = [f.package for f in frames if f.package and f.library not in stack.core]
    library = next((p for p in callers[::-1] if may_be_in_jax or p.name in stack.dependents), None)
    of_the_library = other_releases(library, context) if library else ()
    upgrades = of_the_library[:1]

    message = whole_exception(seen.line, seen.after) if error.endswith(":") else error
    if (owner := _owner_of_the_object(message, frames, stack)) and owner != library:
        text = f"The error may be about a part of {owner.name} {owner.version}. {_IF_RIGHT} "
        changes = (*upgrades, *other_releases(owner, context))
        return Suspicion(f"{text}another release of {owner.name} may cure it.", changes)
    haste = _hasty_successor(jax.version) if may_be_in_jax else ""
    has_met_none = is_in_jax and _OF_NONE.search(error) and not _ON_PURPOSE.search(last.code)
    if haste or has_met_none or (may_be_in_jax and _ACCIDENT_IN_JAX.search(error)):
        text = f"{haste}{_IF_RIGHT} another release of jax may cure it."
        return Suspicion(text, (*upgrades, *other_releases_of_jax(context)))
    is_given_a_wrong_value = last.package == library and _OF_PLAIN_VALUES.search(error)
    if not (library and last.library) or is_given_a_wrong_value:
        return _once_accepted_by(jax, context) if may_be_in_jax and not library else None
    # If a call does not fit a function, the library that has made the call may be at fault.
    outer = [p for p in callers[::-1] if p != library][:1] if _OF_A_CALL.search(error) else []
    names = f"{library.name} or {outer[0].name}," if outer else library.name
    text = f"{_IF_RIGHT} another release of {names} or an older jax may cure it."
    older_jax = candidates.going_back(jax, jax.version, context).requirements
    of_the_outer = (change for package in outer for change in other_releases(package, context))
    return Suspicion(text, (*of_the_library, *of_the_outer, older_jax))


def is_own_assertion(error: str, frames: Sequence[Frame]) -> bool:
    """Whether an assertion has failed in the user's own code, or in numpy.testing."""
    return (
        error.startswith("AssertionError") and bool(frames) and frames[-1].library in ("", "numpy")
    )


def _once_accepted_by(package: Package, context: Context) -> Suspicion:
    """A package that refuses a call on purpose is usually right, but its rules may be new."""
    jax = context.stack.installed["jax"]
    back = candidates.downgrade(package, context)
    if package == jax or not back.requirements:
        back = candidates.going_back(jax, jax.version, context)
    text = (
        f"Read the message first, because the call is probably wrong. If the same call once "
        f"worked, earlier releases of {package.name} may accept it."
    )
    return Suspicion(text, (back.requirements,))


def _owner_of_the_object(error: str, frames: Sequence[Frame], stack: Stack) -> Package | None:
    """The only package that defines the class or the function that the error is about. Names such
    as MLP and TrainState are common in users' own code too."""
    if found := _OBJECT_WITH_ITS_MODULE.search(error):
        owner = owner_of(found[1] or found[2], stack.installed)
        return owner if owner and owner.name not in stack.core else None
    if found := _OBJECT.search(error):
        name = found["kind"] or found["called"]
    elif _OF_A_RESULT.search(error) and (found := _CALLED.search(_failing_line(frames[-1]))):
        name = found[1] or found[2]
    else:
        return None
    if is_defined_by_the_user(name, frames):
        return None
    places = [*places_of(rf"(?m)^(class|def) {name}\b", [name], stack)]
    return places[0].package if len(places) == 1 else None


def _failing_line(frame: Frame) -> str:
    """IPython shows several lines, and puts an arrow before the one that failed."""
    marked = re.search(r"^-+> .*", frame.code, re.MULTILINE)
    return marked[0] if marked else frame.code.strip().partition("\n")[0]


def other_releases(package: Package, context: Context) -> tuple[Change, ...]:
    """A newer release, and then an older one."""
    moves = candidates.upgrade(package, context), candidates.downgrade(package, context)
    return candidates.to_try(moves, context)


def other_releases_of_jax(context: Context) -> tuple[Change, ...]:
    """The next release, the one before, and the newest one. The smallest step comes first."""
    if not (jax := context.stack.installed.get("jax")):
        return ()
    steps: list[Change] = [(f"jax>{jax.version}",)]
    back = candidates.going_back(jax, jax.version, context)
    steps[:0] = [back.requirements] if not back.doubt or back.is_last_resort else []
    if following := api_history.next_installable("jax", jax.version, context.stack.python):
        steps.insert(0, (f"jax=={following}",))
    return tuple(steps)


def _hasty_successor(version: str) -> str:
    own = next((one for one in api_history.releases("jax") if one.version == version), None)
    if not (own and (later := api_history.releases_after("jax", version))):
        return ""
    days = (date.fromisoformat(later[0].date) - date.fromisoformat(own.date)).days
    if not 0 <= days <= HASTY_DAYS:
        return ""
    return (
        f"jax {later[0].version} came within {HASTY_DAYS} days of your jax {version}, and such a "
        "release usually mends a fault. "
    )
