"""The water ledger: what each subject had on each local day, and the top-up that is due."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from rig.errors import InputError
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, settle
from rig.lab.lab import Lab
from rig.lab.records import claims, subjects, weights
from rig.lab.records.history import WATER_COLUMNS
from rig.lab.records.subjects import Subject
from rig.lab.records.weights import Weight
from rig.lab.storage.fact_kinds import SessionBooked, TopUpGiven
from rig.lab.storage.settings import WaterRules

MOST_DAYS = 3660
_MOST_UL = 500_000.0
_SYRINGE_UL = 10  # what is due is rounded up to this


@dataclass(frozen=True)
class WaterDay:
    subject: Subject
    day: date
    status: str | None  # None before the subject was added
    weight: Weight | None  # that day's
    running: bool  # a session is under way, and its water is not here yet
    earned_ul: float
    free_ul: float  # free drops
    doubtful_ul: float  # the part of what was earned that came from a valve that seemed dry
    unconfirmed_ul: float  # more that may have been given unseen, during a break
    unmeasured: int  # openings of valves with no calibration
    top_up_ul: float
    watered_by: tuple[str, ...]
    need_ul: float  # by the lab's rule; 0 unless its water is restricted
    most_top_up_ul: float

    @property
    def total_ul(self) -> float:
        """What counts towards the need: only water that is sure."""
        return round(self.earned_ul - self.doubtful_ul + self.free_ul + self.top_up_ul, 6)

    @property
    def short_ul(self) -> float:
        return max(round(self.need_ul - self.total_ul, 6), 0.0)

    @property
    def due_ul(self) -> float:
        """The top-up to give now."""
        rounded_ul = math.ceil(self.short_ul / _SYRINGE_UL) * _SYRINGE_UL
        return max(min(rounded_ul, self.most_top_up_ul - self.top_up_ul), 0.0)


def millilitres(volume_ul: float) -> str:
    return f"{volume_ul / 1000:.3f}".removesuffix("0") + " mL"


def ledger(
    lab: Lab, first: date | None = None, last: date | None = None, names: Sequence[str] = ()
) -> list[WaterDay]:
    """By subject and then by day; by default today, for all that are in the lab."""
    first = first or last or lab.today()
    last = last or first
    if not 0 <= (last - first).days < MOST_DAYS:
        raise InputError(f"{first} to {last} is not a span of 1 to {MOST_DAYS:,} days")
    rules, now = lab.settings().water, claims.open_sessions(lab)
    running = {each.subject for each in now if each.recorded and each.state == "running"}
    with lab.reading():
        chosen = [subjects.get(lab, name) for name in names] or subjects.everyone(lab)
        return [
            day
            for subject in chosen
            for day in _days(lab, subject, first, last, rules, subject.id in running, bool(names))
        ]


def day_of(lab: Lab, name: str, day: date | None = None) -> WaterDay:
    return ledger(lab, day, day, [name])[0]


def not_watered(lab: Lab, day: date | None = None) -> list[WaterDay]:
    """Those that are still due water, whether or not they ran."""
    return [each for each in ledger(lab, day) if each.due_ul]


def give(
    lab: Lab,
    name: str,
    volume_ul: float | None = None,
    day: date | None = None,
    answers: Answers = NO_ANSWERS,
) -> float:
    """Record a top-up, by default the one that is due, and return its volume."""
    if day and day > lab.today():
        raise InputError(f"{day} is in the future")
    before = day_of(lab, name, day)
    name = before.subject.id
    if volume_ul is None:
        if before.running:
            raise InputError(f"{name} is running, so its top-up is not known yet")
        if not (volume_ul := before.due_ul):
            raise InputError(f"{name} is due no water; to record some, say how much")
    if not 0 < volume_ul <= _MOST_UL:
        raise InputError(f"a top-up is more than nothing and up to {_MOST_UL / 1000:g} mL")
    if before.top_up_ul + volume_ul > before.most_top_up_ul:
        total, most = millilitres(before.top_up_ul + volume_ul), millilitres(before.most_top_up_ul)
        text = f"{name}'s top-ups would come to {total}, more than the lab's most of {most}"
        settle([Concern("confirm", "top-up", text)], answers)
    lab.record(name, TopUpGiven(volume_ul), lab.moment(day))
    return volume_ul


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


def _days(
    lab: Lab,
    subject: Subject,
    first: date,
    last: date,
    rules: WaterRules,
    running: bool,
    named: bool,
) -> Iterator[WaterDay]:
    name = subject.id
    water: dict[str, Counter[str]] = defaultdict(Counter)
    givers: dict[str, list[str]] = defaultdict(list)
    for session in lab.facts(SessionBooked, name, first=first, last=last):
        for part in session.says.water:
            amounts = {key: getattr(part, key) for key in WATER_COLUMNS}
            water[str(session.day + timedelta(part.days_on))].update(amounts)
    for top_up in lab.facts(TopUpGiven, name, first=first, last=last):
        water[str(top_up.day)].update({"top_up_ul": top_up.says.volume_ul})
        givers[str(top_up.day)].append(top_up.who)
    changes = {str(each.day): each.says.status for each in subjects.statuses(lab, name)}
    weighed = {each.day: each for each in weights.history(lab, name, first, last)}
    status, weight = subjects.status_on(lab, name, first), weights.latest(lab, name, first)
    today = lab.today()
    for day in (first + timedelta(n) for n in range((last - first).days + 1)):
        key = str(day)
        status, weight = changes.get(key, status), weighed.get(day, weight)
        present = status in (subjects.RESTRICTED, subjects.FREE) or key in changes
        if present or key in water or day in weighed or (named and first == last):
            sums = water[key]
            restricted = status == subjects.RESTRICTED
            yield WaterDay(
                subject,
                day,
                status,
                weighed.get(day),
                running and day == today,
                **{column: round(sums[column], 6) for column in (*WATER_COLUMNS, "top_up_ul")},
                watered_by=tuple(dict.fromkeys(givers[key])),
                need_ul=_need_ul(subject, weight, day, rules) if restricted else 0.0,
                most_top_up_ul=max(rules.most_top_up, _minimum_ul(subject, weight, rules)),
            )


def _minimum_ul(subject: Subject, weight: Weight | None, rules: WaterRules) -> float:
    body_g = weight.body_g if weight else subject.baseline_g or 0.0
    return max(rules.daily_minimum, rules.per_gram * body_g)


def _need_ul(subject: Subject, weight: Weight | None, day: date, rules: WaterRules) -> float:
    short_g = 0.0
    if rules.target_weight and weight and weight.day == day and weight.baseline_g:
        short_g = rules.target_weight * weight.baseline_g - weight.body_g
    return round(max(_minimum_ul(subject, weight, rules), short_g * 1000), 6)
