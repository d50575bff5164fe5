"""The sessions on record. Each row is derived from a journal, and can be derived again."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

import orjson

from rig.errors import InputError, RigError
from rig.journal.file import require_journal
from rig.journal.records import BreakRecord, EventRecord, HeaderRecord, Record
from rig.journal.summary import Summary
from rig.journal.tables import read_summary
from rig.journal.trials import Assembler, RecordedTrial, ValveOpening
from rig.lab.lab import Lab
from rig.lab.records import subjects
from rig.lab.records.dry_box_signs import Watch
from rig.lab.storage.database import insert
from rig.session.resume import recall

WATER_COLUMNS = ("earned_ul", "free_ul", "doubtful_ul", "unconfirmed_ul", "unmeasured")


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


class Tally:
    """What the records need from a journal, beyond its `Summary`."""

    def __init__(self) -> None:
        self.watch = Watch()
        self.openings: list[ValveOpening] = []
        self._breaks: list[BreakRecord] = []
        self._sums: dict[str, float] = defaultdict(float)
        self._counts: dict[str, int] = defaultdict(int)
        self._assembler = Assembler()
        self._assembler.on_trial = self._add_trial
        self._assembler.on_opening = self._add_opening

    def add(self, record: Record) -> None:
        """Take in the journal's next record."""
        if type(record) is not EventRecord:  # the commonest, and it changes no value or water
            self._assembler.add(record)
        self.watch.add(record)
        if type(record) is BreakRecord:
            self._breaks.append(record)

    def _add_trial(self, trial: RecordedTrial) -> None:
        for name, value in (trial.recorded | trial.measured).items():
            if isinstance(value, int | float):
                self._sums[name] += value
                self._counts[name] += 1

    def _add_opening(self, opening: ValveOpening) -> None:
        self.openings.append(opening)
        self.watch.add_opening(opening)

    def means(self) -> dict[str, float]:
        """The mean of each flag and number that trials record, once the journal is all read."""
        self._assembler.close()
        return {name: round(total / self._counts[name], 6) for name, total in self._sums.items()}

    def by_day(self, started: datetime) -> dict[str, Counter[str]]:
        """The amount in each of `WATER_COLUMNS` on each day of the session."""
        days: dict[str, Counter[str]] = defaultdict(Counter, {str(started.date()): Counter()})
        amounts = [(each.time_s, "doubtful_ul", each.volume_ul) for each in self.watch.doubtful]
        amounts += [(each.t, "unconfirmed_ul", each.unconfirmed_ul) for each in self._breaks]
        for each in self.openings:
            if each.volume_ul is None:
                amounts.append((each.time_s, "unmeasured", 1))
            else:
                column = "free_ul" if each.free else "earned_ul"
                amounts.append((each.time_s, column, each.volume_ul))
        for time_s, column, amount in amounts:
            days[str((started + timedelta(seconds=time_s)).date())].update({column: amount})
        return days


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
        # What a resume would add: the water that the board may have given unseen.
        with suppress(RigError), readable(folder):
            _, progress = recall(folder, started)
            for record in progress.opening:
                tally.add(record)
    return summary, tally


def book(lab: Lab, folder: Path, summary: Summary, tally: Tally) -> str | None:
    """Put a session on record in place of any earlier row. Returns whom it counts for."""
    header = sound_header(summary, folder)
    started = datetime.fromisoformat(header.started)
    notes = header.notes.lab
    stage = summary.reassigned[-1].stage if summary.reassigned else notes and notes.stage
    with lab.writing() as db:
        db.execute("DELETE FROM sessions WHERE id = ?", (header.id,))
        subject = subjects.find(lab, header.subject)
        if not subject or subject.virtual != header.simulated:
            return None
        stays_s = tally.watch.stays_s
        insert(
            db,
            "sessions",
            id=header.id,
            started=header.started,
            box=header.box,
            protocol=header.protocol,
            trials=summary.trials,
            rewards=summary.rewards,
            water_ul=summary.water_ul,
            duration_s=summary.ending.t,
            finished=summary.end is not None,
            end_reason=summary.ending.reason,
            subject=subject.id,
            folder=lab.folder.stored(folder),
            day=str(started.date()),
            started_s=started.timestamp(),
            who=notes.by if notes else "",
            stage=stage,
            drink_s=round(median(stays_s), 4) if stays_s else None,
            parameters=as_json((summary.settings or header).parameters),
            means=as_json(tally.means()),
            warnings=as_json(tally.watch.warnings(summary)),
        )
        for day, water in tally.by_day(started).items():
            amounts = {column: round(water[column], 6) for column in WATER_COLUMNS}
            insert(db, "session_water", session=header.id, day=day, subject=subject.id, **amounts)
    return subject.id


def sessions(lab: Lab, subject: str | None = None, most: int = -1) -> list[PastSession]:
    """Newest first."""
    where, given = ("WHERE subject = ?", [subject]) if subject else ("", [])
    query = f"SELECT * FROM sessions {where} ORDER BY started_s DESC, rowid DESC LIMIT ?"
    with lab.reading() as db:
        return [_session(lab, row) for row in db.execute(query, (*given, most))]


def with_subjects_expanded(lab: Lab, paths: list[Path]) -> list[Path]:
    """A name that is no file but a subject's id stands for that subject's sessions."""
    found = []
    for path in paths:
        subject = None if path.exists() or not lab.exists else subjects.find(lab, str(path))
        folders = (
            [each.folder for each in reversed(sessions(lab, subject.id))] if subject else [path]
        )
        if not folders:
            raise InputError(f"{path} has no sessions on record")
        found += folders
    return found


def in_stage(lab: Lab, subject: str, stage: str, since_s: float) -> list[PastSession]:
    """Newest first."""
    query = """SELECT * FROM sessions WHERE subject = ? AND stage = ? AND started_s >= ?
        ORDER BY started_s DESC, rowid DESC"""
    with lab.reading() as db:
        return [_session(lab, row) for row in db.execute(query, (subject, stage, since_s))]


def with_id(lab: Lab, session: str) -> PastSession | None:
    with lab.reading() as db:
        row = db.execute("SELECT * FROM sessions WHERE id = ?", (session,)).fetchone()
    return _session(lab, row) if row else None


def as_json(value: object) -> str:
    return orjson.dumps(value).decode()


def _session(lab: Lab, row: sqlite3.Row) -> PastSession:
    fields = {name: row[name] for name in PastSession.__dataclass_fields__}
    fields |= {name: orjson.loads(row[name]) for name in ("parameters", "means", "warnings")}
    fields |= {"folder": lab.folder.path / row["folder"], "finished": bool(row["finished"])}
    return PastSession(**{**fields, "started": datetime.fromisoformat(row["started"])})
