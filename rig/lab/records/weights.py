"""Body weights, as a share of the baseline, and the lab's limits on them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime

from rig.errors import InputError
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, settle
from rig.lab.lab import Lab
from rig.lab.records import subjects
from rig.lab.records.limits import limits_on
from rig.lab.records.subjects import Subject
from rig.lab.storage.fact_kinds import DetailsChanged, StatusSet, SubjectAdded, WeightTaken
from rig.lab.storage.facts import Fact
from rig.lab.storage.settings import AnimalLimits, WeightRules

_RECENT_DAYS = 14  # an older weight says little about today's
_FROM_BASELINE = 0.3
_LAST_STATUSES = 4  # enough to hold the last bottle, even if its end was entered more than once


@dataclass(frozen=True)
class Weight:
    """One weighing."""

    day: date
    grams: float  # as weighed, with the implant
    baseline_g: float | None  # as they were that day
    implant_g: float
    who: str
    at: datetime | None = field(default=None, compare=False)  # if the time of day is known
    fact: Fact[WeightTaken] | None = field(default=None, compare=False)  # once it is on record
    # For one that is not on record yet: until when the animal last had a bottle before it.
    bottle_until: datetime | None = field(default=None, compare=False)

    @property
    def body_g(self) -> float:
        return self.grams - self.implant_g

    @property
    def share(self) -> float | None:
        return round(self.body_g / self.baseline_g, 9) if self.baseline_g else None

    @property
    def percent(self) -> float | None:
        """Rounded down, so that it never seems to meet a limit that it misses."""
        return None if self.share is None else int(self.share * 1000 + 1e-6) / 10

    def is_below(self, limit: float) -> bool:
        """Whether it is known to be under this share of the baseline."""
        share = self.share
        return share is not None and share < limit

    def __str__(self) -> str:
        share = "" if self.percent is None else f", {self.percent:g} % of baseline"
        return f"{self.grams:g} g{share}"


def of(lab: Lab, subject: Subject, grams: float, day: date | None = None) -> Weight:
    """A weight that is not on record yet, with all that `doubts` asks of it."""
    return with_last_bottle(lab, subject.id, bare(lab, subject, grams, day))


def bare(lab: Lab, subject: Subject, grams: float, day: date | None = None) -> Weight:
    """As `of`, without reading the records, for a sheet of many weights."""
    subjects.check_grams(subject.species, grams, "a weight")
    at = lab.moment(day)
    return Weight(at.date(), grams, subject.baseline_g, subject.implant_g, lab.user, at)


def with_last_bottle(lab: Lab, subject: str, weight: Weight) -> Weight:
    """The weight with its `bottle_until` looked up."""
    until = at = weight.at or lab.moment(weight.day)
    for change in reversed(lab.facts(StatusSet, subject, last=at.date(), most=_LAST_STATUSES)):
        if change.at <= at:
            if change.says.status == subjects.FREE:
                return replace(weight, bottle_until=until)
            until = change.at
    return weight


def weigh(
    lab: Lab, name: str, grams: float, day: date | None = None, answers: Answers = NO_ANSWERS
) -> Weight:
    """Record a weight, of now or of an earlier day or moment. Every weight of a day is kept."""
    subject = subjects.get(lab, name)
    weight = of(lab, subject, grams, day)
    with lab.writing():
        last = latest(lab, subject.id, weight.day)
        if last and (last.day, last.grams) == (weight.day, grams):
            return last  # typed twice
        settle(doubts(subject, weight, last, lab.settings().weight), answers)
        record(lab, subject.id, weight)
    return weight


def record(lab: Lab, subject: str, weight: Weight, session: str | None = None) -> None:
    """Put a weight on record without a question."""
    at = weight.at or lab.moment(weight.day)
    replace(lab, user=weight.who).record(subject, WeightTaken(weight.grams, session), at)


def strike_last(lab: Lab, name: str, grams: float | None = None) -> Weight:
    """Take back the weight that was entered last, or the last of that value. The trace keeps it."""
    subject = subjects.get(lab, name).id
    with lab.writing():
        entered = lab.facts(WeightTaken, subject, by_entry=True)
        if not (last := [each for each in entered if grams in (None, each.says.grams)][-1:]):
            which = "" if grams is None else f" of {grams:g} g"
            raise InputError(f"{subject} has no weight{which} on record")
        (weight,) = _weights(lab, subject, last)
        lab.strike(last[0])
        subjects.leave_trace(lab, subject, "struck", f"struck out {weight.grams:g} g", weight.day)
    return weight


def latest(lab: Lab, subject: str, day: date) -> Weight | None:
    """The last weight on or before that day."""
    with lab.reading():
        found = _weights(lab, subject, lab.facts(WeightTaken, subject, last=day, most=1))
    return found[0] if found else None


def history(lab: Lab, subject: str, first: date = date.min, last: date = date.max) -> list[Weight]:
    """Every weight of those days, in order of time."""
    with lab.reading():
        return _weights(lab, subject, lab.facts(WeightTaken, subject, first=first, last=last))


def by_todays_baseline(weight: Weight, subject: Subject) -> Weight:
    """A weight as limits judge it: a baseline that was corrected since applies at once.

    So does a heavier implant, which may have been on the scale before anyone entered it.
    """
    implant_g = max(weight.implant_g, subject.implant_g)
    return replace(weight, baseline_g=subject.baseline_g, implant_g=implant_g)


def doubts(
    subject: Subject, weight: Weight, last: Weight | None, rules: WeightRules
) -> Iterator[Concern]:
    """Whether it looks like a slip of the finger, or another animal."""
    if last and (weight.day - last.day).days <= _RECENT_DAYS:
        if _has_regained(weight, last, rules):
            return
        before_g, allowed, what = (
            last.body_g,
            rules.plausible_change,
            f"{last.grams:g} g on {last.day}",
        )
    elif subject.baseline_g:
        before_g, allowed = subject.baseline_g, _FROM_BASELINE
        what = f"its baseline of {before_g:g} g"
    else:
        return
    if before_g > 0 and abs(change := weight.body_g / before_g - 1) > allowed:
        how = f"{abs(change) * 100:.0f} % {'more' if change > 0 else 'less'}"
        text = f"{weight.grams:g} g is an unlikely weight for {subject.id}: {how} than {what}"
        yield Concern("confirm", "weight", text)


def _has_regained(weight: Weight, last: Weight, rules: WeightRules) -> bool:
    """With a bottle since its last weight, an animal may be back at about its baseline."""
    if not (weight.bottle_until and weight.baseline_g and last.at):
        return False
    most_g = weight.baseline_g * (1 + rules.plausible_change)
    return weight.bottle_until > last.at and last.body_g <= weight.body_g <= most_g


def verdict(lab: Lab, name: str, weight: Weight) -> Concern | None:
    """As `too_light`, by the subject's own limits for today."""
    subject = subjects.get(lab, name)
    return too_light(subject.id, weight, limits_on(lab, subject.id, subject.species, lab.today()))


