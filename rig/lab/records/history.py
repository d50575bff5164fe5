"""The sessions on record. Each is a fact derived from a journal, and can be derived again."""

import math
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from statistics import median

import orjson

from rig.errors import InputError, RigError
from rig.journal.file import read_header, require_journal
from rig.journal.records import BreakRecord, CarryRecord, EventRecord, HeaderRecord, Record
from rig.journal.remarks import Remark, read_remarks
from rig.journal.sides import SideChoices
from rig.journal.summary import Summary, protocol_version
from rig.journal.tables import read_summary
from rig.journal.trials import Assembler, RecordedTrial, ValveOpening
from rig.lab.lab import Lab
from rig.lab.records import subjects
from rig.lab.records.dry_box_signs import Watch
from rig.lab.storage.fact_kinds import (
    DayOfWater,
    NoteAdded,
    SessionBooked,
    SessionExcluded,
    SessionReassigned,
    Statement,
)
from rig.lab.storage.facts import Fact

WATER_COLUMNS = ("earned_ul", "free_ul", "doubtful_ul", "unconfirmed_ul", "unmeasured")
_USUAL_FOLDER = re.compile(r"(sessions|unrecorded)(/\w[\w .#+-]{0,200}){2}")


@dataclass(frozen=True)
class PastSession:
    id: str
    subject: str
    folder: Path
    started: datetime
    who: str
    box: str
    protocol: str
    stage: str | None  # None if it was outside the curriculum
    trials: int
    rewards: int
    water_ul: float | None
    duration_s: float
    finished: bool  # false if it was cut off
    end_reason: str
    drink_s: float | None  # the median stay after a reward
    parameters: dict[str, str]
    means: dict[str, float]  # of the flags and numbers that trials record, for learning curves
    warnings: list[str]
    discounted_trials: int = 0  # no animal was seen to do them, or a valve seemed dry
    protocol_version: str | None = None  # see `version_of`, as the first release kept none
    sides: SideChoices | None = None
    weight_share: float | None = None  # of its baseline, as weighed before the session
    carried: dict[str, str] = field(default_factory=dict)  # see `SessionBooked`
    borrowed: dict[str, str] = field(default_factory=dict)
    computer: str = ""  # that has its journal, if that is another

    def __str__(self) -> str:
        return f"{self.subject}'s session of {self.started:%Y-%m-%d %H:%M} in {self.where}"

    @property
    def where(self) -> str:
        """Its box, and its computer if that is another."""
        return f"{self.box} on {self.computer}" if self.computer else self.box

    @property
    def counted_trials(self) -> int:
        """Those that count towards a stage."""
        return self.trials - self.discounted_trials

    @property
    def whole(self) -> bool:
        """Whether it came to its end, and so will not be resumed."""
        return self.finished and self.end_reason != "fault"


_AS_BOOKED = {*PastSession.__dataclass_fields__} & {*SessionBooked.__struct_fields__} - {"folder"}


class Tally:
    """What the records need from a journal, beyond its `Summary`."""

    def __init__(self) -> None:
        self.watch = Watch()
        self.openings: list[ValveOpening] = []
        self._breaks: list[BreakRecord] = []
        self._carries: list[CarryRecord] = []
        self._trials: list[RecordedTrial] = []
        self._assembler = Assembler()
        self._assembler.on_trial = self._trials.append
        self._assembler.on_opening = self._add_opening

    def add(self, record: Record) -> None:
        """Take in the journal's next record."""
        if type(record) is not EventRecord:  # the commonest, and it changes no value or water
            self._assembler.add(record)
        self.watch.add(record)
        if type(record) is BreakRecord:
            self._breaks.append(record)
        elif type(record) is CarryRecord:
            self._carries.append(record)

    def _add_opening(self, opening: ValveOpening) -> None:
        self.openings.append(opening)
        self.watch.add_opening(opening)

    def counted_trials(self) -> list[RecordedTrial]:
        """The trials that an animal did for water, once the journal is all read."""
        self._assembler.close()
        discounted = self.watch.discounted_trials()
        return [trial for trial in self._trials if trial.number not in discounted]

    def means(self, *, counted: bool = False) -> dict[str, float]:
        """The mean of each flag and number that all trials record, or only those that count."""
        self._assembler.close()
        values: dict[str, list[float]] = defaultdict(list)
        for trial in self.counted_trials() if counted else self._trials:
            for name, value in (trial.recorded | trial.measured).items():
                if isinstance(value, int | float):
                    values[name].append(value)
        return {name: round(sum(own) / len(own), 6) for name, own in values.items()}

    def carried(self) -> dict[str, str]:
        """What the session hands on, as it stood before any trial that does not count."""
        if not self._carries:
            return {}
        self._assembler.close()
        first_doubt = min(self.watch.discounted_trials(), default=math.inf)
        sound = (each.parameters for each in reversed(self._carries) if each.trial < first_doubt)
        return next(sound, {})

    def sides(self) -> SideChoices:
        """The choices of left and right in the trials that count."""
        return SideChoices.of(trial.values for trial in self.counted_trials())

    def by_day(self, lab: Lab, started: datetime) -> list[DayOfWater]:
        """The water of each local day of the session."""
        days: dict[int, Counter[str]] = defaultdict(Counter, {0: Counter()})
        amounts = [(each.time_s, "doubtful_ul", each.volume_ul) for each in self.watch.doubtful]
        amounts += [(each.t, "unconfirmed_ul", each.unconfirmed_ul) for each in self._breaks]
        for each in self.openings:
            if each.volume_ul is None:
                amounts.append((each.time_s, "unmeasured", 1))
            else:
                column = "free_ul" if each.free else "earned_ul"
                amounts.append((each.time_s, column, each.volume_ul))
        midnights_s = _midnights_s(lab, started, max((each[0] for each in amounts), default=0.0))
        for time_s, column, amount in amounts:
            days[bisect_right(midnights_s, time_s)].update({column: amount})
        return [
            DayOfWater(days_on, **{column: round(amount, 6) for column, amount in water.items()})
            for days_on, water in days.items()
        ]


