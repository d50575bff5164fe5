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
from rig.lab.storage.fact_kinds import Statement
from rig.lab.storage.facts import Fact
from rig.lab.welfare import standing, top_ups, water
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
    "all_weights_g": "",
    "entered_late": "",
    "standing_concerns": "",
}


@dataclass(frozen=True)
class SheetRow:
    """One subject's day on the sheet."""

    day: WaterDay
    exceptions: list[str]  # where the lab's rules were not met
    notes: list[str]
    concerns: list[str]  # those that stand now, on the subject's last row

    def cells(self) -> dict[str, object]:
        day, weight = self.day, self.day.weight
        volumes_ul = (day.earned_ul, day.free_ul, day.top_up_ul, day.total_ul, day.need_ul)
        values = (
            *(day.subject.id, str(day.day), day.status),
            *((weight.grams, weight.percent, weight.who) if weight else (None, None, None)),
            *(round(each / 1000, 3) for each in volumes_ul),
            *(", ".join(day.watered_by), "; ".join(self.exceptions), "; ".join(self.notes)),
            "; ".join(f"{each.grams:g}" for each in day.weights),
            "; ".join(late_entries(day)),
            "; ".join(self.concerns),
        )
        return dict(zip(COLUMNS, values, strict=True))


def lines(lab: Lab, first: date, last: date, names: Sequence[str] = ()) -> list[SheetRow]:
    """Virtual subjects are left out, unless they are named or the lab has no others."""
    concerns = standing.welfare(lab).concerns
    days = water.ledger(lab, first, min(last, max(lab.today(), first)), names)
    if not names and not all(each.virtual for each in subjects.everyone(lab)):
        days = [each for each in days if not each.subject.virtual]
    today, found = lab.today(), list[SheetRow]()
    with lab.reading():
        for name, own in groupby(days, lambda each: each.subject.id):
            traced = defaultdict(list)
            for entry in subjects.trace(lab, name, first, last):
                traced[entry.day, entry.kind == "override"].append(f"{entry.words} ({entry.who})")
            found += (
                SheetRow(
                    day,
                    [*_exceptions(day, today), *traced[day.day, True]],
                    [*remarks(day), *traced[day.day, False]],
                    [],
                )
                for day in own
                if day.day <= today
            )
            if found and found[-1].day.subject.id == name:
                own_concerns = (each for each in concerns if each.subject in (name, None))
                found[-1].concerns.extend(f"{each.level}: {each.fact}" for each in own_concerns)
    return found


def _exceptions(day: WaterDay, today: date) -> Iterator[str]:
    lowest = min(day.weights, key=lambda each: each.grams, default=None)
    limits = (day.limits.stop_below, day.limits.warn_below)
    if lowest and (broken := [limit for limit in limits if lowest.is_below(limit)]):
        which = "" if lowest is day.weight else f" at {lowest.grams:g} g"
        yield f"below {min(broken) * 100:g} % of baseline{which}"
    if day.status == subjects.RESTRICTED and not day.weight:
        yield "not weighed yet" if day.day == today else "not weighed"
    if day.short_ul:
        yield f"{millilitres(day.short_ul)} {'still due' if day.day == today else 'short'}"


def remarks(day: WaterDay) -> Iterator[str]:
    """What the day's volumes do not show."""
    if day.running:
        yield "a session is running"
    if day.unbooked:
        yield "a session's water is not in the records yet"
    if day.had_bottle and day.status == subjects.RESTRICTED:
        yield "had a bottle for part of the day"
    if day.planned_ul:
        yield f"{millilitres(day.planned_ul)} planned and not confirmed"
    for each in day.top_ups:
        if each.says.gel_g:
            yield f"given as {top_ups.worded(each.says)}"
    if day.doubtful_ul:
        why = "a valve seemed dry" if day.seemed_dry else "it was not seen to be drunk"
        yield f"{day.doubtful_ul:g} µL not counted, as {why}"
    if day.unconfirmed_ul:
        yield f"up to {day.unconfirmed_ul:g} µL unconfirmed and not counted"
    if day.unmeasured:
        yield f"{day.unmeasured} drops of unknown volume not counted"


def late_entries(day: WaterDay) -> Iterator[str]:
    """What was entered on a later day, with when and by whom."""
    entries: list[tuple[str, Fact[Statement]]] = [
        *((f"{each.grams:g} g", each.fact) for each in day.weights if each.fact),
        *((top_ups.worded(each.says), each) for each in day.top_ups),
    ]
    for what, fact in entries:
        if fact.late:
            yield f"{what} entered late, on {fact.entered:%Y-%m-%d at %H:%M} by {fact.who}"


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
    from rig.analysis.reports.page import Page  # loads Jinja

    page, rules = Page(title), lab.settings()
    need = millilitres(rules.water.daily_minimum)
    if rules.water.per_gram:
        need += f" or {rules.water.per_gram:g} µL a gram, whichever is more"
    page.text(
        f"Made on {lab.now():%Y-%m-%d at %H:%M} by {lab.user}. By the lab's present rules, a "
        f"restricted mouse needs each day {need}, and runs below "
        f"{rules.weight.stop_below * 100:g} % of its baseline only with a recorded override. "
        "Percentages are net of the implant."
    )
    if any(line.day.subject.virtual for line in found):
        page.note("This sheet has virtual subjects, whose sessions are simulated.")
    page.heading("Standing concerns")
    concerns = list(dict.fromkeys(text for line in found for text in line.concerns))
    for text in sorted(concerns, key=lambda each: not each.startswith("alarm")):
        page.note(f"{text[0].upper()}{text[1:]}.")
    if not concerns:
        page.text("None.")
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
            {"Date": _date(line), "Notes": "; ".join(notes)}
            for line in own
            if (notes := _notes_on_page(line))
        )
    page.write(path)


def _notes_on_page(line: SheetRow) -> list[str]:
    notes = [*line.exceptions, *line.notes, *late_entries(line.day)]
    if len(line.day.weights) > 1:
        notes.append("weighed " + ", then ".join(f"{each.grams:g} g" for each in line.day.weights))
    return notes


def _date(line: SheetRow) -> str:
    return str(line.day.day).replace("-", "\u2011")  # a hyphen that ends no line
