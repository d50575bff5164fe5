"""What the damaged lines of a journal may have held, for a session that is to be resumed."""

from pathlib import Path

from rig.errors import InputError
from rig.journal import records
from rig.journal.file import JournalReader

# Damage can hit any one part of a line, so each kind of record is known by several.
_OF_A_RECORD = (b'"type"', b'"t":')
_OF_AN_EDIT = (b'"edit"', b'"changes"', b'"overrides"')
_OF_A_NEW_BLOCK = (b'"next_block"', b'"blocks":')
_ZEROED = bytes(16)


def lost_records(folder: Path) -> int:
    """How many records the damaged lines stand for. Any of them may have been water.

    Raises `InputError` if the session's settings cannot be known without them.
    """
    reader = JournalReader(folder)
    lines: list[bytes] = []  # since the last sound record
    reader.on_damaged = lines.append
    lost = 0
    edit_is_lost = False
    for record in reader.new_records():
        # A kill tears the last line, and the break that follows allows for what that held.
        torn = isinstance(record, records.BreakRecord | records.ResumeRecord)
        for line in lines:
            if not torn and (_ZEROED in line or not _has(line, _OF_A_RECORD)):
                raise _refusal(folder, "a part of it cannot be read at all")
        edit_is_lost |= _holds_an_edit(folder, lines)
        edit_is_lost &= not isinstance(record, records.EditRecord)  # that has all the settings
        lost += _count(lines)
        lines.clear()
    if edit_is_lost or _holds_an_edit(folder, lines):
        raise _refusal(folder, "the line that changed its parameters is damaged")
    return lost + _count(lines)


def _holds_an_edit(folder: Path, lines: list[bytes]) -> bool:
    if any(_has(line, _OF_A_NEW_BLOCK) for line in lines):
        raise _refusal(folder, "the line that started a new block is damaged")
    return any(_has(line, _OF_AN_EDIT) for line in lines)


def _has(line: bytes, marks: tuple[bytes, ...]) -> bool:
    return any(mark in line for mark in marks)


def _count(lines: list[bytes]) -> int:
    return sum(max(1, *map(line.count, _OF_A_RECORD)) for line in lines)


def _refusal(folder: Path, why: str) -> InputError:
    return InputError(
        f"{folder} cannot be resumed from its journal: {why}. Its trials still load; "
        "start a new session"
    )
