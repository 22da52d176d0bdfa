"""`doctor --fix`: tries the settings that may cure the user's program and keep its packages."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise, repeat
from typing import NamedTuple

from conda_xla_env.common.releases import release_of
from conda_xla_env.diagnosis.results import Cure, Observation, Result
from conda_xla_env.diagnosis.symptoms import settings_to_try
from conda_xla_env.effective.context import Context
from conda_xla_env.flags.catalog import catalog
from conda_xla_env.lint.shell_state import command_to_set
from conda_xla_env.policy import names
from conda_xla_env.rehearsal.control_run import fault_returns, without_cures
from conda_xla_env.rehearsal.trial_verdict import doubt_about_the_work, why_not_cured

CHANGELOG = "https://docs.jax.dev/en/latest/changelog.html"
MOST_SETTINGS = 6


class Setting(NamedTuple):
    assignments: list[str]  # as `set` takes them; a few settings need a second one
    reason: str
    link: str


def with_settings_tried(
    result: Result,
    curing_jax: str | None,
    context: Context,
    run_with: Callable[[list[str]], Observation],
) -> Result:
    """`curing_jax` is the release of jax in the copy that cured the program, if one did. The
    policy is not edited, because such a setting can change the program's results or its speed."""
    on_gpus = context.uses_gpus and result.diagnosed.needs_unwatched_runs
    known = settings_to_try(result.diagnosed.symptoms, context, on_gpus=on_gpus)
    # No switch brings back a name that JAX has removed.
    lacks_a_name = any(one.id == "jax-api" and one.applies_here for one in result.diagnosed.causes)
    defaults = _earlier_defaults(curing_jax, context) if curing_jax and not lacks_a_name else ()
    settings = [*defaults, *map(Setting._make, known)][:MOST_SETTINGS]
    for assignments, reason, link in settings:
        if not why_not_cured(result.id, result.observed, after := run_with(assignments)):
            if fault_returns(result, map(run_with, repeat(assignments))):
                if curing_jax:  # that change of packages has passed its own repeats
                    continue
                return without_cures(result, result.diagnosed.tried)
            pairs = (one.split("=", 1) for one in assignments)
            values = {names.classify(name).key: value for name, value in pairs}
            command = command_to_set(context.facts, *assignments)
            own = [key.name for key in values if context.effective.is_users_own(key)]
            of_the_shell = f"Also remove your shell's own {' and '.join(own)}, which would win."
            doubt = doubt_about_the_work(result.observed, after)
            advice = " ".join(filter(None, [reason, of_the_shell if own else "", doubt]))
            cure = Cure(values, reason, link, [], command=command)
            return result._replace(diagnosed=replace(result.diagnosed, cure=cure, advice=advice))
    tried = "; ".join(" ".join(setting.assignments) for setting in settings)
    notes = [f"None of these settings cured it: {tried}."] if tried else []
    seen = replace(result.observed, notes=[*result.observed.notes, *notes])
    return result._replace(observed=seen)


def _earlier_defaults(earlier: str, context: Context) -> Iterator[Setting]:
    """JAX often brings in a new behaviour by changing the default of a switch, and it keeps that
    switch for some releases."""
    options, now = catalog("jax"), release_of(context.facts.version("jax") or "")
    for name in options.names:
        for old, new in pairwise(options.spans(name)):
            is_flipped = {old.entry.default, new.entry.default} == {"true", "false"}
            is_new = release_of(earlier) < release_of(new.first) <= now <= release_of(new.last)
            if is_flipped and is_new and name not in context.environ:
                reason = f"jax {new.first} changed the default of {name}."
                yield Setting([f"{name}={old.entry.default}"], reason, CHANGELOG)
