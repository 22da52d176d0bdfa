"""Reads from a traceback which code asked for what, and of which package."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from conda_xla_env.diagnosis.package_source import places_of, source_of
from conda_xla_env.diagnosis.refused_uses import RefusedUse, listed_use, stated_use
from conda_xla_env.diagnosis.shared_names import is_defined_by_the_user, package_called
from conda_xla_env.diagnosis.tracebacks import UNKNOWN_FRAME, Frame, frames_before
from conda_xla_env.environment.packages import Package, normalized
from conda_xla_env.environment.provenance import owner_of
from conda_xla_env.environment.stack import Stack
from conda_xla_env.flags import api_history
from conda_xla_env.flags.api_history import THE_MODULE_ITSELF, Span

# These are Python's own ways to say that a name is missing, and JAX's way for an option.
_OF_A_MODULE = re.compile(
    r"module '(?P<owner>[\w.]+)' has no attribute '(?P<member>\w+)"
    r"|cannot import name '(?P<member2>\w+)' from '(?P<owner2>[\w.]+)'"
    r"|Can't get attribute '(?P<member3>\w+)' on <module '(?P<owner3>[\w.]+)'"
)
_NO_MODULE = re.compile(r"No module named '([\w.]+)'")
_WITHOUT_A_MODULE = re.compile(
    r"(?:Unrecognized config option: |'Config' object has no attribute ')(?P<option>jax_\w+)"
    r"|(?P<function>[\w.]+\(\)) got (?:an unexpected keyword argument"
    r"|some positional-only arguments passed as keyword arguments:) '(?P<parameter>\w+)"
    r"|'(?:jax[\w.]*\.)?(?P<kind>\w+)'(?: object)? has no attribute '(?P<attribute>\w+)"
)
_DOTTED = re.compile(r"(?<![\w./])(jax|jnp|lax|numpy|np|scipy|ml_dtypes)((?:\.\w+)+)")
_SUBCLASS = re.compile(r"^\w+(?=(Trace|Tracer|Sharding|Primitive)\.$)")
_ALIASES = {"jnp": "jax.numpy", "lax": "jax.lax", "np": "numpy"}
_NUMPY_ABI = re.compile(r"_ARRAY_API|numpy\.dtype size|numpy\.core\.\w+ failed to import")
# The words count only where they stand alone, and not within a path or a name.
_WORD_FOR_A_GPU = re.compile(r"(?<![\w./-])(gpu|cuda)(?![\w/-]|\.\w)", re.IGNORECASE)


class Name(NamedTuple):
    title: str  # in words
    word: str  # as the code spells it
    module: str
    spans: Sequence[Span] = ()  # the releases that have it, if they are known
    instead: str = ""  # how to change the code, for a call that is now refused


class FailedUse(NamedTuple):
    asker: Frame
    name: Name | None  # None if the error names nothing
    used: str  # the name of the package that was asked, or "" if no package was
    used_package: Package | None  # None if that package is not installed here
    is_module_missing: bool
    frames: Sequence[Frame]
    error: str = ""  # only for one that a package raises in its own code while it is imported

    @property
    def needs_a_gpu(self) -> bool:
        return bool(_WORD_FOR_A_GPU.search(self.error))

    @property
    def is_of_a_pickle(self) -> bool:
        """Whether the name came from a file, and not from the code that loads the file."""
        loads = re.search(r"\b(pickle|dill|joblib)\.load", self.asker.code)
        return bool(loads) or any(frame.function == "_reconstruct_array" for frame in self.frames)

    @property
    def is_of_a_submodule(self) -> bool:
        """Whether the name is a module that the installed package has as a file."""
        name, package = self.name, self.used_package
        if not (name and package and name.title == f"{name.module}.{name.word}"):
            return False
        path = f"{os.path.dirname(package.metadata)}/{name.title.replace('.', '/')}"
        return os.path.exists(f"{path}.py") or os.path.exists(f"{path}/__init__.py")


def failed_use(before: str, error: str, stack: Stack, after: str = "") -> FailedUse | None:
    """`before` ends with the frames, and `error` is the exception. None if the frames do not show
    that the versions of packages matter, as for an error that the user's own data may cause."""
    installed = stack.installed
    # A mismatch with NumPy's binary interface prints two tracebacks.
    frames = frames_before(before, installed, 2 if _NUMPY_ABI.search(error) else 1)
    refused = listed_use(before, error + after, installed)
    name = None if refused else _missing_name(error, frames, stack)
    if refused := refused or (None if name else stated_use(error + after, installed)):
        return _refused_call(refused, frames, stack)
    if name is None:
        return _failed_import(frames, error)
    is_of_a_library = normalized(name.module.partition(".")[0]) in stack.dependents
    own_line = frames[-1].code if frames and not frames[-1].library else ""
    if re.search(r"\braise \w+\(", own_line) and name.word not in own_line:
        frames = []  # the user's code only passes the message on
    if not frames and (name.spans or is_of_a_library):  # people often keep only the last line
        frames = [_first_use_of(name, stack) or UNKNOWN_FRAME]
    used = owner_of(name.module.replace(".", "/"), installed) or _owner_of_top(name, installed)
    top = name.module.partition(".")[0]
    library = "" if top in sys.stdlib_module_names else used.name if used else normalized(top)
    # A package itself raises the error for a name that it lacks, unless it is being imported.
    others = [f for f in frames if f.library != library or not library or f.is_importing]
    # A library may only pass on a name or a keyword that the user's code gave it.
    askers = [f for f in others if re.search(rf"\b{name.word}\b", f.code)] or others
    if not askers or not (name.spans or _is_its_own_wish(askers[-1], name)):
        return None
    is_module_missing = bool(_NO_MODULE.search(error)) and not (used and "." in name.module)
    return FailedUse(askers[-1], name, library, used, is_module_missing, frames)


