"""Water given by hand, to one animal or many, now or as planned for a weekend."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from rig import units
from rig.errors import InputError, Remedy
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, settle
from rig.lab.lab import Lab
from rig.lab.records import subjects
from rig.lab.storage.fact_kinds import TopUpGiven, TopUpPlanned
from rig.lab.storage.facts import Fact
from rig.lab.welfare import standing, water
from rig.lab.welfare.water import WaterDay, millilitres

MOST_PLANNED_DAYS = 14
_MOST_UL = 500_000.0
_TYPED_TWICE_WITHIN = timedelta(minutes=30)
_NIGHT_ENDS = 4  # before this hour, water is as likely to be for the day that has just ended


@dataclass(frozen=True)
class Gel:
    """An amount of gel, of which the lab's `gel_water` counts as water."""

    grams: float


Amount = float | Gel  # a plain number is microlitres of water


def read_amount(text: str) -> Amount:
    """`0.6 mL` or `600 uL` of water, or `2 g` of gel."""
    typed = re.sub(r"(?i) *(of +)?gel$", "", text.strip())
    if units.parse(typed).unit == "g":
        return Gel(units.parse_as(typed, "g"))
    return units.parse_as(typed, "ul")


def give(
    lab: Lab,
    name: str,
    amount: Amount | None = None,
    day: date | None = None,
    answers: Answers = NO_ANSWERS,
) -> float:
    """Record one top-up, by default the one that is due, and return its volume."""
    if given := give_many(lab, [name], amount, day, answers):
        return given[0].says.volume_ul
    found = water.day_of(lab, name, lab.moment(day).date())
    if found.running:
        raise InputError(f"{found.subject.id} is running, so its top-up is not known yet")
    raise InputError(f"{found.subject.id} is due no water; to record some, say how much")


def give_many(
    lab: Lab,
    names: Sequence[str],
    amount: Amount | None = None,
    day: date | None = None,
    answers: Answers = NO_ANSWERS,
) -> list[Fact[TopUpGiven]]:
    """Record a top-up for each, or for none. `day` may be a day or a moment that is past.

    With no amount each gets what is due, and those that are running or due nothing are passed
    over. While yesterday is unsettled and no day is named, it asks.
    """
    lab.require()
    at, says = lab.moment(day), None if amount is None else _as_water(lab, amount)
    if not names:
        return []
    with lab.writing():
        gifts = [
            (each, says or TopUpGiven(each.due_ul))
            for each in water.ledger(lab, at.date(), at.date(), _distinct(lab, names))
            if says or (each.due_ul and not each.running)
        ]
        doubts = [doubt for before, gift in gifts for doubt in _doubts(lab, before, gift)]
        if gifts and day is None:
            doubts += which_day(lab, [before.subject.id for before, _ in gifts])
        settle(doubts, answers)
        return [
            lab.record(before.subject.id, gift, at, replaces=_plan_for(lab, before))
            for before, gift in gifts
        ]


def strike_last(lab: Lab, name: str) -> float:
    """Take back the top-up that was entered last, and return its volume. The trace keeps it."""
    subject = subjects.get(lab, name).id
    with lab.writing():
        if not (last := lab.facts(TopUpGiven, subject, most=1, by_entry=True)):
            raise InputError(f"{subject} has no top-up on record")
        lab.strike(last[0])
        words = f"struck out a top-up of {millilitres(last[0].says.volume_ul)}"
        subjects.leave_trace(lab, subject, "struck", words, last[0].day)
    return last[0].says.volume_ul


def strike_todays(lab: Lab, names: Sequence[str]) -> dict[str, float]:
    """As `strike_last`, for each whose last top-up was entered today. The rest are passed over."""
    with lab.writing():
        return {
            name: strike_last(lab, name)
            for name in _distinct(lab, names)
            for last in lab.facts(TopUpGiven, name, most=1, by_entry=True)
            if last.entered.date() == lab.today()
        }


def plan(
    lab: Lab, names: Sequence[str], first: date, last: date, amount: Amount | None = None
) -> list[Fact[TopUpPlanned]]:
    """Plan water for each of those days, by default what each will need, in place of other plans.

    Those that will need none, as they have a bottle, are passed over.
    """
    if not (lab.today() <= first <= last <= lab.today() + timedelta(MOST_PLANNED_DAYS)):
        raise InputError(
            f"water is planned from today to {MOST_PLANNED_DAYS} days ahead, "
            f"and not from {first} to {last}"
        )
    says = None if amount is None else _as_water(lab, amount)
    made = []
    with lab.writing():
        for day in water.ledger(lab, first, last, _distinct(lab, names)) if names else ():
            if day.due_ul:
                gift = says or TopUpGiven(day.due_ul)
                planned = TopUpPlanned(gift.volume_ul, gift.gel_g)
                at, old = lab.noon(day.day), _plan_for(lab, day)
                made.append(lab.record(day.subject.id, planned, at, replaces=old))
    return made


