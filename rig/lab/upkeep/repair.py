"""Mending the records: a session under the wrong id, and rebuilding from the journals."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import takewhile
from pathlib import Path

from rig.errors import InputError, RigError
from rig.journal.file import JOURNAL, Journal, read_header
from rig.journal.records import ReassignRecord
from rig.journal.tables import write_tables
from rig.lab.lab import Lab
from rig.lab.records import claims, history, stages, subjects, weights
from rig.lab.records.history import PastSession
from rig.lab.records.stages import Decision
from rig.lab.records.subjects import Subject
from rig.lab.storage import database
from rig.lab.storage.folder import TEST
from rig.session.runner import is_running


@dataclass(frozen=True)
class Reassigned:
    folder: Path  # where it is now
    was: str
    decisions: dict[str, Decision]  # by subject


def reassign(lab: Lab, folder: Path, name: str, reason: str) -> Reassigned:
    """Give a session, its water and the weight typed with it to another subject, or to `test`.

    The journal gains a last record that says so, and nothing in it is changed.
    """
    if not reason.strip():
        raise InputError("a reassignment needs a reason, which goes on record")
    if is_running(folder):
        raise InputError(f"the session in {folder} is still running; stop it first")
    listed = claims.open_sessions(lab)
    summary, _ = history.read(folder)
    header = history.sound_header(summary, folder)
    was = header.subject
    if header.notes.human:
        raise InputError("a person played that session, so it cannot count for an animal")
    new = None if subjects.folded(name) == TEST else subjects.get(lab, name)
    name = new.id if new else TEST
    if name == was:
        raise InputError(f"that session is already {was}'s")
    if new and new.virtual != header.simulated:
        kinds = ("real", "virtual") if new.virtual else ("simulated", "real")
        raise InputError("a {} session cannot count for a {} subject".format(*kinds))
    if any(each.id == header.id for each in listed):
        claims.dismiss(lab, header.id)
    old = history.with_id(lab, header.id)
    with ExitStack() as stack:
        for each in filter(None, (old.subject if old else None, new.id if new else None)):
            where = (header.box, None, header.protocol, folder, lab.now())
            claim = claims.Claim(secrets.token_hex(8), "reassignment", each, True, *where)
            stack.enter_context(claims.holding(lab, claim))
        record = ReassignRecord(
            summary.time_s,
            subject=name,
            was=was,
            by=lab.user,
            at=lab.stamp()["at"],
            reason=reason.strip(),
            stage=_stage_for(lab, new, header.protocol) if new else None,
        )
        journal = Journal(folder, append=True)
        journal.add([record])
        journal.close()
        if trouble := journal.trouble():
            raise RigError(trouble)
        write_tables(folder)
        folder = _moved(lab, folder, name, recorded=new is not None)
        words = f"the session {folder.name} went from {was} to {name}: {reason.strip()}"
        return Reassigned(folder, was, _rebook(lab, folder, old, new, words))


def _stage_for(lab: Lab, subject: Subject, protocol: str) -> str | None:
    """The session counts in the new subject's stage if it ran that stage's protocol."""
    stage = stages.current(lab, subject.id).stage
    own = lab.curriculum(subject.curriculum).stages.get(stage)
    return stage if own and Path(own.protocol).stem == protocol else None


def _moved(lab: Lab, folder: Path, name: str, *, recorded: bool) -> Path:
    """A folder outside the lab stays where its owner put it."""
    if Path(lab.folder.stored(folder)).is_absolute():
        return folder
    home = lab.folder.sessions if recorded else lab.folder.unrecorded
    (home / name).mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # on Windows, one of its files may be open
        return folder.resolve().rename(home / name / folder.resolve().name)
    return folder


def _rebook(
    lab: Lab, folder: Path, old: PastSession | None, new: Subject | None, words: str
) -> dict[str, Decision]:
    summary, tally = history.read(folder)
    header = history.sound_header(summary, folder)
    session = header.id
    day = datetime.fromisoformat(header.started).date()
    made: dict[str, Decision | None] = {}
    with lab.writing() as db:
        history.book(lab, folder, summary, tally)
        typed = db.execute("SELECT * FROM weights WHERE session = ? AND NOT struck", (session,))
        for row in typed.fetchall():
            db.execute("UPDATE weights SET struck = 1 WHERE id = ?", (row["id"],))
            words += f"; with it went the weight of {row['grams']:g} g"
            if new:
                weight = weights.Weight(
                    day, row["grams"], new.baseline_g, new.implant_g, row["who"]
                )
                weights.record(lab, new.id, weight, session)
        if old:
            made[old.subject] = stages.reconsider(lab, old.subject, old)
        if new:
            made[new.id] = stages.decide(lab, new.id, session)
        for subject in made:
            subjects.leave_trace(lab, subject, "reassigned", words, day)
    return {subject: decision for subject, decision in made.items() if decision}


@dataclass
class Rebuilt:
    sessions: int = 0
    recovered: list[str] = field(default_factory=list)  # subjects that only journals knew
    problems: list[str] = field(default_factory=list)
    set_aside: Path | None = None  # a damaged database


def rebuild(lab: Lab, also: Sequence[Path] = ()) -> Rebuilt:
    """Derive sessions and their water anew: those in the lab, those it knows of, and `also`.

    What was typed in is kept. An unreadable journal is reported, and its old row stays.
    """
    if not (lab.begun or lab.folder.sessions.is_dir() or also):
        raise InputError(f"there is no lab in {lab.folder.path}")
    done = Rebuilt(set_aside=_set_aside_if_damaged(lab))
    lab.create_anew()
    listed = claims.open_sessions(lab)
    running = {each.id for each in listed if each.state == "running"}
    known = {each.id: each for each in history.sessions(lab)}
    places = (lab.folder.sessions, lab.folder.unrecorded, lab.folder.elsewhere, *also)
    named = [each.folder for each in known.values()] + [each.folder for each in listed]
    folders = [each for each in named if each.exists()]
    folders += (path.parent for place in places for path in place.rglob(JOURNAL))
    done.problems += (f"there is no session in {p}" for p in also if not any(p.rglob(JOURNAL)))
    found = _fullest_copies(folders)
    done.problems += (
        f"{each.subject}'s session is gone from {each.folder}"
        for each in known.values()
        if each.id not in found and not each.folder.exists()
    )
    newly: set[str] = set()  # subjects with sessions that the database did not have
    for session, folder in found.items():
        if session in running:
            continue
        try:
            with history.readable(folder):
                subject = _take(lab, folder, known.get(session), done.recovered)
        except InputError as error:
            done.problems.append(str(error))
            continue
        done.sessions += bool(subject)
        if subject and session not in known:
            newly.add(subject)
    for name in sorted(newly):
        _restage(lab, name, recovered=name in done.recovered)
    return done


def _fullest_copies(folders: Iterable[Path]) -> dict[str, Path]:
    """By session id, oldest first. A folder whose id cannot be read stands for itself."""
    copies: dict[str, list[tuple[str, int, Path]]] = defaultdict(list)
    for folder in dict.fromkeys(folders):
        header, size = None, 0
        with suppress(OSError, InputError):
            header, size = read_header(folder), (folder / JOURNAL).stat().st_size
        if header and not header.damaged:
            copies[header.id].append((header.started, size, folder))
        else:
            copies[str(folder)].append(("", 0, folder))
    best = {session: max(own, key=lambda copy: copy[1]) for session, own in copies.items()}
    return {session: best[session][2] for session in sorted(best, key=best.__getitem__)}


def _set_aside_if_damaged(lab: Lab) -> Path | None:
    path = lab.folder.database
    try:
        if lab.exists:
            database.check_sound(path)
    except database.DatabaseDamaged:
        return path.rename(path.with_name(f"{path.name}.damaged-{lab.now():%Y-%m-%d_%H%M%S}"))
    return None


def _take(lab: Lab, folder: Path, old: PastSession | None, recovered: list[str]) -> str | None:
    """Put one journal on record. Returns whom it counts for."""
    summary, tally = history.read(folder)
    header = history.sound_header(summary, folder)
    notes, name = header.notes.lab, header.subject
    noted = notes.subject if notes else None
    if not (noted or summary.reassigned):
        return None
    if old and summary.trials < old.trials:
        raise InputError(f"the journal in {folder} has {summary.trials} of its {old.trials} trials")
    own = Subject.from_note(noted) if noted and not summary.reassigned else None
    with lab.writing():
        if name != TEST and not subjects.find(lab, name):
            subject = subjects.checked(own or Subject(name, virtual=header.simulated), date.max)
            subjects.enter(lab, subject, lab.curriculum().first, "Recovered from its journals.")
            subjects.set_status(lab, name, subjects.RESTRICTED)
            recovered.append(name)
        elif own and name in recovered:  # a later session has later details
            details = {k: v for k, v in vars(own).items() if k not in ("id", "virtual")}
            subjects.edit(lab, name, **details)
        counts_for = history.book(lab, folder, summary, tally)
        day = datetime.fromisoformat(header.started).date()
        newly_booked = counts_for and not old
        if (
            newly_booked
            and own
            and notes
            and notes.weight_g
            and not weights.history(lab, name, day, day)
        ):
            weight = (notes.weight_g, own.baseline_g, own.implant_g, notes.by)
            weights.record(lab, name, weights.Weight(day, *weight), header.id)
    return counts_for


def _restage(lab: Lab, name: str, *, recovered: bool) -> None:
    """Journals newer than the last decision show which stage the subject had really reached."""
    staged = [each for each in history.sessions(lab, name) if each.stage]
    standing = stages.current(lab, name)
    if not staged:
        return
    last = staged[0]
    if last.stage != standing.stage and (recovered or last.started > standing.at):
        first = list(takewhile(lambda each: each.stage == last.stage, staged))[-1]
        stages.recover(lab, name, first)
    stages.decide(lab, name, last.id)
