"""The tables in which a lab keeps its place in a shared colony.

They are in the lab's own database so that they change in one transaction with its facts. A lab that
is copied, or restored from a backup, then knows exactly what that copy lacks.
"""

import sqlite3
from dataclasses import astuple, dataclass
from typing import Literal

from rig.lab.storage import facts

TABLES = (
    """CREATE TABLE colony_link (
        server TEXT NOT NULL, received INTEGER NOT NULL, sent INTEGER NOT NULL,
        resend_until INTEGER NOT NULL, witness INTEGER NOT NULL, witness_batch TEXT NOT NULL)""",
    # Facts from the colony that were not taken in, each with a `HeldFor` and words for a person.
    """CREATE TABLE held (
        id TEXT PRIMARY KEY, reason TEXT NOT NULL, subject TEXT NOT NULL, words TEXT NOT NULL,
        fact TEXT NOT NULL)""",
    "CREATE INDEX held_by_reason ON held (reason, subject)",
    "CREATE TABLE to_judge (subject TEXT PRIMARY KEY)",
    "CREATE TABLE newer_kinds (kind TEXT PRIMARY KEY, rig TEXT NOT NULL)",
    # The version of each shared file that was last known to be in the lab folder.
    "CREATE TABLE shared_files (topic TEXT PRIMARY KEY, fact TEXT NOT NULL)",
    # What was settled twice, by people who did not know of each other. `facts.take_in` fills it.
    "CREATE TABLE contested (subject TEXT, contest TEXT, PRIMARY KEY (subject, contest))",
    "CREATE INDEX facts_by_contest ON facts (subject, contest, knew) WHERE contest != ''",
)

HeldFor = Literal[
    "clash",  # its subject's id is also that of an animal here, and a person has to decide
    "incomplete",  # it adds a subject whose first stage has yet to arrive
    "refused",  # it is not sound
]


@dataclass(frozen=True)
class ColonyLink:
    """How far a lab has come in exchanging facts with its server."""

    server: str  # for people to read; it has no password
    received: int = 0  # the server's number of the last fact that was taken in
    sent: int = 0  # this database's number of the last that was dealt with
    resend_until: int = 0  # up to this, even those that came from the server are sent
    # The newest fact that the server was seen to have, by its number and its batch's random name.
    # A server that no longer has it has been restored from a dump, or is another.
    witness: int = 0
    witness_batch: str = ""


UNSENT = "sequence > :sent AND (NOT received OR sequence <= :resend_until)"


def read_link(db: sqlite3.Connection) -> ColonyLink | None:
    """None if this database has not joined a colony."""
    row = db.execute("SELECT * FROM colony_link").fetchone()
    return ColonyLink(*row) if row else None


def write_link(db: sqlite3.Connection, link: ColonyLink) -> None:
    """Replace the link."""
    db.execute("DELETE FROM colony_link")
    db.execute("INSERT INTO colony_link VALUES (?, ?, ?, ?, ?, ?)", astuple(link))


def start_over(db: sqlite3.Connection, server: str) -> ColonyLink:
    """Assume nothing of the server: every fact is offered to it, and every one of its own read."""
    write_link(db, link := ColonyLink(server, resend_until=facts.newest(db)))
    db.execute("DELETE FROM held")
    return link


def clashes(db: sqlite3.Connection) -> dict[str, str]:
    """By folded id, the colony's subjects that share one with a subject here, each described."""
    query = "SELECT subject, max(words) FROM held WHERE reason = 'clash' GROUP BY subject"
    return dict(db.execute(query))
