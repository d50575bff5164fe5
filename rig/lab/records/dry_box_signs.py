"""Signs that a box is dry, from a session's records: short stays to drink, or an early quit.

The limits and the subject's usual figures are in the journal's header, so whoever reads the
journal sees the same warnings. A session that has none, such as `test`'s, gets no warning.
"""

import math
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from rig.journal.file import JournalReader
from rig.journal.header import DryBoxLimits
from rig.journal.records import ConnectedRecord, EndRecord, EventRecord, HeaderRecord, Record
from rig.journal.summary import Summary
from rig.journal.trials import ValveOpening
from rig.lab.records.attendance import Attendance, Spans

STAYS = 6  # the rewards at one port that are judged together
_OF_USUAL = 0.5
_LONGEST_STAY_S = 10.0
_BETWEEN_LICKS_S = 0.3  # licking breaks a beam again and again, and it is all one stay
_QUIET_S = 180.0  # with no trial, before the subject is taken to have quit
# A virtual animal whose stays are this short is quicker than life, and they say nothing of water.
_QUICKER_THAN_LIFE_S = 0.12
_FEW = 3  # so many openings that nobody came for are worth no warning


class Drink(Struct):
    """One reward, and how long the animal's nose was in that port before it moved on."""

    opening: ValveOpening
    stay_s: float = 0.0


class DoubtfulWater(NamedTuple):
    """A reward or a free drop that does not count towards the daily need."""

    time_s: float
    volume_ul: float


class _DrySpell(Struct):
    """From the first to the last reward at which a valve seemed dry."""

    port: str
    first: ValveOpening
    last: ValveOpening
    wet_again_s: float = math.inf


