"""Numbers and messages as the window shows them."""

import re
from datetime import date

from rig.errors import InputError
from rig.formats.tables.sheets import read_number
from rig.lab.welfare.water import millilitres

NOTHING = "–"

# The lab's messages name commands. Here each names the place in the window that does the same.
IN_THE_WINDOW = {
    "run `rig calibrate`, or give --valve-time": "calibrate it on the Boxes page",
    "run `rig calibrate`": "calibrate it first",
    "`rig resume` can continue it": "Resume on its tile can continue it",
    "`rig subject add` adds one": "add it on the Subjects page",
    "with `rig subject move`": "on the Subjects page",
    "so name a protocol, as in `rig run vi`": "so choose a protocol",
    "`rig ports` lists the boards": "Find boards, on the Boxes page, lists those",
    "--valve-time needs none": "a session with a valve time needs none",
    "`rig ports` lists boards": "Find boards, on the Boxes page, lists those that are there",
    "`rig subject edit` changes it": "Edit, on the Subjects page, changes it",
    "name the board with --port or --box": "choose this box's board on the Boxes page",
    "or name a port with --port": "or give the box a port on the Boxes page",
}
# Messages begin in lower case. One that begins with an id or a file's name has to keep it so.
_OPENER = re.compile("an?|all|board|cannot|it|last|no|the|there|this|unknown|with|write")


def sentence(message: str) -> str:
    """A message of the lab's, for someone with no terminal."""
    for command, place in IN_THE_WINDOW.items():
        message = message.replace(command, place)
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


def grams(text: str, what: str = "the weight") -> float:
    """`24.5`, `24,5` or `24.5 g`."""
    if not text.strip():
        raise InputError(f"Type {what}, in grams.")
    return read_number(text.strip(), unit="g")
