"""Subjects from a colony's sheet: all of a file or none, and safe to repeat.

The sheet can be imported again whenever it changes. Only a cell that differs from the last import
is taken, so an old sheet never undoes what was entered in Rig since.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rig.errors import InputError, Remedy, suggest
from rig.formats.tables.sheets import (
    DateOrder,
    Sheet,
    SheetLimits,
    column_key,
    is_blank,
    read_sheet,
)
from rig.lab.lab import Lab
from rig.lab.records import columns, subjects
from rig.lab.records.subjects import FREE, RESTRICTED, RETIRED, Subject
from rig.lab.storage.fact_kinds import Statement

LIMITS = SheetLimits(bytes=10_000_000, rows=10_000)
_IDS = ("subject", "id", "subject id", "mouse id", "animal id", "rat id")
ID = (*_IDS, "mouse", "animal", "rat", "name")
_WORDS = {
    "species": ("species",),
    "sex": ("sex", "gender"),
    "strain": ("strain", "line"),
    "curriculum": ("curriculum",),
    "stage": ("stage",),
}
_GRAMS = {
    "baseline_g": ("baseline", "baseline weight", "reference weight", "free feeding weight"),
    "implant_g": ("implant", "implant weight", "headplate", "headplate weight"),
}
_BORN = ("born", "birth date", "date of birth", "dob", "birth", "birthday")
_STATUSES = ("status", "water status", "animal status")
_DEATH = ("date of death", "dod", "death date", "cull date", "date culled", "culled on", "died on")
_STATUS_WORDS = {
    RESTRICTED: "restricted, restriction, water restricted, water restriction, on restriction, "
    "wr, deprived, water deprived, regulated, water control, water controlled",
    FREE: "free, free water, on free water, bottle, ad lib, ad libitum, unrestricted, "
    "not restricted, off restriction",
    RETIRED: "retired, culled, dead, found dead, died, deceased, killed, sacrificed, sacked, sac, "
    "euthanised, euthanized, perfused, terminated, removed, transferred, exported, rehomed",
    # These say that it is in the lab, and nothing of its water.
    "": "alive, live, active, ok, healthy, in use, training, in training, experiment",
}
_STATUS_OF = {
    column_key(word): status for status, words in _STATUS_WORDS.items() for word in words.split(",")
}
_STATUS = "status"  # its key among a row's cells; no column of the colony's can have it


class SheetRead(Statement, frozen=True, tag="sheet_read"):
    """What the colony's sheet said of the subject at an import, by each column's key."""

    cells: dict[str, str]


@dataclass(frozen=True)
class Imported:
    """What an import did."""

    added: int
    completed: int  # subjects that were known, and had something new
    known: int  # rows that were on record already
    unused_columns: list[str]
    kept_columns: list[str] = field(default_factory=list)  # as the colony's own
    remarks: list[str] = field(default_factory=list)  # such as each change of status

    def in_words(self, what: str) -> list[str]:
        """A few lines for whoever imported it."""
        updated = f", {self.completed} updated" if self.completed else ""
        lines = [f"{what}: {self.added} added{updated}, {self.known} already on record"]
        if self.kept_columns:
            lines.append(f"Kept as the colony's own columns: {', '.join(self.kept_columns)}")
        if self.unused_columns:
            lines.append(f"Columns that were not used: {', '.join(self.unused_columns)}")
        return lines + self.remarks


def import_subjects(
    lab: Lab,
    path: Path,
    order: DateOrder | None = None,
    *,
    virtual: bool = False,
    tab: str | None = None,
) -> Imported:
    """Add the subjects that are new, and bring the others up to date. Every column is kept."""
    sheet = with_rows(read_sheet(path, [ID], tab=tab, limits=LIMITS))
    details: dict[str, list[Any]] = {
        "id": sheet.texts(*ID),
        "born": sheet.dates(*_BORN, order=order),
        **{key: sheet.quantities(*names, unit="g") for key, names in _GRAMS.items()},
        **{key: sheet.read(str, *names) for key, names in _WORDS.items()},
    }
    statuses = _statuses(sheet)
    own = _own_columns(sheet)
    added = completed = 0
    remarks: list[str] = []
    first_rows: dict[str, int] = {}
    with lab.writing():
        for row in range(len(sheet)):
            given = {key: cells[row] for key, cells in details.items() if cells[row] is not None}
            stage = given.pop("stage", None)
            cells = {name: column[row] for name, column in own.items()} | {_STATUS: statuses[row]}
            with at_row(sheet, row):
                if not given["id"]:
                    raise InputError("this row has no id")
                if known := subjects.find(lab, given["id"]):
                    filled = _complete(lab, known, given)
                    completed += _take_cells(lab, known.id, cells, remarks, is_new=False) or filled
                else:
                    status = statuses[row] or RESTRICTED
                    new = subjects.add(lab, Subject(**given, virtual=virtual), stage, status)
                    _take_cells(lab, new.id, cells, remarks, is_new=True)
                    added += 1
                first = first_rows.setdefault(subjects.folded(given["id"]), row)
                if sheet.rows[first] != sheet.rows[row]:
                    line = sheet.lines[first]
                    raise InputError(f"{given['id']} is also on line {line}, with other details")
    return Imported(added, completed, len(sheet) - added - completed, [], list(own), remarks)


def with_rows(sheet: Sheet) -> Sheet:
    """Raises `InputError` for a sheet that has only its header."""
    if not len(sheet):
        raise InputError(f"{sheet.path} has no rows under its header")
    return sheet


@contextmanager
def at_row(sheet: Sheet, row: int) -> Iterator[None]:
    """Put the file and line before any `InputError` from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{sheet.where(row)}: {error.fact}", remedy=error.remedy) from None


