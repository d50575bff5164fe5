"""The checks on one animal, each a function of its facts.

To add one, write it and list it in `CHECKS`, and in docs/welfare.md. With each concern it yields
the causes, such as days or weights, that an acknowledgement would cover.
"""

from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta

from msgspec import Struct

from rig.errors import Remedy
from rig.lab.concerns import Concern, Level
from rig.lab.lab import Lab
from rig.lab.records import limits, weights
from rig.lab.records.subjects import FREE, RESTRICTED, RETIRED
from rig.lab.records.weights import Weight
from rig.lab.storage.fact_kinds import (
    ClockWentBack,
    Statement,
    TakenOutOfBox,
)
from rig.lab.storage.facts import Fact
from rig.lab.storage.settings import LabSettings
from rig.lab.welfare.animal_facts import AnimalFacts
from rig.lab.welfare.water import WaterDay, millilitres
from rig.units import counted

LOOK_BACK_DAYS = 14
_LOSS_DAYS = 3
_DAYS_LISTED = 3  # more short days than this are only counted
_IN_BOX_AT_MOST = timedelta(hours=12)  # after that, the water that it missed raises the alarm


class Case(Struct, frozen=True):
    """All that the checks know of one animal."""

    lab: Lab
    now: datetime
    settings: LabSettings
    facts: AnimalFacts
    days: list[WaterDay]  # up to today
    status: str | None
    acknowledged: set[tuple[str, str]]  # kind and cause
    clock_faults: list[Fact[ClockWentBack]]

    def open(self, kind: str, cause: str) -> bool:
        return (kind, cause) not in self.acknowledged

    def midnight(self, day: date) -> datetime:
        return self.lab.local(datetime.combine(day, time.min))

    def found(
        self, level: Level, kind: str, fact: str, remedy: Remedy, since: datetime | None
    ) -> Concern:
        name = self.facts.subject.id
        return Concern(level, kind, f"{name} {fact}", remedy, name, since=since or self.now)


Found = Iterator[tuple[Concern, list[str]]]


def _short_of_water(case: Case) -> Found:
    """A day that is over, with a top-up still due."""
    today = case.now.date()
    short = {
        cause: day
        for day in case.days
        if day.day < today and day.need_ul and day.due_ul and not day.running
        if case.open("short_of_water", cause := f"{day.day} {day.short_ul:g}")
    }
    if not short:
        return

    def by_how_much(day: WaterDay) -> str:
        when = f"yesterday, {day.day}" if (today - day.day).days == 1 else f"on {day.day}"
        planned = " (its planned water is not confirmed)" if day.planned_ul else ""
        return f"by {millilitres(day.short_ul)} {when}{planned}"

    days = list(short.values())
    since = case.midnight(days[0].day + timedelta(1))
    if len(days) > _DAYS_LISTED:
        fact = f"was short of water on {len(days)} days, last {by_how_much(days[-1])}"
    else:
        fact = f"was short of water {' and '.join(map(by_how_much, days))}"
    yield case.found("alarm", "short_of_water", fact, Remedy.GIVE_WATER, since), list(short)