def _refused_call(use: RefusedUse, frames: list[Frame], stack: Stack) -> FailedUse:
    name = Name(use.title, "", use.package, [use.span], use.instead)
    # JAX stands between most callers and the package that refuses their call.
    between = (use.package, *(() if use.package == "numpy" else ("jax", "jaxlib")))
    asker = next((frame for frame in frames[::-1] if frame.library not in between), UNKNOWN_FRAME)
    return FailedUse(asker, name, use.package, stack.installed.get(use.package), False, frames)


def _first_use_of(name: Name, stack: Stack) -> Frame | None:
    """Searches the source of the packages that build on JAX. A package may have the name only in
    a branch for other releases, so this can support a diagnosis and cannot find a fault."""
    module, word = re.escape(name.module), re.escape(name.word)
    last = re.escape(name.module.rpartition(".")[2])  # as in `from jax import lax`
    use = rf"\b{last}\.{word}\b|from {module} import (\([^)]*|.*)\b{word}\b"
    return next(places_of(use, [name.word, name.module.partition(".")[0]], stack), None)


def _owner_of_top(name: Name, installed: Mapping[str, Package]) -> Package | None:
    return installed.get(normalized(name.module.partition(".")[0]))


def _failed_import(frames: list[Frame], error: str) -> FailedUse | None:
    """While a package is imported, nothing of the user's can be at fault. So any error counts."""
    importing = [at for at, frame in enumerate(frames) if frame.is_importing]
    called = frames[importing[-1] :] if importing else []
    if (
        not called
        or not all(frame.library for frame in called)
        or called[0].path.endswith("__main__.py")
    ):
        return None
    used = called[-1]
    askers = [frame for frame in called if frame.library != used.library]
    if not askers:
        return FailedUse(used, None, "", None, False, frames, error)
    return FailedUse(askers[-1], None, used.library, used.package, False, frames)


def _is_its_own_wish(asker: Frame, name: Name) -> bool:
    """A library may look up a name that came from the user's configuration."""
    if not asker.package or asker.is_importing or name.word in asker.code:
        return True
    source = source_of(asker.package, asker.path)
    return not source or name.word in source


