"""The lab's SQLite database: its tables, and transactions that many processes can make at once.

It uses SQLite's rollback journal. Writes are a few a session, so a write-ahead log would gain
nothing, and that log does not work on a network drive, where a Documents folder often is.

To change the format, append a step to `MIGRATIONS`. Never edit `_FIRST_TABLES` or a released step:
a new database goes through them all, so it ends up the same as one that was migrated.
"""

import itertools
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rig.errors import Remedy, RigError
from rig.files import whole_file
from rig.lab.storage import to_facts

# Takes a database from one format to the next. It may not commit, so no `executescript`. Foreign
# keys are checked after the last step, so a table can be dropped and built anew.
Migration = Callable[[sqlite3.Connection], None]

MIGRATIONS: list[Migration] = [to_facts.migrate]  # from format 1 to 2, then from 2 to 3

WRITE_WAIT_S = 60.0
_READ_WAIT_S = 5.0  # a reader is held up only while a writer commits
_PRIMARY_CODE = 0xFF  # the part of an extended error code that gives its kind
_UNWRITABLE = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
)

# Format 1, of which `lab`, `calibrations` and `weighings` remain; `to_facts` has today's others.
# `at` is a local time with its offset, and a name that ends in `_s` is seconds since 1970.
_FIRST_TABLES = """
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


class DatabaseDamaged(RigError):
    """The database is lost or unreadable, and must be restored or rebuilt."""


class _Open(threading.local):
    """The transactions that this thread has under way, by database."""

    def __init__(self) -> None:
        self.connections: dict[Path | None, sqlite3.Connection] = {}


_open = _Open()


def current_format() -> int:
    """The version of the database that this Rig writes."""
    return 1 + len(MIGRATIONS)


def under_way(path: Path) -> sqlite3.Connection | None:
    """The transaction that this thread has open on a database, if any."""
    return _open.connections.get(path)


@contextmanager
def transaction(
    path: Path | None, *, write: bool, wait_s: float = WRITE_WAIT_S
) -> Iterator[sqlite3.Connection]:
    """Use the database for work that is done whole or not at all.

    A transaction inside another joins it. With no path, it sees an empty lab. A database in an
    older format is migrated first, and one in a newer format is refused. If the disk takes no
    writes, a reader sees the older one as it would be after that.
    """
    if path in _open.connections:
        yield _open.connections[path]
        return
    try:
        with _begun(path, wait_s if write else min(wait_s, _READ_WAIT_S), write=write) as db:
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
            raise DatabaseDamaged(
                f"{path} is damaged ({error})", remedy=Remedy.RESTORE_DATABASE
            ) from None
        raise


def insert(db: sqlite3.Connection, table: str, **row: object) -> int:
    """Add a row and return its id. Rig names the table and the columns, never a user."""
    marks = ", ".join("?" * len(row))
    query = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"
    return db.execute(query, tuple(row.values())).lastrowid or 0


def check_sound(path: Path) -> None:
    """Look for damage on every page of a database; raises `DatabaseDamaged`."""
    with transaction(path, write=False) as db:
        _check_pages(db, path)


def _check_pages(db: sqlite3.Connection, path: Path) -> None:
    if (verdict := db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise DatabaseDamaged(f"{path} is damaged ({verdict})", remedy=Remedy.RESTORE_DATABASE)


def _connect(path: Path | None, wait_s: float = WRITE_WAIT_S) -> sqlite3.Connection:
    db = sqlite3.connect(path or ":memory:", timeout=wait_s, isolation_level=None)
    db.row_factory = sqlite3.Row
    return db


@contextmanager
def _begun(path: Path | None, wait_s: float, *, write: bool) -> Iterator[sqlite3.Connection]:
    with closing(_connect(path, wait_s)) as db:
        try:
            _begin(db, path, write=write)
        except (RigError, sqlite3.OperationalError) as error:
            if write or not _is_unwritable(error.__cause__ or error):
                raise
        else:
            yield db
            return
        with closing(_connect(None)) as in_memory:
            db.rollback()
            db.backup(in_memory)
            in_memory.execute("BEGIN")
            _run_steps(in_memory, from_format=_format_of(in_memory, path))
            yield in_memory


def _is_unwritable(error: BaseException) -> bool:
    """Whether it comes of a disk that is full or read-only."""
    if isinstance(error, sqlite3.OperationalError):
        return error.sqlite_errorcode & _PRIMARY_CODE in _UNWRITABLE
    return isinstance(error, OSError)


def _begin(db: sqlite3.Connection, path: Path | None, *, write: bool) -> None:
    """Begin a transaction on a database that is in the current format."""
    db.execute("PRAGMA foreign_keys = ON")
    # A writer that began as a reader would fail at once, not wait its turn.
    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    found = _format_of(db, path)
    if found == 0:
        _create(db)
    elif path and found < current_format():
        db.execute("ROLLBACK")
        _migrate(db, path)
        _begin(db, path, write=write)


def _format_of(db: sqlite3.Connection, path: Path | None) -> int:
    """The database's version, which is 0 if it is empty. Refuses one that this Rig cannot read."""
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if not 0 <= found <= current_format():
        raise RigError(
            f"{path} is in format {found}, and this Rig reads formats up to {current_format()}; "
            "update Rig"
        )
    return found


