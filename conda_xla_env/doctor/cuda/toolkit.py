"""The parts of the CUDA toolkit that XLA compiles with: ptxas, nvlink and libdevice."""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from conda_xla_env.common.findings import PROGRAM, Finding
from conda_xla_env.common.processes import answer_of
from conda_xla_env.common.releases import in_range, release_of
from conda_xla_env.diagnosis.library_table import Cuda, of_kind
from conda_xla_env.diagnosis.package_changes import with_changes
from conda_xla_env.diagnosis.results import FAIL, WARN, finding
from conda_xla_env.doctor.static.versions import ISSUES
from conda_xla_env.environment.installers import reinstall_command
from conda_xla_env.flags import flag_key, grammar

DATA_DIR, LIBDEVICE = "xla_gpu_cuda_data_dir", "nvvm/libdevice/libdevice.10.bc"
IN_PARALLEL, XLA_CACHES = (
    "xla_gpu_enable_llvm_module_compilation_parallelism",
    "JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES",
)
SYSTEM_TOOLKITS = ("/usr/local/cuda", "/opt/cuda")
OLDEST_TOOL = (11, 8)  # XLA passes over an older ptxas or nvlink, and searches on
# The releases of jax that prefer the folder of CUDA 13's wheels, whatever their plugin's CUDA is.
PREFERS_CU13 = ">=0.7.2"
READS_CUDA_HOME = ">=0.8.1"  # of jaxlib
# The releases of jaxlib that can link with nvlink and do not compare its version with ptxas's.
TRUSTS_NVLINK = ">=0.4.38,<0.10.2"
# From this release on, the plugin on PyPI compiles with nvJitLink if it can, and not with ptxas.
PREFERS_NVJITLINK = ">=0.12"
# These releases of jaxlib end the process rather than compile with that build of ptxas.
REFUSES_A_BUILD, REFUSED_BUILD = ">=0.4.24,<0.4.26", (12, 3, 103)


class Tool(NamedTuple):
    path: str
    release: tuple[int, ...]
    build: tuple[int, ...]  # the release with its third number
    found_by: str  # the variable or flag that led XLA to it, if any

    @property
    def version(self) -> str:
        return ".".join(map(str, self.release))

    @property
    def way_out(self) -> str:
        if self.found_by == "PATH":
            return f"Take {os.path.dirname(self.path)} out of PATH."
        return f"Unset {self.found_by}." if self.found_by else ""


