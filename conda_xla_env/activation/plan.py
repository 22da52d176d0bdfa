"""The planner: from a policy and the variables as they are to the variables as they should be.

Planning changes nothing, and reads only its arguments and a flags file that XLA_FLAGS names.
"""

import os

from conda_xla_env.activation import Note, state
from conda_xla_env.activation.state import Change, State, assign
from conda_xla_env.flags import MAX_VARIABLE_BYTES, TWINS, XLA_FLAGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from conda_xla_env.activation.cache import Compiled, Item
    from conda_xla_env.activation.merge import Flag


def is_disabled(environ: "Mapping[str, str]") -> bool:
    return environ.get("CONDA_XLA_DISABLE", "").lower() not in ("", "0", "false", "no", "off")


class Plan:
    """Making one undoes the recorded state; `apply` then adds a policy."""

    def __init__(self, environ: "Mapping[str, str]") -> None:
        self.original = environ
        self.environ = dict(environ)
        self.notes: list[Note] = []
        self.previous: State | None = None
        self.is_frozen = False  # a newer release's record is left alone
        self.words: dict[str, list[str]] = {}  # of each setting, with $NAME expanded
        self.yielded: set[str] = set()  # the settings for which the user's own value stands
        self.withheld: dict[str, str] = {}
        self._undo()

    def changes(self) -> dict[str, str | None]:
        old, new = self.original, self.environ
        changed: dict[str, str | None] = {n: v for n, v in new.items() if old.get(n) != v}
        return changed | {name: None for name in old if name not in new}

    def carry_out(self) -> None:
        for name, value in self.changes().items():
            assign(os.environ, name, value)

    def apply(
        self,
        policy: "Compiled",
        prefix: str,
        host: str,
        *,
        pinned: bool = False,
        read_file: "Callable[[str], str] | None" = None,
    ) -> None:
        if self.is_frozen:
            return
        self.notes += policy.notes
        flags: list[Flag] = []
        changes = []
        for item in policy.items:
            name, _, spec, _, enforced_at = item
            words = self._expanded(item, prefix)
            if words is not None and name.isupper():
                changes += self._variable_changes(item, words[0] if words else None)
            elif words is not None:
                flags.append((name, words, spec, enforced_at))
        if policy.items or pinned:
            changes.insert(0, self._flags_change(flags, policy, read_file))
            changes = [c for c in changes if c.before != c.after and self._fits(c.name, c.after)]
            record = State(prefix, host, policy.jaxlib, policy.stamp(), pinned, changes).encode()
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
            message = (
                f"{state.VARIABLE} was written by a newer conda-xla-env, so nothing is changed; "
                "upgrade this one, or open a new shell"
            )
            self.notes.append(("newer-state", "warning", message))
        except (ValueError, OverflowError):
            message = (
                f"{state.VARIABLE} is damaged, so what was applied earlier cannot be taken back "
                "and now counts as your own; open a new shell for a clean start"
            )
            self.notes.append(("damaged-state", "warning", message))
        if self.previous:
            from conda_xla_env.activation.undo import undo

            undo(self.previous.changes, self.environ, self.notes)

    def _expanded(self, item: "Item", prefix: str) -> list[str] | None:
        name, written, spec, origin, _ = item
        words = [word for word in written if isinstance(word, str)]
        if len(words) < len(written):
            from conda_xla_env.flags import grammar, values
            from conda_xla_env.flags.template import expand

            scope = self.environ | {"CONDA_PREFIX": prefix}
            words = []
            try:
                for word in written:
                    if not isinstance(word, str):
                        text = values.spell(spec, expand(word, scope)) or ""
                        word = text if name.isupper() else grammar.write_flag(name, text)
                    words.append(word)
            except KeyError as error:
                unset = error.args[0]
                problem = f"${unset} is not set; export it, or write ${{{unset}:-default}}"
                return self._withhold(name, origin, "unset-name", problem)
            except ValueError as error:
                return self._withhold(name, origin, "bad-value", str(error))
        self.words[name] = words
        return words

    def _withhold(self, name: str, origin: str, code: str, problem: str) -> list[str] | None:
        self.withheld[name] = f"{origin}: {name} is withheld: {problem}"
        self.notes.append((code, "warning", self.withheld[name]))
        return None

    def _variable_changes(self, item: "Item", value: str | None) -> list[Change]:
        name, _, spec, _, enforced_at = item
        names = [name, TWINS[name]] if name in TWINS else [name]
        theirs = [known for known in names if known in self.environ]
        if not theirs:
            return [Change(name, None, value)]
        if not enforced_at:
            self.yielded.add(name)
            return []
        from conda_xla_env.activation.merge import overruled
        from conda_xla_env.flags.values import mean_the_same

        for known in theirs:
            if value is None or not mean_the_same(spec, value, self.environ[known]):
                self.notes.append(overruled(f"{known}={self.environ[known]}", name, enforced_at))
        return [Change(n, self.environ.get(n), value if n == name else None) for n in names]

    def _flags_change(
        self, flags: "list[Flag]", policy: "Compiled", read_file: "Callable[[str], str] | None"
    ) -> Change:
        before = self.environ.get(XLA_FLAGS)
        kept, theirs = flags, ""
        if before:
            from conda_xla_env.activation.merge import merge

            kept, theirs = merge(flags, before, policy, self.notes, read_file)
            self.yielded |= {flag[0] for flag in flags} - {flag[0] for flag in kept}
        ours = " ".join(word for _, words, _, _ in kept for word in words)
        if ours:
            return Change(XLA_FLAGS, before, f"{ours} {theirs}" if theirs else ours, len(ours))
        was_overruled = any(flag[3] for flag in kept)
        return Change(XLA_FLAGS, before, theirs or None if was_overruled and before else before)

    def _fits(self, name: str, value: str | None) -> bool:
        if len(os.fsencode(f"{name}={value}")) <= MAX_VARIABLE_BYTES:
            return True
        effect = "nothing is applied" if name == state.VARIABLE else "it is left as it was"
        message = (
            f"{name} would pass the kernel's limit of 128 KiB, so {effect}; shorten the values"
        )
        self.notes.append(("too-long", "error", message))
        return False
