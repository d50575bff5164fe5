"""A nose-poke trial as the board's pins saw it, to hold against a task's description.

A test follows the true pokes through the description, and says what must have come of them.
Ports go by their numbers, and nothing here knows the names of a protocol's states.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from tests.library.support import CYCLES_S

LEFT, CENTER, RIGHT = 1, 2, 3
SIDES = (LEFT, RIGHT)
PORT = {"left": LEFT, "right": RIGHT}
HALF_CYCLE_S = 0.00005


class Poke(NamedTuple):
    in_s: float
    out_s: float
    port: int


def same(found, expected):
    """Two times, or lists of them, agree to within a few cycles."""
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(same, found, expected))
    return abs(found - expected) <= CYCLES_S


def other(side):
    return LEFT + RIGHT - side


def on_both_sides(times_s):
    return {LEFT: times_s, RIGHT: times_s}


class Trial:
    """One trial. Its methods either follow the pokes, or assert what the box did."""

    def __init__(self, row, pokes, outputs, water, sounds):
        self.row = row  # of trials.csv
        self.start_s = row.start_s
        self.outputs = outputs  # by channel, its pulses
        self.water = water  # each opening of a valve
        self.sounds = sounds
        self._pokes = pokes  # of the whole session, by port

    def _from(self, port, time_s):
        """The pokes that had not ended by this time."""
        pokes = self._pokes[port]
        first = bisect_right(pokes, time_s + HALF_CYCLE_S, key=lambda poke: poke.out_s)
        return (pokes[place] for place in range(first, len(pokes)))

    def _next(self, ports, time_s):
        """For each port, the poke that is under way at this time, or else the next."""
        return [poke for port in ports if (poke := next(self._from(port, time_s), None))]

    def poke(self, ports, after_s, within_s=math.inf, held_s=0):
        """The first new poke in any of these ports that lasts long enough, or None."""
        firsts = []
        for port in ports:
            for poke in self._from(port, after_s):
                if poke.in_s > after_s + HALF_CYCLE_S and poke.out_s - poke.in_s > held_s:
                    firsts.append(poke)
                    break
        first = min(firsts, default=None)
        return first if first and first.in_s < after_s + within_s + HALF_CYCLE_S else None

    def withdrawal(self, ports, after_s):
        """When a poke in any of these ports next ends."""
        return min(poke.out_s for poke in self._next(ports, after_s))

    def gone(self, ports, after_s, for_s=0):
        """When the animal has first been out of all these ports for this long."""
        if all(poke.in_s > after_s + HALF_CYCLE_S for poke in self._next(ports, after_s)):
            after_s += 2 * HALF_CYCLE_S  # the board sees that in its next cycle
        while True:
            upcoming = self._next(ports, after_s)
            if not upcoming or min(upcoming).in_s > after_s + for_s + HALF_CYCLE_S:
                return after_s + for_s
            after_s = min(upcoming).out_s

    def on(self, channel):
        """The times at which an output went on and off, in turn."""
        return [time_s for each in self.outputs[channel] for time_s in (each.on_s, each.off_s)]

    def lights(self, expected):
        """Each of these ports was lit at just these times, as in `on`."""
        for port, times_s in expected.items():
            assert same(self.on(f"PWM{port}"), times_s), (self.row, port, times_s)

    def paid(self, port, at_s, volume_ul=None, for_s=None):
        """This was the trial's one reward. Returns when its valve shut."""
        (opening,) = self.water
        assert (opening.channel, same(opening.on_s, at_s)) == (f"Valve{port}", True), self.row
        if for_s:
            assert opening.for_s == for_s
        else:
            assert abs(opening.volume_ul - volume_ul) < 0.02
        assert abs(self.row.water_ul - opening.volume_ul) < 0.02
        return opening.off_s

    def ends(self, at_s, *, paid=False):
        assert same(self.row.end_s, at_s), (self.row, at_s)
        assert bool(self.water) == paid, self.row


def trials_of(played):
    """Each trial of a session."""
    pokes = defaultdict(list)
    for each in played.pulses(*(f"Port{n}" for n in range(1, 7))).fillna(math.inf).itertuples():
        pokes[int(each.channel[4:])].append(Poke(each.on_s, each.off_s, int(each.channel[4:])))
    channels = set(played.pins.channel)
    outputs = _by_trial(played.pulses(*(c for c in channels if c.startswith(("PWM", "BNC")))))
    water = _by_trial(played.water(*(c for c in channels if c.startswith("Valve"))))
    sounds = _by_trial(played.sounds()) if played.heard else defaultdict(list)
    for row in played.trials.itertuples():
        by_channel = defaultdict(list)
        for each in outputs[row.Index]:
            by_channel[each.channel].append(each)
        yield Trial(row, pokes, by_channel, water[row.Index], sounds[row.Index])


def _by_trial(table):
    rows = defaultdict(list)
    for row in table.itertuples():
        rows[row.trial].append(row)
    return rows


def block_lengths(values):
    """The length of each run of equal values, but for the last, which the session's end cut."""
    return list(values.ne(values.shift()).cumsum().value_counts(sort=False))[:-1]
