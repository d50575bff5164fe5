"""The dated sheet of weights and water for the vet, as CSV or HTML."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from pathlib import Path

from rig.errors import InputError
from rig.files import sheet_text, whole_file
from rig.lab.lab import Lab
from rig.lab.records import subjects
from rig.lab.records.subjects import Subject
from rig.lab.storage.settings import WeightRules
from rig.lab.welfare import water
from rig.lab.welfare.water import WaterDay, millilitres

# The CSV file's column: its heading on the page, if it is in the table there
COLUMNS = {
    "subject": "",
    "date": "Date",
    "status": "Water",
    "weight_g": "Weight, g",
    "percent_of_baseline": "% of baseline",
    "weighed_by": "Weighed by",
    "earned_ml": "Earned, mL",
    "free_ml": "Free, mL",
    "top_up_ml": "Top-up, mL",
    "total_ml": "Total, mL",
    "need_ml": "Need, mL",
    "watered_by": "Watered by",
    "exceptions": "",
    "notes": "",
}


@dataclass(frozen=True)
class SheetRow:
    day: WaterDay
    exceptions: list[str]  # where the lab's rules were not met
    notes: list[str]

    def cells(self) -> dict[str, object]:
        day, weight = self.day, self.day.weight
        volumes_ul = (day.earned_ul, day.free_ul, day.top_up_ul, day.total_ul, day.need_ul)
        values = (
            *(day.subject.id, str(day.day), day.status),
            *((weight.grams, weight.percent, weight.who) if weight else (None, None, None)),
            *(round(each / 1000, 3) for each in volumes_ul),
            *(", ".join(day.watered_by), "; ".join(self.exceptions), "; ".join(self.notes)),
        )
        return dict(zip(COLUMNS, values, strict=True))


def lines(lab: Lab, first: date, last: date, names: Sequence[str] = ()) -> list[SheetRow]:
    """Virtual subjects are left out, unless they are named or the lab has no others."""
    days = water.ledger(lab, first, min(last, max(lab.today(), first)), names)
    if not names and not all(each.virtual for each in subjects.everyone(lab)):
        days = [each for each in days if not each.subject.virtual]
    rules, today, found = lab.settings().weight, lab.today(), list[SheetRow]()
    with lab.reading():
        for name, own in groupby(days, lambda each: each.subject.id):
            traced = defaultdict(list)
            for entry in subjects.trace(lab, name, first, last):
                traced[entry.day, entry.kind == "override"].append(f"{entry.words} ({entry.who})")
            found += (
                SheetRow(
                    day,
                    [*_exceptions(day, rules, today), *traced[day.day, True]],
                    [*remarks(day), *traced[day.day, False]],
                )
                for day in own
                if day.day <= today
            )
    return found


def _exceptions(day: WaterDay, rules: WeightRules, today: date) -> Iterator[str]:
    share = day.weight.share if day.weight else None
    limits = [limit for limit in (rules.stop_below, rules.warn_below) if share and share < limit]
    if limits:
        yield f"below {min(limits) * 100:g} % of baseline"
    if day.status == subjects.RESTRICTED and not day.weight:
        yield "not weighed yet" if day.day == today else "not weighed"
    if day.short_ul:
        yield f"{millilitres(day.short_ul)} {'still due' if day.day == today else 'short'}"


def remarks(day: WaterDay) -> Iterator[str]:
    """Water that is not in the day's total."""
    if day.running:
        yield "a session is running"
    if day.doubtful_ul:
        yield f"{day.doubtful_ul:g} µL not counted, as a valve seemed dry"
    if day.unconfirmed_ul:
        yield f"up to {day.unconfirmed_ul:g} µL unconfirmed and not counted"
    if day.unmeasured:
        yield f"{day.unmeasured} drops of unknown volume not counted"


def write(
    lab: Lab, path: Path, first: date, last: date, names: Sequence[str] = ()
) -> list[SheetRow]:
    """The file's suffix, .csv or .html, says which."""
    if path.suffix.lower() not in (".csv", ".html", ".htm"):
        raise InputError(f"the sheet is a .csv or an .html file, not {path.name}")
    found = lines(lab, first, last, names)
    if not found:
        raise InputError(f"nothing is on record from {first} to {last}")
    if path.suffix.lower() != ".csv":
        _write_page(lab, path, found, f"Weights and water, {first} to {last}")
        return found
    # The mark at the start is what makes Excel read UTF-8.
    with whole_file(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        for line in found:
            writer.writerow(sheet_text(c) if type(c) is str else c for c in line.cells().values())
    return found


def describe(subject: Subject) -> str:
    parts = [
        "virtual " * subject.virtual + f"{subject.sex} {subject.species}".strip(),
        subject.strain,
        subject.born and f"born {subject.born}",
        f"baseline {subject.baseline_g:g} g" if subject.baseline_g else "no baseline weight",
        subject.implant_g and f"implant {subject.implant_g:g} g",
    ]
    return ", ".join(str(part) for part in parts if part)


def _write_page(lab: Lab, path: Path, found: list[SheetRow], title: str) -> None:
    from rig.analysis.reports.page import Page  # loads matplotlib

    page, rules = Page(title), lab.settings()
    need = millilitres(rules.water.daily_minimum)
    if rules.water.per_gram:
        need += f" or {rules.water.per_gram:g} µL a gram, whichever is more"
    page.text(
        f"Made on {lab.now():%Y-%m-%d at %H:%M} by {lab.user}. By the lab's present rules, a "
        f"restricted animal needs each day {need}, and runs below "
        f"{rules.weight.stop_below * 100:g} % of its baseline only with a recorded override. "
        "Percentages are net of the implant."
    )
    if any(line.day.subject.virtual for line in found):
        page.note("This sheet has virtual subjects, whose sessions are simulated.")
    page.heading("Exceptions")
    exceptions = [
        {"Subject": line.day.subject.id, "Date": _date(line), "What": "; ".join(line.exceptions)}
        for line in found
        if line.exceptions
    ]
    page.table(exceptions)
    if not exceptions:
        page.text("None.")
    for subject, group in groupby(found, lambda line: line.day.subject):
        own = list(group)
        page.heading(subject.id)
        page.text(describe(subject))
        page.table(
            {COLUMNS[key]: cell for key, cell in line.cells().items() if COLUMNS[key]}
            | {"Date": _date(line)}
            for line in own
        )
        page.table(
            {"Date": _date(line), "Notes": "; ".join([*line.exceptions, *line.notes])}
            for line in own
            if line.exceptions or line.notes
        )
    page.write(path)


def _date(line: SheetRow) -> str:
    return str(line.day.day).replace("-", "\u2011")  # a hyphen that ends no line
