"""The water ledger: what each subject had on each local day, and the top-up that is due."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from rig.errors import InputError
from rig.lab.lab import Lab
from rig.lab.records import claims, colony_state, subjects
from rig.lab.records.subjects import FREE, RESTRICTED, Subject
from rig.lab.records.weights import Weight
from rig.lab.storage.fact_kinds import DayOfWater, StatusSet, TopUpGiven
from rig.lab.storage.facts import Fact
from rig.lab.storage.settings import AnimalLimits
from rig.lab.welfare.animal_facts import AnimalFacts, read_animals

MOST_DAYS = 3660
_SYRINGE_UL = 10  # what is due is rounded up to this


@dataclass(slots=True)
class WaterDay:
    """One subject's water and weights on one local day."""

    subject: Subject
    day: date
    status: str | None  # at the day's end; None before the subject was added
    limits: AnimalLimits
    weights: Sequence[Weight] = ()  # all of that day's, in order of time
    top_ups: Sequence[Fact[TopUpGiven]] = ()
    had_bottle: bool = False  # for long enough to drink its fill
    running: bool = False  # a session is under way, and its water is not here yet
    unbooked: bool = False  # a session is over, and its water is not here yet
    earned_ul: float = 0.0
    free_ul: float = 0.0  # free drops
    doubtful_ul: float = 0.0  # the part of what was earned that may not have been drunk
    seemed_dry: bool = False  # whether a dry valve is among the reasons for that
    unconfirmed_ul: float = 0.0  # more that may have been given unseen, during a break
    unmeasured: int = 0  # openings of valves with no calibration
    top_up_ul: float = 0.0
    planned_ul: float = 0.0  # it counts as nothing until someone confirms it
    need_ul: float = 0.0  # 0 unless its water is restricted, and it had no bottle
    most_top_up_ul: float = 0.0

    @property
    def weight(self) -> Weight | None:
        """That day's last."""
        return self.weights[-1] if self.weights else None

    @property
    def watered_by(self) -> tuple[str, ...]:
        """Who gave its top-ups."""
        return tuple(dict.fromkeys(each.who for each in self.top_ups))

    @property
    def total_ul(self) -> float:
        """What counts towards the need: only water that is sure."""
        return round(self.earned_ul - self.doubtful_ul + self.free_ul + self.top_up_ul, 6)

    @property
    def short_ul(self) -> float:
        """How much less than its need it has had."""
        return max(round(self.need_ul - self.total_ul, 6), 0.0)

    @property
    def due_ul(self) -> float:
        """The top-up to give now."""
        if not (short_ul := self.short_ul):
            return 0.0
        rounded_ul = math.ceil(short_ul / _SYRINGE_UL) * _SYRINGE_UL
        return max(min(rounded_ul, round(self.most_top_up_ul - self.top_up_ul, 6)), 0.0)


def millilitres(volume_ul: float) -> str:
    """A volume as people read it from a syringe."""
    return f"{volume_ul / 1000:.3f}".removesuffix("0") + " mL"


def ledger(
    lab: Lab, first: date | None = None, last: date | None = None, names: Sequence[str] = ()
) -> list[WaterDay]:
    """By subject and then by day; by default today, for all that are in the lab."""
    today = lab.today()
    first = first or last or today
    last = last or first
    if not 0 <= (last - first).days < MOST_DAYS:
        raise InputError(f"{first} to {last} is not a span of 1 to {MOST_DAYS:,} days")
    colony = colony_state.colony_state(lab)
    listed = claims.open_sessions(lab) + (colony.sessions_elsewhere() if colony else [])
    with lab.reading():
        return [
            day
            for animal in read_animals(lab, first, last, names)
            for day in days_of(
                animal, first, last, today, listed, always=bool(names) and first == last
            )
        ]


def day_of(lab: Lab, name: str, day: date | None = None) -> WaterDay:
    """One subject's day, by default today."""
    return ledger(lab, day, day, [name])[0]


def not_watered(lab: Lab, day: date | None = None) -> list[WaterDay]:
    """Those that are still due water, whether or not they ran. Raises if there is no lab."""
    lab.require()
    return [each for each in ledger(lab, day) if each.due_ul]