def _midnights_s(lab: Lab, started: datetime, until_s: float) -> list[float]:
    """When each new day began, on a session's time line. A day may have 23 or 25 hours."""
    in_this_zone = lab.local(started).utcoffset() == started.utcoffset()
    found: list[float] = []
    while not found or found[-1] <= until_s:
        midnight = datetime.combine(started.date() + timedelta(len(found) + 1), time.min)
        moment = lab.local(midnight) if in_this_zone else midnight.replace(tzinfo=started.tzinfo)
        found.append(moment.timestamp() - started.timestamp())
    return found


@contextmanager
def readable(folder: Path) -> Iterator[None]:
    """Turns any failure to read a journal into an `InputError` that names it."""
    require_journal(folder)
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read the journal in {folder}: {error.strerror}") from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"the journal in {folder} is damaged ({error!r})") from None


def sound_header(summary: Summary, folder: Path) -> HeaderRecord:
    """A session's header, if the lab's records can rest on it. Else it raises `InputError`."""
    if not summary.header:
        raise InputError(f"the journal in {folder} is empty, or its first line is damaged")
    if fields := ", ".join(summary.header.damaged):
        raise InputError(f"the first line of the journal in {folder} is damaged, at: {fields}")
    return summary.header


def read(folder: Path) -> tuple[Summary, Tally]:
    """Raises `InputError` if the journal cannot be read."""
    tally = Tally()
    with readable(folder):
        summary = read_summary(folder, tally.add)
    started = datetime.fromisoformat(sound_header(summary, folder).started)
    if not summary.end:
        from rig.session.resume import recall  # it loads the whole session loop

        # What a resume would add: the water that the board may have given unseen.
        with suppress(RigError), readable(folder):
            _, progress = recall(folder, started)
            for record in progress.opening:
                tally.add(record)
    return summary, tally


def reassignment(lab: Lab, session: str, summary: Summary) -> Fact[SessionReassigned] | None:
    """The last word on whose a session is, unless its journal has a later one."""
    found = lab.facts(SessionReassigned, topic=session, by_entry=True)
    if not found:
        return None
    known = {each.entered.isoformat(timespec="seconds") for each in found}
    written = summary.reassigned[-1].at if summary.reassigned else None
    if written and written not in known and datetime.fromisoformat(written) > found[-1].entered:
        return None  # the database is older than the journal
    return found[-1]


