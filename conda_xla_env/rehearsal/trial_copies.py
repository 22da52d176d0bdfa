"""Examines a change of packages in a new copy, and remembers what each change has shown."""

import shlex
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

from conda_xla_env.common.errors import Error
from conda_xla_env.common.masking import masked_text
from conda_xla_env.diagnosis.package_changes import Change
from conda_xla_env.diagnosis.results import PASS, SKIP, Observation, Result
from conda_xla_env.doctor.checks import program_checks_among
from conda_xla_env.environment.facts import Facts
from conda_xla_env.environment.installers import note_on_older_pythons
from conda_xla_env.environment.package_requests import read_requirement
from conda_xla_env.environment.stack import Stack
from conda_xla_env.rehearsal.day_search import Outcome
from conda_xla_env.rehearsal.environment_copy import Copy, changed_copy
from conda_xla_env.rehearsal.moves import in_words, newly_unmet
from conda_xla_env.rehearsal.resolvers import CopyError, NoSolutionError
from conda_xla_env.rehearsal.trial_verdict import (
    OF_THIS_SHELL,
    doubt_about_the_work,
    harm_done,
    is_comparable,
    is_the_same_failure,
    lost_package,
    problem_of,
    why_not_cured,
)

ExamineIn = Callable[[Copy, list[str]], list[Result]]  # runs those checks in the copy
ALWAYS_COMPARED = ["versions", "imports", "known-issues"]
NOT_TO_ITS_END = "The program got past its failure, and the doctor stopped it before its end."
NOTHING_COMPUTED = "The program then ends well, and computes nothing with JAX."


class Baseline(NamedTuple):
    """What the copies are compared with."""

    real: Facts
    wanted: Change  # the requirements of --with, which every copy has too
    stack: Stack
    results: dict[str, Result]  # these include ALWAYS_COMPARED


@dataclass
class Trial:
    change: Change
    command: str = ""
    jax: str | None = None  # its release in the copy
    obstacle: str = ""  # why nothing could be examined
    has_no_solution: bool = False
    harm: str = ""
    unmet_askers: Change = ()  # the packages whose requirements the resolver has ignored
    results: dict[str, Result] = field(default_factory=dict)

    def rejection(self, today: Result) -> str:
        """It is empty if the change has cured that check and done no harm."""
        if self.obstacle:
            return self.obstacle
        after = self.results[today.id].observed
        return why_not_cured(today.id, today.observed, after) or self.harm

    def outcome(self, today: Result) -> Outcome:
        if self.obstacle:
            return Outcome.NOT_INSTALLED
        if not self.rejection(today):
            return Outcome.CURED
        return _kind_of_failure(today.observed, self.results[today.id].observed)


