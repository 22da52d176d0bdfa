"""Explains why a library did not load, from the loader's own error."""

import os
import re
from collections.abc import Sequence

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import release_of
from conda_xla_env.diagnosis.library_table import Cuda, Library, of_kind, titled
from conda_xla_env.diagnosis.package_changes import with_changes
from conda_xla_env.diagnosis.results import FAIL, WARN, finding
from conda_xla_env.diagnosis.suspects import other_releases_of_jax
from conda_xla_env.doctor.cuda.foreign_copies import source_of
from conda_xla_env.doctor.cuda.loading import PRELOADED, Crash, Failure
from conda_xla_env.effective.cuda_builds import cuda_requirements
from conda_xla_env.environment.installers import reinstall_command
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.requirements import Need
from conda_xla_env.flags import api_history

PLUGIN = "plugin"
# The messages of glibc's loader.
_NO_SYMBOL = re.compile(
    r"(?:undefined symbol: |: symbol )(?P<symbol>[^\s,]+)(?:,? version (?P<version>\S+))?"
)
_NO_VERSION = re.compile(r"version `(?P<symbol>.+)' not found \(required by (?P<user>.+)\)")
_NO_FILE = re.compile(r"(?P<soname>[^/]+): cannot open shared object file: No such file")
_OF_THE_DRIVER = re.compile(r"lib(cuda|nvidia-[\w-]+)\.so")


def explain_failures(failures: Sequence[Failure], cuda: Cuda) -> list[Finding]:
    """A library that no package here supplies is no fault by itself. Without a GPU, an environment
    may have only the compiler, or rely on the CUDA of a GPU node."""
    findings, absent = [], {}
    for failure in failures:
        missing = _NO_FILE.match(failure.reply.error)
        if missing and _OF_THE_DRIVER.match(missing["soname"]):
            continue  # the check `driver` reports that
        library = cuda.library_of(missing["soname"]) if missing else None
        is_absent = missing and library and missing["soname"] == library.soname
        if not (library and is_absent) or cuda.package_of(library):
            findings.append(_explain(failure, cuda))
        elif _expects_a_gpu(cuda) or failure.reply.path:  # with a path, another library needs it
            absent[library.name] = library
    return [*findings, _absent([*absent.values()], cuda)] if absent else findings


def _explain(failure: Failure, cuda: Cuda) -> Finding:
    reply = failure.reply
    if found := _NO_SYMBOL.search(reply.error):
        supplier = _supplier(found["symbol"], found["version"], dict(reply.needs))
        return _missing_symbol(failure, found["symbol"], reply.path, supplier, cuda)
    if found := _NO_VERSION.search(reply.error):
        user = os.path.realpath(found["user"])
        return _missing_symbol(failure, found["symbol"], user, reply.path, cuda)
    if found := _NO_FILE.match(reply.error):
        return _not_found(failure, found["soname"], cuda)
    library = cuda.library_of(reply.path) or failure.library
    case = f"{_title(library)} cannot be loaded"
    found_here = finding(FAIL, case, got=reply.error, remedy=_replace(reply.path, library, cuda))
    return of_kind("library-not-found", _name(library), found_here)


def explain_crash(crash: Crash, cuda: Cuda) -> Finding:
    library = cuda.library_of(crash.opened)
    if crash.opened == PRELOADED:
        case = f"Python {crash.what} while it started with the libraries of LD_PRELOAD"
        found = finding(FAIL, case, got=cuda.context.environ[PRELOADED], remedy="Unset LD_PRELOAD.")
        return of_kind("library-crash", "", found)
    path = os.path.realpath(crash.opened) if "/" in crash.opened else ""
    case = f"the process {crash.what} while it loaded {_title(library)}"
    last_words = crash.log.strip().rpartition("\n")[2][:300]
    got = ": ".join(filter(None, [path or crash.opened, last_words]))
    found = finding(FAIL, case, got=got, remedy=_replace(path, library, cuda))
    if library is None:
        remedy = (
            "This build of the plugin may be faulty, so take another build or release of it. "
            f"Or else its file is damaged. {found.remedy}"
        )
        found = found._replace(remedy=remedy, changes=other_releases_of_jax(cuda.context))
    return of_kind("library-crash", _name(library), found)


