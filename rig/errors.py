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
    CALIBRATE_SPEAKER = auto()
    LIST_BOARDS = auto()
    LIST_DEVICES = auto()
    NAME_BOARD = auto()
    NAME_PORT = auto()
    USE_NUMBERED_BOARD = auto()
    RESUME = auto()
    WAKE_SESSION = auto()
    GIVE_WATER = auto()
    NAME_DAY = auto()
    CARE_FOR_WEIGHT = auto()
    WATCH_WEIGHT = auto()
    WEIGH = auto()
    CHECK_ANIMAL = auto()
    ACKNOWLEDGE = auto()
    SETTLE_BOTTLE = auto()
    TAKE_OUT = auto()
    SET_LIMITS = auto()
    SET_CLOCK = auto()
    REBUILD = auto()
    RESTORE_DATABASE = auto()
    RESTORE_FILE = auto()
    TAKE_OVER_BACKUP = auto()
    FLASH = auto()
    FLASH_IF_MEGA = auto()
    WRITE_TABLES = auto()
    SYNC = auto()
    JOIN_COLONY = auto()
    SETTLE_CLASH = auto()
    SETTLE_FILE = auto()
    SETTLE_APART = auto()
    CHECK_COMPUTER = auto()


AS_COMMANDS: Mapping[Remedy, str] = {
    Remedy.ADD_SUBJECT: "`rig subject add` adds one",
    Remedy.EDIT_SUBJECT: "`rig subject edit` changes it",
    Remedy.MOVE_SUBJECT: "put it back, or choose another with `rig subject move`",
    Remedy.NAME_PROTOCOL: "name a protocol, as in `rig run vi`",
    Remedy.CALIBRATE: "run `rig calibrate`",
    Remedy.CALIBRATE_OR_TIME: "run `rig calibrate`, or give --valve-time",
    Remedy.CALIBRATE_SPEAKER: "run `rig calibrate speaker`",
    Remedy.LIST_BOARDS: "`rig ports` lists boards",
    Remedy.LIST_DEVICES: "`rig ports` shows it",
    Remedy.NAME_BOARD: "name the board with --port or --box",
    Remedy.NAME_PORT: "check the USB cable, or name a port with --port",
    Remedy.USE_NUMBERED_BOARD: (
        "`rig ports` lists the boards that have one, and --valve-time needs none"
    ),
    Remedy.RESUME: "`rig resume` can continue it",
    Remedy.WAKE_SESSION: "after Ctrl-Z, type `fg` in its terminal; else check the computer's disk",
    Remedy.GIVE_WATER: (
        "look at the animal, then `rig acknowledge`; "
        "water that was given and not entered goes in with `rig top-up --date`"
    ),
    Remedy.NAME_DAY: "say which day this water is for, with --date today or --date yesterday",
    Remedy.CARE_FOR_WEIGHT: (
        "give it extra water or a bottle, tell whoever your licence names, then `rig acknowledge`"
    ),
    Remedy.WATCH_WEIGHT: "look at the animal, and consider more water",
    Remedy.WEIGH: "weigh it: `rig weigh`",
    Remedy.CHECK_ANIMAL: "check the animal and that box's water, then `rig acknowledge`",
    Remedy.ACKNOWLEDGE: "say what was done, with `rig acknowledge`",
    Remedy.SETTLE_BOTTLE: (
        "say when the bottle came off, with `rig bottle off --at`; if it is on, `rig acknowledge`"
    ),
    Remedy.TAKE_OUT: "take it out, then record its top-up or `rig taken-out`",
    Remedy.SET_LIMITS: "add one under `species` in lab.yaml, or for this animal with `rig limits`",
    Remedy.SET_CLOCK: "set the computer's clock; then `rig clock` mends the records' times",
    Remedy.REBUILD: "run `rig rebuild` again",
    Remedy.RESTORE_DATABASE: (
        "copy lab.sqlite back from your backup, then run `rig rebuild`; or run that alone"
    ),
    Remedy.RESTORE_FILE: "restore it, or `rig init` writes a new one",
    Remedy.TAKE_OVER_BACKUP: (
        "name a new folder or, if this lab now takes the other's place, "
        "run `rig backup --take-over`"
    ),
    Remedy.FLASH: "run `rig firmware flash`",
    Remedy.FLASH_IF_MEGA: (
        "an Arduino Mega needs `rig firmware flash` first, and again if an earlier Rig flashed it"
    ),
    Remedy.WRITE_TABLES: "`rig tables` on that folder then writes its tables",
    Remedy.SYNC: "`rig sync` exchanges now, and `rig serve` keeps doing so",
    Remedy.JOIN_COLONY: "run `rig colony join URL`",
    Remedy.SETTLE_CLASH: (
        "if they are one animal, `rig colony same ID`; if two, `rig colony rename ID NEW_ID`"
    ),
    Remedy.SETTLE_FILE: "make the file in use right, then `rig colony keep FILE`",
    Remedy.SETTLE_APART: "undo or enter again what is wrong, then `rig acknowledge`",
    Remedy.CHECK_COMPUTER: "go and look; if it is gone for good, `rig colony forget COMPUTER`",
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