def _statuses(sheet: Sheet) -> list[str]:
    """Each row's status, or "" if it gives none. Any word that the animal is gone comes first."""
    said = [sheet.read(_status_of, name) for name in _STATUSES]
    said.append(sheet.read(lambda _: RETIRED, *_DEATH))
    found = []
    for row, cells in enumerate(zip(*said, strict=True)):
        words = set(filter(None, cells))
        if words == {FREE, RESTRICTED}:
            raise InputError(f"{sheet.where(row)}: one column says free, and another restricted")
        found.append(RETIRED if RETIRED in words else min(words, default=""))
    return found


def _status_of(cell: str) -> str:
    key = column_key(cell)
    if key not in _STATUS_OF:
        hint = suggest(cell, subjects.STATUSES) or "; write restricted, free or retired"
        raise InputError(f"'{cell[:40]}' does not say whether the animal needs water{hint}")
    return _STATUS_OF[key]


def _own_columns(sheet: Sheet) -> dict[str, list[str]]:
    """The cells of each column that is none of Rig's own details."""
    used = {sheet.find(*names) for names in (ID, _BORN, *_WORDS.values())}
    used |= {sheet.find(name) for name in _STATUSES}
    used |= {sheet.find_quantity(*names, unit="g") for names in _GRAMS.values()}
    found = {}
    for index, typed in enumerate(sheet.header):
        if typed in used:
            continue
        if column_key(typed):
            name, cells = typed, sheet.texts(typed)
        else:
            name, cells = f"Column {index + 1}", [row[index].strip() for row in sheet.rows]
        if columns.is_taken(name):  # such as an `id` beside the `subject`
            name += " (sheet)"
        # An ear mark of "none" is a mark, though elsewhere that word is a blank.
        cells = ["" if is_blank(cell) and cell.casefold() != "none" else cell for cell in cells]
        if column_key(typed) or any(cells):
            found[name] = cells
    return found


def _take_cells(
    lab: Lab, subject: str, cells: dict[str, str], remarks: list[str], *, is_new: bool
) -> bool:
    """Take the status and the columns that are not as last imported. Returns whether any told."""
    earlier = [] if is_new else lab.facts(SheetRead, subject, most=1, by_entry=True)
    before = earlier[0].says.cells if earlier else {}
    news = {name: cell for name, cell in cells.items() if cell != before.get(column_key(name), "")}
    if news:
        lab.record(subject, SheetRead(before | {column_key(n): cell for n, cell in news.items()}))
    is_news = bool(news.pop(_STATUS, ""))
    changed = columns.set_columns(lab, subject, news, traced=not is_new) > 0
    status, was = cells[_STATUS], subjects.status_on(lab, subject, lab.today())
    if not status or status == was:
        return changed
    if is_news and was != RETIRED:
        subjects.set_status(lab, subject, status)
        remarks.append(f"{subject} was {was}, and is now {status}")
        return True
    remarks.append(f"{subject} stays {was}, as it was set in Rig, though the sheet says {status}")
    return changed


def _complete(lab: Lab, known: Subject, given: dict[str, Any]) -> bool:
    new = subjects.checked(replace(known, **given), lab.today())
    changes = {key: value for key, value in vars(new).items() if value != getattr(known, key)}
    changes.pop("id", None)
    for key, value in changes.items():
        if was := getattr(known, key):
            raise InputError(
                f"{known.id} has {key} {was} on record, and {value} here",
                remedy=Remedy.EDIT_SUBJECT,
            )
    if changes:
        subjects.edit(lab, known.id, **changes)
    return bool(changes)
