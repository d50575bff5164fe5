"""Weights from a sheet, in any of the layouts that labs keep: all of a file or none.

A sheet has a row for each weighing, perhaps with a weight before and one after; or it is wide, with
a column for each animal or for each day. Importing it again adds only what is new.
"""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from itertools import pairwise
from pathlib import Path

from rig.errors import InputError
from rig.formats.tables.cells import read_date, read_time, shared_date_order, time_in
from rig.formats.tables.headings import heading_unit, spelled
from rig.formats.tables.sheets import DateOrder, Sheet, SheetLimits, column_key, read_sheet
from rig.lab.colony import remarks
from rig.lab.colony.sheet_import import ID, Imported, at_row, with_rows
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, settle
from rig.lab.lab import Lab
from rig.lab.records import subjects, weights
from rig.lab.records.subjects import Subject
from rig.lab.storage.fact_kinds import WeightTaken

LIMITS = SheetLimits(bytes=30_000_000, rows=500_000)
_DATE = ("date", "date time", "date and time", "timestamp", "weighed on", "weighed at", "day")
_TIME = ("time", "time of day", "time weighed")
_WHO = ("by", "weighed by", "who", "initials", "user", "experimenter")
_NOTE = ("notes", "note", "comments", "comment", "remarks")
_WEIGHT = ("weight", "body weight", "mass", "bw", "wt")


def _weight_at(*whens: str) -> tuple[str, ...]:
    forms = ("{} {}", "{1} {0}", "{} {} session", "{1} session {0}", "{} {} training", "{} g {}")
    return (*(form.format(w, when) for when in whens for w in _WEIGHT for form in forms), *whens)


# The columns that one row can have a weight in, in the order of the day.
_WEIGHINGS = (
    _weight_at("before", "pre", "start", "am", "morning"),
    (*_WEIGHT, "grams"),
    _weight_at("after", "post", "end", "pm", "evening"),
)
_UNIT_AT_END = re.compile(r"\s*[(\[][^()\[\]]*[)\]]$|[ _](?i:k?g)$")


@dataclass(frozen=True)
class _Reading:
    """One weight in a sheet."""

    row: int
    name: str
    when: date  # a datetime if the sheet gives the time
    grams: float
    who: str


def import_weights(
    lab: Lab,
    path: Path,
    order: DateOrder | None = None,
    answers: Answers = NO_ANSWERS,
    *,
    tab: str | None = None,
) -> Imported:
    """An empty cell is skipped: the animal was not weighed then."""
    sheet, is_wide = _read(path, tab)
    used = {sheet.find(*names) for names in (ID, _DATE, _TIME, _WHO)}
    if not is_wide:
        readings = list(_by_row(sheet, order, used))
    elif sheet.find(*ID):
        readings = list(_by_day_column(sheet, order, used))
    else:
        readings = list(_by_subject_column(lab, sheet, order, used))
    with lab.writing():
        added = _record(lab, sheet, readings, answers)
        if not is_wide:
            _keep_notes(lab, sheet, order)
            used.add(sheet.find(*_NOTE))
    unused = [typed for typed in sheet.header if column_key(typed) and typed not in used]
    return Imported(added, 0, len(readings) - added, unused)


def _read(path: Path, tab: str | None) -> tuple[Sheet, bool]:
    """The sheet, and whether it is wide."""
    any_weight = ["weight", *(name for names in _WEIGHINGS for name in spelled(names, "g"))]
    try:
        sheet, is_wide = read_sheet(path, [ID, _DATE, any_weight], tab=tab, limits=LIMITS), False
    except InputError as by_row:
        sheet, is_wide = _read_wide(path, tab, by_row), True
    return with_rows(sheet), is_wide


def _read_wide(path: Path, tab: str | None, otherwise: InputError) -> Sheet:
    with suppress(InputError):
        sheet = read_sheet(path, [(*ID, *_DATE)], tab=tab, limits=LIMITS)
        has_weight = any(sheet.find_quantity(*names, unit="g") for names in _WEIGHINGS)
        if not has_weight and bool(sheet.find(*ID)) != bool(sheet.find(*_DATE)):
            return sheet
    raise otherwise


def _by_row(sheet: Sheet, order: DateOrder | None, used: set[str | None]) -> Iterator[_Reading]:
    names, people = sheet.texts(*ID), sheet.texts(*_WHO)
    used.update(sheet.find_quantity(*each, unit="g") for each in _WEIGHINGS)
    columns = [sheet.quantities(*each, unit="g") for each in _WEIGHINGS]
    moments = _moments(sheet, order)
    for row in _oldest_first(moments, names):
        for grams in (column[row] for column in columns):
            if grams is not None:
                yield _Reading(row, names[row], _dated(sheet, row, moments), grams, people[row])


def _by_subject_column(
    lab: Lab, sheet: Sheet, order: DateOrder | None, used: set[str | None]
) -> Iterator[_Reading]:
    people, moments = sheet.texts(*_WHO), _moments(sheet, order)
    rows = _oldest_first(moments, [""] * len(sheet))
    not_weights = {*used, sheet.find(*_NOTE), sheet.find("day"), sheet.find("weekday")}
    for heading in (each for each in sheet.header if column_key(each) and each not in not_weights):
        subject = subjects.find(lab, heading)
        if subject:  # an id such as `X1 g` or `A_s` names no unit
            column = sheet.numbers(heading, unit="g")
        elif _is_a_share(heading) or not any(cell[:1].isdigit() for cell in sheet.texts(heading)):
            continue
        else:
            try:
                subject = subjects.get(lab, _UNIT_AT_END.sub("", heading))
            except InputError as error:
                fact = f"{sheet.path}: with no column 'subject', each heading is one: {error.fact}"
                raise InputError(fact, remedy=error.remedy) from None
            column = _grams(sheet, heading)
        used.add(heading)
        for row in rows:
            if (grams := column[row]) is not None:
                yield _Reading(row, subject.id, _dated(sheet, row, moments), grams, people[row])


