"""Turns requirements into what conda and pip are asked for, so that JAX's parts stay in step."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from conda_xla_env.common.releases import release_of
from conda_xla_env.environment import packages, target
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.provenance import contents, installer_of
from conda_xla_env.environment.requirements import Need
from conda_xla_env.flags.data_files import read_data

CONDA_FORGE = "conda-forge"
PLUGIN = re.compile(r"jax-((?:cuda|rocm)\d*)-(plugin|pjrt)")
_ONLY_WHEELS = re.compile(rf"{PLUGIN.pattern}|libtpu|.*-nightly")
_REQUIREMENT = re.compile(r"\s*([\w.-]*)\s*(?:\[(.*?)\])?\s*(.*)", re.DOTALL)
_FIRST_TO_REQUIRE_JAXLIB = "0.4.30"
_WITH_FAULTY_EXTRAS = "==0.4.35"  # the extras for CUDA of this jax ask for jaxlib 0.4.34
_FIRST_WITH_EXTRA = {"cuda12": "0.4.30", "cuda13": "0.7.0"}  # the extra that names the plugin
_FIRST_PLUGIN_WITH_EXTRA = "0.4.30"  # its extra with-cuda names NVIDIA's wheels
# The plugin of jax 0.6.1 holds cuBLAS below 12.9, and a later cuSOLVER needs that cuBLAS.
_CUSOLVER_OF_0_6_1 = Need("nvidia-cusolver-cu12", "<11.7.4")


class Request(NamedTuple):
    for_conda: list[str]
    channels: list[str]
    for_pip: list[str]

    @property
    def conda_arguments(self) -> list[str]:
        return [*(word for channel in self.channels for word in ("-c", channel)), *self.for_conda]


def read_requirement(text: str) -> Need:
    """It also takes conda's ranges, which `packaging` refuses."""
    parts = _REQUIREMENT.fullmatch(text)
    assert parts, "every part of the pattern may be empty"
    extras = tuple(re.findall(r"[\w.-]+", parts[2] or ""))
    return Need(packages.normalized(parts[1]), parts[3].strip(), extras=extras)


def request_for(facts: Facts, requirements: Iterable[str]) -> Request:
    """Each package goes to the kind of installer that owns it. A requirement that is already met
    only holds its package in place, so it goes along with the requirements that move a package."""
    needs = [*map(read_requirement, requirements)]
    records = packages.conda_packages(facts.prefix)
    moving = [need for need in needs if moves(need, facts)] or needs
    condas = [need for need in needs if _is_for_conda(need, facts, records)]
    wheels = [need for need in needs if need not in condas]
    if not set(moving) & set(wheels):
        wheels = []
    elif not set(moving) & set(condas):
        wheels, condas = [n for n in needs if n in wheels or n.name in ("jax", "jaxlib")], []
    channels = (_channel(_record_of(need.name, records)) for need in condas)
    return Request(
        [*_conda_specs(condas, facts, records)],
        [*filter(None, dict.fromkeys(channels))],
        [*map(_for_pip, _with_jax_in_step(wheels, facts))],
    )


def conda_build(records: dict[str, packages.Package]) -> str:
    """The kind of conda's jaxlib, which is cpu, cuda12 or the like. It is empty if not known."""
    build = records["jaxlib"].metadata.rpartition("-")[2] if "jaxlib" in records else ""
    found = re.match(r"cpu|cuda\d\d", build)
    return found[0] if found else ""


def moves(need: Need, facts: Facts) -> bool:
    version = facts.version(need.name)
    return version is None or bool(need.extras) or not need.allows(version)


def _conda_names() -> dict[str, str]:
    names: dict[str, str] = read_data(f"{os.path.dirname(__file__)}/conda_names.yaml")
    return names


def _conda_name(name: str) -> str:
    return _conda_names().get(re.sub(r"-cu\d\d$", "", name), name)


def _record_of(name: str, records: dict[str, packages.Package]) -> packages.Package | None:
    return records.get(packages.normalized(_conda_name(name)))


def _is_for_conda(need: Need, facts: Facts, records: dict[str, packages.Package]) -> bool:
    """A package that is not installed goes to the installer of JAX."""
    is_a_file = need.range.startswith("@")
    if not target.is_conda(facts.prefix) or is_a_file or _ONLY_WHEELS.fullmatch(need.name):
        return False
    package = facts.packages.get(need.name) or _record_of(need.name, records)
    package = package or facts.packages.get("jax")
    return package is None or installer_of(package, facts.prefix) == "conda"


def _channel(record: packages.Package | None) -> str:
    """The channel that the package came from. It is empty for conda's default channels."""
    if record is None:
        return CONDA_FORGE
    found = re.search(rb'"url":\s*"([^"]+)/[^/"]+/[^/"]+"', contents(record.metadata))
    url = re.sub(r"(?<=//)[^/]*@|/t/[^/]+", "", os.fsdecode(found[1])) if found else ""
    if url.endswith(f"/{CONDA_FORGE}"):
        return CONDA_FORGE
    return "" if url.endswith(("/pkgs/main", "/pkgs/r")) else url


