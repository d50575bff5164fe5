"""A board's id as people type it.

Windows makes up an id such as `6&28CF390B&0&9` for a board that has no serial number, and its
shells cut a command at `&`. Records keep that id; people are shown it with `-`, and can type both.
"""

import re

_MADE_UP = re.compile(r"(?i)[0-9A-F]([&-])[0-9A-F]{1,8}\1[0-9A-F]{1,2}\1[0-9A-F]{1,4}")


def typeable(board_id: str) -> str:
    """The id in a form that every shell passes on whole."""
    return board_id.replace("&", "-") if _MADE_UP.fullmatch(board_id) else board_id


def from_typed(typed: str) -> str:
    """The id as the system gives it and records keep it."""
    typed = typed.strip()
    return typed.replace("-", "&") if _MADE_UP.fullmatch(typed) else typed
