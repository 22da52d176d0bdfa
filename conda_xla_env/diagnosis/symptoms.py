"""What `explain` answers to a symptom, for the installed release and the settings in effect."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from conda_xla_env.flags import SYNONYMS, SettingKey, advice, variable_key, variables
from conda_xla_env.flags.data_files import read_data
from conda_xla_env.flags.issues import Issue, known_issues
from conda_xla_env.policy import conditions, names

if TYPE_CHECKING:
    from conda_xla_env.effective.context import Context

DATA = os.path.join(os.path.dirname(__file__), "symptoms.yaml")
WORDS_OF_A_SENTENCE = 4  # fewer words are more likely to be parts of the name of a flag
WORDS_OF_A_SHORT_SENTENCE = 3  # these count if the name of no setting has them
_OF_THE_PACKAGES = ("jax", "jaxlib", "package")  # conditions that hold on every node or on none
Record = Mapping[str, Any]
Printed = Callable[[str], str]  # makes a whole command of a verb and its arguments


class Step(NamedTuple):
    command: str
    shows: str


class Setting(NamedTuple):
    name: str
    why: str
    here: str  # its value in effect, and where that comes from
    is_suspect: bool  # that value causes the symptom
    command: str | None = None  # tries the value that may help
    link: str | None = None


class KnownIssue(NamedTuple):
    id: str
    summary: str
    remedy: str
    links: list[str]
    exposed_by: list[str]  # the settings and packages here that lead to it


class Answer(NamedTuple):
    id: str
    summary: str
    commands: list[Step]
    settings: list[Setting]
    issues: list[KnownIssue]

    def as_json(self) -> dict[str, Any]:
        lists = ("commands", "settings", "issues")
        return self._asdict() | {n: [one._asdict() for one in getattr(self, n)] for n in lists}


def is_a_sentence(words: list[str], *, is_no_setting: bool = False) -> bool:
    """A misspelt flag is one word, so it never gets the answer to a symptom that is in its name."""
    least = WORDS_OF_A_SHORT_SENTENCE if is_no_setting else WORDS_OF_A_SENTENCE
    return len(" ".join(words).split()) >= least


def symptom_ids() -> list[str]:
    return [symptom["id"] for symptom in read_data(DATA)["symptoms"]]


def symptom_named(words: list[str], *, is_no_setting: bool = False) -> Record | None:
    data = read_data(DATA)
    typed = re.findall(r"[a-z0-9]+", " ".join(words).lower())
    kept = [word for word in typed if word not in data["filler"]]
    said = {" ".join(kept), " ".join(word for word in kept if word not in data["devices"])}
    found = [symptom for symptom in data["symptoms"] if said & {*symptom["phrases"]}]
    if not found and is_a_sentence(words, is_no_setting=is_no_setting):
        found = [
            symptom
            for symptom in data["symptoms"]
            if any(f" {phrase} " in f" {text} " for phrase in symptom["phrases"] for text in said)
        ]
    return found[0] if found else None


def answer(symptom: Record, context: "Context", printed: Printed) -> Answer:
    suspects = [_suspect(record, context) for record in symptom.get("suspects", ())]
    records, steps = (_in_order(symptom[key], context) for key in ("settings", "commands"))
    settings = [*suspects, *(_helpful(record, context, printed) for record in records)]
    by_id = {issue.id: issue for issue in known_issues()}
    issues = [
        KnownIssue(i.id, i.summary, i.remedy, [*i.links], context.in_effect.triggers(i))
        for i in (by_id[name] for name in symptom.get("issues", ()))
        if _may_affect_this_release(i, context)
    ]
    return Answer(
        symptom["id"],
        symptom["summary"],
        [Step(printed(step["run"]), step["shows"]) for step in steps],
        [setting for setting in settings if setting],
        sorted(issues, key=lambda issue: not issue.exposed_by),
    )


def _in_order(records: list[Record], context: "Context") -> list[Record]:
    has_cuda = context.cuda_major is not None
    return sorted(records, key=lambda record: record.get("gpu_only", False) and not has_cuda)


def settings_to_try(
    symptom_ids: Sequence[str], context: "Context", *, on_gpus: bool
) -> Iterator[tuple[list[str], str, str]]:
    """The assignments that `--fix` may try together here, with their reason and their link."""
    by_id = {symptom["id"]: symptom for symptom in read_data(DATA)["symptoms"]}
    for record in (record for name in symptom_ids for record in by_id[name]["settings"]):
        is_due = record.get("is_tried") and (on_gpus or not record.get("gpu_only"))
        if is_due and (setting := _helpful(record, context, str)) and setting.command:
            yield _assignments(setting.name, record), setting.why, setting.link or ""


def _assignments(name: str, record: Record) -> list[str]:
    return [*filter(None, [f"{name}={record['value']}", record.get("beside")])]


def _suspect(record: Record, context: "Context") -> Setting | None:
    key, in_effect = names.classify(record["name"]).key, context.in_effect
    is_set = in_effect.is_written(key) and re.fullmatch(record["is"], in_effect.value_of(key) or "")
    if not (is_set and _has_an_effect(key, context)):
        return None
    return Setting(key.name, record["why"], _here(key, context), is_suspect=True)


def _helpful(record: Record, context: "Context", printed: Printed) -> Setting | None:
    key, in_effect = names.classify(record["name"]).key, context.in_effect
    if not (_has_an_effect(key, context) and _holds(record.get("when", {}), context)):
        return None
    # JAX refuses to start with both names, and an early release knows only the longer one.
    older_name = SYNONYMS.get(key.name)
    if older_name and (older_name in context.environ or _holds({"jaxlib": "<0.4.33"}, context)):
        key = variable_key(older_name)
    value, command = record.get("value"), None
    written = in_effect.value_of(key) if in_effect.is_written(key) else None
    is_enough = written and re.fullmatch(record.get("enough", ""), written)
    if value is not None and not is_enough and value.lower() != in_effect.value_of(key):
        command = _command_that_tries(_assignments(key.name, record), context, printed)
    return Setting(key.name, record["why"], _here(key, context), False, command, record.get("link"))


def _command_that_tries(assignments: list[str], context: "Context", printed: Printed) -> str:
    """The user's own value wins over --set, so it is replaced in its variable."""
    options, variables_first = [], []
    for assignment in assignments:
        key = names.classify(assignment.partition("=")[0]).key
        if not context.effective.is_users_own(key):
            options += ["--set", assignment]
        elif key.is_flag:
            variables_first.append(f'{key.variable}="${key.variable} --{assignment}"')
        else:
            variables_first.append(assignment)
    command = printed(f"run {shlex.join([*options, '--'])} python train.py")
    return " ".join(["env", *variables_first, command]) if variables_first else command


