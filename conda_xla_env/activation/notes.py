"""Warnings, as the hot path prints them."""

import os
import sys

from conda_xla_env.activation import Note


def report(notes: list[Note]) -> None:
    for _, severity, message in notes:
        try:
            os.write(2, os.fsencode(f"conda-xla: {severity}: {printable(as_typed(message))}\n"))
        except OSError:
            return


def as_typed(advice: str) -> str:
    """Installed in conda's base, the script is on no other environment's PATH; the plugin works."""
    if "`conda-xla " in advice and os.path.isdir(f"{sys.prefix}/condabin"):
        return advice.replace("`conda-xla ", "`conda xla ")
    return advice


def printable(text: str) -> str:
    """Users' text must not be able to move the cursor or start a new line of a report."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
