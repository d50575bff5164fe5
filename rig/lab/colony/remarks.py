"""Notes on a subject or a finished session, and excluding a session. All is safe to repeat."""

from datetime import date, datetime
from pathlib import Path

from msgspec import Struct

from rig.errors import InputError
from rig.journal.file import JOURNAL, read_header
from rig.journal.remarks import Remark, read_remarks, write_remarks
from rig.lab.lab import Lab
from rig.lab.records import history, stages, subjects
from rig.lab.records.history import PastSession
from rig.lab.records.stages import Decision
from rig.lab.storage.fact_kinds import NoteAdded, SessionExcluded
from rig.named_files import is_file

MAX_TEXT = 2000


class Note(Struct, frozen=True):
    """A person's note, or their reason for excluding a session."""

    at: datetime
    who: str
    text: str
    session: str | None  # the id of the one that it is on, or None if it is on the subject


def checked_text(text: str, what: str) -> str:
    """Text that can go on record; raises `InputError` if there is none, or too much."""
    text = text.strip().encode(errors="replace").decode()
    if not text:
        raise InputError(f"{what} is needed, which goes on record")
    if len(text) > MAX_TEXT:
        raise InputError(f"{what} is limited to {MAX_TEXT:,} characters")
    return text


def notes(lab: Lab, subject: str) -> list[Note]:
    """The notes on a subject and on the sessions that are now its own, oldest first."""
    with lab.reading():
        own = {each.id for each in history.sessions(lab, subject)}
        return [
            Note(fact.at, fact.who, fact.says.text, fact.says.session)
            for fact in sorted(lab.facts(NoteAdded), key=lambda each: (each.at, each.tick))
            if (fact.says.session in own if fact.says.session else fact.subject == subject)
        ]


def session_notes(lab: Lab, session: str) -> list[Note]:
    """The notes that were added to a session after it ended, oldest first."""
    found = lab.facts(NoteAdded, topic=session, by_entry=True)
    return [Note(fact.at, fact.who, fact.says.text, session) for fact in found]


def exclusions(lab: Lab) -> dict[str, Note]:
    """Why each excluded session is so, by its id."""
    return {
        fact.says.session: Note(fact.at, fact.who, fact.says.reason, fact.says.session)
        for fact in lab.facts(SessionExcluded, by_entry=True)
    }


def note_subject(lab: Lab, name: str, text: str, when: date | None = None) -> None:
    """Add a note on a subject. The same words on the same day are kept once."""
    subject, says = subjects.get(lab, name).id, NoteAdded(checked_text(text, "the note's text"))
    at = lab.moment(when)
    with lab.writing():
        that_day = lab.facts(NoteAdded, subject, first=at.date(), last=at.date())
        if all(each.says != says for each in that_day):
            lab.record(subject, says, at)


def note_session(lab: Lab, session: PastSession, text: str) -> None:
    """Add a note to a session that has ended. It is also written in the session's folder."""
    text = checked_text(text, "the note's text")
    with lab.writing():
        if all(each.text != text for each in session_notes(lab, session.id)):
            lab.record(session.subject, NoteAdded(text, session.id))
        _tell_folder(lab, session)


def exclude(lab: Lab, session: PastSession, reason: str) -> Decision | None:
    """Leave a session's trials out of stages and analyses. Its water still counts.

    Returns the new decision on the subject's stage, if that was judged again.
    """
    reason = checked_text(reason, "a reason")
    with lab.writing():
        standing = lab.facts(SessionExcluded, topic=session.id, by_entry=True)
        if not standing or standing[-1].says.reason != reason:
            says = SessionExcluded(session.id, reason)
            lab.record(session.subject, says, replaces=standing[-1] if standing else None)
            words = f"excluded the session of {session.started:%Y-%m-%d %H:%M}: {reason}"
            subjects.leave_trace(lab, session.subject, "excluded", words)
        _tell_folder(lab, session)
        return stages.rejudge(lab, session.subject)


def include(lab: Lab, session: PastSession, reason: str) -> Decision | None:
    """Take back a session's exclusion. Returns as `exclude` does."""
    reason = checked_text(reason, "a reason")
    with lab.writing():
        if standing := lab.facts(SessionExcluded, topic=session.id):
            for fact in standing:
                lab.strike(fact)
            words = f"included the session of {session.started:%Y-%m-%d %H:%M} again: {reason}"
            subjects.leave_trace(lab, session.subject, "excluded", words)
        _tell_folder(lab, session)
        return stages.rejudge(lab, session.subject)


def finished_session(lab: Lab, given: str) -> PastSession:
    """The session on record with this folder or id, or this subject's last. Raises `InputError`."""
    from rig.lab.records import claims  # its locks are slow to import, and lists need none

    lab.require()
    claims.try_booking_dead_sessions(lab)
    running = [each for each in claims.open_sessions(lab) if each.state == "running"]
    folders = (Path(given), lab.folder.path / given)  # the lists show them from the lab's folder
    header = next((read_header(each) for each in folders if is_file(each / JOURNAL)), None)
    name = header.id if header else given
    subject = subjects.find(lab, name)
    if any(each.id == name or (subject and each.subject == subject.id) for each in running):
        raise InputError(f"{given} is still running; `rig tell` adds a note to a running session")
    last = history.sessions(lab, subject.id, 1) if subject else []
    if session := last[0] if last else history.with_id(lab, name):
        return session
    if subject:
        raise InputError(f"{subject.id} has no session on record")
    raise InputError(
        f"'{given}' is not the folder, id or subject of a session in this lab's records"
    )


def _tell_folder(lab: Lab, session: PastSession) -> None:
    """A folder that has been archived elsewhere is not told; repeating the command does that."""
    if not session.folder.is_dir():
        return
    remarks = read_remarks(session.folder)
    known = {each.text for each in remarks.notes}
    remarks.notes += [_remark(e) for e in session_notes(lab, session.id) if e.text not in known]
    why = exclusions(lab).get(session.id)
    remarks.excluded = _remark(why) if why else None
    write_remarks(session.folder, remarks)


def _remark(note: Note) -> Remark:
    return Remark(note.text, note.who, note.at.isoformat(timespec="seconds"))