def _has_an_effect(key: SettingKey, context: "Context") -> bool:
    if not key.is_flag and not key.name.startswith("JAX_"):
        return True
    known = (context.facts.jaxlib if key.is_flag else context.facts.jax).or_newest()
    if known.entries is None:
        return True
    return key.name in known.entries and not (key.is_flag and advice.for_dead_flag(key.name, known))


def _holds(when: Mapping[str, str], context: "Context") -> bool:
    read = {name: (conditions.READERS[name](text),) for name, text in when.items()}
    return conditions.hold(read, context.facts)


def _here(key: SettingKey, context: "Context") -> str:
    in_effect = context.in_effect
    if in_effect.is_written(key):
        value = in_effect.value_of(key) if key.is_flag else context.environ[key.name]
        return f"{value}, from {in_effect.origin_of(key)}"
    entry = (context.facts.jax.entries or {}).get(key.name) or variables.described(key.name)
    default = in_effect.value_of(key) or (entry.default if entry else None)
    return f"not set; the default is {default}" if default else "not set"


def _may_affect_this_release(issue: Issue, context: "Context") -> bool:
    """With no JAX installed, no release is ruled out."""
    ranges = [
        {name: text for name, text in exposure.when.items() if name in _OF_THE_PACKAGES}
        for exposure in issue.exposed
    ]
    is_known = bool(ranges and context.facts.version("jaxlib"))
    return not is_known or any(_holds(when, context) for when in ranges)
