"""The fields that the dialogs on water and weight share: how much, and on which day."""

from collections.abc import Sequence
from datetime import date, timedelta

from rig.formats.tables.sheets import read_number
from rig.gui.base import words
from rig.gui.base.dialogs import Field, Values
from rig.lab.monitor.survey import SurveyedSubject
from rig.lab.welfare import top_ups
from rig.lab.welfare.checks import LOOK_BACK_DAYS
from rig.lab.welfare.top_ups import Amount, Gel
from rig.lab.welfare.typed_times import read_moment
from rig.text import first_few

_FORMS = (("water", "Water, in mL"), ("gel", "Gel, in grams"))
_MOST_NAMED = 30


def whom(names: Sequence[str]) -> str:
    """One id, or how many there are."""
    return names[0] if len(names) == 1 else f"{len(names)} subjects"


def listed(names: Sequence[str]) -> str:
    """The ids, as far as a dialog has room for them."""
    return first_few(names, _MOST_NAMED)


def amount_fields(if_empty: str) -> list[Field]:
    """A number, and whether it is of water or of gel."""
    return [Field("volume", "Amount", help=if_empty), Field("form", "Given as", choices=_FORMS)]


def amount_of(values: Values) -> Amount | None:
    """What `amount_fields` hold. A unit that is typed wins over the choice."""
    typed = values["volume"]
    if not typed:
        if values["form"] == "gel":
            words.grams(typed, "the weight of the gel")
        return None
    if typed[-1].isalpha():
        return top_ups.read_amount(typed.replace(",", "."))
    # Nobody gives a litre, so the mark in `1,250` is a decimal one.
    number = read_number(typed, "," if "," in typed else ".")
    return Gel(number) if values["form"] == "gel" else round(number * 1000, 6)


def was_short(animals: Sequence[SurveyedSubject]) -> bool:
    """Whether an earlier day is short for any of them, so that an entry may be meant for that."""
    return any(c.kind == "short_of_water" for each in animals for c in each.concerns)


def day_field(label: str, today: date, *, must_say: bool = False) -> Field:
    """Today, or one of the days that the concerns look back over."""
    past = [today - timedelta(back) for back in range(1, LOOK_BACK_DAYS + 1)]
    first = [("", "Choose…"), (str(today), "Today")] if must_say else [("", "Today")]
    choices = [*first, *((str(day), words.day_name(day, today)) for day in past)]
    return Field(
        "day", label, help="An entry for an earlier day is marked as late.", choices=choices
    )


def time_field() -> Field:
    """The time of day that goes with `day_field`."""
    return Field(
        "time", "At", help="Such as 17:00. Left empty, it is now, or noon of an earlier day."
    )


def moment_of(values: Values, today: date) -> date | None:
    """The day or moment that was stated, or None for now."""
    day = date.fromisoformat(values["day"]) if values["day"] else None
    return read_moment(values["time"], day or today) if values.get("time") else day
