"""Bringing a session's journal, tables and folder in line with whose the records say it is.

A reassignment is one fact. These files follow it in steps, each of which can be repeated.
"""

from contextlib import suppress
from pathlib import Path

from rig.errors import RigError
from rig.journal.file import Journal
from rig.journal.records import ReassignRecord
from rig.journal.summary import Summary
from rig.journal.tables import write_tables
from rig.lab.lab import Lab
from rig.lab.records import history
from rig.lab.storage.fact_kinds import SessionReassigned
from rig.lab.storage.folder import TEST


def tell_journal(lab: Lab, folder: Path, summary: Summary) -> str:
    """Add the record of a reassignment to a journal that lacks it. Returns whose the session is."""
    header = history.sound_header(summary, folder)
    given = history.reassignment(lab, header.id, summary)
    if not given or given.subject == header.subject:
        return header.subject
    record = ReassignRecord(
        summary.time_s,
        subject=given.subject,
        was=header.subject,
        by=given.who,
        at=given.entered.isoformat(timespec="seconds"),
        reason=given.says.reason,
        stage=given.says.stage,
    )
    journal = Journal(folder, append=True)
    journal.add([record])
    journal.close()
    if trouble := journal.trouble():
        raise RigError(trouble)
    return given.subject


def file_away(lab: Lab, folder: Path, session: str) -> Path:
    """Finish any reassignment of a session that is not running. Returns its folder."""
    if not lab.facts(SessionReassigned, topic=session):
        return folder
    name = tell_journal(lab, folder, history.read(folder)[0])
    folder = _moved(lab, folder, name)
    history.book(lab, folder, *history.read(folder))
    write_tables(folder)
    return folder


def _moved(lab: Lab, folder: Path, name: str) -> Path:
    """A folder outside the lab stays where its owner put it."""
    if Path(lab.folder.stored(folder)).is_absolute():
        return folder
    home = (lab.folder.unrecorded if name == TEST else lab.folder.sessions) / name
    home.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # on Windows, one of its files may be open
        return folder.resolve().rename(home / folder.resolve().name)
    return folder
