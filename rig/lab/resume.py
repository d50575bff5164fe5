"""Continuing a cut-off session on the board, real or simulated, that it ran on."""

import os
from dataclasses import replace
from pathlib import Path

from rig.errors import InputError
from rig.journal.file import JOURNAL, read_header, require_journal
from rig.journal.summary import Summary
from rig.lab import connection, gate
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, settle
from rig.lab.connection import Connection
from rig.lab.lab import Lab
from rig.lab.records import claims, filing, history, subjects
from rig.lab.records.history import Tally
from rig.lab.running import Result, note_answers, on_record
from rig.lab.storage.folder import LabFolder
from rig.session.address import Address, address_of
from rig.session.commands import Inbox
from rig.session.resume import recall
from rig.session.runner import is_running, resume_session
from rig.session.setup import Setup


def lab_of(folder: Path) -> Path | None:
    """The lab that a session is in. Else, unless RIG_LAB names one, that which it started from."""
    header = read_header(folder) if (folder / JOURNAL).is_file() else None
    started_from = header and header.notes.lab and header.notes.lab.path
    if os.environ.get("RIG_LAB"):
        started_from = None
    for path in (*folder.resolve().parents, *([Path(started_from)] if started_from else [])):
        if LabFolder(path).database.is_file():
            return path
    return None


def resume(
    lab: Lab,
    folder: Path,
    port: str | None = None,
    answers: Answers = NO_ANSWERS,
    to: Connection | None = None,
    inbox: Inbox | None = None,
) -> Result:
    """Run it to its end in this thread. Raises `Unsettled` if its subject may not run."""
    require_journal(folder)
    if is_running(folder):
        raise InputError(f"the session in {folder} is still running")
    with history.readable(folder):
        setup, _ = recall(folder, lab.now())
    if setup.notes.human:
        raise InputError("a game cannot be resumed; its trials load as they are")
    claims.book_dead_sessions(lab)
    summary, _ = history.read(folder)
    setup = replace(setup, subject=filing.tell_journal(lab, folder, summary))
    board = to or _same_board(lab, setup, port)
    if board.simulated != setup.simulated:
        raise InputError("a session cannot move between a real board and a simulated one")
    was_recorded = bool((setup.notes.lab and setup.notes.lab.subject) or summary.reassigned)
    subject = subjects.find(lab, setup.subject) if was_recorded else None
    if was_recorded and not subject and not summary.reassigned:
        raise InputError(
            f"{lab.folder.path} has no subject {setup.subject}; name its lab with --lab"
        )
    by_curves = setup.valves if setup.valves.curves else None
    found = gate.examine(lab, subject, board, setup.task, by_curves, resuming=setup.id).concerns
    concerns = _not_yet_answered(lab, setup, found)
    settle(concerns, answers)

    def session(tally: Tally) -> Summary:
        if subject:
            note_answers(lab, subject.id, concerns, answers)
        return resume_session(
            folder,
            lambda _: board.link(),
            live=board.live,
            inbox=inbox,
            also=tally.add,
            wall_time=lab.now(),
        )

    return on_record(lab, setup, board, folder, subject is not None, session)


def _not_yet_answered(lab: Lab, setup: Setup, concerns: list[Concern]) -> list[Concern]:
    """The very words that were answered at the start are not asked again on the same day."""
    same_day = setup.started.date() == lab.today()
    answered = setup.notes.lab.answered if setup.notes.lab and same_day else None
    return [
        each
        for each in concerns
        if each.level == "refuse" or not any(each.text in line for line in answered or ())
    ]


def _same_board(lab: Lab, setup: Setup, port: str | None) -> Connection:
    if not (noted := setup.notes.address):
        if port:
            raise InputError("this session had a simulated box of its own, so it takes no --port")
        return _same_simulation(lab, setup)
    before = Address(noted.port, noted.serial_number)
    now = address_of(setup.task.box, port) if port else before
    if now.serial_number not in (before.serial_number, setup.task.box.file.serial_number):
        now.require_state_machine()
    if setup.valves.curves and not now.emulated and now.serial_number != before.serial_number:
        raise InputError(
            f"the session's calibration is for board {before.serial_number}, "
            f"and {port} has board {now.serial_number}"
        )
    # The emulator's port may be gone, and so no longer look like one.
    return connection.to_address(setup.task.box, now, simulated=setup.simulated and not port)


def _same_simulation(lab: Lab, setup: Setup) -> Connection:
    """A new board, and an animal like the first but as thirsty as it was at the start."""
    from rig.lab import virtual_box
    from rig.sim.animals.catalogue import animal_from_record

    notes = setup.notes
    if not (notes.animal and notes.board):
        raise InputError("this simulation had no virtual animal to go on with; run it again")
    animal = animal_from_record(notes.animal)
    box, seed = setup.task.box, setup.seed + 1
    return virtual_box.with_animal(lab, box, animal, seed, notes.speed or None, notes.board)
