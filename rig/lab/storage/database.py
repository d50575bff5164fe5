"""The lab's SQLite database: its tables, and transactions that many processes can make at once.

It uses SQLite's rollback journal. Writes are a few a session, so a write-ahead log would gain
nothing, and that log does not work on a network drive, where a Documents folder often is.
"""

import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rig.errors import RigError

VERSION = 1
_WAIT_S = 60.0

# `at` and `started` are local times with their offset, `day` is a local date, and a name that
# ends in `_s` is seconds since 1970. Only `sessions` and `session_water` come from journals.
_TABLES = """
CREATE TABLE lab (id TEXT NOT NULL);
CREATE TABLE subjects (
    id TEXT PRIMARY KEY, folded TEXT NOT NULL UNIQUE, species TEXT NOT NULL, sex TEXT NOT NULL,
    born TEXT, strain TEXT NOT NULL, baseline_g REAL, implant_g REAL NOT NULL,
    virtual INTEGER NOT NULL, curriculum TEXT NOT NULL);
CREATE TABLE statuses (
    id INTEGER PRIMARY KEY, subject TEXT NOT NULL REFERENCES subjects, day TEXT NOT NULL,
    status TEXT NOT NULL);
CREATE TABLE trace (
    id INTEGER PRIMARY KEY, subject TEXT NOT NULL REFERENCES subjects, day TEXT NOT NULL,
    at TEXT NOT NULL, who TEXT NOT NULL, kind TEXT NOT NULL, words TEXT NOT NULL);
CREATE TABLE weights (
    id INTEGER PRIMARY KEY, subject TEXT NOT NULL REFERENCES subjects, day TEXT NOT NULL,
    at TEXT NOT NULL, who TEXT NOT NULL, grams REAL NOT NULL, baseline_g REAL,
    implant_g REAL NOT NULL, session TEXT, struck INTEGER NOT NULL DEFAULT 0);
CREATE TABLE top_ups (
    id INTEGER PRIMARY KEY, subject TEXT NOT NULL REFERENCES subjects, day TEXT NOT NULL,
    at TEXT NOT NULL, who TEXT NOT NULL, volume_ul REAL NOT NULL,
    struck INTEGER NOT NULL DEFAULT 0);
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY, subject TEXT NOT NULL REFERENCES subjects, at TEXT NOT NULL,
    who TEXT NOT NULL, kind TEXT NOT NULL, was TEXT, stage TEXT NOT NULL, since_s REAL NOT NULL,
    words TEXT NOT NULL, numbers TEXT NOT NULL, session TEXT);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, subject TEXT NOT NULL REFERENCES subjects, folder TEXT NOT NULL,
    day TEXT NOT NULL, started TEXT NOT NULL, started_s REAL NOT NULL, who TEXT NOT NULL,
    box TEXT NOT NULL, protocol TEXT NOT NULL, stage TEXT, trials INTEGER NOT NULL,
    rewards INTEGER NOT NULL, water_ul REAL, duration_s REAL NOT NULL, finished INTEGER NOT NULL,
    end_reason TEXT NOT NULL, drink_s REAL, parameters TEXT NOT NULL, means TEXT NOT NULL,
    warnings TEXT NOT NULL);
CREATE TABLE session_water (
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, day TEXT NOT NULL,
    subject TEXT NOT NULL, earned_ul REAL NOT NULL, free_ul REAL NOT NULL,
    doubtful_ul REAL NOT NULL, unconfirmed_ul REAL NOT NULL, unmeasured INTEGER NOT NULL,
    PRIMARY KEY (session, day));
CREATE TABLE calibrations (
    id INTEGER PRIMARY KEY, board TEXT NOT NULL, valve INTEGER NOT NULL, box TEXT NOT NULL,
    measured TEXT, who TEXT NOT NULL, source TEXT NOT NULL, points TEXT NOT NULL,
    curve TEXT NOT NULL);
CREATE TABLE weighings (
    id INTEGER PRIMARY KEY, board TEXT NOT NULL, valve INTEGER NOT NULL, box TEXT NOT NULL,
    port TEXT NOT NULL, batch TEXT NOT NULL, at TEXT NOT NULL, at_s REAL NOT NULL,
    who TEXT NOT NULL, open_time_s REAL NOT NULL, pulses INTEGER NOT NULL, grams REAL,
    expected_ul REAL, passed INTEGER, calibration INTEGER REFERENCES calibrations);
CREATE INDEX statuses_of ON statuses (subject, day);
CREATE INDEX trace_of ON trace (subject, day);
CREATE INDEX weights_of ON weights (subject, day);
CREATE INDEX top_ups_of ON top_ups (subject, day);
CREATE INDEX decisions_of ON decisions (subject);
CREATE INDEX sessions_of ON sessions (subject, started_s);
CREATE INDEX session_water_of ON session_water (subject, day);
CREATE INDEX calibrations_of ON calibrations (board, valve);
CREATE INDEX weighings_of ON weighings (board, valve)
"""
RECOVERY = "copy lab.sqlite back from your backup, then run `rig rebuild`; or run that alone"


class DatabaseDamaged(RigError):
    pass


class _Open(threading.local):
    def __init__(self) -> None:
        self.connections: dict[Path | None, sqlite3.Connection] = {}


_open = _Open()


@contextmanager
def transaction(path: Path | None, *, write: bool) -> Iterator[sqlite3.Connection]:
    """All or nothing. One inside another joins it. With no path, it sees an empty lab."""
    if path in _open.connections:
        yield _open.connections[path]
        return
    try:
        with closing(sqlite3.connect(path or ":memory:", _WAIT_S, isolation_level=None)) as db:
            db.row_factory = sqlite3.Row
            db.execute("PRAGMA foreign_keys = ON")
            # A writer that began as a reader would fail at once, not wait its turn.
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            _prepare(db, path)
            _open.connections[path] = db
            try:
                yield db
            finally:
                del _open.connections[path]
            db.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.OperationalError):
            raise RigError(f"cannot use {path}: {error}") from None
        if type(error) is sqlite3.DatabaseError:
            raise DatabaseDamaged(f"{path} is damaged ({error}); {RECOVERY}") from None
        raise


def insert(db: sqlite3.Connection, table: str, **row: object) -> int:
    """The table and the columns are named by Rig, never by a user."""
    marks = ", ".join("?" * len(row))
    query = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"
    return db.execute(query, tuple(row.values())).lastrowid or 0


def check_sound(path: Path) -> None:
    """Read every page; raises `DatabaseDamaged`."""
    with transaction(path, write=False) as db:
        if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise DatabaseDamaged(f"{path} is damaged ({verdict}); {RECOVERY}")


def _prepare(db: sqlite3.Connection, path: Path | None) -> None:
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version == 0:
        for statement in _TABLES.split(";"):
            db.execute(statement)
        insert(db, "lab", id=secrets.token_hex(8))
        db.execute(f"PRAGMA user_version = {VERSION}")
    elif version != VERSION:
        raise RigError(
            f"{path} is in format {version}, and this Rig reads format {VERSION}; update Rig"
        )
