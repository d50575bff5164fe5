"""Mending the records: a session under the wrong id, and rebuilding from the journals."""

import glob
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from pathlib import Path

from rig.errors import InputError, RigError, explained
from rig.journal.file import JOURNAL, read_header
from rig.journal.summary import Summary
from rig.lab.lab import Lab
from rig.lab.records import claims, filing, history, stages, subjects, weights
from rig.lab.records.history import PastSession, Tally
from rig.lab.records.stages import Decision
from rig.lab.records.subjects import Subject
from rig.lab.storage import database
from rig.lab.storage.fact_kinds import SessionBooked, SessionReassigned, SubjectAdded, WeightTaken
from rig.lab.storage.folder import TEST
from rig.session.runner import is_running


@dataclass(frozen=True)
class Reassigned:
    """What came of giving a session to another subject."""

    folder: Path  # where it is now
    was: str
    decisions: dict[str, Decision]  # by subject


@dataclass(frozen=True)
class _Transfer:
    """One session on its way from one subject to another."""

    folder: Path
    summary: Summary
    tally: Tally
    session: str
    day: date
    was: str
    to: str
    stage: str | None
    running: bool


def reassign(
    lab: Lab, folder: Path, name: str, reason: str, *, with_weight: bool = True
) -> Reassigned:
    """Give a session, its water and the weight typed with it to another subject, or to `test`.

    The journal gains a last record that says so, and nothing in it is changed. Repeating this
    finishes whatever an interruption left undone.
    """
    folder = _where_now(lab, folder)
    if is_running(folder):
        raise InputError(f"the session in {folder} is still running; stop it first")
    listed = claims.book_dead_sessions(lab)
    transfer = _transfer(lab, folder, name)
    if transfer.was == transfer.to and not lab.facts(SessionReassigned, topic=transfer.session):
        raise InputError(f"that session is already {transfer.was}'s")
    decisions = _record(lab, [transfer], reason, with_weight)
    if any(each.id == transfer.session for each in listed):
        claims.dismiss(lab, transfer.session)
    was = lab.facts(SessionReassigned, topic=transfer.session, by_entry=True)[-1].says.was
    return Reassigned(_file_away(lab, folder, transfer.session), was, decisions)


def swap(
    lab: Lab,
    one: str,
    other: str,
    reason: str,
    day: date | None = None,
    *,
    with_weights: bool = False,
) -> dict[str, Decision]:
    """Two animals were in each other's boxes: exchange their last sessions of a day.

    Either may still be running, and keeps the parameters that it started with. The weights typed
    with the sessions stay, unless those were mixed up too. `finish_swap` then moves the files.
    """
    names = [subjects.get(lab, each).id for each in (one, other)]
    if names[0] == names[1]:
        raise InputError("a swap needs two different subjects")
    listed = claims.open_sessions(lab)
    transfers = [
        _transfer(lab, _last_folder(lab, name, day, listed), to)
        for name, to in (names, names[::-1])
    ]
    return _record(lab, transfers, reason, with_weights)


def finish_swap(lab: Lab, one: str, other: str) -> None:
    """Rename the boxes that still run, and file the sessions that are over. It can be repeated."""
    for name in (subjects.get(lab, each).id for each in (one, other)):
        for given in lab.facts(SessionReassigned, name, most=1, by_entry=True):
            session = given.says.session
            if not claims.rename(lab, session, name) and (past := history.with_id(lab, session)):
                _file_away(lab, _where_now(lab, past.folder), session)


def _last_folder(lab: Lab, name: str, day: date | None, listed: list[claims.Claim]) -> Path:
    for claim in listed:
        is_own = claim.recorded and claim.kind == claims.SESSION and claim.subject == name
        if is_own and claim.state == "running" and day in (None, claim.since.date()):
            return claim.folder
    day = day or lab.today()
    if not (found := lab.facts(SessionBooked, name, first=day, last=day)):
        raise InputError(f"{name} has no session on {day} to swap")
    folder = _where_now(lab, history.folder_of(lab, found[-1]))
    if found[-1].received and not folder.exists():
        raise InputError(f"{name}'s session is on {found[-1].computer}; change it there")
    return folder


def _where_now(lab: Lab, folder: Path) -> Path:
    """A folder that an earlier try has moved is found under its new subject."""
    if not folder.exists():
        for home in (lab.folder.sessions, lab.folder.unrecorded):
            for found in home.glob(f"*/{glob.escape(folder.name)}"):
                return found
    return folder


def _transfer(lab: Lab, folder: Path, name: str) -> _Transfer:
    running = any(e.state == "running" and e.folder == folder for e in claims.open_sessions(lab))
    summary, tally = history.read(folder)
    header = history.sound_header(summary, folder)
    if header.notes.human:
        raise InputError("a person played that session, so it cannot count for an animal")
    if header.notes.is_test_animal:
        raise InputError("a test animal played that session, so it cannot count for an animal")
    new = None if subjects.folded(name) == TEST else subjects.get(lab, name)
    if new and new.virtual != header.simulated:
        kinds = ("real", "virtual") if new.virtual else ("simulated", "real")
        raise InputError("a {} session cannot count for a {} subject".format(*kinds))
    booked = history.booking(lab, header.id)
    given = history.reassignment(lab, header.id, summary)
    day = booked.day if booked else datetime.fromisoformat(header.started).date()
    return _Transfer(
        folder,
        summary,
        tally,
        session=header.id,
        day=day,
        was=given.subject if given else booked.subject if booked else header.subject,
        to=new.id if new else TEST,
        stage=_stage_for(lab, new, header.protocol, day) if new else None,
        running=running and not booked,
    )


