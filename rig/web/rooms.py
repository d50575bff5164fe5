"""The boxes of every computer, in one form for the page."""

from dataclasses import dataclass

from rig.lab.concerns import Concern
from rig.lab.lab import Lab
from rig.lab.monitor.status import BoxStatus
from rig.lab.storage.colony_view import BoxConcern, BoxReport
from rig.lab.watch.view import View


@dataclass(frozen=True)
class Room:
    """One computer's boxes."""

    computer: str
    boxes: tuple[BoxReport, ...]
    is_here: bool = False
    doubt: str = ""  # why this may no longer be how they are


def rooms(lab: Lab, view: View) -> list[Room]:
    """This computer's, then the others'."""
    return [Room(lab.computer, tuple(map(_report, view.boxes)), is_here=True)]


def concerns(view: View, found: list[Room]) -> list[Concern]:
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
        if not room.is_here
    ]
    return sorted([*view.concerns, *elsewhere], key=lambda each: each.level != "alarm")


def _report(box: BoxStatus) -> BoxReport:
    vitals, claim = box.vitals, box.place.claim
    told = tuple(
        BoxConcern("alarm" if e.level == "alarm" else "warning", e.kind, e.fact, e.since)
        for e in box.concerns
    )
    return BoxReport(
        box.place.box,
        box.phase,
        box.subject,
        vitals.stage,
        vitals.trials,
        vitals.trial_limit,
        claim and claim.since,
        told,
        vitals.water_ul,
    )
