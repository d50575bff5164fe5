"""The errors that Rig explains to its user. Anything else that escapes is a bug."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from enum import StrEnum, auto


class Remedy(StrEnum):
    """What a person can do about an error or a concern, where that depends on the shell.

    The terminal's words for each are below, and the window's are in `rig.gui.base.words`.
    Advice that reads the same everywhere, such as "check the cable", is part of the message.
    """

    ADD_SUBJECT = auto()
    EDIT_SUBJECT = auto()
    MOVE_SUBJECT = auto()
    NAME_PROTOCOL = auto()
    CALIBRATE = auto()
    CALIBRATE_OR_TIME = auto()
    LIST_BOARDS = auto()
    NAME_BOARD = auto()
    NAME_PORT = auto()
    USE_NUMBERED_BOARD = auto()
    RESUME = auto()
    WAKE_SESSION = auto()


AS_COMMANDS: Mapping[Remedy, str] = {
    Remedy.ADD_SUBJECT: "`rig subject add` adds one",
    Remedy.EDIT_SUBJECT: "`rig subject edit` changes it",
    Remedy.MOVE_SUBJECT: "put it back, or choose another with `rig subject move`",
    Remedy.NAME_PROTOCOL: "name a protocol, as in `rig run vi`",
    Remedy.CALIBRATE: "run `rig calibrate`",
    Remedy.CALIBRATE_OR_TIME: "run `rig calibrate`, or give --valve-time",
    Remedy.LIST_BOARDS: "`rig ports` lists boards",
    Remedy.NAME_BOARD: "name the board with --port or --box",
    Remedy.NAME_PORT: "check the USB cable, or name a port with --port",
    Remedy.USE_NUMBERED_BOARD: (
        "`rig ports` lists the boards that have one, and --valve-time needs none"
    ),
    Remedy.RESUME: "`rig resume` can continue it",
    Remedy.WAKE_SESSION: "after Ctrl-Z, type `fg` in its terminal; else check the computer's disk",
}


def advised(fact: str, remedy: Remedy | None, wording: Mapping[Remedy, str] = AS_COMMANDS) -> str:
    """A fact followed by its remedy, in one shell's words."""
    return f"{fact}; {wording[remedy]}" if remedy else fact


class RigError(Exception):
    """A run or a check failed. `str` gives the whole message, as a terminal or a log shows it."""

    exit_status = 1
    remedy: Remedy | None = None

    def __init__(self, *args: object, remedy: Remedy | None = None) -> None:
        super().__init__(*args)
        self.remedy = remedy

    @property
    def fact(self) -> str:
        """What was found, for a shell that puts the remedy in its own words."""
        return super().__str__() if self.remedy else str(self)

    def __str__(self) -> str:
        return advised(super().__str__(), self.remedy)


class InputError(RigError):
    """The user's file, option or value cannot be used."""

    exit_status = 2


def explained(error: BaseException) -> RigError:
    """Any failure as one that can be shown to a user."""
    if isinstance(error, RigError):
        return error
    if isinstance(error, OSError):
        return RigError(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    return RigError(f"Rig failed here, which is a bug: {error!r}")


def suggest(word: object, known: Iterable[str]) -> str:
    """The tail of a message about an unknown word: its likely spelling, or else the choices."""
    by_folded = {name.casefold(): name for name in known}
    close = get_close_matches(str(word).casefold(), by_folded, n=1)
    if close:
        return f"; did you mean '{by_folded[close[0]]}'?"
    if 0 < len(by_folded) <= 16:
        return f"; expected one of: {', '.join(by_folded.values())}"
    return ""
