"""The sessions on record. Each row is derived from a journal, and can be derived again."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

import msgspec
import orjson

from rig.errors import InputError, RigError
from rig.journal.file import Record, require_journal
from rig.journal.summary import Summary
from rig.journal.tables import read_summary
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
        self.water: list[tuple[float, str, float]] = []  # time, column, amount
        self.reassignments: list[Record] = []
        self._sums: dict[str, float] = defaultdict(float)
        self._counts: dict[str, int] = defaultdict(int)

    def add(self, record: Record) -> None:
        kind = record["type"]
        if kind == "outcome" or kind == "finish":
            for name, value in record["values"].items():
                if isinstance(value, int | float):
                    self._sums[name] += value
                    self._counts[name] += 1
        elif kind != "state":
            self.watch.add(record)
            if kind == "water" and record["volume_ul"] is None:
                self.water.append((record["t"], "unmeasured", record["open_time_s"] > 0))
            elif kind == "water":
                column = "free_ul" if record["free"] else "earned_ul"
                self.water.append((record["t"], column, record["volume_ul"]))
            elif kind == "break":
                self.water.append((record["t"], "unconfirmed_ul", record["unconfirmed_ul"]))
            elif kind == "reassign":
                self.reassignments.append(record)

    def means(self) -> dict[str, float]:
        return {name: round(total / self._counts[name], 6) for name, total in self._sums.items()}

    def by_day(self, started: datetime) -> dict[str, Counter[str]]:
        days: dict[str, Counter[str]] = defaultdict(Counter, {str(started.date()): Counter()})
        doubtful = [(each.time_s, "doubtful_ul", each.volume_ul) for each in self.watch.doubtful]
        for time_s, column, amount in self.water + doubtful:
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


def read(folder: Path) -> tuple[Summary, Tally]:
    """Raises `InputError` if the journal cannot be read."""
    tally = Tally()
    with readable(folder):
        summary = read_summary(folder, tally.add)
    if not summary.header:
        raise InputError(f"the journal in {folder} is empty, or its first line is damaged")
    if not summary.end:
        # What a resume would add: the water that the board may have given unseen.
        with suppress(RigError), readable(folder):
            _, progress = recall(folder, datetime.fromisoformat(summary.header["started"]))
            for record in progress.opening:
                tally.add(msgspec.to_builtins(record))
    return summary, tally


def book(lab: Lab, folder: Path, summary: Summary, tally: Tally) -> str | None:
    """Put a session on record in place of any earlier row. Returns whom it counts for."""
    header, info = summary.header, summary.as_json()
    notes, started = header["notes"].get("lab", {}), datetime.fromisoformat(header["started"])
    with lab.writing() as db:
        db.execute("DELETE FROM sessions WHERE id = ?", (header["id"],))
        subject = subjects.find(lab, header["subject"])
        if not subject or subject.virtual != header["simulated"]:
            return None
        stays_s = tally.watch.stays_s
        insert(
            db,
            "sessions",
            **{key: info[key] for key in ("id", "started", "box", "protocol", "trials", "rewards")},
            **{key: info[key] for key in ("water_ul", "duration_s", "finished", "end_reason")},
            subject=subject.id,
            folder=lab.folder.stored(folder),
            day=str(started.date()),
            started_s=started.timestamp(),
            who=notes.get("by", ""),
            stage=[notes, *tally.reassignments][-1].get("stage"),
            drink_s=round(median(stays_s), 4) if stays_s else None,
            parameters=as_json(info["parameters"]),
            means=as_json(tally.means()),
            warnings=as_json(tally.watch.warnings(summary)),
        )
        for day, water in tally.by_day(started).items():
            amounts = {column: round(water[column], 6) for column in WATER_COLUMNS}
            insert(
                db, "session_water", session=header["id"], day=day, subject=subject.id, **amounts
            )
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
