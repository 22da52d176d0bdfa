"""`doctor --fix`: chooses which changes of packages are tried for a check, and in which order."""

import itertools
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from datetime import date
from functools import cached_property

from conda_xla_env.common.masking import masked_text
from conda_xla_env.diagnosis.leads import ONLY_A_LEAD
from conda_xla_env.diagnosis.package_changes import MOST_OFFERED, Change, untried_remedy
from conda_xla_env.diagnosis.results import Result, TriedChange
from conda_xla_env.diagnosis.suspects import how_to_try
from conda_xla_env.diagnosis.tracebacks import frames_in
from conda_xla_env.environment.package_requests import read_requirement
from conda_xla_env.rehearsal.control_run import fault_returns, without_cures
from conda_xla_env.rehearsal.day_search import MOST_RUNS, Outcome
from conda_xla_env.rehearsal.earlier_releases import Found, Past, past_of, search_by_date
from conda_xla_env.rehearsal.later_releases import later_releases, search_between
from conda_xla_env.rehearsal.resolvers import CopyError
from conda_xla_env.rehearsal.texts import rewritten
from conda_xla_env.rehearsal.trial_copies import Trial, TrialCopies, merged
from conda_xla_env.rehearsal.trial_verdict import (
    RUNS_THE_PROGRAM,
    is_the_same_failure,
    why_not_cured,
    with_the_usual_other_error,
)

SEARCHED_BY_DATE = ("imports", RUNS_THE_PROGRAM)  # these run code that may be of any age
MOST_COPIES = 8  # for one check
MOST_FOLLOWED = 3  # changes on top of a proposed change
LIMITS = (
    f"--fix stops after {MOST_COPIES} changes, and after {MOST_FOLLOWED} steps beyond a proposed "
    "change. --with tries any other change."
)
INTERRUPTED = "The trials were interrupted before they had finished."
TRIED_BELOW = "See below for the changes of packages that --fix tried."


