"""Where policy files and the cache are. On the hot path, so it does without platformdirs."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

APP = "conda-xla-env"
MAX_POLICY_BYTES = 1024 * 1024
SITE, USER, PACKAGES, ENVIRONMENT, JOB = "site", "user", "packages", "environment", "job"

# The layer, the path, and the file's bytes, or why it could not be read, or None if it is absent.
Source = tuple[str, str, bytes | str | None]


def _folder(environ: "Mapping[str, str]", variable: str, linux: str, macos: str) -> str:
    chosen = environ.get(variable, "").strip()
    if variable.endswith("DIRS"):
        chosen = next((path for path in chosen.split(":") if path.startswith("/")), "")
    if not chosen.startswith("/"):
        chosen = os.path.expanduser(macos if sys.platform == "darwin" else linux)
    return os.path.join(chosen, APP)


def site_config_dir(environ: "Mapping[str, str]") -> str:
    return _folder(environ, "XDG_CONFIG_DIRS", "/etc/xdg", "/Library/Application Support")


def user_config_dir(environ: "Mapping[str, str]") -> str:
    return _folder(environ, "XDG_CONFIG_HOME", "~/.config", "~/Library/Application Support")


def cache_dir(environ: "Mapping[str, str]") -> str:
    return _folder(environ, "XDG_CACHE_HOME", "~/.cache", "~/Library/Caches")


def policy_sources(prefix: str, environ: "Mapping[str, str]") -> list[Source]:
    """Every path searched, weakest first."""
    named_site = environ.get("CONDA_XLA_SITE_POLICY")
    if named_site:
        sources = [_read_named(SITE, named_site, "CONDA_XLA_SITE_POLICY")]
    else:
        sources = _read_policy_in(SITE, site_config_dir(environ))
    sources += _read_policy_in(USER, user_config_dir(environ))
    sources += _read_drop_ins(f"{prefix}/etc/xla/policy.d")
    sources += _read_policy_in(ENVIRONMENT, f"{prefix}/etc/xla")
    for path in environ.get("CONDA_XLA_POLICY", "").split(os.pathsep):
        if path:
            sources.append(_read_named(JOB, path, "CONDA_XLA_POLICY"))
    return sources


def read_policy(path: str) -> bytes | str:
    try:
        if not os.path.isfile(path):  # opening a pipe would hang the shell
            os.stat(path)
            return "this is no regular file; put the policy in one"
        with open(path, "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            if size > MAX_POLICY_BYTES:
                return "this file is larger than the limit of 1 MiB; shorten it"
            return file.read()
    except FileNotFoundError:
        return "this is a link to a missing file; mend or remove it"
    except OSError as error:
        return f"cannot read this file ({error.strerror}); check its permissions"


def _read_named(layer: str, path: str, variable: str) -> Source:
    path = os.path.abspath(os.path.expanduser(path))
    if not os.path.lexists(path):
        return layer, path, f"{variable} names this missing file; create it or change the variable"
    return layer, path, read_policy(path)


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
        return [(PACKAGES, folder, "cannot list this folder; check its permissions")]
    paths = [f"{folder}/{name}" for name in names]
    found: list[Source] = [(PACKAGES, path, read_policy(path)) for path in paths]
    return found or [(PACKAGES, f"{folder}/*.yaml", None)]


def _read_policy_in(layer: str, folder: str) -> list[Source]:
    usual = f"{folder}/policy.yaml"
    names = _yaml_names(folder)
    if names is None:  # a job under another user's HOME, as with sudo, has no user layer
        hidden = layer == USER and not os.path.lexists(folder)
        return [(layer, usual, None if hidden else read_policy(usual))]
    paths = [f"{folder}/{n}" for n in names if n.lower() in ("policy.yaml", "policy.yml")]
    if not paths:
        return [(layer, usual, None)]
    first, *twins = sorted(paths, key=lambda path: path != usual)
    clash = f"this file is ignored because {first} exists; merge the two"
    return [(layer, first, read_policy(first)), *((layer, twin, clash) for twin in twins)]


def digest(data: bytes) -> int:
    """Names cache files and spots damage, though not forgery. hashlib is too slow to import."""
    prime = 2**30 - 35  # one digit of Python's integers, which makes the division fast
    return int.from_bytes(b"\1" + data, "big") % prime
