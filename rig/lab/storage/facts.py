"""The lab's facts: one table that only grows, from which all about the animals is derived.

A fact is never changed or deleted. A correction is a new fact that names the one it replaces, and
a fact *stands* while none does. Nothing here depends on the order in which rows arrived, so two
computers that hold the same facts give the same answers. `after` and `take_in` exchange them.
"""

import json
import secrets
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from rig.errors import RigError
from rig.lab.storage.fact_kinds import ClockCorrected, Statement

S = TypeVar("S", bound=Statement, covariant=True)

CLOCK_SLACK = timedelta(minutes=10)  # a clock may be put back this far without a word
_SLACK_BETWEEN_COMPUTERS = timedelta(hours=2)


class Fact(msgspec.Struct, Generic[S], frozen=True, gc=False):
    """One thing that a person typed or a session reported."""

    id: str  # unique among all computers
    computer: str
    who: str
    entered: datetime  # by that computer's clock
    # Orders facts by entry, even if a clock is wrong: the time of entry in ms, or else one more
    # than the highest that the computer knew.
    tick: int
    at: datetime  # the moment that it is about, in local time
    subject: str  # empty if it is about the lab
    replaces: str | None
    says: S
    received: bool = False  # from the colony, and so not entered in this lab folder

    @property
    def day(self) -> date:
        """The local day that it is about."""
        return self.at.date()

    @property
    def late(self) -> bool:
        """Whether it was entered on a later day than it is about."""
        return self.entered.date() > self.at.date()


class StoredFact(NamedTuple):
    """A fact as a row, which can be passed on even if its kind is from a newer Rig."""

    id: str
    computer: str
    who: str
    entered: str
    tick: int
    at: str
    subject: str
    replaces: str | None
    says: str  # JSON
    kind: str
    topic: str
    last_day: str
    contest: str = ""  # see `Statement.contest`
    knew: int = 0  # how many facts of that contest its computer had


_COLUMNS = ", ".join(StoredFact._fields)
_OF_A_FACT = ", ".join(Fact.__struct_fields__)
_STANDS = "NOT EXISTS (SELECT 1 FROM facts AS later WHERE later.replaces = facts.id)"
_IN_CONTEST = "subject = ? AND contest = ? AND contest != ''"  # the last lets its index be used
_INSERT = f"""INSERT INTO facts ({_COLUMNS}, entered_ms, at_ms, received)
    VALUES ({", ".join("?" * (len(StoredFact._fields) + 3))}) ON CONFLICT (id) DO NOTHING"""

# Two facts that knew equally many of their contest cannot have known of each other.
_NOTE_CONTESTS = """INSERT OR IGNORE INTO contested SELECT new.subject, new.contest
    FROM facts AS new NOT INDEXED CROSS JOIN facts AS rival
    WHERE new.sequence > ? AND new.contest != '' AND rival.contest != ''
        AND (rival.subject, rival.contest, rival.knew) = (new.subject, new.contest, new.knew)
        AND rival.sequence != new.sequence"""


def milliseconds(moment: datetime) -> int:
    """Since 1970."""
    return round(moment.timestamp() * 1000)


def new_id(now: datetime) -> str:
    """It begins with the time, so that an index of ids grows at its end and is quick to fill."""
    return f"{abs(milliseconds(now)):012x}{secrets.token_hex(10)}"


def next_tick(db: sqlite3.Connection, now: datetime) -> int:
    """The `tick` of a fact that is entered now."""
    highest: int = db.execute("SELECT max(tick) FROM facts").fetchone()[0] or 0
    return max(milliseconds(now), highest + 1)


def append(db: sqlite3.Connection, fact: Fact[Statement]) -> None:
    """Store a fact. `Lab.record` makes one and calls this."""
    contest = fact.says.contest(fact.day)
    count = f"SELECT count(*) FROM facts WHERE {_IN_CONTEST}"
    row = StoredFact(
        id=fact.id,
        computer=fact.computer,
        who=fact.who,
        entered=fact.entered.isoformat(),
        tick=fact.tick,
        at=fact.at.isoformat(),
        subject=fact.subject,
        replaces=fact.replaces,
        says=_as_json(fact.says),
        kind=_tag(type(fact.says)),
        topic=fact.says.topic,
        last_day=str(fact.says.last_day(fact.day)),
        contest=contest,
        knew=db.execute(count, (fact.subject, contest)).fetchone()[0] if contest else 0,
    )
    take_in(db, [row])


def take_in(db: sqlite3.Connection, rows: Iterable[StoredFact], *, received: bool = False) -> int:
    """Store facts from anywhere, in any order. Returns how many were not here yet."""

    def with_times(row: StoredFact) -> tuple[object, ...]:
        entered, at = datetime.fromisoformat(row.entered), datetime.fromisoformat(row.at)
        return (*row, milliseconds(entered), milliseconds(at), received)

    before = newest(db)
    count = db.executemany(_INSERT, map(with_times, rows)).rowcount
    db.execute(_NOTE_CONTESTS, (before,))
    return count