class PackageTrials:
    def __init__(self, copies: TrialCopies) -> None:
        self.copies, self.baseline = copies, copies.baseline

    def with_trials(self, result: Result) -> Result:
        if not result.is_worth_trials:
            return result
        proposed = result.changes
        is_searched = result.id in SEARCHED_BY_DATE and not self._lacks_something_new(result)
        past = self._past if is_searched and not self.copies.failure else ""
        by_date, earlier = Found("")
        has_dates = isinstance(past, Past)
        tried, not_tried = self._search(result, proposed, needs_progress=has_dates)
        if not any(one.command for one in tried):
            tried += self._search_later(result)
        if not (any(one.command for one in tried) or self.copies.failure):
            by_date, earlier = (
                self._search_by_date(result, past) if isinstance(past, Past) else Found(past)
            )
            tried += self._search(result, [*earlier], most_followed=0)[0] if earlier else []
            not_tried = "" if any(one.command for one in tried) else not_tried
        is_by_chance = self._is_cured_by_chance(result) or self._fails_on_its_day(result, earlier)
        if failure := self.copies.failure:
            by_date, not_tried = "", INTERRUPTED if self.copies.was_interrupted else str(failure)
        settled = [change for change in proposed if not failure or change in self.copies.trials]
        result = self._without_untried_remedies(result, settled)
        if is_by_chance:
            return without_cures(result, tried)
        if any(one.command for one in tried):
            result = rewritten(result, lambda text: text.removeprefix(ONLY_A_LEAD))
        else:
            result = with_the_usual_other_error(result, self._results_of(result.id))
        diagnosed = replace(result.diagnosed, tried=tried, by_date=by_date, not_tried=not_tried)
        return result._replace(diagnosed=diagnosed)

    def _is_cured_by_chance(self, result: Result) -> bool:
        cure = self._curing_trial(result)
        if cure is None:
            return False
        with closing(self.copies.more_runs(result.id, cure.change)) as runs:
            return fault_returns(result, runs)

    def _fails_on_its_day(self, result: Result, earlier: tuple[Change, ...]) -> bool:
        """The last change of the search by date has all the releases of the day that passed."""
        again = self.copies.trials.get(earlier[-1]) if earlier else None
        is_a_run = result.id == RUNS_THE_PROGRAM
        return bool(again and is_a_run and again.outcome(result) is Outcome.SAME_FAILURE)

    def _curing_trial(self, result: Result) -> Trial | None:
        trials = self.copies.trials.values() if result.is_worth_trials else ()
        return next((trial for trial in trials if not trial.rejection(result)), None)

    def _results_of(self, name: str) -> list[Result]:
        return [one.results[name] for one in self.copies.trials.values() if name in one.results]

    def _lacks_something_new(self, result: Result) -> bool:
        """No earlier release can give the user's own code a later name or a missing module."""
        stack = self.baseline.stack
        libraries = {frame.library for frame in frames_in(result.observed.log, stack.installed)}
        goes_back = any(
            "<" in text and self._moved_by([text]) for c in result.changes for text in c
        )
        is_own = "" in libraries and libraries <= {"", *stack.core}
        return is_own and not goes_back and result.diagnosed.has_a_confirmed_cause

    def curing_jax(self, result: Result) -> str | None:
        """The release of jax in the copy that has cured this check."""
        cure = self._curing_trial(result)
        return cure.jax if cure else None

    def _search(
        self,
        result: Result,
        proposed: list[Change],
        *,
        most_followed: int = MOST_FOLLOWED,
        needs_progress: bool = False,
    ) -> tuple[list[TriedChange], str]:
        """The first change that follows from a trial is tried next, unless it moves JAX. The others
        wait, so that the branches of one chain cannot use up the copies. With
        `needs_progress`, nothing follows from a trial that leaves the failure as it was, because
        the search by date takes fewer runs than one step for each release."""
        known = [t.change for t in self.copies.trials.values() if not t.rejection(result)]
        queue = [(change, 0) for change in dict.fromkeys([*known, *proposed])]
        tried: dict[Change, TriedChange] = {}
        too_far: list[Change] = []
        while queue and len(tried) < MOST_COPIES:
            change, depth = queue.pop(0)
            if self._includes_unsolvable(change, tried):
                continue
            if (trial := self.copies.trial(change)) is None:
                return [*tried.values()], ""
            rejection = trial.rejection(result)
            shown = [*map(masked_text, change)]
            if not rejection:
                cured = TriedChange(shown, "", trial.command, self.copies.warning(result.id, trial))
                return [*tried.values(), cured], ""
            tried[change] = TriedChange(shown, rejection)
            after = trial.results.get(result.id)
            if needs_progress and after and is_the_same_failure(result.observed, after.observed):
                continue
            waiting = {*tried, *(change for change, _ in queue)}
            followers = [one for one in self._followers(result, trial) if one not in waiting]
            if depth == most_followed:
                too_far += followers
                continue
            new = [(one, depth + 1) for one in followers]
            keeping_jax = [item for item in new if not self._moves_jax(set(item[0]) - set(change))]
            first = [i for i in keeping_jax if not self._includes_unsolvable(i[0], tried)][:1]
            queue = [*first, *queue, *(item for item in new if item not in first)]
        left = [*(change for change, _ in queue), *too_far]
        listed = masked_text("; ".join(" and ".join(change) for change in left))
        return [*tried.values()], listed and f"{listed}. {LIMITS}"

    def _search_later(self, result: Result) -> list[TriedChange]:
        """It runs if the newest jax has been tried, and has failed in another way than today's."""
        jax = self.baseline.stack.facts.version("jax")
        newest = self.copies.trials.get((f"jax>{jax}",))
        if not newest or newest.outcome(result) is not Outcome.OTHER_FAILURE:
            return []
        tried: list[TriedChange] = []

        def outcome_with(version: str) -> Outcome:
            tried.extend(self._search(result, [(f"jax=={version}",)], most_followed=0)[0])
            trial = self.copies.trials.get((f"jax=={version}",))
            return trial.outcome(result) if trial else Outcome.NOT_INSTALLED

        later = later_releases(self.baseline.stack)
        untried = [v for v in later if v != newest.jax and (f"jax=={v}",) not in self.copies.trials]
        search_between(untried, outcome_with)
        return tried

    @cached_property
    def _past(self) -> Past | str:
        held = [read_requirement(text).name for text in self.baseline.wanted]
        return past_of(self.baseline.stack, held)

    def _search_by_date(self, result: Result, past: Past) -> Found:
        """These runs examine only the one check. A change that follows from them is then tried in
        full, as any other change is."""

        def outcome_with(day: date, change: Change) -> Outcome:
            self.copies.announce(
                f"trying the releases of {day}, in a search of at most {MOST_RUNS} runs"
            )
            return self.copies.outcome_of_one_check(result, change)

        try:
            return search_by_date(past, result, outcome_with)
        except (CopyError, KeyboardInterrupt) as error:
            self.copies.failure = error
            return Found("")

    def _includes_unsolvable(self, change: Change, tried: Iterable[Change]) -> bool:
        """More requirements cannot give a solution to requirements that have none."""
        return any(
            self.copies.trials[one].has_no_solution and set(one) <= set(change) for one in tried
        )

    def _followers(self, result: Result, trial: Trial) -> list[Change]:
        """A change that only goes back to today's release of a package is left out."""
        if trial.obstacle:
            return []
        after = trial.results[result.id]
        more = after.changes
        if not why_not_cured(result.id, result.observed, after.observed):
            # The change has harmed another check, and that check may know a cure.
            known = {change for one in self.baseline.results.values() for change in one.changes}
            more = [c for one in trial.results.values() for c in one.changes if c not in known]
        named = {read_requirement(text).name for text in trial.change}
        askers = tuple(name for name in trial.unmet_askers if name not in named)
        on_top = (merged(trial.change, change) for change in [*filter(None, [askers]), *more])
        return [change for change in dict.fromkeys(on_top) if self._moved_by(change)]

    def _moved_by(self, requirements: Iterable[str]) -> set[str]:
        version = self.baseline.stack.facts.version
        needs = map(read_requirement, requirements)
        return {n.name for n in needs if not (version(n.name) and n.allows(version(n.name) or ""))}

    def _moves_jax(self, requirements: set[str]) -> bool:
        return bool(self._moved_by(requirements) & {"jax", "jaxlib"})

    def _without_untried_remedies(self, result: Result, settled: list[Change]) -> Result:
        """A remedy offers one or more of the changes, and says that they were not tried."""
        offers = [
            offer
            for count in range(1, MOST_OFFERED + 1)
            for offer in itertools.permutations(result.changes, count)
            if set(offer) & set(settled)
        ]
        sentences = {untried_remedy(self.baseline.stack.facts, offer) for offer in offers}
        invitation = how_to_try(self.baseline.stack.facts)

        def rewrite(text: str) -> str:
            for sentence in sentences:
                text = text.replace(sentence, TRIED_BELOW)
            return text if self.copies.failure else text.replace(invitation, "")

        return rewritten(result, rewrite)
