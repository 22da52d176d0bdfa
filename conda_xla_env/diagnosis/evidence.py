"""What this environment shows for or against one issue that a log has, or may have, behind it."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from conda_xla_env.common.findings import PROGRAM, Finding
from conda_xla_env.common.masking import masked
from conda_xla_env.diagnosis.candidates import cuda_build
from conda_xla_env.diagnosis.library_in_log import evidence_of_a_library, is_of_another_library
from conda_xla_env.diagnosis.library_table import Cuda
from conda_xla_env.diagnosis.message_search import Sighting
from conda_xla_env.diagnosis.package_changes import untried_remedy
from conda_xla_env.diagnosis.ptxas_in_log import evidence_of_ptxas
from conda_xla_env.diagnosis.results import PASS, SKIP, Evidence, Observation, has_details, headline
from conda_xla_env.diagnosis.unmet_needs import OF_A_LIBRARY
from conda_xla_env.effective.context import Context
from conda_xla_env.effective.cuda_builds import why_none_fits
from conda_xla_env.flags import LIBTPU_FLAGS, advice, grammar, variable_key
from conda_xla_env.flags.issues import Issue
from conda_xla_env.lint.tpu_flags import judge_tpu_flag

MAX_FLAGS = 10
OLD_RELEASE = "old-release"  # the kind of a finding that limits the checks, and shows no fault
_FLAG = re.compile(r"(?:--|flag '?)((?:xla|megascale)_\w+)")
StaticResults = Callable[[str], Observation]


class Examiner(NamedTuple):
    context: Context
    static: StaticResults
    is_local: bool  # the log is known to be of this machine and this environment

    def evidence(self, issue: Issue, seen: Sighting) -> list[Evidence]:
        is_of_any_flag, line = "flags" in issue.judged_by and not issue.kinds, seen.line
        found = [
            *(self._lack_of_cuda() if issue.needs_cuda else ()),
            *(self._lack_of_a_gpu() if issue.needs_gpu else ()),
            *(self._flags_in_line(issue, line) if is_of_any_flag else ()),
            *self._from_checks(issue, seen),
            *self._from_settings(issue),
        ]
        if issue.is_of_cudas_libraries and not verdict_of(found):
            found = _with_the_jobs_own(found, [*self._library_in_log(issue, seen)])
        if issue.is_of_ptxas and not verdict_of(found):
            of_ptxas = evidence_of_ptxas(line, self.context, self.static("libraries"))
            found = _with_the_jobs_own(found, [*of_ptxas])
        if issue.cannot_be_ruled_out or issue.is_of_a_package:  # metadata cannot show such a fault
            return [one for one in found if one.applies is not False]
        return found

    def _lack_of_cuda(self) -> Iterator[Evidence]:
        context = self.context
        if context.cuda_major is None and all(map(context.facts.version, ("jax", "jaxlib"))):
            build = cuda_build(context)
            changes = tuple(filter(None, [build.requirements]))
            remedy = untried_remedy(context.facts, changes) if changes else _no_build(context)
            if changes and build.doubt:
                remedy += f" {build.doubt}"
            yield Evidence("this JAX has no CUDA plugin", True, remedy, changes)

    def _lack_of_a_gpu(self) -> Iterator[Evidence]:
        """A login node has no GPU either, and that says nothing about the node that ran the job."""
        if self.context.gpus:
            yield Evidence(f"the driver shows {self.context.gpus[0].name}", False)
        elif self.is_local and not self.context.facts.driver_trouble:
            lack = "shows no GPU" if self.context.facts.driver else "has no NVIDIA driver"
            yield Evidence(f"this machine {lack}", True)

    def _library_in_log(self, issue: Issue, seen: Sighting) -> Iterator[Evidence]:
        if major := self.context.cuda_major:
            cuda = Cuda(self.context, major)
            yield from evidence_of_a_library(issue, seen, cuda, self.static("libraries"))

    def _flags_in_line(self, issue: Issue, line: str) -> Iterator[Evidence]:
        """Checks the flags that the log line names. They may come from a job script, so the
        variables of this shell need not contain them."""
        facts, already_found = (
            self.context.facts,
            {f.setting for f in self.static("flags").findings},
        )
        jaxlib = facts.jaxlib.or_newest()
        for name in [name for name in _FLAG.findall(line)[:MAX_FLAGS] if name not in already_found]:
            if LIBTPU_FLAGS in issue.settings:
                if found := judge_tpu_flag(grammar.tokenize(f"--{name}")[0], facts):
                    yield Evidence(found.reason, True)
            elif name not in (jaxlib.entries or {}):
                remedy = advice.for_unknown_flag(name, jaxlib).remedy
                yield Evidence(f"{jaxlib} has no flag --{name}; {remedy}", True)
            else:
                yield Evidence(
                    f"{jaxlib} has --{name}; `{PROGRAM} explain {name}` describes it", None
                )

    def _from_checks(self, issue: Issue, seen: Sighting) -> Iterator[Evidence]:
        for name in issue.judged_by:
            result = self.static(name)
            if result.status == SKIP:
                yield Evidence(f"{name} cannot be checked: {result.summary}", None)
            elif result.status == PASS and result.is_partial:
                yield Evidence(f"{name} could check only a part: {result.summary}", None)
            elif result.status == PASS:
                yield Evidence(f"{name} passes: {result.summary}", False)
            elif {found.kind for found in result.findings} == {OLD_RELEASE} and issue.kinds:
                yield Evidence(f"{name} finds only that the release is old", False)
            for found in result.findings:
                if is_of_another_library(found, seen, self.context, result):
                    continue
                if (applies := _shows(found, issue, seen.line)) is not False:
                    remedy = found.remedy if applies and has_details(found) else ""
                    yield Evidence(headline(found), applies, remedy, found.changes, not applies)

    def _from_settings(self, issue: Issue) -> Iterator[Evidence]:
        context = self.context
        if issue.exposed and (triggers := context.in_effect.triggers(issue)):
            if issue.exposure_is_a_hint:
                yield Evidence(f"it may follow from {' and '.join(triggers)}", None, is_a_hint=True)
            else:
                yield Evidence(f"it follows from {' and '.join(triggers)}", True)
        elif issue.exposed:
            yield Evidence("no setting or package here triggers it", False)
        for name in filter(context.environ.__contains__, issue.settings):
            value = masked(name, context.environ[name])
            origin = context.effective.origin_of(variable_key(name))
            yield Evidence(f"{name}={value} ({origin})", None, is_a_hint=True)


def _with_the_jobs_own(
    of_this_machine: list[Evidence], of_the_job: list[Evidence]
) -> list[Evidence]:
    """What the job has loaded outweighs what a fresh process loads here."""
    has_a_hint = any(one.is_a_hint for one in of_the_job)
    return [
        one for one in of_this_machine if one.applies is not False or not has_a_hint
    ] + of_the_job


def _no_build(context: Context) -> str:
    return f"To use a GPU, first upgrade what is too old, because {why_none_fits(context.facts)}."


def _shows(found: Finding, issue: Issue, line: str) -> bool | None:
    """Whether a finding of a check shows the issue. None if it may be about something else."""
    if issue.kinds:
        is_sure = found.is_error or found.setting.lower() in line.lower()
        return found.kind in issue.kinds and (is_sure or None)
    is_named = found.setting in issue.settings or found.setting.lower() in line.lower()
    is_related = found.code != OF_A_LIBRARY or issue.is_of_a_package
    if found.code == "no-answer" or found.kind == OLD_RELEASE or not (is_named and is_related):
        return False
    return bool(found.is_error or found.setting or found.kind == issue.id) or None


def verdict_of(evidence: list[Evidence]) -> bool | None:
    verdicts = [one.applies for one in evidence if one.applies is not None]
    return any(verdicts) if verdicts else None
