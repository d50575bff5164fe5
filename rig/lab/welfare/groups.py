"""Many animals at once: choosing them, and weights, bottles and limits for all or for none."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from rig.errors import InputError
from rig.lab.concerns import NO_ANSWERS, YES, Answers, Concern, settle
from rig.lab.lab import Lab
from rig.lab.records import columns, limits, subjects, weights
from rig.lab.records.subjects import RETIRED
from rig.lab.storage.fact_kinds import LimitsSet, TakenOutOfBox
from rig.lab.storage.facts import Fact
from rig.lab.storage.settings import read_limits

_LONGEST_LIMITS = timedelta(366)


def select(
    lab: Lab, names: Sequence[str] = (), where: Mapping[str, Sequence[str]] | None = None
) -> list[str]:
    """The ids of those named, or else of all that are not retired, that match `where`.

    `where` gives columns or details, each with the values that it may have, in any letter case.
    A column or a value that nobody has is an `InputError`, so that a slip cannot skip a cage.
    """
    lab.require()
    with lab.reading():
        named = [subjects.get(lab, name) for name in names]
        kept = list(dict.fromkeys(each.id for each in named or columns.select(lab)))
        for column, values in (where or {}).items():
            found = [
                e for value in values for e in columns.select(lab, {column: value}, retired=True)
            ]
            matching = {each.id for each in found}
            kept = [name for name in kept if name in matching]
    if where and not kept:
        raise InputError("no subject that is still in the lab matches all of that")
    return kept


def weigh_many(
    lab: Lab, grams: Mapping[str, float], when: date | None = None, answers: Answers = NO_ANSWERS
) -> dict[str, weights.Weight]:
    """Record a weight for each, with all doubts put at once."""
    rules = lab.settings().weight
    with lab.writing():
        doubts: list[Concern] = []
        for name, value in grams.items():
            subject = subjects.get(lab, name)
            weight = weights.of(lab, subject, value, when)
            doubts += weights.doubts(
                subject, weight, weights.latest(lab, subject.id, weight.day), rules
            )
        settle(doubts, answers)
        return {name: weights.weigh(lab, name, value, when, YES) for name, value in grams.items()}


def set_bottles(lab: Lab, names: Sequence[str], *, on: bool, when: date | None = None) -> None:
    """Record that bottles went on or came off, now or at a moment that is past."""
    with lab.writing():
        for name in names:
            subject = subjects.get(lab, name).id
            if subjects.status_on(lab, subject, lab.today()) == RETIRED:
                raise InputError(f"{subject} is retired, so nothing was recorded")
            subjects.set_status(lab, subject, subjects.FREE if on else subjects.RESTRICTED, when)
            last = subjects.statuses(lab, subject)[-1]
            if not on and last.says.status == subjects.FREE:  # it would never be due water
                raise InputError(
                    f"{subject}'s bottle went on later than that, on {last.at:%Y-%m-%d at %H:%M}, "
                    "so nothing was recorded; a bottle is entered as off only once it is off"
                )


def taken_out(lab: Lab, names: Sequence[str]) -> None:
    """Record that these are back in their cages."""
    with lab.writing():
        for name in names:
            lab.record(subjects.get(lab, name).id, TakenOutOfBox())


def set_limits(
    lab: Lab,
    names: Sequence[str],
    typed: Mapping[str, str],
    until: date,
    reason: str,
    first: date | None = None,
) -> None:
    """Give each of these its own limits, from today or a later day. Past days stay as judged."""
    read_limits(typed)
    first = first or lab.today()
    if not typed:
        raise InputError("name at least one limit, such as daily_minimum=1.5mL")
    if not (reason := reason.strip()):
        raise InputError("an animal's own limits need a reason, which goes on record")
    if not lab.today() <= first <= until <= first + _LONGEST_LIMITS:
        raise InputError(
            f"own limits start today or later and last up to a year, not from {first} to {until}"
        )
    with lab.writing():
        for name in names:
            subject = subjects.get(lab, name).id
            lab.record(subject, LimitsSet(dict(typed), until, reason), lab.noon(first))
            words = f"own limits from {first} to {until}: {limits.described(typed)}: {reason}"
            subjects.leave_trace(lab, subject, "limits", words)


def own_limits(lab: Lab) -> list[Fact[LimitsSet]]:
    """The limits of single animals that hold today or later."""
    return lab.facts(LimitsSet, first=lab.today(), by_entry=True)


def end_limits(lab: Lab, names: Sequence[str]) -> list[Fact[LimitsSet]]:
    """From today, these have their species' limits again. Returns those that were ended."""
    yesterday = lab.today() - timedelta(1)
    with lab.writing():
        chosen = {subjects.get(lab, name).id for name in names}
        ended = [each for each in own_limits(lab) if each.subject in chosen]
        for each in ended:
            says = each.says
            if each.day <= yesterday:
                lab.record(
                    each.subject, LimitsSet(says.limits, yesterday, says.reason), each.at, each
                )
            else:
                lab.strike(each)
            words = f"own limits ended: {limits.described(says.limits)}"
            subjects.leave_trace(lab, each.subject, "limits", words)
    return ended
