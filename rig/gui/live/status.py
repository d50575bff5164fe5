"""The window's words for the state of a box, on its tile and in its own view."""

from dataclasses import dataclass, replace

from rig.gui.base import words
from rig.gui.base.theme import Tone
from rig.lab.monitor.status import BoxPhase, BoxStatus
from rig.lab.monitor.survey import Survey
from rig.lab.monitor.vitals import Vitals

_PHASES: dict[BoxPhase, tuple[str, Tone]] = {
    "free": ("Free", "plain"),
    "busy": ("Busy", "info"),
    "starting": ("Starting", "info"),
    "running": ("Running", "good"),
    "paused": ("Paused", "warn"),
    "finished": ("Finished", "info"),
    "cut_off": ("Cut off", "bad"),
    "fault": ("Fault", "bad"),
    "unrecorded": ("Not on record", "bad"),
}
_JOBS = {"flush": "Flushing", "calibration": "Calibrating", "self-test": "Self-test"}


@dataclass(frozen=True)
class Caption:
    """All that is written about a box, and in which colours."""

    word: str
    tone: Tone
    subject: str = ""
    stage: str = ""
    message: str = ""
    message_tone: Tone = "plain"
    live: bool = False  # a session that takes commands


def stage_of(vitals: Vitals) -> str:
    """The stage or protocol, marked if it is a simulation."""
    return vitals.stage + (", simulated" if vitals.simulated else "")


def caption_of(status: BoxStatus, survey: Survey) -> Caption:
    """Put the monitor's verdict on a box into words."""
    claim = status.place.claim
    word, tone = _PHASES[status.phase]
    if claim and status.phase == "busy":
        word = _JOBS.get(claim.kind, word)
    stage = claim.protocol if claim and status.phase == "starting" else stage_of(status.vitals)
    caption = Caption(
        word,
        tone,
        subject=status.subject,
        stage=stage if status.subject else "",
        message="\n".join([*map(words.told, status.concerns), *_remarks(status, survey)]),
        message_tone="bad" if status.alarms else "warn" if status.concerns else "plain",
        live=status.phase in ("running", "paused"),
    )
    return (
        replace(caption, word="Alarm", tone="bad") if status.alarms and tone != "bad" else caption
    )


def _remarks(status: BoxStatus, survey: Survey) -> list[str]:
    """What is worth saying, though nothing is wrong with it."""
    claim, vitals = status.place.claim, status.vitals
    if status.phase == "free" and (animal := survey.next_for(status.place.box)):
        return [f"Next: {animal.id}, in {animal.standing.decision.stage}"]
    if status.phase == "busy" and claim:
        water = "" if claim.kind == "self-test" else "Water is running. "
        most = vitals.trial_limit
        return [water + (f"{vitals.trials / most * 100:.0f} % done." if most else "")]
    if status.phase != "finished":
        return []
    remarks = [f"{vitals.ending or 'it was cut off'}."]
    animal = survey.animals.get(status.subject)
    if animal and animal.standing.decision.session == vitals.session:
        remarks.append(animal.standing.decision.words)
    return remarks