class Toolkit:
    def __init__(self, cuda: Cuda) -> None:
        self.cuda, self.context, self.environ = cuda, cuda.context, cuda.context.environ
        self.nvcc = "nvidia-cuda-nvcc" + (f"-cu{cuda.major}" if cuda.major < 13 else "")

    def findings(self) -> list[Finding]:
        of_ptxas = [*self._old_ptxas()] or [*self._refused_ptxas()]
        return [*of_ptxas, *self._old_nvlink(), *self._no_libdevice()]

    @cached_property
    def ptxas(self) -> Tool | None:
        return self._find("ptxas")

    @cached_property
    def nvlink(self) -> Tool | None:
        return self._find("nvlink")

    def _wheel_folders(self, name: str) -> list[str]:
        folders = (f"{folder}/nvidia/{name}" for folder in self.context.facts.import_folders)
        return [folder for folder in folders if os.path.isdir(folder)]

    @cached_property
    def _preferred(self) -> dict[str, str]:
        """The folder that XLA searches first, with what names it. JAX overwrites the flag with
        CUDA_ROOT or with the folder of the wheels, even if that folder has no compiler."""
        if "CUDA_ROOT" in self.environ:
            return {self.environ["CUDA_ROOT"]: "CUDA_ROOT"}
        knows_cu13 = in_range(self.context.facts.version("jax"), PREFERS_CU13)
        for name in ("cu13", "cuda_nvcc") if knows_cu13 else ("cuda_nvcc",):
            if folders := self._wheel_folders(name):
                return dict.fromkeys(folders, "")
        tokens = grammar.live_tokens(self.context.in_effect.flags_text)
        return {
            value: DATA_DIR
            for value in [t.value for t in tokens if t.name == DATA_DIR][-1:]
            if value
        }

    @cached_property
    def _usual(self) -> dict[str, str]:
        """The folders that XLA searches last, in its order."""
        facts = self.context.facts
        wheels = self._wheel_folders(
            "cuda_nvcc" if self.cuda.major < 13 else f"cu{self.cuda.major}"
        )
        jaxlib_own = [f"{folder}/jaxlib/cuda" for folder in facts.import_folders]
        home = (
            self.environ.get("CUDA_HOME")
            if in_range(facts.version("jaxlib"), READS_CUDA_HOME)
            else ""
        )
        usual = dict.fromkeys([*SYSTEM_TOOLKITS, *wheels, *jaxlib_own, facts.prefix], "")
        return {home: "CUDA_HOME"} | usual if home else usual

    def _find(self, name: str) -> Tool | None:
        places = [
            *((f"{folder}/bin", why) for folder, why in self._preferred.items()),
            *((folder, "PATH") for folder in self.environ["PATH"].split(":")),
            *((f"{folder}/bin", why) for folder, why in self._usual.items()),
        ]
        for folder, why in places:
            path = os.path.join(folder, name)
            if os.path.exists(path) and (tool := _tool_at(path, why)).release >= OLDEST_TOOL:
                return tool
        return None

    def _old_ptxas(self) -> Iterator[Finding]:
        packages, ptxas = self.context.facts.packages, self.ptxas
        names = (self.nvcc, "cuda-nvcc", "cuda-version", self.cuda.libraries["cudart"].wheel)
        releases = [release_of(packages[name].version)[:2] for name in names if name in packages]
        wanted = next((r for r in releases if r[:1] == (self.cuda.major,)), (self.cuda.major, 0))
        if not ptxas or ptxas.release >= wanted:
            return
        case = "the ptxas that XLA finds is older than the environment's CUDA"
        expected, got = "ptxas {}.{} or later".format(*wanted, 0), f"{ptxas.path} ({ptxas.version})"
        status = WARN if self._has_nvjitlink_in_its_place() else FAIL
        found = finding(status, case, expected, got, ptxas.way_out, f"{ISSUES}/25718")
        found = of_kind("old-ptxas", "ptxas", found)
        if self.nvcc not in packages and "cuda-nvcc-tools" not in packages:
            # The wheel's ptxas wins over all but CUDA_ROOT's, so nothing else must change.
            found = found if ptxas.found_by == "CUDA_ROOT" else found._replace(remedy="")
            yield with_changes(found, self.context.facts, [(self.nvcc,)])
        else:
            first = next((f for f in self._usual if self._is_own(f)), self.context.facts.prefix)
            yield found._replace(remedy=found.remedy or f"Set CUDA_ROOT={first}.")

    def _refused_ptxas(self) -> Iterator[Finding]:
        facts, ptxas = self.context.facts, self.ptxas
        jaxlib = facts.version("jaxlib")
        if ptxas and ptxas.build == REFUSED_BUILD and in_range(jaxlib, REFUSES_A_BUILD):
            build = ".".join(map(str, REFUSED_BUILD))
            case = f"jaxlib {jaxlib} refuses the ptxas that XLA finds, because of a fault in it"
            found = finding(FAIL, case, f"another ptxas than {build}", f"{ptxas.path} ({build})")
            found = of_kind("old-ptxas", "ptxas", found)
            if ptxas.found_by == "CUDA_ROOT":
                yield found._replace(remedy=ptxas.way_out)
            else:  # the next build is of the same CUDA, so it needs no newer driver
                yield with_changes(found, facts, [(f"{self.nvcc}==12.3.107",)])

    def _is_own(self, folder: str) -> bool:
        is_inside = folder.startswith(self.context.facts.prefix)
        return is_inside and os.path.exists(f"{folder}/bin/ptxas")

    def _has_nvjitlink_in_its_place(self) -> bool:
        facts = self.context.facts
        has_wheel = self.cuda.libraries["nvjitlink"].wheel in facts.packages
        return has_wheel and in_range(facts.version("jaxlib"), PREFERS_NVJITLINK)

    def _why_it_links(self) -> str:
        """XLA runs nvlink only if it compiles a module in several parts, which is not the default.
        The result says how to switch that off."""
        if not in_range(self.context.facts.version("jaxlib"), TRUSTS_NVLINK):
            return ""
        if self.context.in_effect.is_on(flag_key(IN_PARALLEL)):
            return f"set {IN_PARALLEL} to false"
        caches = self.environ.get(XLA_CACHES, "")
        has_kernel_cache = caches == "all" or "xla_gpu_kernel_cache_file" in caches
        is_cached = has_kernel_cache and self.environ.get("JAX_COMPILATION_CACHE_DIR")
        return f"unset {XLA_CACHES}" if is_cached else ""

    def _old_nvlink(self) -> Iterator[Finding]:
        switch_off = self._why_it_links()
        ptxas, nvlink = self.ptxas, self.nvlink if switch_off else None
        if ptxas and nvlink and nvlink.release < ptxas.release:
            case = "the nvlink that XLA finds is older than its ptxas, so linking fails"
            expected = f"nvlink {ptxas.version} or later, for {ptxas.path}"
            remedy = f"Put a newer nvlink first in PATH, or {switch_off}."
            found = finding(FAIL, case, expected, f"{nvlink.path} ({nvlink.version})", remedy)
            yield of_kind("old-nvlink", "nvlink", found)

    def _no_libdevice(self) -> Iterator[Finding]:
        if any(os.path.exists(f"{f}/{LIBDEVICE}") for f in (*self._preferred, *self._usual)):
            return
        # This is only a warning, because the places that XLA searches differ between releases.
        expected = f"{LIBDEVICE} in a CUDA folder"
        found = finding(WARN, "libdevice is missing", expected, "none", link=f"{ISSUES}/4452")
        found = of_kind("no-libdevice", "libdevice", found)
        others = [self.environ.get("CUDA_HOME"), self.environ.get("CUDA_PATH"), "/usr/lib/cuda"]
        other = next((f for f in others if f and os.path.exists(f"{f}/{LIBDEVICE}")), None)
        # CUDA 13 has moved libdevice out of the wheel of nvcc.
        wheel = self.nvcc if self.cuda.major < 13 else "nvidia-nvvm"
        if package := self.context.facts.packages.get(wheel):
            reinstall = reinstall_command(self.context.facts, package)
            yield found._replace(remedy=f"Run `{reinstall}`.")
        elif not other:
            yield with_changes(found, self.context.facts, [(wheel,)])
        elif set(self._preferred.values()) <= {DATA_DIR}:
            yield found._replace(remedy=f"Run `{PROGRAM} set {DATA_DIR}={other}`.")
        else:  # JAX would overwrite the flag
            yield found._replace(remedy=f"Set CUDA_ROOT={other}.")


def _tool_at(path: str, found_by: str) -> Tool:
    """A tool prints its version as in "release 12.3, V12.3.103"."""
    version = answer_of(path, "--version").partition("release ")[2]
    return Tool(path, release_of(version), release_of(version.partition(", V")[2]), found_by)
