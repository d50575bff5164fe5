"""All the facts that bear on each animal's welfare over some days, read in few queries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import TypeVar

from msgspec import Struct

from rig.lab.lab import Lab
from rig.lab.records import subjects, weights
from rig.lab.records.limits import LimitsByDay
from rig.lab.records.subjects import SPECIES, Subject
from rig.lab.storage import fact_kinds as kinds
from rig.lab.storage.facts import Fact

S = TypeVar("S", bound=kinds.Statement)


class SessionInBrief(kinds.Statement, frozen=True, tag="session"):
    """The part of a `SessionBooked` that welfare needs, which is far quicker to read."""

    session: str
    box: str
    trials: int
    duration_s: float
    warnings: list[str]
    water: list[kinds.DayOfWater]
    quit_early: bool = False


class AnimalFacts(Struct, frozen=True):
    """One animal's standing facts, each list in order of time."""

    subject: Subject
    limits: LimitsByDay
    statuses: list[Fact[kinds.StatusSet]]  # all that it ever had
    weights: list[weights.Weight]  # also those of the last earlier day that has any
    sessions: list[Fact[SessionInBrief]]
    top_ups: list[Fact[kinds.TopUpGiven]]
    planned: list[Fact[kinds.TopUpPlanned]]


def by_subject(
    lab: Lab, kind: type[S], only: str | None = None, first: date | None = None
) -> defaultdict[str, list[Fact[S]]]:
    """The facts of a kind that are few enough to read for all subjects at once, by entry."""
    found: defaultdict[str, list[Fact[S]]] = defaultdict(list)
    for fact in lab.facts(kind, only, first=first, by_entry=True):
        found[fact.subject].append(fact)
    return found


def read_animals(
    lab: Lab, first: date, last: date, names: Sequence[str] = ()
) -> Iterator[AnimalFacts]:
    """Those named, or else all. Use it inside `lab.reading()`."""
    chosen = [subjects.get(lab, name) for name in names] or subjects.everyone(lab)
    only = chosen[0].id if len(chosen) == 1 else None
    settings = lab.settings()
    of_species = {species: settings.of_species(species) for species in SPECIES}
    own_limits = by_subject(lab, kinds.LimitsSet, only, first)
    planned = by_subject(lab, kinds.TopUpPlanned, only, first)
    added = by_subject(lab, kinds.SubjectAdded, only)
    changes = by_subject(lab, kinds.DetailsChanged, only)
    for subject in chosen:
        name = subject.id
        taken = lab.facts(kinds.WeightTaken, name, first=first, last=last)
        if not taken or taken[0].day > first:
            eve = first - timedelta(first > date.min)
            for before in lab.facts(kinds.WeightTaken, name, last=eve, most=1):
                taken[:0] = lab.facts(kinds.WeightTaken, name, first=before.day, last=before.day)
        yield AnimalFacts(
            subject=subject,
            limits=LimitsByDay(of_species[subject.species], own_limits[name]),
            statuses=subjects.statuses(lab, name),
            weights=weights.from_facts(taken, added[name][0], changes[name]),
            sessions=lab.facts(SessionInBrief, name, first=first, last=last),
            top_ups=lab.facts(kinds.TopUpGiven, name, first=first, last=last),
            planned=planned[name],
        )