class Watch:
    """Looks for the signs in one session. Give it each record, and each opening of a valve."""

    def __init__(self) -> None:
        self.stays_s: list[float] = []
        self._attendance = Attendance()
        self._openings: list[ValveOpening] = []
        self._dry_spells: list[_DrySpell] = []
        self._limits = DryBoxLimits()
        self._shortest_s = self._since_s = 0.0
        self._lifelike_s = 0.0
        self._recent: dict[str, deque[Drink]] = defaultdict(lambda: deque(maxlen=STAYS))
        self._dry_now: dict[str, float] = {}
        self._ever_dry: dict[str, float] = {}
        self._occupied: set[str] = set()
        self._drink: Drink | None = None
        self._port = ""

    def add(self, record: Record) -> None:
        self._attendance.add(record)
        if type(record) is EventRecord:
            self._edge(record.event, record.t)
        elif type(record) is EndRecord:
            self._moved_on(record.t)
        elif type(record) is ConnectedRecord:
            self._drink = None  # how it ended was not seen
            self._occupied = {name[:-3] for name in record.high if name.endswith(".in")}
        elif type(record) is HeaderRecord:
            self._limits = limits = record.notes.watch or DryBoxLimits()
            self._lifelike_s = _QUICKER_THAN_LIFE_S if record.simulated else 0.0
            if limits.shortest_drink_s:
                usual_s = limits.usual_drink_s or 0
                self._shortest_s = max(limits.shortest_drink_s, _OF_USUAL * usual_s)

    def add_opening(self, opening: ValveOpening) -> None:
        self._openings.append(opening)
        if not opening.free:
            self._moved_on(opening.time_s)
            self._drink = Drink(opening)
            self._port = opening.port
            self._since_s = opening.time_s

    @property
    def doubtful(self) -> list[DoubtfulWater]:
        """What may not have been drunk: its valve seemed dry, or no animal came for it."""
        unclaimed = {id(each) for each in self._attendance.not_collected(self._openings)}
        return [
            DoubtfulWater(each.time_s, each.volume_ul or 0.0)
            for each in self._openings
            if id(each) in unclaimed or self._was_dry(each)
        ]

    def discounted_trials(self) -> set[int]:
        """The trials that count towards no stage: no animal did them, or a valve seemed dry.

        The unrewarded trials of a dry spell go too, or they alone would be judged.
        """
        dry = Spans((spell.first.trial, spell.last.trial) for spell in self._dry_spells)
        in_dry_spell = {number for number in self._attendance.trials if dry.touch(number, number)}
        return in_dry_spell | self._attendance.not_by_an_animal()

    def warnings(self, summary: Summary) -> list[str]:
        """What seems wrong now; once the session is over, all that did."""
        usual_s = self._limits.usual_drink_s
        usually = f", and usually {usual_s:.2f} s" if usual_s else ""
        found = [
            f"the {port} valve may be dry: the animal stays {stay_s:.2f} s after a reward{usually}"
            for port, stay_s in (self._ever_dry if summary.end else self._dry_now).items()
        ]
        if self.quit_early(summary):
            usual = self._limits.usual_trials
            usually = f", and usually does {usual:.0f}" if usual else ""
            found.append(
                f"the animal quit after {summary.trials} trials{usually}; "
                "check the water and the animal"
            )
        return found + (self._absence_warnings() if summary.end else [])

    def _absence_warnings(self) -> list[str]:
        unclaimed = len(self._attendance.not_collected(self._openings))
        if unclaimed <= _FEW:
            return []
        ports = " and ".join(self._attendance.chattering_ports())
        why = f"the {ports} beam chattered" if ports else "no animal was seen to come for them"
        return [f"{unclaimed} of {len(self._openings)} drops of water do not count: {why}"]

    def _was_dry(self, opening: ValveOpening) -> bool:
        """A free drop is judged by the rewards around it, so it is dry until one seems wet."""
        return any(
            spell.port == opening.port
            and spell.first.time_s <= opening.time_s
            and opening.time_s <= (spell.wet_again_s if opening.free else spell.last.time_s)
            for spell in self._dry_spells
        )

    def quit_early(self, summary: Summary) -> bool:
        """Whether the animal gave up after far fewer trials than usual, or did none at all."""
        if not self._limits.early_quit:
            return False
        fewest = (self._limits.usual_trials or 0) * self._limits.early_quit
        return summary.trials < max(fewest, 1) and _has_quit(summary)

    def _edge(self, event: str, time_s: float) -> None:
        port, _, verb = event.partition(".")
        if verb == "in":
            if port == self._port:
                if self._drink and time_s - self._since_s < _BETWEEN_LICKS_S:
                    self._drink.stay_s += time_s - self._since_s
                self._since_s = time_s
            else:
                self._moved_on(time_s)
            self._occupied.add(port)
        elif verb == "out":
            if port == self._port:
                self._count_stay(time_s)
                self._since_s = time_s
            self._occupied.discard(port)

    def _count_stay(self, time_s: float) -> None:
        if self._drink and self._port in self._occupied:
            self._drink.stay_s = min(self._drink.stay_s + time_s - self._since_s, _LONGEST_STAY_S)

    def _moved_on(self, time_s: float) -> None:
        if not self._drink:
            return
        self._count_stay(time_s)
        recent = self._recent[self._port]
        recent.append(self._drink)
        self.stays_s.append(self._drink.stay_s)
        self._drink = None
        stay_s = median([each.stay_s for each in recent])
        spell = None
        if self._port in self._dry_now:
            spell = next(each for each in reversed(self._dry_spells) if each.port == self._port)
        if len(recent) < STAYS or not self._lifelike_s <= stay_s < self._shortest_s:
            if spell:
                spell.wet_again_s = recent[-1].opening.time_s
                del self._dry_now[self._port]
            return
        self._dry_now[self._port] = self._ever_dry[self._port] = stay_s
        if spell:
            spell.last = recent[-1].opening
        else:
            first = next(drink for drink in recent if drink.stay_s < self._shortest_s)
            self._dry_spells.append(_DrySpell(self._port, first.opening, recent[-1].opening))


def _has_quit(summary: Summary) -> bool:
    if summary.end and summary.end.reason == "idle":
        return True
    if summary.end and summary.end.reason != "fault" and not summary.trials:
        return True
    limit_s = summary.settings and summary.settings.limits.idle_s
    return bool(limit_s and limit_s - (summary.idle_left_s or 0.0) >= _QUIET_S)


class Follower:
    """A session as it stands, from its journal, whichever process is writing that."""

    def __init__(self, folder: Path) -> None:
        self.summary, self.watch = Summary(), Watch()
        self.summary.on_opening = self.watch.add_opening
        self._reader = JournalReader(folder)

    def catch_up(self, also: Callable[[Record], object] | None = None) -> None:
        """Take in the records written since the last call, showing each to `also`."""
        with suppress(FileNotFoundError):  # it has yet to begin
            for record in self._reader.new_records():
                self.summary.add(record)
                self.watch.add(record)
                if also:
                    also(record)
        self.summary.quality.damaged_lines = self._reader.damaged_lines
