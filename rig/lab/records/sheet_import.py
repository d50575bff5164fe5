"""Subjects and weights from a spreadsheet's CSV: all of a file or none, and safe to repeat."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from rig.errors import InputError, Remedy
from rig.formats.tables.sheets import DateOrder, Sheet, column_key, read_sheet
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, settle
from rig.lab.lab import Lab
from rig.lab.records import subjects, weights
from rig.lab.records.subjects import Subject

MAX_SUBJECTS = 10_000
MAX_WEIGHTS = 500_000


def _in_grams(*names: str) -> tuple[str, ...]:
    return tuple(name + unit for name in names for unit in ("", " g", " grams"))


_ID = ("subject", "id", "subject id", "mouse id", "animal id", "mouse", "animal", "rat", "name")
_SUBJECT_COLUMNS = {
    "id": _ID,
    "species": ("species",),
    "sex": ("sex", "gender"),
    "born": ("born", "birth date", "date of birth", "dob", "birth", "birthday"),
    "strain": ("strain", "line"),
    "baseline_g": _in_grams("baseline", "baseline weight", "reference weight"),
    "implant_g": _in_grams("implant", "implant weight", "headplate", "headplate weight"),
    "curriculum": ("curriculum",),
    "stage": ("stage",),
}
_WEIGHT_COLUMNS = {
    "id": _ID,
    "day": ("date", "day", "date time", "weighed on"),
    "grams": (*_in_grams("weight", "body weight", "mass"), "grams"),
    "who": ("by", "weighed by", "who", "initials", "user", "experimenter"),
}


@dataclass(frozen=True)
class Imported:
    added: int
    completed: int  # subjects that were known, and had blanks filled
    known: int  # rows that were on record already
    unused_columns: list[str]


def import_subjects(
    lab: Lab, path: Path, order: DateOrder | None = None, *, virtual: bool = False
) -> Imported:
    columns = _SUBJECT_COLUMNS
    sheet = _read(path, [_ID], MAX_SUBJECTS)
    cells: dict[str, list[Any]] = {
        "id": sheet.texts(*_ID),
        "born": sheet.dates(*columns["born"], order=order),
        **{key: sheet.numbers(*columns[key], unit="g") for key in ("baseline_g", "implant_g")},
    }
    cells |= {key: sheet.read(str, *names) for key, names in columns.items() if key not in cells}
    added = completed = 0
    with lab.writing():
        for row in range(len(sheet)):
            given = {key: column[row] for key, column in cells.items() if column[row] is not None}
            stage = given.pop("stage", None)
            with _at(sheet, row):
                if not given["id"]:
                    raise InputError("this row has no id")
                if known := subjects.find(lab, given["id"]):
                    completed += _complete(lab, known, given)
                else:
                    subjects.add(lab, Subject(**given, virtual=virtual), stage)
                    added += 1
    return Imported(added, completed, len(sheet) - added - completed, _unused(sheet, columns))


def import_weights(
    lab: Lab, path: Path, order: DateOrder | None = None, answers: Answers = NO_ANSWERS
) -> Imported:
    """A row with no weight is skipped: the animal was not weighed that day."""
    columns, rules = _WEIGHT_COLUMNS, lab.settings().weight
    sheet = _read(path, [columns[key] for key in ("id", "day", "grams")], MAX_WEIGHTS)
    names, people = sheet.texts(*_ID), sheet.texts(*columns["who"])
    days = sheet.dates(*columns["day"], order=order)
    grams = sheet.numbers(*columns["grams"], unit="g")
    rows = [(row, value) for row, value in enumerate(grams) if value is not None]
    added, concerns = 0, list[Concern]()
    with lab.writing():
        for row, value in sorted(rows, key=lambda each: days[each[0]] or date.min):
            with _at(sheet, row):
                if not (day := days[row]):
                    raise InputError("the date is missing")
                subject = subjects.get(lab, names[row])
                weight = replace(weights.of(lab, subject, value, day), who=people[row] or lab.user)
            if all(each.grams != value for each in weights.history(lab, subject.id, day, day)):
                doubts = weights.doubts(
                    subject, weight, weights.latest(lab, subject.id, day), rules
                )
                concerns += (replace(d, fact=f"{sheet.where(row)}: {d.fact}") for d in doubts)
                weights.record(lab, subject.id, weight)
                added += 1
        settle(concerns, answers)
    return Imported(added, 0, len(rows) - added, _unused(sheet, columns))


def _read(path: Path, needs: list[tuple[str, ...]], most: int) -> Sheet:
    sheet = read_sheet(path, needs)
    if len(sheet) > most:
        raise InputError(f"{path} has more than the limit of {most:,} rows")
    if not len(sheet):
        raise InputError(f"{path} has no rows under its header")
    return sheet


@contextmanager
def _at(sheet: Sheet, row: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{sheet.where(row)}: {error.fact}", remedy=error.remedy) from None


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


def _unused(sheet: Sheet, columns: dict[str, tuple[str, ...]]) -> list[str]:
    used = {sheet.find(*names) for names in columns.values()}
    return [typed for typed in sheet.header if column_key(typed) and typed not in used]
