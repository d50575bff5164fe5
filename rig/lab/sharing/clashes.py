"""Settling a clash: this lab and the colony each added an animal under one id.

Until a person says whether they are one animal or two, no fact about that id is sent or taken in.
So this lab's facts about it have never left it, and can still be given another id.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import msgspec

from rig.errors import InputError, RigError
from rig.lab.lab import Lab
from rig.lab.records import claims, filing, history, subjects
from rig.lab.records.subjects import Subject
from rig.lab.sharing import intake
from rig.lab.sharing.exchange import one_at_a_time
from rig.lab.storage import colony_tables
from rig.lab.storage.fact_kinds import SessionReassigned, StatusSet, SubjectAdded
from rig.lab.storage.facts import StoredFact


def same_animal(lab: Lab, name: str) -> str:
    """Join the two records. Returns the id, as the colony spells it."""
    with _settling(lab, name) as (own, held):
        added = next(each for each in held if each.kind == "subject")
        theirs = Subject.from_record(msgspec.json.decode(added.says)["details"])
        if (theirs.species, theirs.virtual) != (own.species, own.virtual):
            raise InputError(
                f"{own.id} cannot be one animal: here it is {subjects.described(own)}, "
                f"and in the colony {subjects.described(theirs)}"
            )
        if lab.facts(SubjectAdded, own.id)[0].says.recovered:  # so its first status was a guess
            lab.strike(lab.facts(StatusSet, own.id, by_entry=True)[0])
        if theirs.id != own.id:
            _rewrite(lab, own.id, theirs.id)
        words = f"joined with the colony's record; here it was {subjects.described(own)}"
        subjects.leave_trace(lab, theirs.id, "edit", words)
    return theirs.id


def rename(lab: Lab, name: str, new_name: str) -> str:
    """Give this lab's animal another id, which its sessions' journals and folders then get too."""
    with _settling(lab, name) as (own, _):
        new = subjects.checked(replace(own, id=new_name), lab.today()).id
        if known := subjects.find(lab, new):
            raise InputError(f"there is already a subject '{known.id}'")
        _rewrite(lab, own.id, new)
        reason = "another animal in the colony had its id"
        sessions = history.sessions(lab, new)
        for each in sessions:
            lab.record(new, SessionReassigned(each.id, own.id, each.stage, reason))
        subjects.leave_trace(lab, new, "edit", f"id: {own.id} to {new}, as {reason}")
    for each in sessions:
        with suppress(RigError, OSError):  # the records are right, and `rig rebuild` finishes this
            filing.file_away(lab, each.folder, each.id)
    return new


@contextmanager
def _settling(lab: Lab, name: str) -> Iterator[tuple[Subject, list[StoredFact]]]:
    """One transaction, after which the facts that waited on both sides go their way."""
    own = subjects.get(lab, name)
    if any(each.subject == own.id for each in claims.book_dead_sessions(lab)):
        raise InputError(f"{own.id} has a session that is running or cut off; end that first")
    with one_at_a_time(lab), lab.writing() as db:
        link, clashing = colony_tables.read_link(db), colony_tables.clashes(db)
        if not link or subjects.folded(own.id) not in clashing:
            raise InputError(f"no clash stands about {own.id}")
        query = "SELECT min(sequence) FROM facts WHERE subject = ?"
        (first,) = db.execute(query, (own.id,)).fetchone()
        held = intake.release(db, "clash", subjects.folded(own.id))
        yield own, held
        intake.store(lab, held)
        colony_tables.write_link(db, replace(link, sent=min(link.sent, first - 1)))


def _rewrite(lab: Lab, old: str, new: str) -> None:
    """The one change that is ever made to facts."""
    with lab.writing() as db, _changes_allowed(db):
        db.execute(
            """UPDATE facts
            SET topic = ?2, says = json_set(says, '$.folded', ?2, '$.details.id', ?3)
            WHERE kind = 'subject' AND subject = ?1""",
            (old, subjects.folded(new), new),
        )
        for table in ("facts", "contested"):
            db.execute(f"UPDATE {table} SET subject = ? WHERE subject = ?", (new, old))


@contextmanager
def _changes_allowed(db: sqlite3.Connection) -> Iterator[None]:
    query = "SELECT sql FROM sqlite_master WHERE name = 'facts_never_change'"
    (guard,) = db.execute(query).fetchone()
    db.execute("DROP TRIGGER facts_never_change")
    yield  # a failure undoes the whole transaction, and so brings the guard back
    db.execute(guard)
