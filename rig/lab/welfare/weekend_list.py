"""The list that whoever comes in at the weekend takes to the rack, to tick and to sign."""

from datetime import date, timedelta
from pathlib import Path

from rig.errors import InputError
from rig.lab.lab import Lab
from rig.lab.records import columns, subjects, weights
from rig.lab.welfare import standing, top_ups, water
from rig.lab.welfare.water import WaterDay, millilitres
from rig.text import natural

_SATURDAY = 5
_TO_FILL_IN = "_" * 8


def next_weekend(today: date) -> tuple[date, date]:
    """The coming Saturday and Sunday, or what is left of them."""
    saturday = today + timedelta(_SATURDAY - today.weekday())
    return max(saturday, today), saturday + timedelta(1)


def rows(lab: Lab, day: date) -> list[dict[str, str]]:
    """One for each animal in the lab, by cage, whether or not water was planned for it."""
    with lab.reading():
        own = columns.columns_of(lab)
        cages = {name: columns.cage(own[name]) for name in own}
        plans = {each.subject: top_ups.worded(each.says) for each in top_ups.planned(lab, day, day)}
        days = [each for each in water.ledger(lab, day) if each.status != subjects.RETIRED]
        return [
            {
                "Cage": cages.get(name := each.subject.id, ""),
                "Subject": name,
                "Ear mark": columns.ear_mark(own.get(name, {})),
                "Last weight": _last_weight(lab, each),
                "Call below": _call_below(each),
                "Give": plans.get(name) or _unplanned(each),
                "Weight, g": _TO_FILL_IN,
                "Given by": _TO_FILL_IN,
            }
            for each in sorted(days, key=lambda e: natural(cages.get(e.subject.id, "")))
        ]


def write(lab: Lab, path: Path, first: date, last: date) -> None:
    """Write the page, with the standing concerns first and then a table for each day."""
    from rig.analysis.reports.page import Page  # loads matplotlib

    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the list is an .html file, not {path.name}")
    if not 0 <= (last - first).days <= top_ups.MOST_PLANNED_DAYS:
        raise InputError(f"{first} to {last} is not a span of up to two weeks")
    concerns = standing.welfare(lab).concerns
    page = Page(f"Water list, {first} to {last}")
    page.text(
        f"Made on {lab.now():%Y-%m-%d at %H:%M} by {lab.user}. Water on this list counts only "
        "once someone confirms in Rig that it was given."
    )
    for concern in concerns:
        page.note(f"{concern.level.capitalize()}: {concern.fact}.")
    for day in (first + timedelta(n) for n in range((last - first).days + 1)):
        page.heading(f"{day:%A} {day}")
        page.table(rows(lab, day))
    page.write(path)


def _last_weight(lab: Lab, day: WaterDay) -> str:
    weight = weights.latest(lab, day.subject.id, day.day)
    return f"{weight.grams:g} g" if weight else ""


def _call_below(day: WaterDay) -> str:
    """The limit as the scale would show it, with the implant."""
    subject = day.subject
    if not subject.baseline_g:
        return ""
    return f"{subject.baseline_g * day.limits.stop_below + subject.implant_g:.2f} g"


def _unplanned(day: WaterDay) -> str:
    if day.had_bottle:
        return "check its bottle"
    return f"{millilitres(day.due_ul)} (not planned)" if day.due_ul else "nothing more"
