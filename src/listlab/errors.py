"""The one exception that users see without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A problem that the user can fix. The message is one sentence: the cause, then the fix."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The fix for a misspelt name, as the closing clause of a message."""
    names = sorted(known)
    close = get_close_matches(word.lower(), names, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(names)}."
