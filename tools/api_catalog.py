"""Writes conda_xla_env/flags/data/api.json: which releases have which names, with their dates."""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Collection, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from importlib import metadata
from itertools import groupby
from pathlib import Path
from typing import Any

import tomllib
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version
from source_names import names_in

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / ".dev/catalog/api"
OLDEST = {"jax": "0.2.0", "numpy": "1.22.0", "scipy": "1.10.0", "ml-dtypes": "0.1.0"}
INTERPRETERS = {"3.12": sys.executable, "3.10": str(ROOT / ".dev/conda-oldest/bin/python")}
PYTHONS = ("3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
PLATFORMS = ("manylinux2014_x86_64", "manylinux_2_27_x86_64", "manylinux_2_28_x86_64")
# The dates of a library's releases show which of them can know of a change in JAX, and which were
# made for a much later JAX.
FIRST_MONTH = "2022-01"
LIBRARIES = """
    aqtp bayeux-ml blackjax brainpy brax chex clu craftax diffrax distrax dlux dm-haiku dm-pix drjax
    dynamax dynamiqs e3nn-jax e3x equinox evojax evosax fdtdx flashbax flax flowjax flowmc folx
    gemma gpjax gymnax haliax interpax jax-cfd jax-dataclasses jax-finufft jax-md jax-tqdm
    jax-triton jaxley jaxlie jaxmarl jaxns jaxopt jaxsim jaxtyping jmp jraph jumanji keras kfac-jax
    klujax liesel lightweight-mmm lineax mctx mujoco-mjx navix netket neural-tangents neuralgcm
    numpyro objax optax optimistix orbax-checkpoint oryx ott-jax pennylane penzai pgx pytensor
    quadax quax qwix rlax sax scico tensorflow-probability tf2jax tinygp tokamax xminigrid zodiax
""".split()  # noqa: SIM905


def run(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(
        command, input=stdin, text=True, stdout=subprocess.PIPE, check=True
    ).stdout


def releases_of(package: str, python: str = "") -> list[str]:
    """With `python`, only the releases that have a wheel for that Python."""
    only = [f"--python-version={python}", "--only-binary=:all:"] if python else []
    only += [f"--platform={name}" for name in PLATFORMS if python]
    command = [sys.executable, "-m", "pip", "index", "versions", "--json", *only, package]
    done = subprocess.run(command, capture_output=True, text=True, check=not python)
    return sorted(json.loads(done.stdout)["versions"] if done.stdout else [], key=Version)


def dated_release(requirement: str, python: str = "3.12", *more: str) -> tuple[str, str]:
    """The release that the requirement resolves to, and the day on which it was published."""
    options = ["--quiet", "--no-deps", "--format=pylock.toml", f"--python-version={python}", *more]
    lock = tomllib.loads(run("uv", "pip", "compile", *options, "-", stdin=requirement))
    (package,) = lock["packages"]
    files = [*package.get("wheels", ()), *filter(None, [package.get("sdist")])]
    return package["version"], f"{min(f['upload-time'] for f in files):%F}"


def monthly_releases(library: str) -> dict[str, str]:
    """The last release of each month, with its date. The oldest release comes first."""
    found = [dated_release(library)]
    with suppress(subprocess.CalledProcessError):  # there is no earlier wheel
        while (month := found[-1][1][:7]) > FIRST_MONTH:
            options = "--only-binary=:all:", f"--exclude-newer={month}-01T00:00:00Z"
            found.append(dated_release(f"{library}<{found[-1][0]}", "3.12", *options))
    return dict(reversed(found))


def needs_of(library: str, version: str) -> dict[str, str]:
    """The ranges of jax and of Python that the release's wheel requires. An index does not give the
    range of Python for every file, so this reads the wheel."""
    with tempfile.TemporaryDirectory() as folder, suppress(subprocess.CalledProcessError):
        options = "-q", "-p", sys.executable, "--no-deps", "--only-binary=:all:", "--no-cache"
        run("uv", "pip", "install", *options, "--target", folder, f"{library}=={version}")
        (wheel,) = metadata.distributions(path=[folder])
        return {"jax": range_of_jax(wheel), "python": range_of_python(wheel)}
    return {}


def range_of_jax(wheel: metadata.Distribution) -> str:
    """Only what the wheel requires on every Python counts."""
    with suppress(InvalidRequirement):
        needs = [Requirement(text) for text in wheel.requires or ()]
        ranges = (str(n.specifier) for n in needs if n.name == "jax" and not n.marker)
        return ",".join(filter(None, ranges))
    return ""


def range_of_python(wheel: metadata.Distribution) -> str:
    """Upper limits are left out, because uv ignores them."""
    with suppress(InvalidSpecifier):
        clauses = SpecifierSet(wheel.metadata.get("Requires-Python") or "")
        least = [one.version for one in clauses if one.operator in (">=", "~=")]
        return f">={least[0]}" if least and Version(least[0]) > Version(PYTHONS[0]) else ""
    return ""


def ranges_of_libraries(libraries: Mapping[str, Collection[str]]) -> dict[str, Any]:
    """For jax and for Python, the range that each release of each library requires, if any."""
    releases = [(library, version) for library, dates in libraries.items() for version in dates]
    with ThreadPoolExecutor(6) as pool:
        needs = pool.map(lambda release: needs_of(*release), releases)
    ranges: dict[str, Any] = {
        f"ranges_of_{name}": {library: {} for library in libraries} for name in ("jax", "python")
    }
    for (library, version), found in zip(releases, needs, strict=True):
        for name in filter(found.get, found):
            ranges[f"ranges_of_{name}"][library][version] = found[name]
    return ranges


def install(requirement: str, python: str, *options: str) -> Path:
    target = FOLDER / requirement
    if not target.exists():
        interpreter = INTERPRETERS[python]
        run(
            "uv",
            "pip",
            "install",
            "-q",
            "-p",
            interpreter,
            "--target",
            target,
            *options,
            requirement,
        )
    return target


def read_jax(version: str) -> tuple[str, set[str], set[str]]:
    requirement = f"jax=={version}"
    return dated_release(requirement)[1], *names_in(install(requirement, "3.12", "--no-deps"))


def history_of_jax() -> tuple[dict[str, str], dict[str, set[str]]]:
    versions = [v for v in releases_of("jax") if Version(v) >= Version(OLDEST["jax"])]
    with ProcessPoolExecutor() as pool:
        read = dict(zip(versions, pool.map(read_jax, versions), strict=True))
    defined = set().union(*(names - imported for _, names, imported in read.values()))
    return {v: read[v][0] for v in versions}, {v: read[v][1] & defined for v in versions}


def history_of(package: str) -> tuple[dict[str, str], dict[str, set[str]]]:
    """These packages make their names at run time, so one release of each series runs.

    That is the first release that has not been withdrawn.
    """
    wheels = {v: python for python in reversed(INTERPRETERS) for v in releases_of(package, python)}
    versions = [v for v in sorted(wheels, key=Version) if Version(v) >= Version(OLDEST[package])]
    dates: dict[str, str] = {}
    names: dict[str, set[str]] = {}
    for series, (version, *_) in groupby(versions, key=lambda v: ".".join(v.split(".")[:2])):
        requirement, python = f"{package}=={version}", wheels[version]
        dates[series] = dated_release(f"{package}=={series}.0", python)[1]
        # A later NumPy may be unable to load this release.
        day = dated_release(requirement, python)[1]
        target = install(requirement, python, f"--exclude-newer={day}T23:59:59Z")
        ask = [INTERPRETERS[python], "-S", "-Wignore", f"{ROOT}/tools/ask_names.py"]
        earlier = " ".join(set().union(*names.values()))
        answer = run("env", f"PYTHONPATH={target}", *ask, package.replace("-", "_"), stdin=earlier)
        names[series] = set(answer.split())
    return dates, with_only_removed_parameters(names)


def with_only_removed_parameters(names: dict[str, set[str]]) -> dict[str, set[str]]:
    """A parameter may seem to be new only because a compiled function has got a signature. The
    parameters of a function that is gone would say nothing more."""
    *_, newest = names.values()
    functions = {name.partition(":")[0] for name in newest}
    return {
        series: {
            name
            for name in found
            if "():" not in name or (name not in newest and name.partition(":")[0] in functions)
        }
        for series, found in names.items()
    }


def as_spans(names: dict[str, set[str]]) -> dict[str, dict[str, str]]:
    """For each owner, the members that have each span. `A..B` is from A until B removed it.

    A member that came and went with its owner is left out, and so is what every release has.
    """
    spans: dict[str, str] = defaultdict(str)
    previous: set[str] = set()
    for version, current in names.items():
        for name in current - previous:
            spans[name] += f" {version}.."
        for name in previous - current:
            spans[name] += version
        previous = current
    grouped: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, span in sorted(spans.items()):
        owner, _, member = name.partition(":")
        is_module = not owner.endswith((".", ")"))
        if span != spans.get(f"{owner}:") if member else is_module:
            grouped[owner][span.strip()].append(member or ".")
    return {o: {span: " ".join(m) for span, m in by_span.items()} for o, by_span in grouped.items()}


def last_wheels(wheels: dict[str, list[str]]) -> dict[str, str]:
    """The last release for each Python that the package has dropped."""
    last = {python: found[-1] for python, found in wheels.items() if found}
    newest = max(last.values(), key=Version)
    return {python: version for python, version in last.items() if version != newest}


def main() -> None:
    packages: dict[str, Any] = {}
    for package in OLDEST:
        dates, names = history_of_jax() if package == "jax" else history_of(package)
        compiled = "jaxlib" if package == "jax" else package
        wheels = {python: releases_of(compiled, python) for python in PYTHONS}
        packages[package] = {
            "dates": dates,
            "without_wheels": sorted(
                set(dates).difference(*wheels.values()) if package == "jax" else (), key=Version
            ),
            "oldest_wheels": {python: found[0] for python, found in wheels.items() if found},
            "last_wheels": last_wheels(wheels),
            "names": as_spans(names),
        }
        print(f"{package}: {len(dates)} releases", flush=True)
    libraries = {library: monthly_releases(library) for library in LIBRARIES}
    write({"libraries": libraries, "packages": packages, **ranges_of_libraries(libraries)})


def write(document: dict[str, Any]) -> None:
    """Each owner gets a line of its own."""
    text = json.dumps(document, separators=(",", ":")).replace("},", "},\n")
    (ROOT / "conda_xla_env/flags/data/api.json").write_text(text + "\n")
