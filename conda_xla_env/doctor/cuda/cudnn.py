"""Whether cuDNN is of a release that JAX can use."""

import re
from collections.abc import Iterator

from conda_xla_env.common.findings import Finding
from conda_xla_env.common.releases import in_range, release_of
from conda_xla_env.diagnosis.library_table import (
    FOR_CUDNN_8,
    Cuda,
    of_kind,
    release_in_number,
    titled,
)
from conda_xla_env.diagnosis.package_changes import with_changes
from conda_xla_env.diagnosis.results import FAIL, WARN, finding
from conda_xla_env.doctor.cuda.foreign_copies import source_of
from conda_xla_env.doctor.cuda.loading import BUILT_WITH_CUDNN, Loading
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.packages import Package
from conda_xla_env.environment.requirements import Need
from conda_xla_env.environment.stack import JAX_ITSELF

LINK = "https://github.com/conda-forge/jaxlib-feedstock/issues/277"
_LABEL = re.compile(r"\+cuda\d+\.cudnn(\d)(\d+)")  # as in jaxlib 0.4.13+cuda11.cudnn86


def cudnn_by_metadata(context: Context) -> Iterator[Finding]:
    """This needs no table of libraries, so it serves CUDA 11 too."""
    wheel, stack = f"nvidia-cudnn-cu{context.cuda_major}", context.stack
    of_conda = stack.records.get("cudnn") or stack.records.get("libcudnn")
    if not (package := context.facts.packages.get(wheel) or of_conda):
        return
    for asker, wanted, status in _wanted(wheel, context):
        if wanted and not wanted.allows(package.version):
            case = f"cuDNN {package.version} is not one that {asker} was built for"
            found = finding(status, case, wanted.range, package.version, link=LINK)
            is_too_new = any(wanted.allows(f"{n}.999") for n in range(_major(package)))
            found = of_kind("new-cudnn" if is_too_new else "old-cudnn", "cudnn", found)
            yield _with_remedy(found, package, wanted, context)
            return


def _wanted(wheel: str, context: Context) -> Iterator[tuple[str, Need | None, str]]:
    """Each package that needs a cuDNN, with its need, and the status of a cuDNN that differs."""
    stack = context.stack
    for plugin in context.plugins:
        is_for_8 = in_range(plugin.version, FOR_CUDNN_8)
        yield (
            plugin.name,
            Need(wheel, ">=8.9,<9") if is_for_8 else stack.range_of(plugin, wheel),
            FAIL,
        )
    if record := stack.records.get("jaxlib"):
        yield record.name, stack.range_of(record, "cudnn"), FAIL
    if label := _LABEL.search(context.facts.version("jaxlib") or ""):
        # Such a jaxlib often runs on the system's cuDNN, and the wheel is then only torch's.
        yield "jaxlib", Need(wheel, f">={label[1]}.{label[2]},<{int(label[1]) + 1}"), WARN


def _with_remedy(found: Finding, cudnn: Package, wanted: Need, context: Context) -> Finding:
    """torch pins cuDNN exactly, so installing torch is the usual way to get another one."""
    others = (
        one for one in context.stack.pinning(cudnn.name) if not JAX_ITSELF.fullmatch(one.name)
    )
    if other := next(others, None):
        pins = f"{titled(other)} pins this cuDNN"
        if not wanted.allows(f"{_major(cudnn)}.999"):
            remedy = (
                f"{pins}, and does not load with another major release of it. Take a release of "
                f"{other.name} that uses cuDNN {wanted.range}, or give it its own environment."
            )
            return found._replace(remedy=remedy)
        remedy = (
            f"{pins}, so its installer will report a conflict and may put it back. An environment "
            "of its own avoids that."
        )
        found = found._replace(remedy=remedy)
    return with_changes(found, context.facts, [(f"{cudnn.name}{wanted.range}",)])


def _major(package: Package) -> int:
    return release_of(package.version)[0]


def cudnn_as_loaded(loading: Loading, cuda: Cuda) -> Iterator[Finding]:
    """XLA refuses a cuDNN whose minor release is older than the one that XLA was built with. The
    plugin's metadata does not always say so, and a system's cuDNN has no metadata."""
    library = cuda.libraries["cudnn"]
    built, loaded = (loading.versions.get(name, 0) for name in (BUILT_WITH_CUDNN, library.version))
    path = loading.files.get(library.soname)
    wanted, release = (release_in_number(number, library) for number in (built, loaded))
    if not path or not loaded or release >= wanted:
        return
    (major, minor), got = wanted, "{}.{}".format(*release)
    case = "the cuDNN that JAX loads is older than the one that JAX was built with"
    found = finding(FAIL, case, f"cuDNN {major}.{minor} or later", f"{path} ({got})", link=LINK)
    found, package = of_kind("old-cudnn", "cudnn", found), cuda.package_of(library)
    if package and (remedy := source_of(path, cuda).remedy):
        yield found._replace(remedy=remedy)
    else:
        found = found if package else found._replace(remedy="Or upgrade the system's cuDNN.")
        change = (f"{package.name if package else library.wheel}>={major}.{minor},<{major + 1}",)
        yield with_changes(found, cuda.context.facts, [change])
