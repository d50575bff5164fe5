"""The window's words for the state of a box, on its tile and in its own view."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from rig.gui.base import words
from rig.gui.base.theme import Tone
from rig.journal.records import Values
from rig.lab.monitor.status import BoxPhase, BoxStatus
from rig.lab.monitor.survey import Survey, SurveyedSubject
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
_JOBS = {
    "flush": "Flushing",
    "calibration": "Calibrating",
    "self-test": "Self-test",
    "board test": "Board test",
}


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


def block_figure(drawn: Values) -> dict[str, str]:
    """The block that a trial was in, with the chances of left and right if it sets those."""
    block, left, right = (drawn.get(name) for name in ("block", "p_left", "p_right"))
    if isinstance(left, int | float) and isinstance(right, int | float):
        caption = "Left / right" if block is None else f"Block {block}, L/R"
        return {caption: f"{left * 100:.0f}/{right * 100:.0f}"}
    return {} if block is None else {"Block": str(block)[:8]}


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
        water = "" if claim.kind in ("self-test", "board test") else "Water is running. "
        most = vitals.trial_limit
        return [water + (f"{vitals.trials / most * 100:.0f} % done." if most else "")]
    if status.phase != "finished":
        return []
    animal = survey.animals.get(status.subject)
    remarks = [_waited(vitals, animal), f"{vitals.ending or 'it was cut off'}."]
    decision = animal.standing.decision if animal else None
    # With no rule to judge there are no numbers, and nothing to tell.
    tells = decision and (decision.numbers or decision.kind != "rule")
    if decision and tells and decision.session == vitals.session:
        remarks.append(decision.words)
    return remarks


def _waited(vitals: Vitals, animal: SurveyedSubject | None) -> str:
    """How long ago a session ended, which is how long its animal has waited."""
    now = datetime.now().astimezone()
    ended = vitals.heard or now
    last = animal.standing.last if animal else None
    if last and last.id == vitals.session:  # a correction is added to the journal later
        ended = min(ended, last.started + timedelta(seconds=last.duration_s))
    waited = words.minutes((now - ended).total_seconds())
    if animal and animal.due_ul:
        return f"{animal.id} has waited {waited} for its top-up."
    return f"It ended {waited} ago."
