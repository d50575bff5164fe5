"""Body weights, as a share of the baseline, and the lab's limits on them."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from rig.errors import InputError
from rig.lab.concerns import NO_ANSWERS, Answers, Concern, settle
from rig.lab.lab import Lab
from rig.lab.records import subjects
from rig.lab.records.subjects import Subject
from rig.lab.storage.database import insert
from rig.lab.storage.settings import WeightRules

_RECENT_DAYS = 14  # an older weight says little about today's
_FROM_BASELINE = 0.3


@dataclass(frozen=True)
class Weight:
    day: date
    grams: float  # as weighed, with the implant
    baseline_g: float | None  # as they were that day
    implant_g: float
    who: str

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

    def __str__(self) -> str:
        share = "" if self.percent is None else f", {self.percent:g} % of baseline"
        return f"{self.grams:g} g{share}"


def of(lab: Lab, subject: Subject, grams: float, day: date | None = None) -> Weight:
    """A weight that is not on record yet."""
    subjects.check_grams(subject.species, grams, "a weight")
    if day and day > lab.today():
        raise InputError(f"{day} is in the future")
    return Weight(day or lab.today(), grams, subject.baseline_g, subject.implant_g, lab.user)


def weigh(
    lab: Lab, name: str, grams: float, day: date | None = None, answers: Answers = NO_ANSWERS
) -> Weight:
    """Record a weight. Of several on one day, the last counts."""
    subject = subjects.get(lab, name)
    weight = of(lab, subject, grams, day)
    settle(
        doubts(subject, weight, latest(lab, subject.id, weight.day), lab.settings().weight), answers
    )
    record(lab, subject.id, weight)
    return weight


def record(lab: Lab, subject: str, weight: Weight, session: str | None = None) -> None:
    row = {**lab.stamp(), **vars(weight), "day": str(weight.day)}
    with lab.writing() as db:
        insert(db, "weights", subject=subject, session=session, **row)


def strike_last(lab: Lab, name: str) -> Weight:
    """Take back the weight that was entered last. The trace keeps it."""
    subject = subjects.get(lab, name).id
    with lab.writing() as db:
        query = "SELECT * FROM weights WHERE subject = ? AND NOT struck ORDER BY id DESC"
        if not (row := db.execute(query, (subject,)).fetchone()):
            raise InputError(f"{subject} has no weight on record")
        db.execute("UPDATE weights SET struck = 1 WHERE id = ?", (row["id"],))
        weight = _weight(row)
        subjects.leave_trace(lab, subject, "struck", f"struck out {weight.grams:g} g", weight.day)
    return weight


def latest(lab: Lab, subject: str, day: date) -> Weight | None:
    """The last weight on or before that day."""
    query = """SELECT * FROM weights WHERE subject = ? AND day <= ? AND NOT struck
        ORDER BY day DESC, id DESC"""
    with lab.reading() as db:
        row = db.execute(query, (subject, str(day))).fetchone()
    return _weight(row) if row else None


def history(lab: Lab, subject: str, first: date = date.min, last: date = date.max) -> list[Weight]:
    query = """SELECT * FROM weights WHERE subject = ? AND day BETWEEN ? AND ? AND NOT struck
        ORDER BY day, id"""
    with lab.reading() as db:
        return [_weight(row) for row in db.execute(query, (subject, str(first), str(last)))]


def doubts(
    subject: Subject, weight: Weight, last: Weight | None, rules: WeightRules
) -> Iterator[Concern]:
    """Whether it looks like a slip of the finger, or another animal."""
    if last and (weight.day - last.day).days <= _RECENT_DAYS:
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


def too_light(subject: str, weight: Weight, rules: WeightRules) -> Concern | None:
    found = f"{subject} weighed {weight} on {weight.day}"
    if weight.share is not None and weight.share < rules.stop_below:
        limit = f"{rules.stop_below * 100:g} %"
        return Concern("override", "underweight", f"{found}, below the lab's limit of {limit}")
    if weight.share is not None and weight.share < rules.warn_below:
        return Concern("note", "light", f"{found}, below {rules.warn_below * 100:g} %")
    return None


def _weight(row: sqlite3.Row) -> Weight:
    day = date.fromisoformat(row["day"])
    return Weight(day, row["grams"], row["baseline_g"], row["implant_g"], row["who"])
