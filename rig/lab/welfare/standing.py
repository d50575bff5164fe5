"""The concerns that stand about each animal, until the cause is gone or is acknowledged."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import Struct

from rig.errors import InputError, Remedy
from rig.lab.concerns import Concern
from rig.lab.lab import Lab
from rig.lab.records import claims, colony_state, subjects
from rig.lab.storage import facts
from rig.lab.storage.fact_kinds import (
    ClockCorrected,
    ClockWentBack,
    ConcernAcknowledged,
)
from rig.lab.welfare import colony_checks, deadline, water
from rig.lab.welfare.animal_facts import by_subject, read_animals
from rig.lab.welfare.bottles import BottleCheck
from rig.lab.welfare.checks import CHECKS, LOOK_BACK_DAYS, Case, left_in_box
from rig.lab.welfare.water import WaterDay


class Welfare(Struct, frozen=True):
    """How the animals stand now."""

    concerns: list[Concern]  # alarms first
    today: list[WaterDay]
    # By concern, the days or facts that it stands on, which is what an acknowledgement covers.
    causes: dict[Concern, list[str]] = {}
    last_today: dict[str, str] = {}  # each box's last session, by its id

    @property
    def alarms(self) -> list[Concern]:
        """The concerns on which someone has to act."""
        return [each for each in self.concerns if each.level == "alarm"]


def welfare(lab: Lab, names: Sequence[str] = ()) -> Welfare:
    """Judge those named, or else all. Raises `RigError` if the lab is missing or unreadable."""
    lab.require()
    now, settings, listed = lab.now(), lab.settings(), claims.open_sessions(lab)
    colony = colony_state.colony_state(lab)
    listed += colony.sessions_elsewhere() if colony else []
    today = now.date()
    first = today - timedelta(LOOK_BACK_DAYS)
    causes: dict[Concern, list[str]] = {}
    todays: list[WaterDay] = []
    last_in: dict[str, Case] = {}  # by box
    with lab.reading():
        acknowledged = by_subject(lab, ConcernAcknowledged)
        went_back = by_subject(lab, ClockWentBack)
        corrected = max((each.tick for each in lab.facts(ClockCorrected)), default=0)
        contests = colony_checks.contests(lab)
        bottles = BottleCheck(lab)
        for animal in read_animals(lab, first, today, names):
            name = animal.subject.id
            case = Case(
                lab,
                now,
                settings,
                animal,
                days=list(water.days_of(animal, first, today, today, listed)),
                status=subjects.status_by(animal.statuses, today, today),
                acknowledged={
                    (each.says.concern, cause)
                    for each in acknowledged[name]
                    for cause in each.says.causes
                },
                clock_faults=[each for each in went_back[name] if each.tick > corrected],
            )
            for check in CHECKS:
                causes.update(check(case))
            causes.update(bottles.left_on(case))
            causes.update(colony_checks.entered_apart(case, contests[name]))
            for session in animal.sessions[-1:]:
                if session.received:  # its own computer knows who has had that box since
                    continue
                rival = last_in.get(session.says.box)
                if not rival or rival.facts.sessions[-1].at <= session.at:
                    last_in[session.says.box] = case
            todays += (each for each in case.days[-1:] if each.day == today)
        busy = {word for e in listed if e.state == "running" for word in (e.box, e.subject)}
        for box, case in last_in.items():
            if not (names or box in busy or case.facts.subject.id in busy):
                causes.update(left_in_box(case))
        concerns = [*about_the_records(lab), *colony_checks.about_sharing(lab, colony), *causes]
    if not names:
        concerns += deadline.still_due(lab, todays, deadline.deadline_of(lab))
    concerns.sort(key=lambda each: each.level != "alarm")
    lasts = {box: case.facts.sessions[-1] for box, case in last_in.items()}
    last_today = {box: each.says.session for box, each in lasts.items() if each.day == today}
    return Welfare(concerns, todays, causes, last_today)


def about_the_records(lab: Lab) -> Iterator[Concern]:
    """Alarms for whatever makes all the records doubtful. Nobody can acknowledge these."""
    now = lab.now()
    with lab.reading() as db:
        newest = facts.entered_after(db, now, lab.computer)
    if newest:
        fact = (
            f"the clock says {now:%Y-%m-%d %H:%M}, but a record was entered on "
            f"{lab.local(newest):%Y-%m-%d at %H:%M}, so what is due cannot be trusted"
        )
        yield Concern("alarm", "clock", fact, Remedy.SET_CLOCK, since=newest)
    if lab.folder.rebuilding.exists():
        fact = "a rebuild of the records has not finished, so animals and sessions may be missing"
        began = datetime.fromtimestamp(lab.folder.rebuilding.stat().st_mtime).astimezone()
        yield Concern("alarm", "rebuild", fact, Remedy.REBUILD, since=began)


def acknowledge(lab: Lab, concerns: Iterable[Concern], reason: str) -> list[Concern]:
    """Put on record that the lab's user has seen to these. Returns those that still stood.

    It covers only what the person read: another short day or low weight raises the concern anew.
    """
    if not (reason := reason.strip()):
        raise InputError("an acknowledgement needs a reason, which goes on record")
    with lab.writing():
        standing = welfare(lab).causes
        done = [each for each in dict.fromkeys(concerns) if each in standing]
        for each in done:
            assert each.subject
            says = ConcernAcknowledged(each.kind, standing[each], each.fact, reason)
            lab.record(each.subject, says)
            words = f"acknowledged: {each.fact}; reason: {reason}"
            subjects.leave_trace(lab, each.subject, "acknowledged", words)
    return done
