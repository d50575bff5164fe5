"""What this computer last heard of the colony. Reading it needs neither the network nor a lock.

`rig.lab.sharing` writes it at each exchange. It is a file of its own, so that an exchange that
brings nothing leaves the lab's database untouched, and it can be lost without harm.
"""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal

import msgspec

from rig.files import whole_file
from rig.lab.storage.folder import LabFolder

FRESH_S = 60.0  # for this long, what a computer said is taken to be how things are

Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class BoxConcern(msgspec.Struct, frozen=True):
    """Something that is wrong in a box, as another computer is told of it."""

    level: Literal["warning", "alarm"]
    kind: str
    fact: str
    since: Moment | None = None


class BoxReport(msgspec.Struct, frozen=True):
    """What one box is doing, as another computer is told of it."""

    box: str
    phase: str  # a `BoxPhase`
    subject: str = ""
    stage: str = ""
    trials: int = 0
    trial_limit: int | None = None
    since: Moment | None = None
    concerns: tuple[BoxConcern, ...] = ()
    water_ul: float | None = None


class Occupied(msgspec.Struct, frozen=True):
    """A session that counts for its subject, and is not on record yet."""

    subject: str
    box: str
    session: str
    since: Moment


class Computer(msgspec.Struct, frozen=True):
    """Another computer of the colony, as it last reported."""

    id: str
    name: str
    silent_s: float  # by the server's clock, as of this computer's last exchange
    running: tuple[Occupied, ...] = ()
    boxes: tuple[BoxReport, ...] = ()
    utc_offset_s: float = 0.0
    host: str = ""  # as its facts name it


class ColonyView(msgspec.Struct, frozen=True):
    """The outcome of the exchanges so far."""

    format: Literal[1] = 1
    member: str = ""  # the id of the computer that wrote it; a copied folder has another
    exchanged: datetime | None = None  # when the last whole exchange ended
    error: str = ""  # why the last attempt failed, if it did
    clock_ahead_s: float = 0.0  # of the server's
    others: tuple[Computer, ...] = ()
    file_problems: dict[str, str] = {}  # by name, why a file was not sent or not put in place
    file_conflicts: dict[str, str] = {}  # by name, how it was changed on two computers


def read_view(folder: LabFolder) -> ColonyView:
    """A view that is missing or damaged is that of a lab that has heard nothing."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(folder.colony_view.read_bytes(), type=ColonyView)
    return ColonyView()


def write_view(folder: LabFolder, view: ColonyView) -> None:
    """Replace the view."""
    folder.sharing.mkdir(exist_ok=True)
    with whole_file(folder.colony_view, replace=True) as scratch:
        scratch.write_bytes(msgspec.json.encode(view))
