"""The colony's PostgreSQL server: its tables, and every query to it. Each is bounded in time.

The server only stores. Its facts are numbered without gaps, by one writer at a time, so whoever has
read up to a number has read all before it. A sequence of PostgreSQL's own would not do: a slow
transaction could commit a lower number after a reader had passed it.
"""

import secrets
import socket
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
import psycopg
from psycopg.conninfo import make_conninfo

from rig.errors import InputError, Remedy, RigError
from rig.lab.sharing.address import ServerAddress
from rig.lab.sharing.vetting import MAX_FACT
from rig.lab.storage.facts import StoredFact

FORMAT = 1
PATIENCE_S = 5.0
_SLOWEST_FACTS_PER_S = 200
_SETUP_LOCK = 0x526967

_TABLES = f"""
CREATE TABLE rig_colony (format integer NOT NULL);
INSERT INTO rig_colony VALUES ({FORMAT});
CREATE TABLE rig_facts (
    number bigint PRIMARY KEY, batch text NOT NULL, id text COLLATE "C" NOT NULL UNIQUE,
    computer text NOT NULL, who text NOT NULL, entered text NOT NULL, tick bigint NOT NULL,
    at text NOT NULL, subject text NOT NULL, replaces text, says text NOT NULL, kind text NOT NULL,
    topic text NOT NULL, last_day text NOT NULL, contest text NOT NULL, knew integer NOT NULL);
CREATE INDEX rig_subjects ON rig_facts (topic) WHERE kind = 'subject';
CREATE TABLE rig_computers (id text PRIMARY KEY, heard timestamptz NOT NULL, report text NOT NULL);
CREATE TABLE rig_claims (
    key text PRIMARY KEY, holder text NOT NULL, until timestamptz NOT NULL, done boolean NOT NULL);
"""
_COLUMNS = ", ".join(StoredFact._fields)
_FROM_JSON = ", ".join(
    f"(fact->>{place})::{'bigint' if kind is int else 'text'}"
    for place, kind in enumerate(StoredFact.__annotations__.values())
)
_APPEND = f"""INSERT INTO rig_facts (number, batch, {_COLUMNS})
    SELECT %s + row_number() OVER (ORDER BY place), %s, {_FROM_JSON}
    FROM jsonb_array_elements(%s::jsonb) WITH ORDINALITY AS given (fact, place)
    WHERE (SELECT 1 FROM rig_facts WHERE id = fact->>0) IS NULL"""
_READ = f"""SELECT number, batch, {_COLUMNS.replace("says", f"left(says, {MAX_FACT + 1})")}
    FROM rig_facts WHERE number > %s ORDER BY number LIMIT %s"""


class Rewound(RigError):
    """The server lacks a fact that it had: it was restored from a dump, or is another."""


@dataclass(frozen=True)
class Bookmark:
    """A place in the server's facts. The batch's random name tells one history from another."""

    number: int = 0
    batch: str = ""


@dataclass(frozen=True)
class Appended:
    """What came of offering facts."""

    before: Bookmark
    after: Bookmark


@contextmanager
def connect(address: ServerAddress) -> Iterator["ColonyServer"]:
    """Every failure of the network or the server becomes a `RigError` with no password in it."""
    settings = address.parameters | {
        "connect_timeout": str(int(PATIENCE_S)),
        "client_encoding": "UTF8",
        "application_name": "rig",
    }
    server = None
    try:
        connection = psycopg.connect(make_conninfo("", **settings), autocommit=True)
        with closing(connection), closing(server := ColonyServer(connection)):
            yield server
    except psycopg.errors.UndefinedTable:
        fact = f"the database {address} has no colony in it"
        raise RigError(fact, remedy=Remedy.JOIN_COLONY) from None
    except psycopg.Error as error:
        cause = address.without_secrets(str(error)).partition("\n")[0].rpartition("failed: ")[2]
        if isinstance(error, psycopg.errors.ConnectionTimeout) or (server and server.gave_up):
            cause = "it does not answer"
        raise RigError(f"cannot use the database {address}: {cause}") from None


