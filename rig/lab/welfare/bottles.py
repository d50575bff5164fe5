"""The check for a bottle that is still on record after those that went on with it came off.

If it is really off, the animal is never due water, and no other check would notice.
"""

from dataclasses import dataclass, field
from datetime import date, timedelta

from rig.errors import Remedy
from rig.lab.concerns import Level
from rig.lab.lab import Lab
from rig.lab.records import subjects
from rig.lab.records.subjects import FREE, RESTRICTED
from rig.lab.storage.fact_kinds import StatusSet
from rig.lab.storage.facts import Fact
from rig.lab.welfare.checks import LOOK_BACK_DAYS, Case, Found

BOTTLE_LEFT_ON = "bottle_left_on"
_LONGEST_BREAK = timedelta(2 * LOOK_BACK_DAYS)
_ROUND_TAKES = timedelta(hours=2)  # until then, someone may still be going from cage to cage
_FEWEST_IN_A_ROUND = 3  # one or two bottles are more likely care for single animals


@dataclass
class _Round:
    """The bottles that went on in one day."""

    still_on: int = 0
    came_off: list[Fact[StatusSet]] = field(default_factory=list)  # in order of entry


class BottleCheck:
    """It reads each day's round of bottles once, and only if an animal still has one of them."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._rounds: dict[date, _Round] = {}

    def left_on(self, case: Case) -> Found:
        """A restricted animal got a bottle, and at least half of that day's are off again."""
        if case.status != FREE:
            return
        statuses, today = case.facts.statuses, case.now.date()
        went_on = subjects.began(statuses)
        was = subjects.status_by(statuses, went_on.day - timedelta(1), today)
        if was != RESTRICTED or today - went_on.day > _LONGEST_BREAK:
            return
        found = self._round(went_on.day)
        came_off = [each for each in found.came_off if each.at > went_on.at]
        if len(came_off) < max(found.still_on, 1) or not case.open(BOTTLE_LEFT_ON, went_on.id):
            return
        half = (len(came_off) + found.still_on - 1) // 2
        since = max(went_on.entered, came_off[half].entered)
        fact = (
            f"is still marked as having the bottle of {went_on.day}, so it is due no water, "
            "but others of that day have come off"
        )
        round_is_over = len(came_off) >= _FEWEST_IN_A_ROUND and case.now - since > _ROUND_TAKES
        level: Level = "alarm" if round_is_over else "warning"
        yield case.found(level, BOTTLE_LEFT_ON, fact, Remedy.SETTLE_BOTTLE, since), [went_on.id]

    def _round(self, day: date) -> _Round:
        if day not in self._rounds:
            self._rounds[day] = _read_round(self._lab, day)
        return self._rounds[day]


def _read_round(lab: Lab, day: date) -> _Round:
    since_bottle: dict[str, list[Fact[StatusSet]]] = {}
    for change in lab.facts(StatusSet, first=day):
        if change.day == day and change.says.status == FREE:
            since_bottle[change.subject] = []
        elif change.subject in since_bottle and change.says.status != FREE:
            since_bottle[change.subject].append(change)
    found = _Round()
    for changes in since_bottle.values():
        if not changes:
            found.still_on += 1
        elif changes[0].says.status == RESTRICTED:
            found.came_off.append(changes[0])
    found.came_off.sort(key=lambda each: each.entered)
    return found