def _by_day_column(
    sheet: Sheet, order: DateOrder | None, used: set[str | None]
) -> Iterator[_Reading]:
    names, people = sheet.texts(*ID), sheet.texts(*_WHO)
    dated = [
        each for each in sheet.header if len(re.findall(r"\d+", each)) > 1 or each[:1].isdigit()
    ]
    if not dated:
        raise InputError(f"{sheet.path} has no column 'date', and none that is headed by a date")
    order = order or shared_date_order(dated)
    for heading in dated:
        text = _UNIT_AT_END.sub("", heading)
        try:
            when = _at(read_date(text, order), time_in(text))
        except InputError as error:
            raise InputError(f"{sheet.path}: in the header, {error}") from None
        used.add(heading)
        for row, grams in enumerate(_grams(sheet, heading)):
            if grams is not None:
                yield _Reading(row, names[row], when, grams, people[row])


def _grams(sheet: Sheet, heading: str) -> list[float | None]:
    unit = _UNIT_AT_END.search(heading)
    if unit and not heading_unit(heading):
        raise InputError(f"{sheet.path}: '{unit[0].strip()}' in '{heading}' is not g, mg or kg")
    return sheet.quantities(heading, unit="g")


def _is_a_share(heading: str) -> bool:
    unit = heading_unit(heading)
    return unit is not None and not unit.base


def _moments(sheet: Sheet, order: DateOrder | None) -> list[date | None]:
    days = sheet.dates(*_DATE, order=order)
    times = zip(sheet.read(read_time, *_TIME), sheet.read(time_in, *_DATE), strict=True)
    return [day and _at(day, own or beside) for day, (own, beside) in zip(days, times, strict=True)]


def _at(day: date, clock: time | None) -> date:
    # A spreadsheet writes a date that has no time as midnight.
    return day if clock in (None, time.min) else datetime.combine(day, clock or time.min)


def _dated(sheet: Sheet, row: int, moments: list[date | None]) -> date:
    if not (when := moments[row]):
        raise InputError(f"{sheet.where(row)}: the date is missing")
    return when


def _oldest_first(moments: list[date | None], names: list[str]) -> range:
    """The rows, from the bottom if the newest are on top. It orders a day's untimed weights."""
    days: dict[str, list[int]] = {}
    for name, when in zip(names, moments, strict=True):
        if when:
            days.setdefault(name, []).append(when.toordinal())
    steps = [later - earlier for own in days.values() for earlier, later in pairwise(own)]
    newest_first = sum(step < 0 for step in steps) > sum(step > 0 for step in steps)
    return range(len(moments))[::-1] if newest_first else range(len(moments))


def _record(lab: Lab, sheet: Sheet, readings: list[_Reading], answers: Answers) -> int:
    """Put on record those that are not there yet, and return how many that is."""
    rules = lab.settings().weight
    known: dict[str, Subject] = {}
    on_record: Counter[tuple[str, date, float]] = Counter()
    rows: dict[tuple[str, date, float], int] = {}
    taken = []
    for reading in readings:
        with at_row(sheet, reading.row):
            if not reading.name:
                raise InputError("this row has no subject")
            if (name := subjects.folded(reading.name)) not in known:
                known[name] = subjects.get(lab, reading.name)
                earlier = lab.facts(WeightTaken, known[name].id)
                on_record.update((name, each.day, each.says.grams) for each in earlier)
            weight = weights.bare(lab, known[name], reading.grams, reading.when)
        if rows.setdefault((name, reading.when, reading.grams), reading.row) != reading.row:
            continue  # a row that is there twice
        if on_record[name, weight.day, weight.grams]:
            on_record[name, weight.day, weight.grams] -= 1
        else:
            taken.append((reading.row, known[name], replace(weight, who=reading.who or lab.user)))
    concerns: list[Concern] = []
    for row, subject, weight in sorted(taken, key=lambda each: (each[2].day, each[2].at)):
        last = weights.latest(lab, subject.id, weight.day)
        if any(weights.doubts(subject, weight, last, rules)):  # a bottle may explain it
            known_better = weights.with_last_bottle(lab, subject.id, weight)
            doubts = weights.doubts(subject, known_better, last, rules)
            concerns += (replace(each, fact=f"{sheet.where(row)}: {each.fact}") for each in doubts)
        weights.record(lab, subject.id, weight)
    settle(concerns, answers)
    return len(taken)


def _keep_notes(lab: Lab, sheet: Sheet, order: DateOrder | None) -> None:
    notes = sheet.read(str, *_NOTE)
    if not any(notes):
        return
    names, people, moments = sheet.texts(*ID), sheet.texts(*_WHO), _moments(sheet, order)
    for row, note in enumerate(notes):
        if note:
            when = _dated(sheet, row, moments)
            with at_row(sheet, row):
                remarks.note_subject(
                    replace(lab, user=people[row] or lab.user), names[row], note, when
                )