def _weight_limits(case: Case) -> Found:
    """A breach is an alarm until a later day's weights, entered after it, are all sound."""
    if case.status == RETIRED or not case.facts.weights:
        return
    subject, today = case.facts.subject, case.now.date()
    last_day, rules = case.facts.weights[-1].day, case.facts.limits.on(today)
    lasts = [
        weights.by_todays_baseline(w, subject) for w in case.facts.weights if w.day == last_day
    ]
    still_under = any(each.is_below(rules.stop_below) for each in lasts)
    newest_tick = max(each.fact.tick for each in lasts if each.fact)
    under: dict[str, tuple[Weight, float]] = {}
    was_under: dict[str, tuple[Weight, float]] = {}
    earlier = [each for each in case.facts.weights if each.day != last_day]
    for weight in (*earlier, *lasts):
        is_last = weight.day == last_day
        limit = rules.stop_below if is_last else case.facts.limits.on(weight.day).stop_below
        if not weight.is_below(limit) or (
            not is_last and (today - weight.day).days > LOOK_BACK_DAYS
        ):
            continue
        assert weight.fact
        if case.open("underweight", weight.fact.id) and case.open(
            "was_underweight", weight.fact.id
        ):
            stands = still_under or weight.fact.tick > newest_tick
            (under if stands else was_under)[weight.fact.id] = (weight, limit)
    if under:
        fact, since = _breach(list(under.values()))
        yield case.found("alarm", "underweight", fact, Remedy.CARE_FOR_WEIGHT, since), list(under)
    if was_under:
        fact, since = _breach(list(was_under.values()))
        fact += ", and has gained since"
        concern = case.found("warning", "was_underweight", fact, Remedy.ACKNOWLEDGE, since)
        yield concern, list(was_under)
    last = lasts[-1]
    if not still_under and last.is_below(rules.warn_below) and case.open("light", str(last.day)):
        fact = f"weighed {last} on {last.day}, below {rules.warn_below * 100:g} %"
        yield case.found("warning", "light", fact, Remedy.WATCH_WEIGHT, last.at), [str(last.day)]


def _breach(under: list[tuple[Weight, float]]) -> tuple[str, datetime | None]:
    """In words, the lowest weight of the last day; and when the first was taken."""
    weight, limit = max(under, key=lambda each: (each[0].day, -each[0].grams))
    fact = f"weighed {weight} on {weight.day}, below the lab's limit of {limit * 100:g} %"
    if len(under) > 1:
        fact += f" ({len(under)} such weights)"
    return fact, under[0][0].at


def _losing_weight(case: Case) -> Found:
    """A day with a bottle is no mark to fall from, since the animal is then full of water."""
    weighed = [each for each in case.days if each.weights]
    if case.status == RETIRED or not weighed:
        return
    last = weighed[-1].weights[-1]
    before = [
        each.weights[-1]
        for each in weighed[:-1]
        if (last.day - each.day).days <= _LOSS_DAYS and (case.status == FREE or not each.had_bottle)
    ]
    heaviest = max(before, key=lambda each: each.body_g, default=None)
    if not heaviest or heaviest.body_g <= 0:
        return
    lost = 1 - last.body_g / heaviest.body_g
    if 0 < case.settings.weight.fast_loss < lost and case.open("losing_weight", str(last.day)):
        fact = (
            f"has lost {lost * 100:.0f} % of its weight in "
            f"{counted((last.day - heaviest.day).days, 'day')}, "
            f"from {heaviest.grams:g} g to {last.grams:g} g"
        )
        concern = case.found("warning", "losing_weight", fact, Remedy.WATCH_WEIGHT, last.at)
        yield concern, [str(last.day)]


def _not_weighed(case: Case) -> Found:
    subject, today = case.facts.subject, case.now.date()
    if case.status != RESTRICTED or (subject.virtual and subject.baseline_g is None):
        return
    restricted_on = [each for each in case.facts.statuses if each.day <= today][-1:]
    last = case.facts.weights[-1] if case.facts.weights else None
    known_on = max([each.day for each in (*restricted_on, last) if each], default=today)
    allowed = timedelta(seconds=case.settings.weight.weigh_every)
    # Acknowledging buys one more span, and not for ever.
    cause = f"{known_on} {(today - known_on - timedelta(1)) // allowed}"
    if today - known_on > allowed and case.open("not_weighed", cause):
        fact = f"has not been weighed since {last.day}" if last else "has never been weighed"
        since = case.midnight(known_on + allowed + timedelta(1))
        yield case.found("warning", "not_weighed", fact, Remedy.WEIGH, since), [cause]
    began = restricted_on[0] if restricted_on else None
    if subject.baseline_g is None and began and began.day < today and case.open("no_baseline", ""):
        fact = "has no baseline weight, so the lab's weight limit cannot protect it"
        yield case.found("warning", "no_baseline", fact, Remedy.EDIT_SUBJECT, began.at), [""]