def _title(library: Library | None) -> str:
    return library.title if library else "JAX's CUDA plugin"


def _name(library: Library | None) -> str:
    return library.name if library else PLUGIN


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".so")[0]


def _replace(path: str, library: Library | None, cuda: Cuda) -> str:
    """The remedy for a file that is damaged, or absent."""
    if path and (remedy := source_of(path, cuda).remedy):
        return remedy
    packages = cuda.context.facts.packages
    if library:
        package = cuda.owner_of(path) if path else cuda.package_of(library)
    else:
        package = packages.get(f"jax-cuda{cuda.major}-pjrt")
        if package is None or cuda.context.stack.is_condas(package):
            package = packages.get("jaxlib")  # conda's jaxlib holds the plugin
    if package:
        return f"Run `{reinstall_command(cuda.context.facts, package)}`."
    return f"Reinstall the system's copy of {_title(library)}."


def _supplier(symbol: str, version: str | None, needs: dict[str, str]) -> str:
    """NVIDIA names a symbol's version after its library. Without a version, the symbol's own name
    tells: cublasLtCreate belongs to libcublasLt, and cublasCreate to libcublas."""
    if version in needs:
        return needs[version]
    stems = {_stem(soname).removeprefix("lib"): path for soname, path in needs.items()}
    fitting = [stem for stem in stems if len(stem) > 2 and symbol.lstrip("_").startswith(stem)]
    if fitting:
        return stems[max(fitting, key=len)]
    # The C++ symbols that cuDNN's parts share do not start with the name of any one part.
    return stems.get("cudnn_graph", "")


def _missing_symbol(failure: Failure, symbol: str, user: str, supplier: str, cuda: Cuda) -> Finding:
    needing, supplying = cuda.library_of(user) or failure.library, cuda.library_of(supplier)
    is_within = needing == supplying  # two parts of one library
    case = f"{_stem(user) if is_within else _title(needing)} needs {symbol}, which "
    if supplier:
        supplied = supplying.title if supplying and not is_within else _stem(supplier)
        case += f"the {supplied} from {source_of(supplier, cuda).title} does not have"
    else:
        case += "none of the libraries that it loads has"
    expected = f"{symbol}, for {cuda.describe(user)}"
    found = finding(FAIL, case, expected, supplier or failure.reply.error)
    found = of_kind("missing-symbol", _name(needing), found)
    for path in filter(None, (supplier, user)):
        # A system's CUDA is on LD_LIBRARY_PATH on purpose, and JAX has no other copy to take.
        library = cuda.library_of(path)
        has_another = library is None or cuda.package_of(library) or cuda.owner_of(path)
        if has_another and (remedy := source_of(path, cuda).remedy):
            return found._replace(remedy=remedy)
    if changed := _with_other_wheels(found, cuda.owner_of(user), cuda.owner_of(supplier), cuda):
        return changed
    if supplier and not supplying:
        return found._replace(
            remedy=f"Install a newer {_stem(supplier)}, or an older {_title(needing)}."
        )
    if supplying and not is_within:
        remedy = f"Take {_title(needing)} and {supplying.title} from the same release of CUDA."
        return found._replace(remedy=remedy)
    return found._replace(remedy=_replace(user, needing, cuda))