def _missing_name(error: str, frames: list[Frame], stack: Stack) -> Name | None:
    if "partially initialized" in error:  # an earlier error is the cause
        return None
    if _NUMPY_ABI.search(error):
        first, *later = api_history.releases("numpy")
        second = next(release for release in later if release.version.startswith("2."))
        return Name("the binary interface of NumPy 1", "import", "numpy", [Span(first, second)])
    if found := _OF_A_MODULE.search(error):
        module = found["owner"] or found["owner2"] or found["owner3"]
        member = found["member"] or found["member2"] or found["member3"]
        missing = Name(f"{module}.{member}", member, module, _spans(module, member))
        return _inner_name(missing, "".join(frame.code for frame in frames[-1:])) or missing
    if found := _NO_MODULE.search(error):
        word = found[1].rpartition(".")[2]
        # The name that the code takes from the module may have gone before the module did.
        taken = re.search(
            rf"from {re.escape(found[1])} import (\w+)", "".join(f.code for f in frames[-1:])
        )
        if taken and (spans := _spans(found[1], taken[1])):
            return Name(f"{found[1]}.{taken[1]}", word, found[1], spans)
        return Name(f"the module {found[1]}", word, found[1], _spans(found[1], THE_MODULE_ITSELF))
    found = _WITHOUT_A_MODULE.search(error)
    if found and (name := _option_parameter_or_attribute(found, frames, stack)):
        return name
    # In any other wording, a name counts if the catalog shows that this release lacks it.
    is_lookup = error.startswith(("AttributeError", "ImportError", "ModuleNotFoundError"))
    code = [frame.code for frame in frames[::-1][:2]] if is_lookup else []
    for name in (name for text in (error, *code) for name in _dotted_names(text)):
        package = _owner_of_top(name, stack.installed)
        is_here = package and any(span.has(package.version) for span in name.spans)
        is_raised_for_it = is_lookup and name.word in error and name.spans[-1].removal
        if is_raised_for_it or (package and not is_here and is_lookup):
            return name
    return None


def _inner_name(missing: Name, code: str) -> Name | None:
    """The name that the code takes from a missing module may have gone before the module did."""
    inner = (name for name in _dotted_names(code) if name.module == missing.title)
    return next((name for name in inner if name.spans[-1].removal), None) if missing.spans else None


def _option_parameter_or_attribute(
    found: re.Match[str], frames: list[Frame], stack: Stack
) -> Name | None:
    if option := found["option"]:
        spans = api_history.spans("jax", "config", option)
        return Name(f"the option {option}", option, "jax", spans)
    if function := found["function"]:
        owner, word = function, found["parameter"]
        title = f"the parameter {word} of {function}"
    else:
        owner, word = f"{found['kind']}.", found["attribute"]
        title = owner + word
    # The catalog knows nothing of inheritance, but JAX names a subclass after its base.
    # A class may also have exchanged its __init__ for a __new__ after the parameter went.
    base = _SUBCLASS.sub("", owner).replace(".__new__(", ".__init__(")
    if function:
        package = package_called(re.sub(r"(\.__(init|new)__)?\(\)$", "", function), frames, stack)
    else:
        # Many programs have a class Config, and that says nothing about a line that uses JAX's.
        is_of_jax = not frames or frames[-1].library or "jax" in frames[-1].code
        package = "jax" if is_of_jax or not is_defined_by_the_user(found["kind"], frames) else ""
    spans = api_history.spans(package, owner, word) or api_history.spans(package, base, word)
    return Name(title, word, package, spans) if spans else None


def _dotted_names(text: str) -> Iterator[Name]:
    for top, rest in _DOTTED.findall(text):
        parts = (_ALIASES.get(top, top) + rest).split(".")
        for at in range(1, len(parts)):
            module = ".".join(parts[:at])
            if spans := _spans(module, parts[at]):
                yield Name(f"{module}.{parts[at]}", parts[at], module, spans)


def _spans(module: str, member: str) -> list[Span]:
    return api_history.spans(normalized(module.partition(".")[0]), module, member)