def planned(
    lab: Lab, first: date | None = None, last: date | None = None
) -> list[Fact[TopUpPlanned]]:
    """The plans that nobody has confirmed or cancelled, by default from two weeks ago on."""
    first = first or lab.today() - timedelta(MOST_PLANNED_DAYS)
    return lab.facts(TopUpPlanned, first=first, last=last)


def confirm(lab: Lab, names: Sequence[str], day: date) -> list[Fact[TopUpGiven]]:
    """Record that the water planned for a day was given. Only then does it count."""
    at = lab.moment(day)
    with lab.writing():
        return [
            lab.record(each.subject, TopUpGiven(each.says.volume_ul, each.says.gel_g), at, each)
            for each in _plans_of(lab, names, at.date(), at.date())
        ]


def cancel(lab: Lab, names: Sequence[str], first: date, last: date) -> list[Fact[TopUpPlanned]]:
    """Drop the plans for those days."""
    with lab.writing():
        dropped = _plans_of(lab, names, first, last)
        for each in dropped:
            lab.strike(each)
    return dropped


def worded(says: TopUpGiven | TopUpPlanned) -> str:
    """An amount as it was or is to be given."""
    volume = millilitres(says.volume_ul)
    return f"{says.gel_g:g} g of gel ({volume})" if says.gel_g else volume


def _plans_of(lab: Lab, names: Sequence[str], first: date, last: date) -> list[Fact[TopUpPlanned]]:
    chosen = set(_distinct(lab, names))
    return [each for each in planned(lab, first, last) if each.subject in chosen]


def _plan_for(lab: Lab, day: WaterDay) -> Fact[TopUpPlanned] | None:
    if not day.planned_ul:
        return None
    return lab.facts(TopUpPlanned, day.subject.id, first=day.day, last=day.day)[-1]


def _distinct(lab: Lab, names: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(subjects.get(lab, name).id for name in names))


def _as_water(lab: Lab, amount: Amount) -> TopUpGiven:
    if isinstance(amount, Gel):
        volume_ul = round(amount.grams * 1000 * lab.settings().water.gel_water, 6)
        says = TopUpGiven(volume_ul, amount.grams)
    else:
        says = TopUpGiven(float(amount))
    if not 0 < says.volume_ul <= _MOST_UL:
        raise InputError(f"a top-up is more than nothing and up to {_MOST_UL / 1000:g} mL")
    return says


def _doubts(lab: Lab, before: WaterDay, gift: TopUpGiven) -> Iterator[Concern]:
    name, total_ul = before.subject.id, round(before.top_up_ul + gift.volume_ul, 6)
    if total_ul > before.most_top_up_ul:
        total, most = millilitres(total_ul), millilitres(before.most_top_up_ul)
        text = f"{name}'s top-ups would come to {total}, more than the lab's most of {most}"
        yield Concern("confirm", "top-up", text)
    for earlier in before.top_ups:
        # Water that is entered twice hides a shortfall. For a past day, any twin is suspect.
        recent = abs(lab.now() - earlier.entered) <= _TYPED_TWICE_WITHIN
        if earlier.says == gift and (recent or before.day < lab.today()):
            text = (
                f"{earlier.who} entered {worded(gift)} for {name} on {before.day} already, at "
                f"{earlier.entered:%H:%M}; this would be a second one"
            )
            yield Concern("confirm", "again", text)
            break


def which_day(lab: Lab, names: Sequence[str]) -> Iterator[Concern]:
    """The question to put if any of these is still short for yesterday."""
    yesterday = lab.today() - timedelta(1)
    unsettled = [
        str(concern.subject)
        for concern, causes in standing.welfare(lab, names).causes.items()
        if concern.kind == "short_of_water" and causes[-1].startswith(str(yesterday))
    ]
    if unsettled:
        text = (
            f"yesterday, {yesterday}, is still short for {', '.join(unsettled)}, "
            "so this water could be for either day"
        )
        at_night = lab.now().hour < _NIGHT_ENDS
        yield Concern("refuse" if at_night else "confirm", "day", text, Remedy.NAME_DAY)
