from collections.abc import Mapping
from typing import NamedTuple

from conda_xla_env.common.errors import Error
from conda_xla_env.common.findings import Finding
from conda_xla_env.flags import SettingKey


class Origin(NamedTuple):
    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class PolicyError(Error):
    code = "invalid-policy"

    def __init__(self, origin: Origin, problem: str, remedy: str, setting: str = "") -> None:
        super().__init__(problem, remedy, origin=str(origin), setting=setting)


class Value(NamedTuple):
    text: str | None  # as written, before $NAME is expanded; None for a bare --flag
    pasted: str = ""  # the whole --flag=value token, where the author gave one


class Setting(NamedTuple):
    key: SettingKey
    # None withdraws the setting. Several values come from a YAML list, or from a repeated flag.
    values: tuple[Value, ...] | None
    origin: Origin
    is_option: bool = False  # written under jax:, so JAX must know it
    in_rule: bool = False
    is_tuned: bool = False  # its rule was written by `tune`
    layer: str = ""
    preset: str = ""
    profile: str = ""
    reason: str = ""
    source: str = ""

    @property
    def name(self) -> str:
        return self.key.name


class Rule(NamedTuple):
    when: dict[str, tuple[str, ...]]  # all conditions must hold; one alternative of each is enough
    settings: list[Setting]
    # Small mistakes that do not make the rest of the file invalid.
    findings: tuple[Finding, ...] = ()
    presets: Mapping[str, Origin] = {}  # they apply before the rule's own settings

    @property
    def is_tuned(self) -> bool:
        return any(setting.is_tuned for setting in self.settings)


class Policy(NamedTuple):
    presets: dict[str, Origin]
    rules: list[Rule]  # the first holds the file's own keys, and has no conditions
    enforce: dict[SettingKey, Origin]
    summary: str = ""
    profiles: Mapping[str, "Policy"] = {}
    program_flags: str = ""
