"""Suggestions for a misspelt name."""

from collections.abc import Iterable


def nearest(word: str, known: Iterable[str], likeness: float = 0.75) -> str | None:
    import difflib  # imported here because it is needed only after a mistake

    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=likeness)
    return by_lower_case[close[0]] if close else None


def suggestion(word: str, known: Iterable[str]) -> str:
    names = list(known)
    close = nearest(word, names)
    return f"did you mean {close}?" if close else f"write one of {', '.join(names)}"
