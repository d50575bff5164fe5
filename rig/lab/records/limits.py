"""The welfare limits of one animal on one day: the lab's, then its species', then its own."""

from collections.abc import Iterable, Mapping
from datetime import date

from rig.errors import InputError, Remedy
from rig.lab.lab import Lab
from rig.lab.storage.fact_kinds import LimitsSet
from rig.lab.storage.facts import Fact
from rig.lab.storage.settings import AnimalLimits, LabSettings, read_limits


class LimitsByDay:
    """Looks up one animal's limits. Where its own periods overlap, the last one entered wins."""

    def __init__(self, of_species: AnimalLimits, own: Iterable[Fact[LimitsSet]]) -> None:
        self._of_species = of_species
        self._own = [(each, read_limits(each.says.limits)) for each in own]

    def on(self, day: date) -> AnimalLimits:
        """The limits on that day."""
        limits = self._of_species
        for fact, changes in self._own:
            if fact.day <= day <= fact.says.until:
                limits = limits.changed(changes)
        return limits


def limits_on(
    lab: Lab, subject: str, species: str, day: date, settings: LabSettings | None = None
) -> AnimalLimits:
    """The limits of a subject, by its id and species."""
    own = lab.facts(LimitsSet, subject, first=day, last=day, by_entry=True)
    return LimitsByDay((settings or lab.settings()).of_species(species), own).on(day)


def check_can_be_restricted(lab: Lab, subject: str, species: str) -> None:
    """Raise `InputError` if nobody has said how much water such an animal needs."""
    if species != "mouse" and not limits_on(lab, subject, species, lab.today()).has_water_rule:
        raise InputError(no_rule(subject, species), remedy=Remedy.SET_LIMITS)


def no_rule(subject: str, species: str) -> str:
    """Why a subject's water may not be restricted."""
    return (
        f"{subject} cannot be restricted, as the lab has no rule for the water that the species "
        f"'{species}' needs"
    )


def described(limits: Mapping[str, str]) -> str:
    """Limits as they were typed."""
    return ", ".join(f"{name} {value}" for name, value in limits.items())