def _with_other_wheels(
    found: Finding, user: Package | None, supplier: Package | None, cuda: Cuda
) -> Finding | None:
    """A newer supplier has the symbol. An older user may need it too, so that change is offered
    only if torch pins the supplier, which then cannot move without harm."""
    if not supplier or user == supplier:
        return None
    facts, major = cuda.context.facts, [*release_of(supplier.version), 0][0]
    newer = (f"{supplier.name}>{supplier.version},<{major + 1}",)
    if user and (pin := _pin_of(supplier, cuda)):
        respecting = _requirement_respecting(pin, user, supplier, cuda)
        return with_changes(found, facts, [(respecting,), newer])
    if not (user and (limited := _limit_of_the_plugin(supplier, major, cuda))):
        return with_changes(found, facts, [newer])
    limit, next_jax = limited
    # With the newer supplier alone, the check `versions` would ask for the older one again.
    why = (
        f"JAX's plugin needs {limit}, so a newer {supplier.name} needs a newer jax too. To keep "
        f"jax, take an older {user.name}, which may have to be several releases older."
    )
    offered = with_changes(found._replace(remedy=why), facts, [(*newer, f"jax=={next_jax}")])
    return offered._replace(changes=((f"{user.name}<{user.version}",), *offered.changes))


def _limit_of_the_plugin(supplier: Package, major: int, cuda: Cuda) -> tuple[Need, str] | None:
    """The plugin's requirement, if it excludes later releases of the supplier's major release,
    and the next release of jax, which may allow them."""
    stack = cuda.context.stack
    for plugin in cuda.context.plugins:
        limit = stack.range_of(plugin, supplier.name)
        if limit and limit.allows(supplier.version) and not limit.allows(f"{major}.999"):
            next_jax = api_history.next_installable("jax", plugin.version, stack.python)
            return (limit, next_jax) if next_jax else None
    return None


def _requirement_respecting(pin: Need, user: Package, supplier: Package, cuda: Cuda) -> str:
    """The requirement that may cure the fault and that respects torch's pin of the supplier."""
    if not pin.allows(supplier.version):
        return str(pin)
    of_user = _pin_of(user, cuda)
    is_moved = of_user and not of_user.allows(user.version)
    return str(of_user) if is_moved else f"{user.name}<{user.version}"


def _pin_of(package: Package, cuda: Cuda) -> Need | None:
    """torch pins NVIDIA's wheels, either itself or through the package cuda-toolkit."""
    stack = cuda.context.stack
    askers = [stack.installed[n] for n in ("torch", "cuda-toolkit") if n in stack.installed]
    needs = (stack.range_of(asker, package.name) for asker in askers)
    return next((need for need in needs if need and need.range.startswith("==")), None)


def _not_found(failure: Failure, soname: str, cuda: Cuda) -> Finding:
    library = cuda.library_of(soname)
    if library and (package := cuda.package_of(library)):
        case = f"{titled(package)} is installed, but the loader does not find its {soname}"
        files = [
            f for f in cuda.files_of(library, package) if os.path.basename(f).startswith(soname)
        ]
        remedy = _replace("", library, cuda)
        if files and os.path.exists(files[0]):
            remedy = f"Add {os.path.dirname(files[0])} to LD_LIBRARY_PATH."
    else:  # a library of the system, such as libz.so.1
        library = failure.library
        case = f"{_title(library)} needs {soname}, which the loader does not find"
        remedy = f"Install the package of your system that has {soname}."
    return of_kind("library-not-found", _name(library), finding(FAIL, case, soname, "none", remedy))


def _expects_a_gpu(cuda: Cuda) -> bool:
    return cuda.context.uses_gpus or cuda.context.require_gpu


def _absent(libraries: Sequence[Library], cuda: Cuda) -> Finding:
    case = f"the loader does not find {', '.join(library.title for library in libraries)}"
    is_vital = not all(library.needed_for for library in libraries)
    if not is_vital:
        case += f", which JAX needs for {' and for '.join(one.needed_for for one in libraries)}"
    status = FAIL if is_vital and _expects_a_gpu(cuda) else WARN
    remedy = "If you use the system's CUDA, add its folder to LD_LIBRARY_PATH instead."
    found = finding(status, case, ", ".join(one.soname for one in libraries), "none", remedy)
    has_the_others = cuda.package_of(cuda.libraries["cublas"])
    wheels = tuple(library.requirement for library in libraries)
    change = wheels if has_the_others else cuda_requirements(cuda.context)
    found = of_kind("library-not-found", libraries[0].name, found)
    return with_changes(found, cuda.context.facts, [change])
