"""Which packages go back in time for a failure, and which changes follow from the search."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date
from typing import NamedTuple

from conda_xla_env.common.releases import release_of
from conda_xla_env.diagnosis.package_changes import Change
from conda_xla_env.diagnosis.results import Result
from conda_xla_env.diagnosis.tracebacks import frames_in
from conda_xla_env.environment.provenance import outside_place
from conda_xla_env.environment.stack import JAX_ITSELF, Stack
from conda_xla_env.rehearsal.day_search import DaySearch, Outcome, Releases
from conda_xla_env.rehearsal.release_dates import Dated, ReleaseDates
from conda_xla_env.rehearsal.resolvers import find_uv

NEEDS_UV = "Earlier releases were not searched by their dates, because that needs uv on PATH."
NO_DATES = "Earlier releases were not searched, because the package index gave no date for jax."
_TOO_LARGE = ("torch", "tensorflow", "nvidia-")  # each day would download gigabytes of these


class Found(NamedTuple):
    account: str  # what the search has shown, in words
    changes: tuple[Change, ...] = ()  # the smallest change is first


def past_of(stack: Stack, held: Collection[str]) -> "Past | str":
    """Or else the reason why there are no dates. The packages in `held` keep their releases."""
    if not (uv := find_uv(stack.facts)):
        return NEEDS_UV
    past = Past(stack, ReleaseDates(uv, stack.facts), held)
    is_dated = "jax" in stack.installed and past.dates.newest([stack.installed["jax"]], None)
    return past if is_dated else NO_DATES


def search_by_date(
    past: "Past", failed: Result, outcome_with: Callable[[date, Change], Outcome]
) -> Found:
    stack = past.stack
    frames = frames_in(failed.observed.log, stack.installed)
    in_frames = {*(f.package.name for f in frames if f.package), *failed.diagnosed.libraries}
    names = {*stack.core, *stack.dependents, *in_frames, *_required_by(in_frames, stack)}
    if not (installed := past.dated(names, None)):
        return Found(_without_a_cure({}))
    search = DaySearch(
        max(one.day for one in installed.values()),
        lambda day: past.releases_on(day, installed),
        lambda day, releases: outcome_with(day, past.change(releases)),
    )
    # A library was tested with the releases of its own day.
    likely = [installed[name].day for name in in_frames - {*stack.core} if name in installed]
    if not (pair := search.search(likely)):
        return Found(_without_a_cure(search.runs))
    cured, failing = pair
    assert cured.releases
    later, jax = failing.releases or {}, {"jax"} & installed.keys()
    moved = [name for name, version in cured.releases.items() if later.get(name) != version]
    suspects = [name for name in moved if name in in_frames] or moved
    smaller = (past.releases_on(cured.date, names) for names in (suspects, {*moved, *jax}))
    changes = tuple(dict.fromkeys(map(past.change, [*filter(None, smaller), cured.releases])))
    came = ", ".join(f"{name} {later.get(name) or stack.installed[name].version}" for name in moved)
    after = f"fails with those of {failing.date}"
    if failing.outcome is Outcome.NOT_INSTALLED:
        after = f"those of {failing.date} could not be installed"
    account = (
        f"It passes with the releases of {cured.date}, and {after}. The later day adds {came}."
    )
    return Found(account, changes)


def _required_by(names: Iterable[str], stack: Stack) -> set[str]:
    """A package can be at fault and have no frame, as when it returns a changed object."""
    needs = (need for name in names for need in stack.needs(stack.installed[name]))
    required = {need.name for need in needs if not need.extra and need.name in stack.installed}
    return {name for name in required if not name.startswith(_TOO_LARGE)}


def _without_a_cure(runs: Mapping[date, Outcome]) -> str:
    ran = [day for day, outcome in runs.items() if outcome is not Outcome.NOT_INSTALLED]
    if not ran:
        return "The releases of no earlier day could be installed."
    account = (
        f"It also fails with the releases of {', '.join(map(str, sorted(ran, reverse=True)))}."
    )
    if same := [day for day in ran if runs[day] is Outcome.SAME_FAILURE]:
        account += f" The error is the same as far back as {min(same)}."
    return account


class Past(NamedTuple):
    stack: Stack
    dates: ReleaseDates
    held: Collection[str]

    def dated(self, names: Iterable[str], day: date | None) -> dict[str, Dated]:
        movable = (self.stack.installed[name] for name in sorted(names) if self._can_move(name))
        return self.dates.newest(movable, day)

    def releases_on(self, day: date, names: Collection[str]) -> Releases | None:
        """A package that would not accept the earlier releases goes back with them."""
        stack, asked, releases = self.stack, set[str](), dict[str, str]()
        more = set(names)
        while more:
            found = self.dated(more, day)
            if any(name in stack.core and name not in found for name in more & set(names)):
                return None
            for name, (version, _) in found.items():
                if release_of(version) < release_of(stack.installed[name].version):
                    releases[name] = version
            asked |= more
            more = {asker.name for asker, _ in stack.excluding(releases)} - asked
        return releases

    def change(self, releases: Releases) -> Change:
        """The resolver may need a still earlier release, so these are upper limits."""
        limits = [f"{name}<={version}" for name, version in sorted(releases.items())]
        is_kept = "jax" not in (*releases, *self.held)
        return (*limits, *([f"jax=={self.stack.installed['jax'].version}"] if is_kept else []))

    def _can_move(self, name: str) -> bool:
        stack, package = self.stack, self.stack.installed[name]
        follows_jax = name != "jax" and JAX_ITSELF.fullmatch(name)
        is_outside = outside_place(os.path.dirname(package.metadata), stack.facts)
        return stack.is_from_an_index(package) and not (
            name in self.held or follows_jax or is_outside
        )
