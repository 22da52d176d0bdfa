"""Asks the package index which release of a package was the newest one on some day."""

import re
import subprocess
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from typing import NamedTuple

from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.packages import Package

MOST_AT_ONCE, SECONDS = 8, 60
_VERSION = re.compile(r'^version = "(.+)"', re.MULTILINE)
_UPLOAD = re.compile(r"upload-time = (\d{4}-\d\d-\d\d)")


class Dated(NamedTuple):
    version: str
    day: date


class ReleaseDates:
    """Of the installers, only uv tells when a release was published."""

    def __init__(self, uv: str, facts: Facts) -> None:
        self.uv, self.facts = uv, facts
        self._answers: dict[tuple[Package, date | None], Dated | None] = {}

    def newest(self, packages: Iterable[Package], day: date | None) -> dict[str, Dated]:
        """No release is later than the installed one, so without a day this dates that release.
        A package is left out if the index has no dated wheel of it for this Python."""
        wanted = [*packages]
        with ThreadPoolExecutor(MOST_AT_ONCE) as pool:
            answers = pool.map(lambda package: self._newest(package, day), wanted)
            return {p.name: found for p, found in zip(wanted, answers, strict=True) if found}

    def _newest(self, package: Package, day: date | None) -> Dated | None:
        for (other, later), found in [*self._answers.items()]:
            is_covered = day and found and found.day <= day <= (later or date.max)
            if other == package and (is_covered or later == day):
                return found
        found = self._answers[package, day] = self._ask(package, day)
        return found

    def _ask(self, package: Package, day: date | None) -> Dated | None:
        # To read the metadata of a source archive, uv would run the code in that archive.
        options = ["--no-deps", "--only-binary=:all:", "--no-header", "--format=pylock.toml"]
        options += [f"--exclude-newer={day}T23:59:59Z"] if day else []
        try:
            lock = subprocess.run(
                [self.uv, "pip", "compile", *options, "--python", self.facts.python, "-"],
                input=f"{package.name}<={package.version.partition('+')[0]}",
                env=self.facts.environ,
                capture_output=True,
                text=True,
                timeout=SECONDS,
            ).stdout
        except subprocess.TimeoutExpired:
            return None
        version, days = _VERSION.search(lock), _UPLOAD.findall(lock)
        return Dated(version[1], date.fromisoformat(min(days))) if version and days else None