def _no_water_rule(case: Case) -> Found:
    subject, today = case.facts.subject, case.now.date()
    if case.status == RESTRICTED and not case.facts.limits.on(today).has_water_rule:
        fact = limits.no_rule(subject.id, subject.species).removeprefix(f"{subject.id} ")
        if case.open("no_water_rule", str(today)):
            since = case.facts.statuses[-1].at
            yield case.found("alarm", "no_water_rule", fact, Remedy.SET_LIMITS, since), [str(today)]


def _free_but_working(case: Case) -> Found:
    """If its bottle is really off, nothing is ever due and it gets only what it earns."""
    statuses = case.facts.statuses
    if all(each.says.status != FREE for each in statuses):
        return
    worked = []
    for session in case.facts.sessions:
        then = [each.says.status for each in statuses if each.at <= session.at]
        if then[-1:] == [FREE] and case.open("free_but_working", session.says.session):
            worked.append(session)
    if worked:
        days = ", ".join(dict.fromkeys(str(each.day) for each in worked))
        fact = f"ran on {days} while marked as having a bottle, so no top-up came due"
        concern = case.found("alarm", "free_but_working", fact, Remedy.SETTLE_BOTTLE, worked[0].at)
        yield concern, [each.says.session for each in worked]


def _quit_early(case: Case) -> Found:
    for last in case.facts.sessions[-1:]:
        says = last.says
        if case.status != RETIRED and says.quit_early and case.open("quit_early", says.session):
            fact = f"quit after {counted(says.trials, 'trial')} in {says.box} on {last.day}"
            concern = case.found("warning", "quit_early", fact, Remedy.CHECK_ANIMAL, last.at)
            yield concern, [says.session]


def _misdated(case: Case) -> Found:
    """It outlasts the lab's own alarm, which ends when time catches up with the wrong records."""
    faults = [each for each in case.clock_faults if case.open("misdated", each.id)]
    if faults:
        first = faults[0]
        fact = (
            f"has records that may be on the wrong day: the clock went back from "
            f"{first.says.newest:%Y-%m-%d %H:%M} to {first.entered:%Y-%m-%d %H:%M}"
        )
        concern = case.found("alarm", "misdated", fact, Remedy.SET_CLOCK, first.entered)
        yield concern, [each.id for each in faults]


CHECKS: tuple[Callable[[Case], Found], ...] = (
    _weight_limits,
    _short_of_water,
    _free_but_working,
    _no_water_rule,
    _misdated,
    _losing_weight,
    _not_weighed,
    _quit_early,
)


def left_in_box(case: Case) -> Found:
    """For the last animal in a box. Any entry for it since then shows that it was in hand."""
    last, name = case.facts.sessions[-1], case.facts.subject.id
    ended = last.at + timedelta(seconds=last.says.duration_s)
    allowed = timedelta(seconds=case.settings.warnings.left_in_box)
    if not (allowed and allowed < case.now - ended < _IN_BOX_AT_MOST) or case.status == RETIRED:
        return
    entries: list[Fact[Statement] | None] = [
        *case.facts.top_ups,
        *case.facts.statuses,
        *(each.fact for each in case.facts.weights),
        *case.lab.facts(TakenOutOfBox, name, most=1, by_entry=True),
    ]
    if any(
        each and not each.late and (each.tick > last.tick or each.at > ended) for each in entries
    ):
        return
    if case.open("left_in_box", last.says.session):
        fact = f"may still be in {last.says.box}: its session ended at {ended:%H:%M}"
        concern = case.found("warning", "left_in_box", fact, Remedy.TAKE_OUT, ended + allowed)
        yield concern, [last.says.session]
