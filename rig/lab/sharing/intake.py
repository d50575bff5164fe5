"""Storing the facts that come from the colony, and working out what follows from them."""

import sqlite3
from collections.abc import Collection, Sequence

import msgspec

from rig import __version__
from rig.lab.lab import Lab
from rig.lab.records import stages, subjects
from rig.lab.sharing import vetting
from rig.lab.storage import colony_tables, facts
from rig.lab.storage.colony_tables import HeldFor
from rig.lab.storage.fact_kinds import SessionBooked, StageDecided, SubjectAdded
from rig.lab.storage.facts import StoredFact

_JUDGED_AT_ONCE = 10  # subjects in one transaction, for which a starting session may have to wait
_BEAR_ON_STAGES = {"session", "stage", "hold", "excluded", "struck_out", "journal_read", "subject"}


def vet(rows: Sequence[StoredFact]) -> tuple[list[StoredFact], list[tuple[StoredFact, str]]]:
    """The sound facts, and the others each with its fault. It needs no database."""
    sound, refused = [], []
    for row in rows:
        if fault := vetting.fault_of(row):
            refused.append((row, fault))
        else:
            sound.append(row)
    return sound, refused


def refuse(db: sqlite3.Connection, refused: Sequence[tuple[StoredFact, str]]) -> None:
    """Note facts that cannot be used, so that a person is told."""
    for row, fault in refused:
        words = f"{row.id[:64]!r}, about {row.subject[:40]!r}: {fault}"
        db.execute("REPLACE INTO held VALUES (?, 'refused', '', ?, '')", (row.id[:200], words))


def take_in(lab: Lab, rows: Sequence[StoredFact], on_server: Collection[tuple[str, str]]) -> int:
    """Store sound facts, but for those that must wait. Returns how many were new.

    `on_server` is `Server.additions` for the subjects that these facts add.
    """
    with lab.writing() as db:
        rows = [*release(db, "incomplete"), *rows]
        clashing = set(colony_tables.clashes(db))
        additions = [each for each in rows if each.kind == "subject"]
        clashing |= {each.topic for each in additions if _clashes(lab, each, on_server)}
        if clashing:
            _hold(db, [e for e in rows if subjects.folded(e.subject) in clashing], "clash")
            rows = [e for e in rows if subjects.folded(e.subject) not in clashing]
        return store(lab, rows)


def store(lab: Lab, rows: Sequence[StoredFact]) -> int:
    """As `take_in`, for facts that clash with nothing."""
    with lab.writing() as db:
        before = facts.newest(db)
        placed = {each.subject for each in rows if each.kind == "stage" and each.topic}
        early = {
            each
            for each in rows
            if each.kind == "subject" and each.subject not in placed
            if not lab.facts(StageDecided, each.subject, topic="placed")
        }
        _hold(db, list(early), "incomplete")
        whole = [each for each in rows if each not in early] if early else rows
        count = facts.take_in(db, whole, received=True)
        changed = {each.subject for each in whole if each.kind in _BEAR_ON_STAGES}
        # A session that went to another subject changes the stage of the one that it left.
        query = """SELECT old.subject FROM facts AS new CROSS JOIN facts AS old
            WHERE new.sequence > ? AND old.id = new.replaces"""
        changed |= {subject for (subject,) in db.execute(query, (before,))}
        changed |= _strike_second_accounts(lab, before)
        db.executemany("REPLACE INTO to_judge VALUES (?)", [(each,) for each in changed])
        kinds = {each.kind for each in whole}
        for kind in kinds - vetting.decoders().keys():
            db.execute("REPLACE INTO newer_kinds VALUES (?, ?)", (kind, __version__))
        if "subject" in kinds and not lab.folder.has_subjects.exists():
            lab.folder.has_subjects.touch()
    return count


def release(db: sqlite3.Connection, reason: HeldFor, folded: str | None = None) -> list[StoredFact]:
    """Take facts out of those that wait, in the order in which they came."""
    where = "FROM held WHERE reason = ?1 AND (?2 IS NULL OR subject = ?2)"
    found = db.execute(f"SELECT fact {where} ORDER BY rowid", (reason, folded)).fetchall()
    db.execute(f"DELETE {where}", (reason, folded))
    return [msgspec.json.decode(text, type=StoredFact) for (text,) in found]


def judge(lab: Lab) -> None:
    """Bring the stages in line with what has arrived. Call it once all has been read."""
    with lab.reading() as db:
        names = [name for (name,) in db.execute("SELECT subject FROM to_judge ORDER BY subject")]
    for first in range(0, len(names), _JUDGED_AT_ONCE):
        with lab.writing() as db:
            for name in names[first : first + _JUDGED_AT_ONCE]:
                if subjects.find(lab, name) and lab.facts(StageDecided, name, topic="placed"):
                    stages.rejudge(lab, name)
                db.execute("DELETE FROM to_judge WHERE subject = ?", (name,))


def trust_stages(lab: Lab) -> None:
    """In place of `judge`, for a lab that brought no facts: their senders have judged them."""
    with lab.writing() as db:
        db.execute("DELETE FROM to_judge")


def _clashes(lab: Lab, theirs: StoredFact, on_server: Collection[tuple[str, str]]) -> bool:
    """Whether this lab has a subject of that id which the colony has never heard of."""
    own = lab.facts(SubjectAdded, topic=theirs.topic)
    return bool(own) and not any((theirs.topic, each.id) in on_server for each in own)


def _hold(db: sqlite3.Connection, rows: Sequence[StoredFact], reason: HeldFor) -> None:
    for row in rows:
        words = _described(row) if row.kind == "subject" else ""
        held = (row.id, reason, subjects.folded(row.subject), words, msgspec.json.encode(row))
        db.execute("REPLACE INTO held VALUES (?, ?, ?, ?, ?)", held)


def _described(addition: StoredFact) -> str:
    subject = subjects.Subject.from_record(msgspec.json.decode(addition.says)["details"])
    added = f"added by {addition.who} on {addition.computer}, {addition.entered[:10]}"
    return f"{subjects.described(subject)}; {added}"


def _strike_second_accounts(lab: Lab, after: int) -> set[str]:
    """A session that two copies of a lab folder both booked must count once. Returns for whom.

    Every computer keeps the same account: the longest, and then the latest.
    """
    query = """SELECT DISTINCT new.topic FROM facts AS new NOT INDEXED
        CROSS JOIN facts AS twin INDEXED BY facts_by_topic
        WHERE new.sequence > ? AND new.kind = 'session'
            AND twin.kind = 'session' AND twin.topic = new.topic
            AND twin.sequence != new.sequence"""
    changed = set()
    with lab.writing() as db:
        for (session,) in db.execute(query, (after,)).fetchall():
            accounts = lab.facts(SessionBooked, topic=session)
            for each in sorted(accounts, key=lambda e: (e.says.duration_s, e.tick, e.id))[:-1]:
                lab.strike(each)
                changed.add(each.subject)
    return changed
