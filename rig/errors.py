"""The errors that Rig explains to its user. Anything else that escapes is a bug."""

from collections.abc import Iterable
from difflib import get_close_matches


class RigError(Exception):
    """A run or a check failed. The message says what was found and what to do."""

    exit_status = 1


class InputError(RigError):
    """The user's file, option or value cannot be used."""

    exit_status = 2


def suggest(word: object, known: Iterable[str]) -> str:
    """The tail of a message about an unknown word: its likely spelling, or else the choices."""
    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(str(word).casefold(), by_folded, n=1)
    if close:
        return f"; did you mean '{by_folded[close[0]]}'?"
    if 0 < len(by_folded) <= 16:
        return f"; expected one of: {', '.join(by_folded.values())}"
    return ""
