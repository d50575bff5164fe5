"""From format 1 of the database to format 2: the tables about animals become facts.

Calibrations stay in their tables, since they belong to one computer's boards.
"""

import hashlib
import platform
import sqlite3
from collections import defaultdict
from datetime import date, datetime, time

import orjson

from rig.lab.storage import colony_tables, facts
from rig.lab.storage import fact_kinds as kinds

# `sequence` is the order of arrival in this file. The columns after `says` are there to search by.
_TABLES = (
    """CREATE TABLE facts (
        sequence INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
        computer TEXT NOT NULL, who TEXT NOT NULL, entered TEXT NOT NULL, tick INTEGER NOT NULL,
        at TEXT NOT NULL, subject TEXT NOT NULL, replaces TEXT, says TEXT NOT NULL,
        kind TEXT NOT NULL, topic TEXT NOT NULL, last_day TEXT NOT NULL,
        entered_ms INTEGER NOT NULL, at_ms INTEGER NOT NULL, contest TEXT NOT NULL,
        knew INTEGER NOT NULL, received INTEGER NOT NULL)""",
    "CREATE INDEX facts_by_day ON facts (kind, subject, last_day, at_ms, tick)",
    "CREATE INDEX facts_by_entry ON facts (kind, subject, tick)",
    "CREATE INDEX facts_by_topic ON facts (kind, topic, subject)",
    "CREATE INDEX facts_by_tick ON facts (tick)",
    "CREATE INDEX facts_by_entered ON facts (entered_ms)",
    "CREATE INDEX facts_replaced ON facts (replaces) WHERE replaces IS NOT NULL",
    """CREATE TRIGGER facts_never_change BEFORE UPDATE ON facts
        BEGIN SELECT RAISE(ABORT, 'a fact is never changed'); END""",
    """CREATE TRIGGER facts_never_go BEFORE DELETE ON facts
        BEGIN SELECT RAISE(ABORT, 'a fact is never deleted'); END""",
    # What each command said, so that one that was killed can be repeated: see `upkeep/once.py`.
    "CREATE TABLE receipts (token TEXT PRIMARY KEY, said TEXT NOT NULL, at_s REAL NOT NULL)",
)
_OLD_TABLES = (
    *("session_water", "sessions", "decisions", "top_ups"),
    *("weights", "trace", "statuses", "subjects"),
)
_DETAILS = ("id", "species", "sex", "born", "strain", "baseline_g", "implant_g", "curriculum")
_AS_THEY_WERE = (
    *("folder", "box", "protocol", "stage", "trials", "rewards"),
    *("water_ul", "duration_s", "end_reason", "drink_s"),
)
_WATER = ("earned_ul", "free_ul", "doubtful_ul", "unconfirmed_ul", "unmeasured")


def migrate(db: sqlite3.Connection) -> None:
    """Make a fact of every row, and drop the old tables."""
    for statement in (*_TABLES, *colony_tables.TABLES):
        db.execute(statement)
    converter = _Converter(db)
    converter.subjects_and_statuses()
    converter.weights_and_top_ups()
    converter.sessions()
    converter.decisions_and_trace()
    for table in _OLD_TABLES:
        db.execute(f"DROP TABLE {table}")