def too_light(subject: str, weight: Weight, rules: AnimalLimits) -> Concern | None:
    """What is to be said of a weight before a session, if anything."""
    found = f"{subject} weighed {weight} on {weight.day}"
    if weight.is_below(rules.stop_below):
        limit = f"{rules.stop_below * 100:g} %"
        return Concern("override", "underweight", f"{found}, below the lab's limit of {limit}")
    if weight.is_below(rules.warn_below):
        return Concern("note", "light", f"{found}, below {rules.warn_below * 100:g} %")
    return None


def _weights(lab: Lab, subject: str, taken: list[Fact[WeightTaken]]) -> list[Weight]:
    if not taken:
        return []
    added = lab.facts(SubjectAdded, subject, by_entry=True)[0]
    return from_facts(taken, added, lab.facts(DetailsChanged, subject, by_entry=True))


def from_facts(
    taken: list[Fact[WeightTaken]], added: Fact[SubjectAdded], changes: list[Fact[DetailsChanged]]
) -> list[Weight]:
    """Each with the baseline and implant of its day. With no baseline yet, the first one since."""
    first = added.says.details
    found = []
    for fact in taken:
        day, says = fact.day, fact.says
        baseline_g, implant_g = first["baseline_g"], first["implant_g"]
        if says.implant_g is not None:
            baseline_g, implant_g = says.baseline_g, says.implant_g
        for change in changes:
            if change.day <= day or baseline_g is None:
                baseline_g = change.says.details.get("baseline_g", baseline_g)
            if change.day <= day:
                implant_g = change.says.details.get("implant_g", implant_g)
        found.append(Weight(day, says.grams, baseline_g, implant_g, fact.who, fact.at, fact))
    return found
