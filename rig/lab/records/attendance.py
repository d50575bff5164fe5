"""Which of a session's trials an animal did, and which of its water an animal came for.

A box runs whether or not anyone is in it: a loose wire can poke, and some protocols give water by
the clock. What cannot be put down to an animal counts towards neither its need nor its stage.
"""

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise

from rig.journal import records
from rig.journal.chatter import ChatterWatch
from rig.journal.summary import STUCK_S
from rig.journal.trials import ValveOpening
from rig.session.rules import RUNAWAY_S, RUNAWAY_TRIALS

_SAME_MOMENT_S = 0.001  # a state that is entered this soon after an input was entered for it
_AFTER_CHATTER_S = 0.25  # a spell's last edges may each be held too long to be part of it
_REST_S = 1.0  # an animal leaves a beam alone, or stays in it, for this long now and then
_SHORTEST_RESTLESS_S = 10.0  # one bout of licking could fill a shorter session

Span = tuple[float, float]


class Spans:
    """Stretches of a session's time, which can be asked about quickly."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._starts_s: list[float] = []
        self._ends_s: list[float] = []
        for start_s, end_s in sorted(spans):
            if self._ends_s and start_s <= self._ends_s[-1]:
                self._ends_s[-1] = max(self._ends_s[-1], end_s)
            else:
                self._starts_s.append(start_s)
                self._ends_s.append(end_s)

    def touch(self, start_s: float, end_s: float) -> bool:
        """Whether any of them overlaps this one."""
        begun = bisect_right(self._starts_s, end_s)
        return begun > 0 and self._ends_s[begun - 1] >= start_s

    def last_outside(self, times_s: Sequence[float]) -> float:
        """The last of these times that is in none of them."""
        return next((each for each in reversed(times_s) if not self.touch(each, each)), -math.inf)


class Attendance:
    """Follows the signs of an animal in one session. Give it each record."""

    def __init__(self) -> None:
        self.chatter = ChatterWatch()
        self.trials: dict[int, Span] = {}  # from each decided trial's start to its decision
        self._starts_s: dict[int, float] = {}
        # A running session holds these to its end, and an array takes a quarter of a list's room.
        self._edges_s: dict[str, array[float]] = {}  # by port
        self._inside: set[str] = set()
        self._actions_s = array("d")  # when an input moved a trial on
        self._own_events: set[str] = set()  # of the board's timers and counters
        self._input_s = -math.inf
        self._heard_s = 0.0

    def add(self, record: records.Record) -> None:
        """Take in the journal's next record."""
        if type(record) is records.EventRecord:
            self._on_event(record.event, record.t)
        elif type(record) is records.StateRecord:
            self._heard_s = record.t
            self._starts_s.setdefault(record.trial, record.t)
            if record.t - self._input_s < _SAME_MOMENT_S:
                self._actions_s.append(self._input_s)
        elif type(record) is records.OutcomeRecord:
            self.trials[record.trial] = (self._starts_s.get(record.trial, record.t), record.t)
        elif type(record) is records.BeatRecord:
            self._heard_s = record.t
        elif type(record) is records.ConnectedRecord:
            names = record.events.items()
            self._own_events = {name for name, vendors in names if vendors.startswith("Global")}

    def not_by_an_animal(self) -> set[int]:
        """The trials in which a beam chattered, and those after the last sign of an animal."""
        chatter = self._chatter()
        signs_s = (self._actions_s, *self._edges_s.values())
        last_s = max(map(chatter.last_outside, signs_s))
        return {
            number
            for number, (start_s, decided_s) in self.trials.items()
            if start_s > last_s or chatter.touch(start_s, decided_s)
        }

    def not_collected(self, openings: Iterable[ValveOpening]) -> list[ValveOpening]:
        """Those that a chattering beam earned, and those at a port to which no animal came."""
        chatter = self._chatter()
        visited_s = {port: self._last_visit_s(port, chatter) for port in self._edges_s}
        acted_s = chatter.last_outside(self._actions_s)

        def collected(opening: ValveOpening) -> bool:
            start_s = self._starts_s.get(opening.trial, opening.time_s)
            if not opening.free and chatter.touch(start_s, opening.time_s):
                return False
            if opening.port in visited_s:
                return visited_s[opening.port] >= opening.time_s
            # A spout may have no beam, as for a head-fixed animal that turns a wheel.
            if opening.free:
                return not visited_s and acted_s >= opening.time_s
            return acted_s >= start_s

        return [opening for opening in openings if not collected(opening)]

    def chattering_ports(self) -> list[str]:
        """The ports whose beams chattered at some time."""
        return sorted({spell.port for spell in self.chatter.spells} | self._restless().keys())

    def _restless(self) -> dict[str, Span]:
        """A beam that alone changed, and never rested from the session's start to its end.

        A wire can flap as slowly as an animal licks, and finish a short session that way.
        """
        if len(self._edges_s) != 1 or not self._starts_s:
            return {}
        ((port, edges_s),) = self._edges_s.items()
        start_s = min(self._starts_s.values())
        rested = any(
            later - earlier >= _REST_S
            for earlier, later in pairwise([start_s, *edges_s, self._heard_s])
        )
        if rested or self._heard_s - start_s < _SHORTEST_RESTLESS_S:
            return {}
        return {port: (start_s, self._heard_s)}

    def _on_event(self, event: str, time_s: float) -> None:
        if event in self._own_events:
            return
        self._input_s = self._heard_s = time_s
        port, _, verb = event.partition(".")
        if verb == "in" or verb == "out":
            self.chatter.add(event, time_s)
            self._edges_s.setdefault(port, array("d")).append(time_s)
            (self._inside.add if verb == "in" else self._inside.discard)(port)

    def _last_visit_s(self, port: str, chatter: Spans) -> float:
        edges_s = self._edges_s[port]
        last_s = chatter.last_outside(edges_s)
        is_there = port in self._inside and last_s == edges_s[-1]
        return math.inf if is_there and self._heard_s - last_s < STUCK_S else last_s

    def _chatter(self) -> Spans:
        spans = [(each.start_s, each.end_s + _AFTER_CHATTER_S) for each in self.chatter.spells]
        spans += self._restless().values()
        decided_s = [span[1] for span in self.trials.values()]
        runs = zip(decided_s, decided_s[RUNAWAY_TRIALS - 1 :], strict=False)
        spans += [
            (first, last + _AFTER_CHATTER_S) for first, last in runs if last - first < RUNAWAY_S
        ]
        return Spans(spans)
