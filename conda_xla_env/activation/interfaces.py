"""Types that the modules of this folder share.

Only the type checker imports this module. The other modules therefore do not import one another for
these types, and the hot path does not get slower.
"""

from typing import Protocol

from conda_xla_env.flags import SettingKey

Values = dict[str, str | None]  # None means that the variable is unset
# The prefix whose policy was applied, the names of the variables that hold flags, the names of the
# enforced variables, and the names of the variables that choose the policy.
Watched = tuple[str, list[str], list[str], list[str]] | None


class PlanInProgress(Protocol):
    """What the steps of planning read and change."""

    environ: dict[str, str]
    words: dict[SettingKey, list[str]]

    def warn(
        self, code: str, problem: str, remedy: str, setting: str = "", origin: str = ""
    ) -> None: ...

    def warn_of_overruled(self, name: str, enforced_at: str, theirs: str) -> None: ...


class ProgramWatch(Protocol):
    """What the start-up hook has noted about a running program."""

    prefix: str
    python: str
    flag_variables: list[str]
    enforced: list[str]
    choices: list[str]
    before: Values
    changed_at: dict[str, str]
    was_applied: bool
    is_guarded: bool
    has_said_too_late: bool

    def forget(self) -> None: ...

    def on_import(self) -> None: ...
