"""Whether a CUDA build of JAX will find the libraries and tools that it was installed with."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress

from conda_xla_env.common.findings import PROGRAM, Finding
from conda_xla_env.common.releases import release_of
from conda_xla_env.diagnosis.results import FAIL, WARN, Observation, finding, from_findings, skipped
from conda_xla_env.doctor.static.versions import ISSUES
from conda_xla_env.effective.context import Context
from conda_xla_env.environment.installers import install_command
from conda_xla_env.environment.packages import Package, conda_packages, listing
from conda_xla_env.flags import grammar

# The plugin finds its libraries by RPATH, which wins over LD_LIBRARY_PATH. But cuSPARSE finds
# nvJitLink by RUNPATH, which loses to LD_LIBRARY_PATH.
_CAN_BE_SHADOWED = re.compile(r"lib(nvJitLink)\.so\.\d+")
DATA_DIR, LIBDEVICE = "xla_gpu_cuda_data_dir", "nvvm/libdevice/libdevice.10.bc"
SYSTEM_TOOLKITS = ("/usr/local/cuda", "/opt/cuda")


def libraries(context: Context) -> Observation:
    if context.cuda_major is None:
        return skipped("this JAX is not built for CUDA")
    findings = [*_shadowing(context), *_cudnn(context), *_ptxas(context), *_libdevice(context)]
    return from_findings(
        findings, "nothing shadows CUDA's libraries, and ptxas and libdevice are in order"
    )


def _pip_folders(context: Context) -> list[str]:
    roots = [f"{folder}/nvidia" for folder in context.facts.import_folders]
    return [f"{root}/{name}" for root in roots for name in listing(root)]


def _package(context: Context, part: str) -> Package | None:
    names = (f"nvidia-{part}-cu{context.cuda_major}", f"nvidia-{part}", part)
    return next(
        (context.facts.packages[name] for name in names if name in context.facts.packages), None
    )


def _on_library_path(context: Context, name: str) -> tuple[str, str] | None:
    """The file that the loader would use, and the version in its name once links are resolved."""
    for folder in context.environ.get("LD_LIBRARY_PATH", "").split(":"):
        if folder and os.path.exists(path := f"{folder}/{name}"):
            return path, os.path.realpath(path).rpartition(".so.")[2]
    return None


def _shadowing(context: Context) -> Iterator[Finding]:
    for folder in _pip_folders(context):
        for name in listing(f"{folder}/lib"):
            library, found = _CAN_BE_SHADOWED.fullmatch(name), _on_library_path(context, name)
            if not library or not found or os.path.samefile(found[0], f"{folder}/lib/{name}"):
                continue
            package = _package(context, library[1].lower())
            theirs, ours = (
                release_of(found[1])[:2],
                release_of(package.version if package else "")[:2],
            )
            is_known = len(theirs) == len(ours) == 2
            if not is_known or theirs < ours:
                kind = "an older" if is_known else "a different"
                yield finding(
                    FAIL if is_known else WARN,
                    f"LD_LIBRARY_PATH hides pip's {name} with {kind} one",
                    f"{folder}/lib/{name}" + (f" ({package.version})" if package else ""),
                    f"{found[0]} ({found[1]})",
                    f"Take {os.path.dirname(found[0])} out of LD_LIBRARY_PATH.",
                    f"{ISSUES}/28929",
                )


def _cudnn(context: Context) -> Iterator[Finding]:
    package = _package(context, "cudnn")
    loaded = _on_library_path(context, "libcudnn.so.9")
    version = package.version if package else loaded[1] if loaded and "." in loaded[1] else None
    askers = [(plugin, f"nvidia-cudnn-cu{context.cuda_major}") for plugin in context.plugins]
    record = conda_packages(context.facts.prefix).get("jaxlib")
    for asker, name in askers + ([(record, "cudnn")] if record else []):
        wanted = context.stack.range_of(asker, name)
        if version and wanted and not wanted.allows(version):
            link = "https://github.com/conda-forge/jaxlib-feedstock/issues/277"
            case = f"cuDNN is not the one that {asker.name} was built for"
            remedy = f"Run `{install_command(context.facts, str(wanted))}`."
            yield finding(FAIL, case, wanted.range, version, remedy, link)


def _ptxas_release(path: str) -> tuple[int, ...]:
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            [path, "--version"], capture_output=True, timeout=10, stdin=subprocess.DEVNULL
        )
        return release_of(done.stdout.decode(errors="replace").partition("release ")[2])
    return ()


def _ptxas(context: Context) -> Iterator[Finding]:
    # XLA first looks in the CUDA folder that JAX names, and then on PATH. JAX names CUDA_ROOT if it
    # is set, and otherwise pip's folder.
    root = context.environ.get("CUDA_ROOT")
    folders = [f"{folder}/bin" for folder in ([root] if root else _pip_folders(context))]
    found = shutil.which("ptxas", path=":".join([*folders, context.environ["PATH"]]))
    parts = ("cuda-nvcc", "cuda-version", "cuda-runtime")
    toolkit = next(filter(None, (_package(context, part) for part in parts)), None)
    wanted = release_of(toolkit.version)[:2] if toolkit else (context.cuda_major or 0, 0)
    if found and () < (release := _ptxas_release(found)) < wanted:
        is_in_cuda_root = os.path.dirname(found) == f"{root}/bin"
        step = (
            "Unset CUDA_ROOT" if is_in_cuda_root else f"Take {os.path.dirname(found)} out of PATH"
        )
        yield finding(
            FAIL,
            "the ptxas that XLA finds is older than the environment's CUDA",
            "ptxas {}.{} or later".format(*wanted, 0),
            f"{found} ({'.'.join(map(str, release))})",
            f"{step}, and install CUDA's nvcc package here.",
            f"{ISSUES}/25718",
        )


def _libdevice(context: Context) -> Iterator[Finding]:
    chosen = [
        t.value
        for t in grammar.tokenize(context.in_effect.flags_text)
        if t.live and t.name == DATA_DIR
    ]
    jaxlib_own = [f"{folder}/jaxlib/cuda" for folder in context.facts.import_folders]
    searched = [context.environ.get("CUDA_ROOT"), *_pip_folders(context), *chosen[-1:], *jaxlib_own]
    searched += [context.facts.prefix, *SYSTEM_TOOLKITS]
    if any(folder and os.path.exists(f"{folder}/{LIBDEVICE}") for folder in searched):
        return
    others = [context.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH")] + ["/usr/lib/cuda"]
    other = next((f for f in others if f and os.path.exists(f"{f}/{LIBDEVICE}")), None)
    remedy = (
        f"Run `{PROGRAM} set {DATA_DIR}={other}`." if other else "Install CUDA's nvcc package here."
    )
    # This is only a warning, because the list above has the usual places, and the places that XLA
    # searches differ between releases.
    yield finding(
        WARN,
        "libdevice is missing",
        f"{LIBDEVICE} in a CUDA folder",
        "none",
        remedy,
        f"{ISSUES}/4452",
    )
