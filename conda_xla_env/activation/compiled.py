"""A policy that is resolved for one environment, in the form that the cache holds."""

import os

from conda_xla_env.locations import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from conda_xla_env.activation.notes import Note
    from conda_xla_env.flags.values import Spec
    from conda_xla_env.policy.template import Template

# Name, words, type, where it is set, and where it is enforced ("" if it is not). A flag's words
# are whole tokens; a variable has one. An enforced setting with no words must stay unset.
Item = tuple[str, tuple["str | Template", ...], "Spec | None", str, str]


class Compiled:
    __slots__ = ("items", "jaxlib", "notes", "specs")

    def __init__(
        self, items: list[Item], notes: "list[Note]", jaxlib: str, specs: "dict[str, Spec] | None"
    ) -> None:
        self.items, self.notes = items, notes
        self.jaxlib, self.specs = jaxlib, specs  # to judge the user's own flags by

    def fields(self) -> tuple[object, ...]:
        return self.items, self.notes, self.jaxlib, self.specs

    def stamp(self) -> str:
        """Differs when the settings do."""
        settings = [(name, words, bool(enforced)) for name, words, _, _, enforced in self.items]
        return f"{digest(os.fsencode(ascii(settings))):x}"
