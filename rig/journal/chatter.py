"""Telling a chattering beam from an animal, for the session that must end and for the records.

Counting edges is not enough, since a lick whose contact bounces makes many. But an animal always
holds still in between: even at 14 licks a second, the tongue is back for longer than `STILL_S`.
So what counts is the time that a beam spends never holding still.
"""

from collections import deque
from dataclasses import dataclass, field

from msgspec import Struct

STILL_S = 0.03  # a beam that keeps its level for this long has held still
_FORGIVING = 1.5  # each still second takes back this much unsteady time
_SPELL_S = 0.25  # of unsteady time, which is more than any one lick or poke has
_FAULT_S = 5.0
_FAULT_SPELLS = 30  # within `_FAULT_SPELLS_S`
_FAULT_SPELLS_S = 120.0
# A wire can also flap as slowly as an animal licks, but no bout of licking lasts this long.
_PAUSE_S = 0.25
_LONGEST_BOUT_S = 180.0


class Spell(Struct):
    """A time during which a port's beam chattered."""

    port: str
    start_s: float
    end_s: float


@dataclass(slots=True)
class _BeamHistory:
    last_s: float  # of its latest edge
    unsteady_since_s: float
    bout_since_s: float
    unsteady_s: float = 0.0
    spell: Spell | None = None  # the one that it is in
    spells_s: deque[float] = field(default_factory=lambda: deque(maxlen=_FAULT_SPELLS))


class ChatterWatch:
    """Follows the beams of a box's ports. Other inputs may be clocks, and are not judged."""

    def __init__(self) -> None:
        self.spells: list[Spell] = []
        self._beams: dict[str, _BeamHistory] = {}
        self._last_port = ""

    def add(self, event: str, time_s: float) -> str | None:
        """Take in any event. Returns the port's name if its beam keeps chattering."""
        port, _, verb = event.partition(".")
        if verb != "in" and verb != "out":
            return None
        beam = self._beams.get(port) or self._beams.setdefault(
            port, _BeamHistory(time_s, time_s, time_s)
        )
        held_s = time_s - beam.last_s
        beam.last_s = time_s
        if held_s >= _PAUSE_S or port != self._last_port:
            beam.bout_since_s = time_s
        self._last_port = port
        if time_s - beam.bout_since_s >= _LONGEST_BOUT_S:
            self._extend_spell(port, beam, beam.bout_since_s)
            return port
        if held_s >= STILL_S:
            beam.unsteady_s -= _FORGIVING * held_s
            if beam.unsteady_s <= 0:
                beam.unsteady_s = 0.0
                beam.unsteady_since_s = time_s
                beam.spell = None
            return None
        beam.unsteady_s += held_s
        if beam.unsteady_s < _SPELL_S:
            return None
        self._extend_spell(port, beam, beam.unsteady_since_s)
        often = len(beam.spells_s) == _FAULT_SPELLS and time_s - beam.spells_s[0] < _FAULT_SPELLS_S
        return port if often or beam.unsteady_s >= _FAULT_S else None

    def _extend_spell(self, port: str, beam: _BeamHistory, since_s: float) -> None:
        if not beam.spell:
            beam.spell = Spell(port, since_s, beam.last_s)
            self.spells.append(beam.spell)
            beam.spells_s.append(since_s)
        beam.spell.start_s = min(beam.spell.start_s, since_s)
        beam.spell.end_s = beam.last_s
