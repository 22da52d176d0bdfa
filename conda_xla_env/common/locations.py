"""Where policy files are, and their bytes. On the hot path."""

import os

from conda_xla_env.common import Record
from conda_xla_env.common.cache_files import APP, entry_path, read_entry, stat, write_entry
from conda_xla_env.common.project import FILE_NAMES, LINK, find_project, is_strangers, owner_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

MAX_POLICY_BYTES = 1024 * 1024
SITE, USER, PACKAGES, PROJECT = "site", "user", "packages", "project"
ENVIRONMENT, JOB = "environment", "job"
LAYERS = (SITE, USER, PACKAGES, PROJECT, ENVIRONMENT, JOB)
JOB_POLICY, PROFILE = "CONDA_XLA_POLICY", "CONDA_XLA_PROFILE"
MISSING_PROJECT = "missing-project"
_FOLDER_VARIABLES = ("HOME", "XDG_CONFIG_DIRS", "XDG_CONFIG_HOME")
# Every variable that decides which files are searched.
VARIABLES = (*_FOLDER_VARIABLES, "CONDA_XLA_SITE_POLICY", JOB_POLICY)


class Source(Record):
    layer: str
    path: str
    content: bytes | None = None
    problem: str = ""  # why it cannot be read
    remedy: str = ""
    code: str = "invalid-policy"  # the code of the finding that reports the problem

    @property
    def is_absent(self) -> bool:
        return self.content is None and not self.problem


class ConfigFolders(Record):
    site: str
    user: str


def config_folders() -> ConfigFolders:
    import platformdirs  # too slow for a warm activation, whose cache entry holds the answer

    try:
        user = platformdirs.user_config_dir(APP)
    except (RuntimeError, KeyError):
        user = ""
    # If the user has no home folder, the path would name a folder ~ inside the current folder.
    return ConfigFolders(platformdirs.site_config_dir(APP), user if user[:1] == "/" else os.devnull)


def remembered_config_folders() -> ConfigFolders:
    """The folders from a cache. Importing platformdirs would take a seventh of `check`'s time."""
    key = (__file__, stat(__file__), [os.environ.get(name) for name in _FOLDER_VARIABLES])
    path = entry_path("folders", (key[0], key[2]), os.environ)
    stored_key, *folders = read_entry(path) or [None]
    if stored_key != key:
        folders = [*config_folders()]
        write_entry(path, (key, *folders))
    return ConfigFolders(*folders)


def policy_sources(
    prefix: str, environ: "Mapping[str, str]", folders: ConfigFolders | None = None
) -> list[Source]:
    """Every path searched, weakest first."""
    folders = folders or config_folders()
    named_site = environ.get("CONDA_XLA_SITE_POLICY")
    if named_site:
        sources = [_read_named(SITE, named_site, "CONDA_XLA_SITE_POLICY")]
    else:
        sources = _read_policy_in(SITE, folders.site)
    return sources + _read_policy_in(USER, folders.user) + specific_sources(prefix, environ)


def specific_sources(prefix: str, environ: "Mapping[str, str]") -> list[Source]:
    """The layers that are meant for this environment or job alone."""
    prefix = owner_of(prefix)
    sources = _read_drop_ins(f"{prefix}/etc/xla/policy.d")
    sources += _read_project(prefix)
    sources += _read_policy_in(ENVIRONMENT, f"{prefix}/etc/xla")
    for path in environ.get(JOB_POLICY, "").split(os.pathsep):
        if path:
            sources.append(_read_named(JOB, path, JOB_POLICY))
    return sources


def usual_layer(sources: list[Source]) -> str:
    """The layer that an edit goes to, unless the user asks for another layer."""
    return PROJECT if any(source.layer == PROJECT for source in sources) else ENVIRONMENT


def depend_on_current_folder(environ: "Mapping[str, str]") -> bool:
    named = [
        environ.get("CONDA_XLA_SITE_POLICY"),
        *environ.get(JOB_POLICY, "").split(os.pathsep),
    ]
    return any(path and not path.startswith(("/", "~")) for path in named)


def read_policy(layer: str, path: str) -> Source:
    try:
        if not os.path.isfile(path):  # opening a pipe would hang the shell
            os.stat(path)
            return Source(layer, path, None, "this is not a regular file", "use a regular file")
        with open(path, "rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size <= MAX_POLICY_BYTES:
                return Source(layer, path, file.read())
        return Source(
            layer, path, None, "this file is larger than the limit of 1 MiB", "shorten it"
        )
    except FileNotFoundError:
        return Source(
            layer, path, None, "this is a link to a missing file", "fix or remove the link"
        )
    except OSError as error:
        problem = f"cannot read this file ({error.strerror})"
        return Source(layer, path, None, problem, "check its permissions")


def _read_project(prefix: str) -> list[Source]:
    path, is_linked, _ = find_project(prefix)
    if not path:
        return []
    if is_linked and not os.path.lexists(path):
        problem = "this environment's project file is gone"
        remedy = (
            f"restore it, link another project with `init --project DIR`, or delete {prefix}/{LINK}"
        )
        return [Source(PROJECT, path, None, problem, remedy, MISSING_PROJECT)]
    if not is_linked and is_strangers(path, prefix):
        problem = "another user owns this file, so it is not read"
        return [
            Source(
                PROJECT, path, None, problem, "if you trust it, link it with `init --project DIR`"
            )
        ]
    other = f"{os.path.dirname(path)}/{FILE_NAMES[1]}"
    if other != path and os.path.lexists(other):
        clash = f"this file is ignored because {path} exists"
        return [
            read_policy(PROJECT, path),
            Source(PROJECT, other, None, clash, "merge the two files"),
        ]
    return [read_policy(PROJECT, path)]


def _read_named(layer: str, path: str, variable: str) -> Source:
    path = os.path.abspath(os.path.expanduser(path))
    if not os.path.lexists(path):
        problem = f"{variable} names this missing file"
        return Source(layer, path, None, problem, "create it or change the variable")
    return read_policy(layer, path)


def _yaml_names(folder: str) -> list[str] | None:
    try:
        names = os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError:
        return None
    return sorted(n for n in names if n.lower().endswith((".yaml", ".yml")) and n[0] != ".")


def _read_drop_ins(folder: str) -> list[Source]:
    names = _yaml_names(folder)
    if names is None:
        return [Source(PACKAGES, folder, None, "cannot list this folder", "check its permissions")]
    found = [read_policy(PACKAGES, f"{folder}/{name}") for name in names]
    return found or [Source(PACKAGES, f"{folder}/*.yaml")]


def _read_policy_in(layer: str, folder: str) -> list[Source]:
    usual = f"{folder}/policy.yaml"
    names = _yaml_names(folder)
    if names is None:  # a job under another user's HOME, as with sudo, has no user layer
        hidden = layer == USER and not os.path.lexists(folder)
        return [Source(layer, usual) if hidden else read_policy(layer, usual)]
    paths = [f"{folder}/{n}" for n in names if n.lower() in ("policy.yaml", "policy.yml")]
    if not paths:
        return [Source(layer, usual)]
    first, *others = sorted(paths, key=lambda path: path != usual)
    clash = f"this file is ignored because {first} exists"
    ignored = [Source(layer, other, None, clash, "merge the two files") for other in others]
    return [read_policy(layer, first), *ignored]
