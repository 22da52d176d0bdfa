"""Compiled policies, kept between activations. Never a source of truth: a miss only costs time.

An entry holds its whole key, which includes the bytes of the policy files, and the stats of the
folders that say which packages are installed.
"""

import marshal
import os

from conda_xla_env import __version__
from conda_xla_env.locations import Source, cache_dir, digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from conda_xla_env.activation import Note
    from conda_xla_env.flags.template import Template
    from conda_xla_env.flags.values import Spec

# Name, words, type, where it is set, and where it is enforced ("" if it is not). A flag's words
# are whole tokens; a variable has one. An enforced setting with no words must stay unset.
Item = tuple[str, tuple["str | Template", ...], "Spec | None", str, str]
Stat = tuple[int, int, int] | None
MARSHAL_VERSION = 4  # every supported Python reads it, and two may share an entry
_IMPORT_VARIABLES = ("PYTHONPATH", "PYTHONNOUSERSITE", "PYTHONUSERBASE")
_DEVICE_VARIABLES = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "SLURM_JOB_GPUS")


class Compiled:
    """A policy that is resolved for one environment, as plain data."""

    def __init__(
        self, items: list[Item], notes: "list[Note]", jaxlib: str, flags: "dict[Spec, str]"
    ) -> None:
        self.items, self.notes, self.jaxlib = items, notes, jaxlib
        # To judge the user's own flags by. A few long strings load faster than many short ones.
        self.flags = flags  # for each type, the names that have it, each between spaces

    def fields(self) -> tuple[object, ...]:
        return self.items, self.notes, self.jaxlib, self.flags

    def specs_of(self, names: list[str]) -> "dict[str, Spec] | None":
        found = {n: spec for n in names for spec, known in self.flags.items() if f" {n} " in known}
        return found if self.flags else None

    def stamp(self) -> str:
        """Differs when the settings do."""
        settings = [(name, words, bool(enforced)) for name, words, _, _, enforced in self.items]
        return f"{digest(os.fsencode(ascii(settings))):x}"


def stat(path: str) -> Stat:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_mtime_ns, found.st_ino, found.st_size


class Slot:
    """Where one environment's entry is kept. A policy that asks about GPUs leaves only a signpost
    in the shared file, and is kept once for each host and set of devices."""

    def __init__(self, prefix: str, sources: list[Source], environ: "Mapping[str, str]") -> None:
        self.environ = environ
        paths = [path for _, path, content in sources if content is not None]
        self.identity = (__file__, prefix, paths, [environ.get(n) for n in _IMPORT_VARIABLES])
        self.key = (__version__, stat(__file__), self.identity, sources)

    def read(self) -> Compiled | None:
        fields = self._read(self.path(per_host=False))
        if fields == ():
            fields = self._read(self.path(per_host=True))
        return Compiled(*fields) if fields else None  # type: ignore[arg-type]

    def entry(self, watched: dict[str, Stat], policy: Compiled | None) -> bytes:
        payload = (self.key, watched, policy.fields() if policy else ())
        data = marshal.dumps(payload, MARSHAL_VERSION)  # type: ignore[arg-type]
        return digest(data).to_bytes(8, "big") + data

    def path(self, *, per_host: bool) -> str:
        name: object = self.identity
        if per_host:
            devices = [self.environ.get(variable) for variable in _DEVICE_VARIABLES]
            name = (name, os.uname().nodename, devices, os.path.exists("/dev/nvidiactl"))
        return f"{cache_dir(self.environ)}/policy-{digest(ascii(name).encode()):x}"

    def _read(self, path: str) -> tuple[object, ...] | None:
        try:
            with open(path, "rb", buffering=0) as file:
                # sudo can keep HOME, and another user's entry could set any variable.
                if os.fstat(file.fileno()).st_uid != os.geteuid():
                    return None
                data = file.read()
            if digest(data[8:]).to_bytes(8, "big") != data[:8]:
                return None
            key, watched, fields = marshal.loads(data[8:])
        except (OSError, ValueError, EOFError, TypeError):
            return None
        fresh = key == self.key and all(stat(path) == then for path, then in watched.items())
        return tuple(fields) if fresh else None
