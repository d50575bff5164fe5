"""The state of each box, and the concerns that stand: the one source for every shell."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from rig.errors import Remedy
from rig.lab.concerns import Concern
from rig.lab.lab import Lab
from rig.lab.monitor.survey import Survey, SurveyedBox, Surveyor
from rig.lab.monitor.vitals import Vitals, VitalsReader
from rig.lab.records.claims import SESSION, Claim
from rig.lab.records.colony_state import ColonyState

SILENT_S = 8.0  # a running session writes at least every 2 s
_STARTING_S = 30.0  # the longest that a session may take to write its first record
_SECOND_LOOK_S = 2.5

BoxPhase = Literal[
    "free",
    "busy",  # with a job, such as a flush
    "starting",
    "running",
    "paused",
    "finished",  # it is free, and this is the last session that it had today
    "cut_off",  # the session's process died
    "fault",  # the session ended itself
    "unrecorded",  # the session is over, but could not be put on record
]


@dataclass(frozen=True)
class BoxStatus:
    """What a box is doing, and what is wrong there."""

    place: SurveyedBox
    phase: BoxPhase
    subject: str
    vitals: Vitals
    concerns: tuple[Concern, ...]

    @property
    def alarms(self) -> list[Concern]:
        """Those of its concerns on which someone has to act."""
        return [each for each in self.concerns if each.level == "alarm"]


def status_of(place: SurveyedBox, vitals: Vitals, now: datetime) -> BoxStatus:
    """Judge a box by the claim on it and by its journal."""
    claim = place.claim
    phase = _phase(claim, vitals)
    subject = "" if phase == "busy" else claim.subject if claim else vitals.subject
    if not claim or phase == "finished":
        found = [each for each in vitals.concerns if each.level == "warning"]
    elif phase in ("cut_off", "fault", "unrecorded"):
        found = [_broken_off(claim, vitals, phase)]
    else:
        found = [*_silence(claim, vitals, now), *vitals.concerns]
    if phase == "busy":  # a tube or a cup in a port breaks its beam
        found = [each for each in found if each.kind not in ("beam_stuck", "beam_chattering")]
    began = claim.since if claim else vitals.heard  # for those that have no moment of their own
    concerns = tuple(
        replace(each, subject=subject or None, box=place.box, since=each.since or began)
        for each in found
    )
    return BoxStatus(place, phase, subject, vitals, concerns)


def standing_concerns(survey: Survey, boxes: Iterable[BoxStatus]) -> list[Concern]:
    """All that is wrong in the lab, alarms first."""
    found = [survey.problem] if survey.problem else []
    for box in boxes:
        found += box.concerns
    found += survey.concerns
    return sorted(found, key=lambda each: each.level != "alarm")


class Monitor:
    """Looks at a lab again and again, reading only what is new in each journal."""

    def __init__(self, lab: Lab, *, with_animals: bool = True) -> None:
        self._lab = lab
        self._surveyor = Surveyor(lab, with_animals=with_animals)
        self._readers: dict[Path, VitalsReader] = {}

    @property
    def colony(self) -> ColonyState | None:
        """What was known of the other computers at the last look, if the lab has joined any."""
        return self._surveyor.colony

    def look(self) -> tuple[Survey, list[BoxStatus]]:
        """The lab's records, and every box, as of now."""
        survey = self._surveyor.survey()
        places = [*survey.places.values(), *survey.in_virtual_time]
        self._readers = {
            folder: self._readers.get(folder) or VitalsReader(folder)
            for place in places
            if (folder := place.folder)
        }
        return survey, [self._judged(place) for place in places]

    def look_once(self) -> tuple[Survey, list[BoxStatus]]:
        """As `look`, for a first or only one, which has yet to see any journal grow."""
        survey, boxes = self.look()
        if any(each.kind == "silent" for box in boxes for each in box.concerns):
            # A file server's clock may be wrong, so see whether the journal really stands still.
            time.sleep(_SECOND_LOOK_S)
            return self.look()
        return survey, boxes

    def _judged(self, place: SurveyedBox) -> BoxStatus:
        vitals = Vitals()
        if place.folder:
            reader = self._readers[place.folder]
            reader.catch_up()
            vitals = reader.vitals()
        return status_of(place, vitals, self._lab.now())


def look(lab: Lab) -> tuple[list[BoxStatus], list[Concern]]:
    """Every box and concern as of now, for a shell that looks once and does not keep watch."""
    survey, boxes = Monitor(lab, with_animals=False).look_once()
    return boxes, standing_concerns(survey, boxes)


def _phase(claim: Claim | None, vitals: Vitals) -> BoxPhase:
    if not claim:
        return "finished" if vitals.session else "free"
    if claim.kind != SESSION:
        return "busy"
    if claim.state == "unrecorded":
        return "unrecorded"
    if vitals.concern("fault"):  # the journal has it before the claim does
        return "fault"
    if claim.state == "cut off":
        return "cut_off"
    if not vitals.session:
        return "starting"
    if vitals.ending is not None:
        return "finished"
    return "paused" if vitals.paused else "running"


def _broken_off(claim: Claim, vitals: Vitals, phase: BoxPhase) -> Concern:
    """The alarm for a session that is over and needs a person."""
    if phase == "unrecorded":
        fact = f"the session is not in the lab's records: {claim.message}"
    elif phase == "fault":
        fact = f"the session ended in a fault: {vitals.ending}"
    else:
        fact = f"the session was cut off: {claim.message}"
    remedy = Remedy.RESUME if claim.state == "cut off" else None
    return Concern("alarm", phase, fact, remedy, since=vitals.heard)


def _silence(claim: Claim, vitals: Vitals, now: datetime) -> list[Concern]:
    """An alarm if the process lives but its journal stands still, so that nothing is known."""
    owes_news = vitals.ending is None and (vitals.session or claim.kind == SESSION)
    # A resumed session has an old journal and a new claim.
    silent_s = min(vitals.silent_s, abs((now - claim.since).total_seconds()))
    allowed_s = SILENT_S if vitals.session else _STARTING_S
    if not owes_news or silent_s <= allowed_s or vitals.concern("link_lost"):
        return []
    fact = f"the {claim.kind} has stopped reporting"
    return [Concern("alarm", "silent", fact, Remedy.WAKE_SESSION, since=vitals.heard)]
