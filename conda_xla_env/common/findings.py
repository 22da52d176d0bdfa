"""Problems, as data. Activation reports findings too, so the hot path's rules apply here."""

import os
import sys

from conda_xla_env.common import Record
from conda_xla_env.common.errors import Error, sentence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Literal

# `uv run` leaves the user's shell as it was, so the user's next command needs it too.
SCRIPT = "uv run conda-xla" if "UV_RUN_RECURSION_DEPTH" in os.environ else "conda-xla"
# The command that remedies tell the user to run. If the package is in conda's base, `conda-xla` is
# not on the PATH of other environments, but `conda xla` works in all of them.
PROGRAM = "conda xla" if os.path.isdir(f"{sys.prefix}/condabin") else SCRIPT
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
    case_id: str = ""  # identifies a reproducer's case across runs, even if `problem` differs
    # Each change is a group of requirements that may cure the problem. The smallest is first.
    changes: "tuple[tuple[str, ...], ...]" = ()
    # Tells the findings of one check apart, for other code. Unlike `code`, it is not in the JSON.
    kind: str = ""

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