def newest(db: sqlite3.Connection) -> int:
    """The sequence number of the last fact to reach this database."""
    return db.execute("SELECT max(sequence) FROM facts").fetchone()[0] or 0


def after(db: sqlite3.Connection, sequence: int = 0) -> Iterator[tuple[int, StoredFact]]:
    """The facts that reached this database after that one, each with its own sequence number."""
    query = f"SELECT sequence, {_COLUMNS} FROM facts WHERE sequence > ? ORDER BY sequence"
    for number, *row in db.execute(query, (sequence,)):
        yield number, StoredFact(*row)


def in_contest(db: sqlite3.Connection, subject: str, contest: str) -> list[tuple[StoredFact, bool]]:
    """All the facts that settle one thing, in order of entry, each with whether it stands."""
    query = f"SELECT {_STANDS}, {_COLUMNS} FROM facts WHERE {_IN_CONTEST} ORDER BY tick, id"
    return [
        (StoredFact(*row), bool(stands)) for stands, *row in db.execute(query, (subject, contest))
    ]


def select(
    db: sqlite3.Connection,
    kind: type[S],
    subject: str | None = None,
    *,
    topic: str | None = None,
    first: date | None = None,
    last: date | None = None,
    most: int = -1,
    by_entry: bool = False,
    replaced: bool = False,
) -> list[Fact[S]]:
    """The standing facts of a kind, oldest first. `Lab.facts` explains the arguments."""
    filters = {
        "kind = ?": _tag(kind),
        "subject = ?": subject,
        "topic = ?": topic,
        "last_day >= ?": first and str(first),
        "substr(at, 1, 10) <= ?": last and str(last),
    }
    given = {clause: value for clause, value in filters.items() if value is not None}
    where = " AND ".join([*given, f"NOT {_STANDS}" if replaced else _STANDS])
    order = "tick DESC, id DESC" if by_entry else "last_day DESC, at_ms DESC, tick DESC, id DESC"
    # With no statistics, SQLite would walk all of a kind in order to spare itself a sort.
    index = "INDEXED BY facts_by_topic" if topic is not None else ""
    query = f"SELECT {_OF_A_FACT} FROM facts {index} WHERE {where} ORDER BY {order} LIMIT ?"
    cursor = db.execute(query, (*given.values(), most))
    cursor.row_factory = None
    decode = _decoder(kind).decode
    return [_fact(kind, decode, row) for row in reversed(cursor.fetchall())]


def entered_after(
    db: sqlite3.Connection, now: datetime, computer: str, subject: str | None = None
) -> datetime | None:
    """The latest time of entry in the future, which shows that a clock is or was wrong.

    Records from before the last correction of the clock are passed over. That correction counts
    for every subject, as one may have had no entry since.
    """
    query = """SELECT entered FROM facts INDEXED BY facts_by_entered
        WHERE entered_ms > ?1 AND ((computer = ?2 AND NOT received) OR entered_ms > ?3)
            AND (?4 IS NULL OR subject = ?4 OR kind = ?5)
            AND tick >= (SELECT coalesce(max(tick), 0) FROM facts WHERE kind = ?5)
        ORDER BY entered_ms DESC LIMIT 1"""
    own_ms = milliseconds(now + CLOCK_SLACK)
    others_ms = milliseconds(now + _SLACK_BETWEEN_COMPUTERS)
    row = db.execute(query, (own_ms, computer, others_ms, subject, _tag(ClockCorrected))).fetchone()
    return datetime.fromisoformat(row[0]) if row else None


def _as_json(says: Statement) -> str:
    try:
        return msgspec.json.encode(says).decode()
    except UnicodeEncodeError:  # a terminal in another encoding gives bytes that are not text
        text = json.dumps(msgspec.to_builtins(says), ensure_ascii=False)
        return text.encode(errors="replace").decode()


def _tag(kind: type[Statement]) -> str:
    return str(kind.__struct_config__.tag)


@cache
def _decoder(kind: type[S]) -> msgspec.json.Decoder[S]:
    return msgspec.json.Decoder(kind)


def _fact(kind: type[S], decode: Callable[[str], S], row: tuple[Any, ...]) -> Fact[S]:
    fact_id, computer, who, entered, tick, at, subject, replaces, says, received = row
    try:
        moment = datetime.fromisoformat(at)
        return Fact(
            fact_id,
            computer,
            who,
            moment if entered == at else datetime.fromisoformat(entered),
            tick,
            moment,
            subject,
            replaces,
            decode(says),
            received == 1,
        )
    except (msgspec.DecodeError, ValueError) as error:
        raise RigError(
            f"the lab's record {fact_id} ({_tag(kind)}, {subject}) is damaged: {error}; "
            "restore lab.sqlite from your backup"
        ) from None
