"""Mending the records after a computer's clock was wrong."""

from dataclasses import replace
from datetime import datetime, timedelta

import msgspec

from rig.errors import InputError
from rig.lab.lab import Lab
from rig.lab.records import stages, subjects
from rig.lab.storage import fact_kinds as kinds
from rig.lab.storage.facts import CLOCK_SLACK, Fact

_LONGEST_ERROR = timedelta(days=100 * 366)
_DATED: tuple[type[kinds.Statement], ...] = (
    kinds.StatusSet,
    kinds.WeightTaken,
    kinds.TopUpGiven,
    kinds.SessionBooked,
)


def misdated(lab: Lab, *, ahead: bool) -> list[Fact[kinds.Statement]]:
    """What this computer entered while its clock was ahead, or else behind, in order of entry.

    Rig sees only that the clock went back. If it had been ahead, the wrong records are those from
    before that which claim to be later. If it fell behind, they are those from after that which
    claim to be earlier.
    """
    with lab.reading():
        corrected = max((each.tick for each in lab.facts(kinds.ClockCorrected)), default=0)
        jumps = [
            each
            for each in lab.facts(kinds.ClockWentBack, by_entry=True)
            if each.tick > corrected and each.computer == lab.computer
        ]
        found = [each for kind in _DATED for each in lab.facts(kind)]
        found += lab.facts(kinds.StageDecided, topic="placed")

    def is_wrong(fact: Fact[kinds.Statement]) -> bool:
        if not ahead:
            return any(fact.tick > j.tick and fact.entered < j.says.newest for j in jumps)
        marks = [lab.now(), *(each.entered for each in jumps if each.tick > fact.tick)]
        return fact.entered > min(marks) + CLOCK_SLACK

    own = [e for e in found if e.tick > corrected and e.computer == lab.computer and not e.received]
    return sorted(filter(is_wrong, own), key=lambda each: each.tick)


def correct(lab: Lab, ahead_by: timedelta, reason: str) -> list[Fact[kinds.Statement]]:
    """Say that the clock is right now, and by how much it was ahead: if behind, less than nothing.

    Each misdated record is replaced by one at its true time, and the clock's alarms end. With an
    error of nothing, the records stay where they are. Returns those that were moved.
    """
    if not (reason := reason.strip()):
        raise InputError("a correction of the clock needs a reason, which goes on record")
    if abs(ahead_by) > _LONGEST_ERROR:
        raise InputError("a clock cannot have been wrong by more than 100 years")
    lab.require()
    with lab.writing():
        wrong = misdated(lab, ahead=ahead_by > timedelta(0)) if ahead_by else []
        lab.record("", kinds.ClockCorrected(reason))
        for fact in wrong:
            _move(lab, fact, lab.local(fact.at - ahead_by))
        for name in dict.fromkeys(each.subject for each in wrong):
            words = f"times corrected, as the clock was wrong by {abs(ahead_by)}: {reason}"
            subjects.leave_trace(lab, name, "clock", words)
            stages.rejudge(lab, name)
    return wrong


def _move(lab: Lab, fact: Fact[kinds.Statement], at: datetime) -> None:
    if at > lab.now() + CLOCK_SLACK:
        raise InputError(
            f"that would put a record of {fact.subject} at {at:%Y-%m-%d %H:%M}, in the future; "
            "nothing was changed"
        )
    says = fact.says
    if isinstance(says, kinds.StageDecided) and says.since_s:
        says = msgspec.structs.replace(says, since_s=at.timestamp())
    replace(lab, user=fact.who).record(fact.subject, says, at, fact)
