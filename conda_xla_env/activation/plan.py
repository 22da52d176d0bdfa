"""The planner computes the new values of the variables from a policy and their current values.

Planning changes nothing. It reads only its arguments, a flags file if XLA_FLAGS names one, and
pyvenv.cfg if a value uses $CONDA_PREFIX.
"""

import os

from conda_xla_env.common import state
from conda_xla_env.common.state import Change, State, assign
from conda_xla_env.flags import (
    FLAG_VARIABLES,
    LIBTPU_FLAGS,
    MAX_VARIABLE_BYTES,
    SYNONYMS,
    VARIABLE,
    SettingKey,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from conda_xla_env.activation.cache import CompiledPolicy, CompiledSetting
    from conda_xla_env.common.findings import Finding


def is_disabled(environ: "Mapping[str, str]") -> bool:
    return state.is_on(environ, state.DISABLE)


class Plan:
    """A new Plan undoes what CONDA_XLA_STATE records. `apply` then adds a policy."""

    def __init__(self, environ: "Mapping[str, str]") -> None:
        self.original = environ
        self.environ = dict(environ)
        self.findings: list[Finding] = []
        self.previous: State | None = None
        self.is_frozen = False  # true if a newer release wrote the record, which is then left alone
        self.settings: list[CompiledSetting] = []  # the settings that have an entry in `words`
        self.words: dict[SettingKey, list[str]] = {}  # each setting's words, with $NAME expanded
        self.yielded: set[SettingKey] = set()  # the settings for which the user's own value wins
        self.withheld: dict[SettingKey, Finding] = {}
        self._undo()

    def changes(self) -> dict[str, str | None]:
        old, new = self.original, self.environ
        changed: dict[str, str | None] = {n: v for n, v in new.items() if old.get(n) != v}
        return changed | {name: None for name in old if name not in new}

    def carry_out(self) -> None:
        for name, value in self.changes().items():
            assign(os.environ, name, value)

    def warn(
        self, code: str, problem: str, remedy: str, setting: str = "", origin: str = ""
    ) -> None:
        from conda_xla_env.common.findings import Finding  # imported only if there is a warning

        self.findings.append(Finding(code, "warning", problem, remedy, setting, origin))

    def warn_of_overruled(self, name: str, enforced_at: str, theirs: str) -> None:
        problem = f"{name} is enforced, so your {theirs} is set aside until you deactivate"
        self.warn("enforced", problem, "", name, enforced_at)

    def print_findings(self) -> None:
        if self.findings:
            from conda_xla_env.common.findings import warn_on_stderr

            warn_on_stderr(self.findings)

    def apply(
        self,
        policy: "CompiledPolicy",
        prefix: str,
        host: str,
        *,
        pinned: bool = False,
        read_file: "Callable[[str], str] | None" = None,
    ) -> None:
        if self.is_frozen:
            return
        self.findings += policy.findings
        if not policy.settings and not pinned:
            return
        settings = [setting for setting in policy.settings if self._expand(setting, prefix)]
        if (VARIABLE, LIBTPU_FLAGS, LIBTPU_FLAGS) in self.words:
            from conda_xla_env.activation.whole_variable import split_into_flags

            settings = split_into_flags(self, settings, LIBTPU_FLAGS)
        self.settings = settings
        changes = [
            self._flags_change(variable, settings, policy, read_file) for variable in FLAG_VARIABLES
        ]
        for setting in settings:
            if not setting.key.is_flag:
                changes += self._variable_changes(setting)
        changes = [c for c in changes if c.before != c.after and self._fits(c.name, c.after)]
        pin = state.PINNED if pinned else ""
        record = State(prefix, host, policy.jaxlib, policy.stamp(), pin, changes).encode()
        if self._fits(state.VARIABLE, record):
            self.environ[state.VARIABLE] = record
            for change in changes:
                assign(self.environ, change.name, change.after)

    def _undo(self) -> None:
        record = self.environ.pop(state.VARIABLE, "")
        try:
            self.previous = state.decode(record) if record else None
        except state.NewerStateError:
            self.environ[state.VARIABLE] = record
            self.is_frozen = True
            problem = (
                f"{state.VARIABLE} was written by a newer conda-xla-env, so nothing is changed"
            )
            self.warn("newer-state", problem, "upgrade conda-xla-env here, or open a new shell")
        except (ValueError, OverflowError):
            problem = (
                f"{state.VARIABLE} is damaged, so what was applied earlier cannot be undone "
                "and now counts as your own settings"
            )
            self.warn("damaged-state", problem, "open a new shell for a clean start")
        if self.previous and self.previous.pin == state.TRIAL:
            self.environ[state.VARIABLE] = record  # the command may activate the environment itself
        elif self.previous:
            from conda_xla_env.activation.undo import undo

            undo(self, self.previous.changes)

    def _expand(self, setting: "CompiledSetting", prefix: str) -> bool:
        """Stores the setting's expanded words. If they cannot be expanded, it withholds the setting
        and returns False."""
        key = setting.key
        words = [word for word in setting.words if isinstance(word, str)]
        if len(words) < len(setting.words):
            from conda_xla_env.flags import grammar, values
            from conda_xla_env.flags.template import expand

            if "CONDA_PREFIX" in repr(setting.words):
                from conda_xla_env.common.project import owner_of

                prefix = owner_of(prefix)
            scope = self.environ | {"CONDA_PREFIX": prefix}
            words = []
            try:
                for word in setting.words:
                    if not isinstance(word, str):
                        text = values.spell(setting.spec, expand(word, scope)) or ""
                        word = grammar.write_flag(key.name, text) if key.is_flag else text
                    words.append(word)
            except (KeyError, ValueError) as error:
                self._withhold(setting, error)
                return False
        self.words[key] = [word if word.isascii() else _encodable(word) for word in words]
        return True

    def _withhold(self, setting: "CompiledSetting", error: Exception) -> None:
        from conda_xla_env.common.errors import Mistake
        from conda_xla_env.common.findings import Finding

        if isinstance(error, Mistake):
            why = "bad-value", error.problem, error.remedy
        else:
            name = error.args[0]
            why = "unset-name", f"${name} is not set", f"export it, or write ${{{name}:-default}}"
        self.withheld[setting.key] = Finding.withheld(*why, setting.key.name, setting.origin)
        self.findings.append(self.withheld[setting.key])

    def _variable_changes(self, setting: "CompiledSetting") -> list[Change]:
        name, value = setting.key.name, next(iter(self.words[setting.key]), None)
        names = [name, SYNONYMS[name]] if name in SYNONYMS else [name]
        theirs = [known for known in names if known in self.environ]
        if not theirs:
            return [Change(name, None, value)]
        if not setting.enforced_at:
            self.yielded.add(setting.key)
            return []
        from conda_xla_env.flags.values import mean_the_same

        for known in theirs:
            if value is None or not mean_the_same(setting.spec, value, self.environ[known]):
                self.warn_of_overruled(name, setting.enforced_at, f"{known}={self.environ[known]}")
        return [Change(n, self.environ.get(n), value if n == name else None) for n in names]

    def _flags_change(
        self,
        variable: str,
        settings: "list[CompiledSetting]",
        policy: "CompiledPolicy",
        read_file: "Callable[[str], str] | None",
    ) -> Change:
        flags = [s for s in settings if s.key.is_flag and s.key.variable == variable]
        before = self.environ.get(variable)
        kept, theirs = flags, ""
        if before:
            from conda_xla_env.activation.merge import merge

            kept, theirs = merge(self, variable, flags, policy, read_file)
            self.yielded |= {flag.key for flag in flags} - {flag.key for flag in kept}
        ours = " ".join(word for flag in kept for word in self.words[flag.key])
        if ours:
            return Change(variable, before, f"{ours} {theirs}" if theirs else ours, len(ours))
        was_overruled = any(flag.enforced_at for flag in kept)
        return Change(variable, before, theirs or None if was_overruled and before else before)

    def _fits(self, name: str, value: str | None) -> bool:
        if len(os.fsencode(f"{name}={value}")) <= MAX_VARIABLE_BYTES:
            return True
        from conda_xla_env.common.findings import Finding

        effect = "nothing is applied" if name == state.VARIABLE else "it is left as it was"
        problem = f"{name} would pass the kernel's limit of 128 KiB, so {effect}"
        self.findings.append(Finding("too-long", "error", problem, "shorten the values", name))
        return False


def _encodable(word: str) -> str:
    """A word that the locale's encoding cannot represent is passed on as UTF-8."""
    try:
        os.fsencode(word)
    except UnicodeEncodeError:
        return os.fsdecode(word.encode(errors="surrogateescape"))
    return word
