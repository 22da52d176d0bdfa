"""What one jaxlib or jax accepts: from the catalog, or else from the installed package itself."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from conda_xla_env import __version__
from conda_xla_env.common import cache_files
from conda_xla_env.common.findings import PROGRAM, Finding
from conda_xla_env.common.releases import in_range
from conda_xla_env.flags import Spec, ask
from conda_xla_env.flags.catalog import Entry, catalog


class Installation(NamedTuple):
    python: str
    metadata: str  # its .dist-info folder, or conda's record
    environ: Mapping[str, str]  # the variables for the process that asks the package


class Knowledge:
    """`version` is None where the package is not installed."""

    def __init__(
        self,
        package: str,
        version: str | None,
        where: Installation | None = None,
        *,
        is_starting: bool = False,
    ):
        """`is_starting` says that a shell or a Python is waiting to start."""
        self.is_starting = is_starting
        self.package, self.version, self.installation = package, version, where
        self.catalog = catalog(package)
        self.trouble: Finding | None = None
        self.answer_path: str | None = None
        self.was_not_asked = False  # an answer was needed, but it could not have been kept

    def __str__(self) -> str:
        return f"{self.package} {self.version}" if self.version else self.package

    @property
    def is_before_the_catalog(self) -> bool:
        return in_range(self.version, f"<{self.catalog.releases[0]}")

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
        answer = ask.saved(self.answer_path)
        if not answer and not self._may_ask(self.installation):
            return None
        try:
            answer = answer or ask.ask_once(python, self.package, environ, self.answer_path)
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
        if self.installation is None or self.trouble or not self._may_ask(self.installation):
            return None
        try:
            python, _, environ = self.installation
            return list(ask.ask(python, "jaxlib", environ, "try", *texts))
        except ask.NoAnswerError as error:
            self._note_trouble(error)
            return None

    def _may_ask(self, installation: Installation) -> bool:
        """Asking takes seconds. If the answer cannot be kept, every start would take that long."""
        if self.is_starting and not cache_files.can_keep(installation.environ):
            self.was_not_asked = True
        return not self.was_not_asked

    def _note_trouble(self, error: ask.NoAnswerError) -> None:
        import shlex

        problem = f"cannot ask {self} what it accepts ({error}), so the settings are not checked"
        assert self.installation, "only an installed package is asked"
        target = "-p " + shlex.quote(os.path.dirname(os.path.dirname(self.installation.python)))
        remedy = (
            f"fix what `{PROGRAM} doctor imports {target}` finds, then run "
            f"`{PROGRAM} check {target}`"
        )
        self.trouble = Finding("no-answer", "warning", problem, remedy)