def days_of(
    animal: AnimalFacts,
    first: date,
    last: date,
    today: date,
    listed: Sequence[claims.Claim],
    *,
    always: bool = False,
) -> Iterator[WaterDay]:
    """An animal's days in the lab, or `always` every day, from its facts."""
    subject = animal.subject
    water: dict[date, list[DayOfWater]] = defaultdict(list)
    for session in animal.sessions:
        for part in session.says.water:
            water[session.day + timedelta(part.days_on)].append(part)
    top_ups: dict[date, list[Fact[TopUpGiven]]] = defaultdict(list)
    for top_up in animal.top_ups:
        top_ups[top_up.day].append(top_up)
    weighed: dict[date, list[Weight]] = defaultdict(list)
    weight = None
    for each in animal.weights:
        weighed[each.day].append(each)
        weight = each if each.day < first else weight
    planned = {each.day: each.says.volume_ul for each in animal.planned}
    changed_on = {each.day for each in animal.statuses}
    own_claims = [each for each in listed if each.recorded and each.subject == subject.id]
    status = subjects.status_by(animal.statuses, first, today)

    for day in map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1)):
        if day in changed_on or status is None:
            status = subjects.status_by(animal.statuses, day, today)
        present = status in (RESTRICTED, FREE) or day in changed_on
        if not (always or present or day in water or day in weighed or day in top_ups):
            continue
        limits = animal.limits.on(day)
        made = WaterDay(subject, day, status, limits, weighed.get(day, ()), top_ups.get(day, ()))
        weight = made.weight or weight
        _add_up(made, water.get(day, ()))
        made.seemed_dry = made.doubtful_ul > 0 and any(
            "may be dry" in warning
            for each in animal.sessions
            if each.day <= day <= each.day + timedelta(max(w.days_on for w in each.says.water))
            for warning in each.says.warnings
        )
        made.planned_ul = planned.get(day, 0.0)
        made.had_bottle = status == FREE or (
            day in changed_on and _bottle_s(animal.statuses, day) >= limits.shortest_bottle_s
        )
        for claim in own_claims:
            if claim.since.date() <= day <= today:
                made.running |= claim.state == "running"
                made.unbooked |= claim.state == "unrecorded" or claim.message == claims.NOT_BOOKED
        made.most_top_up_ul = limits.most_top_up_ul
        if status == RESTRICTED:
            minimum_ul = limits.minimum_ul(weight.body_g if weight else subject.baseline_g or 0.0)
            made.most_top_up_ul = max(limits.most_top_up_ul, minimum_ul)
            if not made.had_bottle:
                made.need_ul = round(max(minimum_ul, _to_target_ul(made.weight, limits)), 6)
        yield made


def _add_up(day: WaterDay, parts: Sequence[DayOfWater]) -> None:
    for part in parts[:1]:  # it is rounded already, and nearly always the only one
        day.earned_ul, day.free_ul, day.doubtful_ul = part.earned_ul, part.free_ul, part.doubtful_ul
        day.unconfirmed_ul, day.unmeasured = part.unconfirmed_ul, part.unmeasured
    for part in parts[1:]:
        day.earned_ul = round(day.earned_ul + part.earned_ul, 6)
        day.free_ul = round(day.free_ul + part.free_ul, 6)
        day.doubtful_ul = round(day.doubtful_ul + part.doubtful_ul, 6)
        day.unconfirmed_ul = round(day.unconfirmed_ul + part.unconfirmed_ul, 6)
        day.unmeasured += part.unmeasured
    for top_up in day.top_ups:
        day.top_up_ul = round(day.top_up_ul + top_up.says.volume_ul, 6)


def _bottle_s(statuses: Sequence[Fact[StatusSet]], day: date) -> float:
    """How long it had a bottle that came off on this day, by the wall clock."""
    midnight = datetime.combine(day, time.min)
    total_s, on_since = 0.0, None
    for change in (each for each in statuses if each.day <= day):
        moment = max(change.at.replace(tzinfo=None), midnight)
        if on_since:
            total_s += (moment - on_since).total_seconds()
        on_since = moment if change.says.status == FREE else None
    return total_s


def _to_target_ul(weight: Weight | None, limits: AnimalLimits) -> float:
    """1 mL for each gram below the target weight."""
    if not (limits.target_weight and weight and weight.baseline_g):
        return 0.0
    return (limits.target_weight * weight.baseline_g - weight.body_g) * 1000
