"""What one jaxlib or jax accepts: from the catalog, or else from the installed package itself."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from conda_xla_env import __version__
from conda_xla_env.common import cache_files
from conda_xla_env.common.findings import PROGRAM, Finding
from conda_xla_env.flags import Spec, ask
from conda_xla_env.flags.catalog import Entry, catalog


class Installation(NamedTuple):
    python: str
    metadata: str  # its .dist-info folder, or conda's record
    environ: Mapping[str, str]  # the variables for the process that asks the package


class Knowledge:
    """`version` is None where the package is not installed."""

    def __init__(self, package: str, version: str | None, where: Installation | None = None):
        self.package, self.version, self.installation = package, version, where
        self.catalog = catalog(package)
        self.trouble: Finding | None = None
        self.answer_path: str | None = None

    def __str__(self) -> str:
        return f"{self.package} {self.version}" if self.version else self.package

    def or_newest(self) -> "Knowledge":
        """If the package is not installed, assume that the newest release will be installed."""
        return self if self.version else Knowledge(self.package, self.catalog.releases[-1])

    @cached_property
    def entries(self) -> dict[str, Entry] | None:
        """None if the release is unknown, or if the installed package did not answer."""
        if self.version is None:
            return None
        # A local suffix such as +cuda12 may mark a patched build, so only exact versions match.
        known = self.catalog.release(self.version)
        if known is not None or self.installation is None:
            return known
        python, metadata, environ = self.installation
        build = f"{__version__} {metadata} {os.stat(metadata).st_mtime_ns}"
        name = f"{self.package}-{cache_files.digest(os.fsencode(build)):x}.json"
        folder = cache_files.cache_dir(environ)
        self.answer_path = f"{folder if cache_files.may_write_in(folder) else os.devnull}/{name}"
        try:
            answer = ask.ask_once(python, self.package, environ, self.answer_path)
        except ask.NoAnswerError as error:
            self._note_trouble(error)
            return None
        return {name: Entry.from_json(entry) for name, entry in answer.items()}

    @cached_property
    def specs(self) -> dict[str, Spec] | None:
        return {name: e.spec for name, e in self.entries.items()} if self.entries else None

    def spec(self, name: str) -> Spec | None:
        """The spec in this release. If this release lacks the name, the result is a spec that
        combines the members and traits from the releases that have it."""
        if self.entries and name in self.entries:
            return self.entries[name].spec
        specs = [span.entry.spec for span in self.catalog.spans(name)]
        if not specs:
            return None
        alike = [spec for spec in specs if spec.type == specs[-1].type]
        members = dict.fromkeys(member for spec in alike for member in spec.members)
        traits = dict.fromkeys(trait for spec in alike for trait in spec.traits)
        return Spec(specs[-1].type, tuple(members), tuple(traits))

    def starts_with(self, texts: list[str]) -> list[bool] | None:
        """For each text, whether the installed jaxlib starts with that text as XLA_FLAGS. Returns
        None if jaxlib cannot be asked."""
        if not texts:
            return []
        if self.installation is None or self.trouble:
            return None
        try:
            python, _, environ = self.installation
            return list(ask.ask(python, "jaxlib", environ, "try", *texts))
        except ask.NoAnswerError as error:
            self._note_trouble(error)
            return None

    def _note_trouble(self, error: ask.NoAnswerError) -> None:
        problem = f"cannot ask {self} what it accepts ({error}), so the settings are not checked"
        remedy = f"fix what `{PROGRAM} doctor imports` finds, then run `{PROGRAM} check`"
        self.trouble = Finding("no-answer", "warning", problem, remedy)