def book(lab: Lab, folder: Path, summary: Summary, tally: Tally) -> str | None:
    """Put a session on record in place of any earlier account. Returns whom it counts for."""
    header = sound_header(summary, folder)
    started = datetime.fromisoformat(header.started)
    notes, stays_s = header.notes.lab, tally.watch.stays_s
    name = header.subject
    started_as = notes and notes.subject and notes.subject.id
    stage = summary.reassigned[-1].stage if summary.reassigned else notes.stage if notes else None
    with lab.writing():
        if given := reassignment(lab, header.id, summary):
            name, stage = given.subject, given.says.stage
        old = booking(lab, header.id)
        subject = subjects.find(lab, name)
        if not subject or subject.virtual != header.simulated or header.notes.is_test_animal:
            if old:
                lab.strike(old)
            return None
        carried = tally.carried()
        began_with = {name: header.parameters.get(name, "") for name in carried}
        says = SessionBooked(
            session=header.id,
            folder=lab.folder.stored(folder),
            by=notes.by if notes else "",
            box=header.box,
            protocol=header.protocol,
            stage=stage,
            trials=summary.trials,
            rewards=summary.rewards + summary.food.rewards,
            water_ul=summary.water_ul,
            duration_s=summary.ending.t,
            finished=summary.end is not None,
            end_reason=summary.ending.reason,
            drink_s=round(median(stays_s), 4) if stays_s else None,
            parameters=(summary.settings or header).parameters,
            means=tally.means(),
            warnings=tally.watch.warnings(summary),
            water=tally.by_day(lab, started),
            discounted_trials=len(tally.watch.discounted_trials()),
            protocol_version=protocol_version(header),
            sides=tally.sides(),
            weight_share=_weight_share(header) if subject.id == started_as else None,
            quit_early=tally.watch.quit_early(summary),
            carried=carried,
            borrowed={} if subject.id == started_as else began_with,
        )
        if not old or (old.subject, old.says) != (subject.id, says):
            # An earlier account's time may have been corrected for a wrong clock.
            lab.record(subject.id, says, old.at if old else started, replaces=old)
        if not old:
            _take_in_remarks(lab, subject.id, header.id, folder)
    return subject.id


def _weight_share(header: HeaderRecord) -> float | None:
    notes = header.notes.lab
    if not (notes and notes.subject and notes.subject.baseline_g and notes.weight_g):
        return None
    return round((notes.weight_g - notes.subject.implant_g) / notes.subject.baseline_g, 6)


def _take_in_remarks(lab: Lab, subject: str, session: str, folder: Path) -> None:
    """A session's folder still has its notes and exclusion after the database was lost."""
    remarks = read_remarks(folder)
    said: list[tuple[Remark, Statement]] = [(e, NoteAdded(e.text, session)) for e in remarks.notes]
    if remarks.excluded:
        said.append((remarks.excluded, SessionExcluded(session, remarks.excluded.text)))
    for remark, says in said:
        if all(each.says != says for each in lab.facts(type(says), topic=session)):
            replace(lab, user=remark.by).record(subject, says, datetime.fromisoformat(remark.at))


def version_of(session: PastSession) -> str | None:
    """The digest of the logic that it ran, from its journal if need be; None if that is gone."""
    if session.protocol_version:
        return session.protocol_version
    with suppress(RigError, OSError):
        header = read_header(session.folder)
        return protocol_version(header) if header else None
    return None


def booking(lab: Lab, session: str) -> Fact[SessionBooked] | None:
    """The standing account of a session."""
    found = lab.facts(SessionBooked, topic=session, by_entry=True)
    return found[-1] if found else None


def sessions(lab: Lab, subject: str | None = None, most: int = -1) -> list[PastSession]:
    """Newest first."""
    return [_session(lab, each) for each in reversed(lab.facts(SessionBooked, subject, most=most))]


def excluded(lab: Lab) -> set[str]:
    """The ids of the sessions whose trials count for nothing."""
    return {each.says.session for each in lab.facts(SessionExcluded)}


def staged(lab: Lab, subject: str, since_s: float) -> list[PastSession]:
    """The sessions from that time on that count in some stage, newest first."""
    first = datetime.fromtimestamp(max(since_s - 86400, 0), UTC).date()
    with lab.reading():
        left_out = excluded(lab)
        found = [
            _session(lab, each)
            for each in lab.facts(SessionBooked, subject, first=first)
            if each.says.stage
            and each.at.timestamp() >= since_s
            and each.says.session not in left_out
        ]
    return sorted(found, key=lambda each: each.started)[::-1]


def in_stage(lab: Lab, subject: str, stage: str, since_s: float) -> list[PastSession]:
    """Newest first."""
    return [each for each in staged(lab, subject, since_s) if each.stage == stage]


def with_id(lab: Lab, session: str) -> PastSession | None:
    """The session on record that has this id."""
    fact = booking(lab, session)
    return _session(lab, fact) if fact else None


def as_json(value: object) -> str:
    return orjson.dumps(value).decode()


def folder_of(lab: Lab, fact: Fact[SessionBooked]) -> Path:
    """Where a session's files are, or would be. Another computer cannot name a place outside."""
    if fact.received and not _USUAL_FOLDER.fullmatch(fact.says.folder):
        return lab.folder.elsewhere / fact.says.session
    return lab.folder.path / fact.says.folder


def _session(lab: Lab, fact: Fact[SessionBooked]) -> PastSession:
    says = fact.says
    return PastSession(
        id=says.session,
        subject=fact.subject,
        folder=folder_of(lab, fact),
        computer=fact.computer if fact.received else "",
        started=fact.at,
        who=says.by,
        **{name: getattr(says, name) for name in _AS_BOOKED},
    )
