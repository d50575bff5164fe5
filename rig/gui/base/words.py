"""Numbers and messages as the window shows them."""

import re
from collections.abc import Mapping
from datetime import date

from rig.errors import InputError, Remedy, RigError, advised
from rig.formats.tables.sheets import read_number
from rig.lab.concerns import Concern, Unsettled
from rig.lab.upkeep.findings import Finding
from rig.lab.welfare.water import millilitres

NOTHING = "–"

_FIND_BOARDS = "Find boards, on the Boxes page, lists those"
_EXPERT = "whoever looks after Rig in your lab"
IN_THE_WINDOW: Mapping[Remedy, str] = {
    Remedy.ADD_SUBJECT: "add it on the Subjects page",
    Remedy.EDIT_SUBJECT: "Edit, on the Subjects page, changes it",
    Remedy.MOVE_SUBJECT: "put it back, or choose another on the Subjects page",
    Remedy.NAME_PROTOCOL: "choose a protocol",
    Remedy.CALIBRATE: "calibrate it first",
    Remedy.CALIBRATE_OR_TIME: "calibrate it on the Boxes page",
    Remedy.CALIBRATE_SPEAKER: "calibrate the speaker on the Boxes page",
    Remedy.LIST_BOARDS: f"{_FIND_BOARDS} that are there",
    Remedy.LIST_DEVICES: "choose the device among this box's on the Boxes page",
    Remedy.NAME_BOARD: "choose this box's board on the Boxes page",
    Remedy.NAME_PORT: "check the USB cable, or give the box a port on the Boxes page",
    Remedy.USE_NUMBERED_BOARD: f"{_FIND_BOARDS} that have one",
    Remedy.RESUME: "Resume on its tile can continue it",
    Remedy.WAKE_SESSION: "is the computer or its disk stuck?",
    Remedy.GIVE_WATER: (
        "look at the animal, then acknowledge this; or enter water or a bottle that was given"
    ),
    Remedy.NAME_DAY: "choose the day that this water is for",
    Remedy.CARE_FOR_WEIGHT: (
        "give it extra water or a bottle, tell whoever your licence names, then acknowledge this"
    ),
    Remedy.WATCH_WEIGHT: "look at the animal, and consider more water",
    Remedy.WEIGH: "weigh it on the Subjects page",
    Remedy.CHECK_ANIMAL: "check the animal and that box's water, then acknowledge this",
    Remedy.ACKNOWLEDGE: "acknowledge this, saying what was done",
    Remedy.SETTLE_BOTTLE: "say when the bottle came off; if it is on, acknowledge this",
    Remedy.TAKE_OUT: "take it out, and record its top-up",
    Remedy.SET_LIMITS: "add one under species in the lab's lab.yaml",
    Remedy.SET_CLOCK: "set the computer's clock; docs/welfare.md says how to mend the records",
    Remedy.REBUILD: f"{_EXPERT} has to rebuild them again",
    Remedy.RESTORE_DATABASE: f"{_EXPERT} has to restore it from the backup, as docs/lab.md says",
    Remedy.RESTORE_FILE: "copy it back from your backup",
    Remedy.TAKE_OVER_BACKUP: "choose a new folder",
    Remedy.FLASH: f"{_EXPERT} has to put Rig's firmware on it",
    Remedy.FLASH_IF_MEGA: f"if it is an Arduino Mega, {_EXPERT} has to put Rig's firmware on it",
    Remedy.WRITE_TABLES: f"{_EXPERT} can then write its tables, as docs/data.md says",
    Remedy.SYNC: "check this computer's network, and the server",
    Remedy.JOIN_COLONY: f"{_EXPERT} has to join it again, as docs/computers.md says",
    Remedy.SETTLE_CLASH: "press Colony, at the foot of the window, to say which it is",
    Remedy.SETTLE_FILE: "make the file in use right, then press Colony at the foot of the window",
    Remedy.SETTLE_APART: "undo or enter again what is wrong, then acknowledge this",
    Remedy.CHECK_COMPUTER: "go and look at that computer and its animal",
}
# Messages begin in lower case. One that begins with an id or a file's name has to keep it so.
_OPENER = re.compile("an?|alerts|all|board|cannot|it|last|no|the|there|this|unknown|with|write")


def told(trouble: RigError | Concern | Finding) -> str:
    """What the lab found, with its remedy in words for someone who has no terminal."""
    if isinstance(trouble, Unsettled):
        return "\n".join(map(told, trouble.concerns))
    return advised(trouble.fact, trouble.remedy, IN_THE_WINDOW)


def sentence(message: str) -> str:
    """A message with a capital first letter, unless it begins with a name."""
    first = message.partition(" ")[0]
    return message[0].upper() + message[1:] if _OPENER.fullmatch(first) else message


def clock(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    minutes, seconds = divmod(int(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        if minutes >= 60
        else f"{minutes}:{seconds:02}"
    )


def volume(volume_ul: float | None) -> str:
    if volume_ul is None:
        return "unknown"
    return f"{round(volume_ul, 1):g} µL" if volume_ul < 1000 else millilitres(volume_ul)


def spaced(name: str) -> str:
    """`hold_min` as `Hold min`."""
    return name[:1].upper() + name[1:].replace("_", " ")


def ago(day: date | None, today: date) -> str:
    if day is None:
        return "never"
    days = (today - day).days
    return {0: "today", 1: "yesterday"}.get(days, f"{days} days ago" if days > 0 else str(day))


def day_name(day: date, today: date) -> str:
    """Such as `Saturday 2 Jan`, or `Yesterday`."""
    near = {-1: "Yesterday", 0: "Today", 1: "Tomorrow"}
    return near.get((day - today).days, f"{day:%A} {day.day} {day:%b}")


def minutes(seconds: float) -> str:
    """Such as `14 min` or `2 h 05 min`."""
    hours, rest = divmod(max(int(seconds), 0) // 60, 60)
    return f"{hours} h {rest:02} min" if hours else f"{rest} min"


def grams(text: str, what: str = "the weight") -> float:
    """`24.5`, `24,5` or `24.5 g`."""
    if not text.strip():
        raise InputError(f"Type {what}, in grams.")
    return read_number(text.strip(), unit="g")
