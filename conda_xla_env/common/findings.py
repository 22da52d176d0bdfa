"""What is wrong, as data. Activation reports these too, so this follows the hot path's rules."""

import os
import sys

from conda_xla_env.common import Record
from conda_xla_env.common.errors import Error, sentence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Literal

# For advice. In conda's base the script is on no other environment's PATH, but the plugin works.
PROGRAM = "conda xla" if os.path.isdir(f"{sys.prefix}/condabin") else "conda-xla"
USERS_OWN = "users-flags"  # the code of activation's short warning about the user's own flags


class Finding(Record):
    code: str
    severity: 'Literal["error", "warning"]'
    problem: str
    remedy: str = ""
    setting: str = ""
    origin: str = ""  # file:line:column
    is_withheld: bool = False  # the problem keeps the setting from being applied
    expected: str = ""
    got: str = ""
    link: str = ""
    after_pass: str = ""  # the first compiler pass after which a result is wrong
    case_id: str = ""  # names a reproducer's case in every run, whatever `problem` says

    @classmethod
    def of(cls, error: Error) -> "Finding":
        return cls(error.code, "error", error.problem, error.remedy, error.setting, error.origin)

    @classmethod
    def withheld(cls, code: str, problem: str, remedy: str, setting: str, origin: str) -> "Finding":
        return cls(code, "warning", problem, remedy, setting, origin, is_withheld=True)

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def reason(self) -> str:
        """The message without its subject, for a view that shows the setting and origin itself."""
        return sentence("", self.problem, self.remedy)

    @property
    def message(self) -> str:
        subject = f"{self.setting} is withheld: " if self.is_withheld else ""
        return sentence(self.origin, subject + self.problem, self.remedy)


def warn_on_stderr(findings: "Iterable[Finding]") -> None:
    """For the hooks, which must survive a closed or replaced sys.stderr."""
    for finding in findings:
        line = f"conda-xla: {finding.severity}: {printable(finding.message)}\n"
        try:
            os.write(2, line.encode(errors="backslashreplace"))
        except OSError:
            return


def printable(text: str) -> str:
    """Users' text must not be able to move the cursor or start a new line of a report."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
