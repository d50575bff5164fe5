"""What to say of a box, on its tile, in its own view and in the bar of alarms."""

from dataclasses import dataclass, replace

from rig.gui.base import words
from rig.gui.base.theme import Tone
from rig.gui.live.feed import Snapshot
from rig.gui.live.survey import Place, Survey
from rig.lab.records.claims import SESSION

_SILENT_S = 8.0  # a running session writes at least every 2 s
_JOBS = {"flush": "Flushing", "calibration": "Calibrating", "self-test": "Self-test"}


@dataclass(frozen=True)
class BoxStatus:
    word: str
    tone: Tone
    subject: str = ""
    stage: str = ""
    message: str = ""
    message_tone: Tone = "plain"
    live: bool = False  # a session that takes commands

    @property
    def alarm(self) -> str:
        return self.message if self.message_tone == "bad" else ""


def stage_of(snapshot: Snapshot) -> str:
    header = snapshot.header
    stage = header.get("notes", {}).get("lab", {}).get("stage")
    return str(stage or header["protocol"]) + (", simulated" if header["simulated"] else "")


def status_of(place: Place, snapshot: Snapshot | None, survey: Survey) -> BoxStatus:
    claim = place.claim
    if claim and claim.kind != SESSION:
        most = snapshot and snapshot.settings.get("limits", {}).get("trials")
        done = f"{snapshot.trials / most * 100:.0f} % done." if snapshot and most else ""
        water = "Water is running. " * (claim.kind != "self-test")
        return BoxStatus(_JOBS.get(claim.kind, "Busy"), "info", message=water + done)
    if not (snapshot and snapshot.header):
        if claim:
            trouble = claim.message or "; ".join(snapshot.alarms if snapshot else ())
            status = BoxStatus("Starting", "info", claim.subject, claim.protocol, trouble, "bad")
            return status if place.running else replace(status, word="Cut off", tone="bad")
        return BoxStatus("Free", "plain", message=_next(place, survey))
    status = BoxStatus("", "plain", snapshot.header["subject"], stage_of(snapshot))
    if claim and not place.running:
        return _cut_off(status, claim.state, claim.message, snapshot)
    if claim and snapshot.end and snapshot.alarms:  # the lab has yet to hear of it
        return _cut_off(status, claim.state, snapshot.alarms[-1], snapshot)
    if snapshot.end or not claim:
        return _finished(status, snapshot, survey)
    return _running(replace(status, live=True), snapshot)


def _next(place: Place, survey: Survey) -> str:
    animal = survey.next_for(place.box)
    return f"Next: {animal.id}, in {animal.standing.decision.stage}" if animal else ""


def _running(status: BoxStatus, snapshot: Snapshot) -> BoxStatus:
    alarms = list(snapshot.alarms)
    if not alarms and snapshot.silent_s > _SILENT_S:
        alarms = ["the session has stopped reporting; is the computer or its disk stuck?"]
    if alarms:
        message = "; ".join([*alarms, *snapshot.warnings])
        return replace(status, word="Alarm", tone="bad", message=message, message_tone="bad")
    status = replace(status, message="; ".join(snapshot.warnings), message_tone="warn")
    if snapshot.paused:
        return replace(status, word="Paused", tone="warn")
    return replace(status, word="Running", tone="good")


def _cut_off(status: BoxStatus, state: str, why: str, snapshot: Snapshot) -> BoxStatus:
    word, message = "Cut off", f"the session was cut off: {why}"
    if state == "unrecorded":
        word, message = "Not on record", f"the session is not in the lab's records: {why}"
    elif snapshot.end:
        word, message = "Fault", f"the session ended in a fault: {why}"
    return replace(status, word=word, tone="bad", message=message, message_tone="bad")


def _finished(status: BoxStatus, snapshot: Snapshot, survey: Survey) -> BoxStatus:
    why = snapshot.end["message"] if snapshot.end else "it was cut off"
    lines = [*snapshot.warnings, f"{words.sentence(why)}."]
    animal = survey.animals.get(status.subject)
    if animal and animal.standing.decision.session == snapshot.header["id"]:
        lines.append(animal.standing.decision.words)
    tone: Tone = "warn" if snapshot.warnings else "plain"
    return replace(
        status, word="Finished", tone="info", message="\n".join(lines), message_tone=tone
    )
