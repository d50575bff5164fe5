"""The boxes of every computer, in one form for the page."""

from dataclasses import dataclass

from rig.lab.concerns import Concern
from rig.lab.lab import Lab
from rig.lab.records.colony_state import span
from rig.lab.sharing.presence import box_report
from rig.lab.storage.colony_view import BoxReport
from rig.lab.watch.view import LabView


@dataclass(frozen=True)
class ComputersBoxes:
    """One computer's boxes."""

    computer: str
    boxes: tuple[BoxReport, ...]
    is_here: bool = False
    doubt: str = ""  # why this may no longer be how they are


def rooms(lab: Lab, view: LabView) -> list[ComputersBoxes]:
    """This computer's, then the others'."""
    found = [ComputersBoxes(lab.computer, tuple(map(box_report, view.boxes)), is_here=True)]
    if colony := view.colony:
        for other in colony.others:
            silent = span(other.silent_s + (colony.age_s or 0.0))
            doubt = "" if colony.hears(other) else f"nothing has been heard of it for {silent}"
            found.append(ComputersBoxes(other.name, other.boxes, doubt=doubt))
    return found


def concerns(view: LabView, found: list[ComputersBoxes]) -> list[Concern]:
    """This computer's list, with what the others report of their boxes. Alarms come first."""
    elsewhere = [
        Concern(
            each.level,
            each.kind,
            each.fact,
            subject=box.subject or None,
            box=f"{box.box} on {room.computer}",
            since=each.since,
        )
        for room in found
        for box in room.boxes
        for each in box.concerns
        if not room.is_here and (each.level == "alarm" or not room.doubt)
    ]
    return sorted([*view.concerns, *elsewhere], key=lambda each: each.level != "alarm")