def _create(db: sqlite3.Connection) -> None:
    for statement in _FIRST_TABLES.split(";"):
        db.execute(statement)
    insert(db, "lab", id=secrets.token_hex(8))
    _run_steps(db, from_format=1)


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    """Keep a copy of an older database, then bring it up to date in one transaction."""
    db.execute("PRAGMA foreign_keys = OFF")  # or dropping a table would delete what refers to it
    db.execute("BEGIN IMMEDIATE")
    found = _format_of(db, path)
    if found == current_format():  # another process migrated it while this one waited
        db.execute("ROLLBACK")
        return
    _check_pages(db, path)
    copy = _unused_name_for_copy(path, found)
    try:
        _copy(path, copy)
        orphans = _count_orphans(db)
        _run_steps(db, from_format=found)
        if _count_orphans(db) > orphans:
            raise RigError("some rows would lose the rows that they refer to")
    except Exception as error:
        db.rollback()
        copy.unlink(missing_ok=True)  # the database is as it was, and each attempt would add one
        raise RigError(
            f"cannot bring {path} from format {found} to {current_format()}, "
            f"so it is unchanged: {error}"
        ) from error
    db.execute("COMMIT")


def _run_steps(db: sqlite3.Connection, *, from_format: int) -> None:
    db.set_authorizer(_forbid_commits)
    try:
        for step in MIGRATIONS[from_format - 1 :]:
            step(db)
    finally:
        db.set_authorizer(None)
    db.execute(f"PRAGMA user_version = {current_format()}")


def _forbid_commits(action: int, *_: str | None) -> int:
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_TRANSACTION else sqlite3.SQLITE_OK


def _count_orphans(db: sqlite3.Connection) -> int:
    """How many rows refer to a row that does not exist."""
    return len(db.execute("PRAGMA foreign_key_check").fetchall())


def _unused_name_for_copy(path: Path, version: int) -> Path:
    """A lab that is restored from a backup migrates again, and its first copy must stay."""
    copy = path.with_name(f"{path.name}.format-{version}")
    numbers = itertools.count(2)
    while copy.exists():
        copy = path.with_name(f"{path.name}.format-{version}.{next(numbers)}")
    return copy


def _copy(path: Path, copy: Path) -> None:
    # Through SQLite, since on POSIX closing the file after a plain read would free our lock on it.
    with (
        whole_file(copy) as scratch,
        closing(_connect(path)) as source,
        closing(_connect(scratch)) as target,
    ):
        source.backup(target)
