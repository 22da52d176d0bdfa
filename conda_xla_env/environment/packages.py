"""Which packages an environment's Python would import, read from file names alone.

An activation that has no cache entry uses this module, so the hot path's rules apply here.
"""

import os

from conda_xla_env.common import Record
from conda_xla_env.common.cache_files import stat
from conda_xla_env.common.project import owner_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


class Package(Record):
    name: str
    version: str
    metadata: str


def normalized(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def listing(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def python_of(prefix: str) -> str:
    python = f"{prefix}/bin/python"
    return python if os.path.exists(python) or not os.path.exists(python + "3") else python + "3"


def venv_config(prefix: str) -> dict[str, str] | None:
    try:
        with open(f"{prefix}/pyvenv.cfg", encoding="utf-8-sig", errors="surrogateescape") as file:
            pairs = [line.partition("=") for line in file]
    except OSError:
        return None
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def library_name(prefix: str) -> str | None:
    """The name of Python's folder in lib, such as python3.12. There may be several such folders,
    because an upgrade leaves the old folder behind."""
    names = [name for name in listing(f"{prefix}/lib") if name.startswith("python3.")]
    names = [name for name in names if not os.path.islink(f"{prefix}/lib/{name}")]
    running = os.path.basename(os.path.realpath(python_of(prefix)))
    for name in (running + "t", running):
        if name in names:
            return name
    return max(names, key=lambda name: (len(name), name), default=None)


def site_packages(prefix: str) -> str | None:
    library = library_name(prefix)
    return library and f"{prefix}/lib/{library}/site-packages"


def folders_under_overlay(prefix: str) -> list[str]:
    """The folders that the temporary venv of `uv run --with` imports from: first the folder of the
    added packages, and then the folder of the environment that it extends."""
    owner = owner_of(prefix)
    if owner == prefix:
        return []
    import ast

    try:
        with open(f"{site_packages(prefix)}/_uv_ephemeral_overlay.pth", "rb") as file:
            nodes = [*ast.walk(ast.parse(file.read()))]
    except (OSError, SyntaxError):
        nodes = []
    constants = sorted(
        (n for n in nodes if isinstance(n, ast.Constant)), key=lambda n: n.col_offset
    )
    texts = [os.fsdecode(n.value) for n in constants if isinstance(n.value, str | bytes)]
    return [text for text in [*texts, site_packages(owner) or ""] if text.startswith("/")]


def import_folders(prefix: str, environ: "Mapping[str, str]") -> list[str]:
    """The folders that Python imports packages from, in the order of sys.path."""
    library = library_name(prefix)
    if library is None:
        return []
    folders = [path for path in environ.get("PYTHONPATH", "").split(":") if path.startswith("/")]
    venv = venv_config(prefix)
    if venv is not None:
        folders += [f"{prefix}/lib/{library}/site-packages", *folders_under_overlay(prefix)]
        if venv.get("include-system-site-packages", "").lower() != "true":
            return folders
        prefix = os.path.dirname(venv.get("home", ""))
    if not environ.get("PYTHONNOUSERSITE"):
        user_base = environ.get("PYTHONUSERBASE") or os.path.expanduser("~/.local")
        folders.append(f"{user_base}/lib/{library}/site-packages")
    folders.append(f"{prefix}/lib/{library}/site-packages")
    if prefix == "/usr":  # Debian's layout, as in many container images
        folders += [f"/usr/local/lib/{library}/dist-packages", "/usr/lib/python3/dist-packages"]
    return folders


def conda_packages(prefix: str) -> dict[str, Package]:
    found = {}
    for entry in listing(f"{prefix}/conda-meta"):
        if entry.endswith(".json") and entry.count("-") >= 2:
            name, version, _ = entry.rsplit("-", 2)
            found[normalized(name)] = Package(name, version, f"{prefix}/conda-meta/{entry}")
    return found


def installed(prefix: str, folders: list[str]) -> dict[str, Package]:
    """Python's metadata wins over conda's record, because pip can replace a conda package."""
    found = conda_packages(prefix)
    for folder in reversed(folders):
        here: dict[str, Package] = {}
        for package in recorded_in(folder):
            rival = here.get(package.name)
            if rival is None or _likelihood(package) > _likelihood(rival):
                here[package.name] = package
        found |= here
    return found


def recorded_in(folder: str) -> list[Package]:
    found = []
    for entry in listing(folder):
        if entry.endswith((".dist-info", ".egg-info")):
            name, _, rest = entry.rpartition(".")[0].partition("-")
            found.append(Package(normalized(name), rest.partition("-")[0], f"{folder}/{entry}"))
    return [package for package in found if package.version]


def recorded_sizes(package: Package) -> dict[str, str]:
    """Each file's path within site-packages, and its size if that is given."""
    try:
        with open(f"{package.metadata}/RECORD", encoding="utf-8", errors="replace") as file:
            return {row.partition(",")[0]: row.rpartition(",")[2].strip() for row in file}
    except OSError:
        return {}


def _likelihood(package: Package) -> tuple[float, int]:
    """Ranks two metadata folders of the same package. The folder whose recorded file sizes match
    more of the files on disk wins. In a tie, the newer folder wins."""
    folder, sizes = os.path.dirname(package.metadata), recorded_sizes(package)
    paths = [path for path in sizes if path.endswith((".py", ".so"))]
    matching = [p for p in paths if (s := stat(f"{folder}/{p}")) and str(s[2]) == sizes[p]]
    return len(matching) / max(len(paths), 1), os.lstat(package.metadata).st_ctime_ns