def _stage_for(lab: Lab, subject: Subject, protocol: str, day: date) -> str | None:
    """The stage that the subject was in on that day, if the session ran that stage's protocol."""
    staged = [e for e in lab.facts(SessionBooked, subject.id, first=day) if e.says.stage]
    that_day = [each.says.stage for each in staged if each.day == day]
    next_up = [each.says.stage for each in staged if each.day > day][:1]
    known = lab.curriculum(subject.curriculum).stages
    # Its present stage comes last, since it may rest on a session that is about to be taken away.
    for stage in that_day or next_up or [stages.current(lab, subject.id).stage]:
        if stage in known and Path(known[stage].protocol).stem == protocol:
            return stage
    return None


def _record(
    lab: Lab, transfers: list[_Transfer], reason: str, with_weights: bool
) -> dict[str, Decision]:
    """Change all the records at once, before any file."""
    if not (reason := reason.strip()):
        raise InputError("a reassignment needs a reason, which goes on record")
    involved: dict[str, None] = {}
    with lab.writing():
        for each in (each for each in transfers if each.was != each.to):
            lab.record(each.to, SessionReassigned(each.session, each.was, each.stage, reason))
            # It may have ended, and been booked, since its journal was read.
            if not each.running or history.booking(lab, each.session):
                read = history.read(each.folder) if each.running else (each.summary, each.tally)
                history.book(lab, each.folder, *read)
            words = f"the session {each.folder.name} went from {each.was} to {each.to}: {reason}"
            if with_weights:
                words += _move_weights(lab, each.session, each.to)
            for name in (each.was, each.to):
                if subjects.find(lab, name):
                    subjects.leave_trace(lab, name, "reassigned", words, each.day)
                    involved[name] = None
        before = {name: stages.current(lab, name) for name in involved}
        made = {name: stages.rejudge(lab, name) for name in involved}
    return {name: new for name, new in made.items() if new and new.words != before[name].words}


def _move_weights(lab: Lab, session: str, to: str) -> str:
    words = ""
    for typed in lab.facts(WeightTaken, topic=session):
        if typed.subject == to:
            continue
        words += f"; with it went the weight of {typed.says.grams:g} g"
        if to == TEST:
            lab.strike(typed)
        else:
            moved = WeightTaken(typed.says.grams, session)
            replace(lab, user=typed.who).record(to, moved, typed.at, replaces=typed)
    return words


def _file_away(lab: Lab, folder: Path, session: str) -> Path:
    try:
        return filing.file_away(lab, folder, session)
    except (RigError, OSError) as error:
        raise RigError(
            f"the lab's records are changed, but not yet all of the session's files: "
            f"{explained(error)}; mend that and do the same again"
        ) from None


@dataclass
class Rebuilt:
    sessions: int = 0
    recovered: list[str] = field(default_factory=list)  # subjects that only journals knew
    problems: list[str] = field(default_factory=list)
    set_aside: Path | None = None  # a damaged database


def rebuild(lab: Lab, also: Sequence[Path] = ()) -> Rebuilt:
    """Derive sessions and their water anew: those in the lab, those it knows of, and `also`.

    What was typed in is kept. An unreadable journal is reported, and its old account stays.
    Each journal goes in whole, with its effect on the stage, so an interruption loses nothing.
    """
    if not (lab.begun or lab.folder.sessions.is_dir() or also):
        raise InputError(f"there is no lab in {lab.folder.path}")
    lab.folder.path.mkdir(parents=True, exist_ok=True)
    lab.folder.rebuilding.touch()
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
        if each.id not in found and not each.computer and not each.folder.exists()
    )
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
    claims.book_dead_sessions(lab)
    lab.folder.rebuilding.unlink(missing_ok=True)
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
    given = history.reassignment(lab, header.id, summary)
    if not (noted or summary.reassigned or given):
        return None
    if old and summary.trials < old.trials:
        raise InputError(f"the journal in {folder} has {summary.trials} of its {old.trials} trials")
    name = given.subject if given else name
    own = Subject.from_note(noted) if noted and not (summary.reassigned or given) else None
    with lab.writing():
        if name != TEST and not subjects.find(lab, name):
            subject = subjects.checked(own or Subject(name, virtual=header.simulated), date.max)
            first, words = lab.curriculum().first, "Recovered from its journals."
            subjects.enter(lab, subject, first, subjects.RESTRICTED, words, recovered=True)
            recovered.append(name)
        elif own and not old and _known_from_journals(lab, name, header.started):
            details = {k: v for k, v in vars(own).items() if k not in ("id", "virtual")}
            subjects.edit(lab, name, **details)  # a later session has later details
        counts_for = history.book(lab, folder, summary, tally)
        started = datetime.fromisoformat(header.started)
        day = started.date()
        typed_g = notes.weight_g if notes and own and counts_for and not old else None
        that_day = [each.grams for each in weights.history(lab, name, day, day)]
        if notes and typed_g and typed_g not in that_day:
            replace(lab, user=notes.by).record(name, WeightTaken(typed_g, header.id), started)
        if old and old.subject != counts_for:
            _move_weights(lab, header.id, counts_for or TEST)
            stages.rejudge(lab, old.subject)
        if counts_for and _as_judged(history.with_id(lab, header.id)) != _as_judged(old):
            stages.rejudge(lab, counts_for)
    if given and given.subject != header.subject:
        filing.file_away(lab, folder, header.id)
    return counts_for


def _as_judged(session: PastSession | None) -> object:
    return session and (session.subject, session.stage, session.trials, session.whole)


def _known_from_journals(lab: Lab, name: str, started: str) -> bool:
    """Whether the subject was recovered, and this session is from before that."""
    added = lab.facts(SubjectAdded, topic=subjects.folded(name))[0]
    return added.says.recovered and datetime.fromisoformat(started) <= added.entered