class TrialCopies:
    def __init__(
        self, baseline: Baseline, examine_in: ExamineIn, announce: Callable[[str], None]
    ) -> None:
        self.baseline, self.examine_in, self.announce = baseline, examine_in, announce
        self.trials: dict[Change, Trial] = {}  # one fault often fails several checks
        self.failure: Error | KeyboardInterrupt | None = None  # it has ended the trials

    @property
    def was_interrupted(self) -> bool:
        return isinstance(self.failure, KeyboardInterrupt)

    def outcome_of_one_check(self, today: Result, change: Change) -> Outcome:
        try:
            with self._copy_with(change) as copy:
                after = self.examine_in(copy, [today.id])[0].observed
        except NoSolutionError:
            return Outcome.NOT_INSTALLED
        if not why_not_cured(today.id, today.observed, after):
            return Outcome.CURED
        return _kind_of_failure(today.observed, after)

    def more_runs(self, name: str, change: Change) -> Generator[Observation, None, None]:
        """Runs that check again and again in one copy, until the generator is closed."""
        try:
            with self._copy_with(change) as copy:
                while True:
                    self.announce(masked_text(f"trying {shlex.join(change)} again"))
                    yield self.examine_in(copy, [name])[0].observed
        except (Error, KeyboardInterrupt) as error:
            self.failure = error

    def _copy_with(self, change: Change) -> AbstractContextManager[Copy]:
        requirements = merged(self.baseline.wanted, change)
        return changed_copy(self.baseline.real, requirements, lambda text: None)

    def trial(self, change: Change) -> Trial | None:
        if change not in self.trials and not self.failure:
            self.announce(masked_text(f"trying {shlex.join(change)}"))
            try:
                with self._copy_with(change) as copy:
                    self.trials[change] = self._examined(change, copy)
            except (CopyError, KeyboardInterrupt) as error:
                self.failure = error
            except Error as error:
                trial = self.trials[change] = Trial(change, obstacle=error.problem)
                trial.has_no_solution = isinstance(error, NoSolutionError)
        return self.trials.get(change)

    def _examined(self, change: Change, copy: Copy) -> Trial:
        """The checks that are fine today run only if the change has cured something."""
        before, stack = self.baseline.results, copy.stack()
        if not copy.moves:
            return Trial(change, obstacle="it changes no package")
        faulty = [name for name, result in before.items() if result.is_worth_trials]
        runs_a_program = bool(program_checks_among(faulty))
        if lost := lost_package(self.baseline.stack, stack, runs_a_program=runs_a_program):
            return Trial(change, obstacle=lost)
        first = {*ALWAYS_COMPARED, *faulty}
        if runs_a_program:  # so that the program runs only once in this copy
            first.update(program_checks_among([*before]))
        trial = Trial(change, copy.command(stack), stack.facts.version("jax"))
        self._add_results(trial, copy, [name for name in before if name in first])
        if unmet := newly_unmet(self.baseline.stack, stack):
            trial.harm = in_words(unmet[0])
            # A stranger may own the name of any other package in the index.
            movable = (one.asker.name for one in unmet if stack.is_from_an_index(one.asker))
            trial.unmet_askers = tuple(dict.fromkeys(movable))
        trial.harm = trial.harm or harm_done(before, trial.results)
        rest = [name for name in before if name not in first]
        if rest and any(not trial.rejection(before[name]) for name in faulty):
            self._add_results(trial, copy, rest)
            trial.harm = harm_done(before, trial.results)
        return trial

    def _add_results(self, trial: Trial, copy: Copy, ids: list[str]) -> None:
        trial.results |= {result.id: result for result in self.examine_in(copy, ids)}

    def warning(self, name: str, trial: Trial) -> str:
        """What the doctor would report after a change that has cured the check and done no harm."""
        seen, before = trial.results[name].observed, self.baseline.results
        if doubt := doubt_about_the_work(before[name].observed, seen):
            return doubt
        if seen.status not in (PASS, SKIP) and seen.has_ended_well and not seen.findings:
            return " ".join(seen.notes[:1])  # the program is well, and only the doctor is limited
        if seen.status not in (PASS, SKIP):
            why = f". {seen.notes[0]}" if seen.notes and not seen.findings else ""
            return f"{name} then warns: {problem_of(seen)}{why}"
        for other, (_, after, _) in trial.results.items():
            today = before[other].observed
            if other == OF_THIS_SHELL or today.is_bad or after.status in (PASS, SKIP, today.status):
                continue
            if after.is_bad and is_comparable(other, before):
                return f"{other} then reports a fault that is there today: {problem_of(after)}"
            return f"{other} then reports: {problem_of(after)}"
        ending = NOTHING_COMPUTED if seen.status == SKIP and seen.has_ended_well else ""
        ending = NOT_TO_ITS_END if seen.was_cut_short else ending
        return f"{ending} {note_on_older_pythons(self.baseline.real)}".strip()


def _kind_of_failure(before: Observation, after: Observation) -> Outcome:
    return Outcome.SAME_FAILURE if is_the_same_failure(before, after) else Outcome.OTHER_FAILURE


def merged(earlier: Change, later: Change) -> Change:
    """A later requirement takes the place of an earlier one for the same package."""
    by_name = {read_requirement(text).name: text for text in (*earlier, *later)}
    return tuple(by_name.values())