class _Converter:
    """Ticks count up from 1, so rows keep their order and come before all that is entered later."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._lab = db.execute("SELECT id FROM lab").fetchone()[0]
        self._computer = platform.node()
        self._tick = 0

    def subjects_and_statuses(self) -> None:
        added: dict[str, tuple[str, str]] = {}
        for row in self._rows("decisions"):
            added.setdefault(row["subject"], (row["who"], row["at"]))
        for row in self._rows("subjects"):
            details = {name: row[name] for name in _DETAILS} | {"virtual": bool(row["virtual"])}
            self._keep(kinds.SubjectAdded(row["folded"], details), row["id"], *added[row["id"]])
        # Only its line in the trace says when in the day a status was set, and by whom.
        lines: dict[tuple[str, str], list[sqlite3.Row]] = defaultdict(list)
        for row in self._rows("trace"):
            if row["kind"] == "status":
                lines[row["subject"], row["day"]].append(row)
        for row in self._rows("statuses"):
            subject, says = row["subject"], kinds.StatusSet(row["status"])
            own = lines[subject, row["day"]]
            if subject in added or not own:
                who, entered = added.pop(subject, ("", f"{row['day']}T00:00:00+00:00"))
                self._keep(says, subject, who, entered, row["day"], time.min)
            else:
                line = own.pop(0)
                self._keep(says, subject, line["who"], line["at"], row["day"])

    def weights_and_top_ups(self) -> None:
        for row in self._rows("weights"):
            then = (row["baseline_g"], row["implant_g"])
            self._keep_entry(kinds.WeightTaken(row["grams"], row["session"], *then), row)
        for row in self._rows("top_ups"):
            self._keep_entry(kinds.TopUpGiven(row["volume_ul"]), row)

    def sessions(self) -> None:
        water: dict[str, list[sqlite3.Row]] = defaultdict(list)
        for row in self._rows("session_water"):
            water[row["session"]].append(row)
        for row in self._rows("sessions"):
            started = date.fromisoformat(row["day"])
            days = [
                kinds.DayOfWater(
                    (date.fromisoformat(each["day"]) - started).days,
                    *(each[name] for name in _WATER),
                )
                for each in water[row["id"]]
            ]
            says = kinds.SessionBooked(
                session=row["id"],
                by=row["who"],
                finished=bool(row["finished"]),
                water=days,
                quit_early="the animal quit after" in row["warnings"],
                **{name: row[name] for name in _AS_THEY_WERE},
                **{name: orjson.loads(row[name]) for name in ("parameters", "means", "warnings")},
            )
            self._keep(says, row["subject"], row["who"], row["started"])

    def decisions_and_trace(self) -> None:
        for row in self._rows("decisions"):
            says = kinds.StageDecided(
                cause=row["kind"],
                numbers=orjson.loads(row["numbers"]),
                **{name: row[name] for name in ("was", "stage", "since_s", "words", "session")},
            )
            self._keep(says, row["subject"], row["who"], row["at"])
        for row in self._rows("trace"):
            line = kinds.TraceLeft(row["kind"], row["words"])
            self._keep(line, row["subject"], row["who"], row["at"], row["day"])

    def _rows(self, table: str) -> sqlite3.Cursor:
        return self._db.execute(f"SELECT * FROM {table} ORDER BY rowid")

    def _keep_entry(self, says: kinds.Statement, row: sqlite3.Row) -> None:
        about = (row["subject"], row["who"], row["at"], row["day"])
        kept = self._keep(says, *about)
        if row["struck"]:
            self._keep(kinds.StruckOut(), *about, replaces=kept)

    def _keep(
        self,
        says: kinds.Statement,
        subject: str,
        who: str,
        stamp: str,
        day: str | None = None,
        time_of_day: time | None = None,
        replaces: str | None = None,
    ) -> str:
        at = entered = datetime.fromisoformat(stamp)
        if day and (time_of_day is not None or day != str(entered.date())):
            clock = time(12) if time_of_day is None else time_of_day
            at = datetime.combine(date.fromisoformat(day), clock, entered.tzinfo)
        self._tick += 1
        # By its content, so that two copies of one database give the same facts, and not twins.
        content = f"{self._lab} {subject} {stamp} {at} {says!r} {replaces}"
        fact_id = hashlib.sha256(content.encode()).hexdigest()[:32]
        while self._db.execute("SELECT 1 FROM facts WHERE id = ?", (fact_id,)).fetchone():
            fact_id = hashlib.sha256(fact_id.encode()).hexdigest()[:32]
        origin = (fact_id, self._computer, who, entered, self._tick)
        facts.append(self._db, facts.Fact(*origin, at, subject, replaces, says))
        return fact_id