def _conda_specs(
    needs: list[Need], facts: Facts, records: dict[str, packages.Package]
) -> Iterator[str]:
    """conda has no extras. The build of jaxlib decides about CUDA, and the solver would change
    that build to suit the machine that it runs on."""
    of_jax = [need for need in needs if need.name in ("jax", "jaxlib")]
    asked = re.search(r"cuda(\d\d)?", " ".join(e for need in of_jax for e in need.extras))
    build = asked[0] if asked else conda_build(records)
    keeps_build = build and any(moves(need, facts) for need in of_jax)
    for need in needs:
        record = _record_of(need.name, records)
        name, clauses = record.name if record else _conda_name(need.name), need.range
        clauses = clauses.partition(";")[0].replace(" ", "")
        is_built = keeps_build and name == "jaxlib"
        yield f"jaxlib {clauses or '*'} {build}*" if is_built else name + clauses
    if keeps_build and all(need.name != "jaxlib" for need in of_jax):
        yield f"jaxlib=*={build}*"
    # Only a CUDA build of jaxlib would keep the solver from taking the library of a later CUDA.
    cuda = records.get("cuda-version")
    if cuda and not build.startswith("cuda") and any(map(_is_of_cuda, needs)):
        yield f"cuda-version={cuda.version.partition('.')[0]}"


def _is_of_cuda(need: Need) -> bool:
    names = _conda_names()
    return need.name.startswith("nvidia-") or any(
        need.name == conda for wheel, conda in names.items() if wheel.startswith("nvidia-")
    )


def _for_pip(need: Need) -> str:
    extras = f"[{','.join(need.extras)}]" if need.extras else ""
    return need.name + extras + (" " if need.range.startswith("@") else "") + need.range


def _with_jax_in_step(needs: list[Need], facts: Facts) -> list[Need]:
    """jax's own extras say which plugin goes with each release, so they work for a range too."""
    named = {need.name: need for need in needs}
    jax, jaxlib = named.get("jax"), named.get("jaxlib")
    moved = next((need for need in (jaxlib, jax) if need and moves(need, facts)), None)
    if moved is None:
        return needs
    added = []
    if moved is jax and _ends_before(jax, _FIRST_TO_REQUIRE_JAXLIB):
        added.append(Need("jaxlib", jax.range))
    if moved is jaxlib and not jaxlib.allows(facts.version("jax") or ""):
        added.append(Need("jax", ""))
    plugins = [m for m in map(PLUGIN.fullmatch, facts.packages) if m and m[2] == "plugin"]
    if (jax and jax.extras) or any(map(_ONLY_WHEELS.fullmatch, named)):
        plugins = []  # the caller has chosen
    extras = ["tpu"] if "libtpu" in facts.packages and "libtpu" not in named else []
    for plugin in plugins:
        family, first = plugin[1], _FIRST_WITH_EXTRA.get(plugin[1])
        has_wheels = f"nvidia-cudnn-cu{family[4:]}" in facts.packages
        is_pinned = (jaxlib and _is_exact(jaxlib)) or moved.range == _WITH_FAULTY_EXTRAS
        if first and not _ends_before(moved, first) and not is_pinned:
            extras.append(family if has_wheels else f"{family}-local")
        else:
            clauses = jaxlib.range if jaxlib and _is_exact(jaxlib) else moved.range
            # AMD publishes its plugin for jaxlib 0.7.1 as 0.7.1.post1, for example.
            clauses += ".*" if not first and _is_exact(Need("", clauses)) else ""
            takes_wheels = has_wheels and not _ends_before(moved, _FIRST_PLUGIN_WITH_EXTRA)
            added.append(Need(plugin[0], clauses, extras=("with-cuda",) if takes_wheels else ()))
            added.append(Need("jaxlib", moved.range))
    named |= {need.name: need for need in added if need.name not in named}
    if extras:
        jax = named.get("jax", Need("jax", ""))
        named["jax"] = jax._replace(extras=(*jax.extras, *extras))
    asks_for_wheels = any({"cuda12", "with-cuda"} & {*need.extras} for need in named.values())
    if asks_for_wheels and moved.allows("0.6.1") and _ends_before(moved, "0.6.2"):
        named.setdefault(_CUSOLVER_OF_0_6_1.name, _CUSOLVER_OF_0_6_1)
    return [*named.values(), *(n for n in needs if n.name != "jax" and n not in named.values())]


def _is_exact(need: Need) -> bool:
    return bool(re.fullmatch(r"==\s*[\w.+!]+", need.range))


def _ends_before(need: Need, release: str) -> bool:
    """Whether the range allows only releases before that one."""
    bounds = re.findall(r"(?:<=?|==|~=)\s*([\d.]+)", need.range)
    is_below = any(release_of(bound) <= release_of(release) for bound in bounds)
    return is_below and not need.allows(release)
