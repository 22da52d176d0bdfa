"""Compiled policies, kept between activations. A missing entry only costs time.

An entry stores every input that it was made from, so that a stale entry can be detected. The inputs
include the bytes of the policy files, and the stats of the folders that show which packages are
installed.
"""

import os

from conda_xla_env import __version__
from conda_xla_env.common import Record, locations
from conda_xla_env.common.cache_files import Stat, digest, entry_path, read_entry, stat, write_entry
from conda_xla_env.common.locations import ConfigFolders, Source
from conda_xla_env.flags import SettingKey, Spec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from conda_xla_env.common.findings import Finding
    from conda_xla_env.common.wildcards import Question
    from conda_xla_env.flags.template import Template

KEY_VARIABLES = (
    *locations.VARIABLES,
    locations.PROFILE,
    "PYTHONPATH",
    "PYTHONNOUSERSITE",
    "PYTHONUSERBASE",
)
DEVICE_VARIABLES = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "SLURM_JOB_GPUS")
DRIVER_DEVICE = "/dev/nvidiactl"


class CompiledSetting(Record):
    key: SettingKey
    # The whole tokens of a flag, or the single value of a variable. An enforced setting that has no
    # words must stay unset.
    words: "tuple[str | Template, ...]"
    spec: Spec | None
    origin: str
    enforced_at: str = ""


class CompiledPolicy(Record):
    """A policy that is resolved for one environment."""

    settings: list[CompiledSetting]
    findings: "list[Finding]"
    jaxlib: str
    # Used to check the user's own XLA_FLAGS. It maps each Spec to one string with the names of its
    # flags, and a space on both sides of each name. A few long strings load faster than many short
    # strings.
    known_flags: "dict[Any, str]"
    program_flags: str = "warn"

    def specs_of(self, names: list[str]) -> dict[str, Spec] | None:
        known = self.known_flags.items()
        found = {n: Spec(*spec) for n in names for spec, listed in known if f" {n} " in listed}
        return found if known else None

    def stamp(self) -> str:
        """A digest of the settings. Open shells have stored it, so a change to how it is computed
        would make all of those shells look stale."""
        settings = [(s.key.name, s.words, bool(s.enforced_at)) for s in self.settings]
        return f"{digest(os.fsencode(ascii(settings))):x}"

    def flattened(self) -> "Any":
        """The policy as plain tuples, because marshal cannot store records."""
        settings = [
            (tuple(s.key), s.words, s.spec and tuple(s.spec), s.origin, s.enforced_at)
            for s in self.settings
        ]
        known_flags = {tuple(spec): names for spec, names in self.known_flags.items()}
        return settings, [*map(tuple, self.findings)], self.jaxlib, known_flags, self.program_flags

    @classmethod
    def unflattened(cls, flat: "Any") -> "CompiledPolicy":
        rows, findings, jaxlib, known_flags, program_flags = flat
        if findings:
            from conda_xla_env.common.findings import Finding

            findings = [Finding(*fields) for fields in findings]
        settings = [
            CompiledSetting(SettingKey(*key), words, spec and Spec(*spec), origin, enforced_at)
            for key, words, spec, origin, enforced_at in rows
        ]
        return cls(settings, findings, jaxlib, known_flags, program_flags)


class CacheEntry(Record):
    folders: ConfigFolders
    sources: list[Source]
    watched: dict[str, Stat]
    policy: CompiledPolicy
    is_per_host: bool  # a rule has asked about GPUs
    questions: "list[Question]"  # the conditions that rules have on the host name and on variables


class PolicyCache:
    """The cache entry of one environment.

    If rules have conditions on the host or on variables, there is one entry for each set of
    answers, and the main file holds only the questions.
    """

    def __init__(self, prefix: str, environ: "Mapping[str, str]") -> None:
        self.prefix, self.environ = prefix, environ
        self.identity = (__file__, prefix, [environ.get(name) for name in KEY_VARIABLES])

    def read(self) -> CacheEntry | None:
        asked = self._stored(self.identity)
        if not asked:
            return None
        is_per_host, questions, *stored = asked
        if not stored:
            stored = self._stored(self._with_answers(is_per_host, questions))
        if not stored:
            return None
        paths, then, watched, flat = stored
        folders = ConfigFolders(*paths)
        sources = locations.policy_sources(self.prefix, self.environ, folders)
        if sources != then or any(stat(path) != old for path, old in watched.items()):
            return None
        policy = CompiledPolicy.unflattened(flat)
        return CacheEntry(folders, sources, watched, policy, is_per_host, questions)

    def write(self, entry: CacheEntry) -> None:
        sources, asked = [*map(tuple, entry.sources)], (entry.is_per_host, entry.questions)
        stored = tuple(entry.folders), sources, entry.watched, entry.policy.flattened()
        if any(asked):
            self._store(self._with_answers(*asked), stored)
        self._store(self.identity, asked if any(asked) else (*asked, *stored))

    def _stored(self, identity: object) -> "list[Any]":
        key, *stored = read_entry(entry_path("policy", identity, self.environ)) or [None]
        return stored if key == (__version__, stat(__file__), identity) else []

    def _store(self, identity: object, fields: "tuple[Any, ...]") -> None:
        key = (__version__, stat(__file__), identity)
        write_entry(entry_path("policy", identity, self.environ), (key, *fields))

    def _with_answers(self, is_per_host: bool, questions: "list[Question]") -> object:
        from conda_xla_env.common.wildcards import answer

        answers: list[object] = [(q, answer(q, self.environ)) for q in questions]
        if is_per_host:
            answers += [self.environ.get(variable) for variable in DEVICE_VARIABLES]
            answers += [os.uname().nodename, os.path.exists(DRIVER_DEVICE)]
        return self.identity, answers


def could_have_policy(prefix: str, environ: "Mapping[str, str]") -> bool:
    """False for an environment such as a plain base, which then needs no cache entry."""
    if not all(source.is_absent for source in locations.specific_sources(prefix, environ)):
        return True
    from conda_xla_env.environment import packages

    return "jaxlib" in packages.installed(prefix, packages.import_folders(prefix, environ))