class ColonyServer:
    """One connection."""

    def __init__(self, connection: psycopg.Connection[tuple[Any, ...]]) -> None:
        self._connection = connection
        self._socket = socket.socket(fileno=socket.dup(connection.fileno()))
        self._socket.setblocking(False)  # as libpq has it, whatever Python's default
        self.gave_up = False

    def close(self) -> None:
        """Let go of the socket."""
        self._socket.close()

    def set_up(self) -> None:
        """Make the tables, unless they are there."""
        with self._transaction():
            self._rows("SELECT pg_advisory_xact_lock(%s)", _SETUP_LOCK)
            ((encoding,),) = self._rows("SHOW server_encoding")
            if encoding not in ("UTF8", "SQL_ASCII"):
                raise InputError(f"the database's encoding is {encoding}; make it anew as UTF8")
            if self._rows("SELECT to_regclass('rig_colony')") == [(None,)]:
                self._connection.execute(_TABLES)

    def greet(self) -> datetime:
        """Check that this Rig can use the tables. Returns the server's time."""
        with self._bounded():
            found, now = self._rows("SELECT max(format), now() FROM rig_colony")[0]
        if found != FORMAT:
            raise RigError(
                f"the colony is in format {found}, and this Rig has {FORMAT}; update Rig"
            )
        assert isinstance(now, datetime)
        return now

    def read(self, after: int, most: int, witness: Bookmark) -> tuple[list[StoredFact], Bookmark]:
        """The next facts, and the mark of the last. Raises `Rewound` if the witness is gone."""
        with self._transaction():
            head = self._head(witness)
            waiting = min(max(head.number - after, 0), most)
        if not waiting:
            return [], head
        with self._transaction(waiting):
            self._head(witness)
            rows = self._rows(_READ, after, waiting)
        return [StoredFact._make(row[2:]) for row in rows], Bookmark(
            *rows[-1][:2]
        ) if rows else head

    def append(
        self, facts: Sequence[StoredFact], received: int, witness: Bookmark
    ) -> Appended | None:
        """Store those that are new. None if they add a subject and must wait for a further read.

        So of two computers that add one id at once, the second always sees the clash.
        """
        as_json = msgspec.json.encode(facts).decode()
        with self._transaction(len(facts)):
            self._connection.execute("LOCK TABLE rig_facts IN EXCLUSIVE MODE")  # readers go on
            before = self._head(witness)
            if added := [each.topic for each in facts if each.kind == "subject"]:
                query = """SELECT 1 FROM rig_facts
                    WHERE kind = 'subject' AND topic = ANY(%s) AND number > %s LIMIT 1"""
                if self._rows(query, added, received):
                    return None
            self._connection.execute(_APPEND, (before.number, secrets.token_hex(8), as_json))
            return Appended(before, self._head(witness))

    def additions(self, folded_ids: Iterable[str]) -> set[tuple[str, str]]:
        """The facts that add subjects with these ids, each as the folded id and its own."""
        query = "SELECT topic, id FROM rig_facts WHERE kind = 'subject' AND topic = ANY(%s)"
        with self._bounded():
            return {(topic, fact) for topic, fact in self._rows(query, list(folded_ids))}

    def report(self, member: str, report: str) -> None:
        """Say that this computer is alive, and what it is doing."""
        query = """INSERT INTO rig_computers VALUES (%s, now(), %s)
            ON CONFLICT (id) DO UPDATE SET heard = now(), report = excluded.report"""
        with self._bounded():
            self._connection.execute("SET synchronous_commit = off")  # the next one replaces it
            self._connection.execute(query, (member, report))
            self._connection.execute("RESET synchronous_commit")

    def reports(self, member: str) -> list[tuple[str, float, str]]:
        """Each other computer's id, the seconds since it was heard, and what it said."""
        query = """SELECT id, extract(epoch FROM now() - heard)::float8, left(report, %s)
            FROM rig_computers WHERE id != %s AND isfinite(heard) ORDER BY heard DESC LIMIT 200"""
        with self._bounded():
            return self._rows(query, MAX_FACT, member)

    def forget(self, member: str) -> None:
        """Take a computer off the list. Its facts stay."""
        with self._bounded():
            self._connection.execute("DELETE FROM rig_computers WHERE id = %s", (member,))

    def claim(self, key: str, member: str, lease_s: float) -> tuple[str, bool]:
        """Take a job unless another has it. Returns who has it now, and whether it is done."""
        take = """INSERT INTO rig_claims VALUES (%s, %s, now() + make_interval(secs => %s), false)
            ON CONFLICT (key) DO UPDATE SET holder = excluded.holder, until = excluded.until
            WHERE NOT rig_claims.done
                AND (rig_claims.until <= now() OR rig_claims.holder = excluded.holder)"""
        with self._transaction():
            self._connection.execute(take, (key, member, float(lease_s)))
            holder, done = self._rows("SELECT holder, done FROM rig_claims WHERE key = %s", key)[0]
        return holder, done

    def finish(self, key: str, member: str) -> None:
        """Mark a job as done, and drop those of long ago."""
        done = """INSERT INTO rig_claims VALUES (%s, %s, now(), true)
            ON CONFLICT (key) DO UPDATE SET done = true"""
        with self._bounded():
            self._connection.execute(done, (key, member))
            self._connection.execute("DELETE FROM rig_claims WHERE until < now() - interval '90 d'")

    def _head(self, witness: Bookmark) -> Bookmark:
        if witness.number:
            found = self._rows("SELECT batch FROM rig_facts WHERE number = %s", witness.number)
            if found != [(witness.batch,)]:
                raise Rewound("the server has lost facts that it had")
        newest = self._rows("SELECT number, batch FROM rig_facts ORDER BY number DESC LIMIT 1")
        return Bookmark(*newest[0]) if newest else Bookmark()

    def _rows(self, query: str, *values: object) -> list[Any]:
        return self._connection.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self, facts: int = 0) -> Iterator[None]:
        """The server gives up when this side does, so a computer that vanishes keeps no lock."""
        allowed_s = PATIENCE_S + facts / _SLOWEST_FACTS_PER_S
        with self._bounded(allowed_s):
            # A failure ends the connection or, if it is `Rewound`, leaves nothing to undo.
            self._connection.execute(
                "BEGIN ISOLATION LEVEL READ COMMITTED; "
                f"SET LOCAL statement_timeout = '{allowed_s:.0f}s'; "
                f"SET LOCAL idle_in_transaction_session_timeout = '{allowed_s:.0f}s'"
            )
            try:
                yield
            except Rewound:
                self._connection.execute("ROLLBACK")
                raise
            self._connection.execute("COMMIT")

    @contextmanager
    def _bounded(self, allowed_s: float = PATIENCE_S) -> Iterator[None]:
        """libpq would wait for ever on a server that falls silent, so its socket is shut."""
        timer = threading.Timer(allowed_s, self._give_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _give_up(self) -> None:
        self.gave_up = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
