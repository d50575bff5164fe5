"""How the rotary encoder module counts, wraps and watches for stillness.

See docs/module-protocol.md §3.2 and §3.3. A steady turn is taken in bulk for as long as it can
reach no threshold and no wrap point; otherwise each edge and each tick is run by itself.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rig.sim.board.clock import NEVER
from rig.sim.modules.twin import Sent, Twin

_TICK_US = 100
_MOST_RECORDS = 142
_FEWEST_IN_BULK = 12  # edges; fewer are quicker one by one
_MOST_IN_BULK = 1 << 16
_U32 = 2**32 - 1
_FRAME = np.dtype([("letter", "S1"), ("position", "<i2"), ("time_us", "<u4")])
# Going up, the lines (A, B) pass through four phases: 00, 01, 11, 10.
_COUNTS_ENTERING = {1: 2, -1: 1}  # by direction: A moves with B high
_TURNS_ENTERING = {1: 0, -1: 3}  # A moves with B low


class TimedPosition(NamedTuple):
    """A position, and the module's clock when it was reached."""

    position: int
    time_us: int


@dataclass
class ModuleThreshold:
    """One of the module's eight thresholds."""

    value: int = 0
    still_cycles: int | None = None  # None for a position threshold
    armed: bool = False
    offset: int = 0  # of a stillness threshold
    since_tick: int = 0  # the tick after which its age was 0
    kept_age: int = 0  # while it is out of use, and does not age

    def is_reached(self, position: int) -> bool:
        """Whether this is a position threshold that the position would fire."""
        if self.still_cycles is not None:
            return False
        return position >= self.value if self.value >= 0 else position <= self.value


@dataclass
class _Turn:
    start_us: float = 0
    interval_us: float = 1
    direction: int = 1
    count: int = 0
    done: int = 0

    def time_us(self, ahead: int = 0) -> float:
        """When the next edge comes, or the one that many after it."""
        index = self.done + ahead
        return int(self.start_us + index * self.interval_us) if index < self.count else NEVER


class CountingTwin(Twin):
    """The part of the encoder module that runs in interrupts."""

    position: int  # as the module has it
    _counter: int  # hardware 2's, of edges

    def __init__(self, hardware: int = 1, version: int = 6) -> None:
        self.edges = 0  # where the wheel truly is, at four for each line of its disc
        self._turn = _Turn()
        super().__init__(hardware, version)

    def edge(self, direction: int) -> None:
        """One edge of A or B comes now, upwards (1) or downwards (-1)."""
        self.edges += direction
        phase = self.edges % 4
        if self.hardware == 2:
            self._counter = _as_i16(self._counter + direction)
        elif phase == _TURNS_ENTERING[direction]:
            self._direction = direction
        elif phase == _COUNTS_ENTERING[direction]:
            if self._direction == direction:
                self.position = self._wrapped(_as_i16(self.position + direction))
                self._record()
            self._direction = direction

    def turn(self, edges: int, interval_us: float) -> None:
        """Begin a steady turn with an edge now, in place of any that is under way."""
        self._turn = _Turn(math.ceil(self.now_us), interval_us, 1 if edges > 0 else -1, abs(edges))

    @property
    def thresholds(self) -> list[ModuleThreshold]:
        """Those in force, the first of which raises event 1."""
        return self._thresholds[: self._threshold_count]

    @property
    def streaming(self) -> bool:
        """Whether frames for the host gather as time passes."""
        return self._stream and (self._turn.done < self._turn.count or self._tick_is_owed)

    def due_us(self) -> float:
        """The earliest time at which a threshold can fire, or `NEVER`."""
        due_us = min(super().due_us(), self._turn.time_us(self._free_edges()), self._still_us())
        if self._tick_is_owed and any(each.armed for each in self.thresholds):
            return min(due_us, self._tick_us(self._ticks + 1))
        return due_us

    def _power_on(self) -> None:
        self.position = 0
        self._thresholds = [ModuleThreshold(armed=index == 0) for index in range(8)]
        self._threshold_count = 8
        self._wrap_point = 512 if self.hardware == 1 else 2048
        self._unipolar = False
        self._wraps = 0
        self._events_on = True
        self._stream = self._logging = self._forwarding = False
        self._records: list[TimedPosition] = []  # that the main loop has yet to take
        self._direction = 1  # hardware 1
        self._counter = self._ticked_position = 0  # hardware 2
        self._ticks = 0
        self._power_on_us = int(self.now_us)
        self._zero_clock()

    def _zero_clock(self) -> None:
        self._origin_us = self._counter_us()

    def _clock(self) -> int:
        return self._counter_us() - self._origin_us & _U32

    def _move_to(self, position: int) -> None:
        self.position = self._counter = position
        self._wraps = 0

    def _arm(self, mask: int) -> None:
        self._wraps = 0
        for index, threshold in enumerate(self.thresholds):
            threshold.armed = mask >> index & 1 == 1
            threshold.offset = threshold.kept_age = 0
            threshold.since_tick = self._ticks
            if threshold.armed and threshold.is_reached(self.position):
                self._hazard("armed-beyond-threshold")

    def _replace_thresholds(self, new: list[ModuleThreshold]) -> None:
        """What is armed stays armed."""
        for threshold in self._stillness():
            threshold.kept_age = self._ticks - threshold.since_tick if threshold.value else 0
        self._threshold_count = len(new)
        for threshold, given in zip(self._thresholds, new, strict=False):
            threshold.since_tick = self._ticks - threshold.kept_age
            threshold.value, threshold.still_cycles = given.value, given.still_cycles

    def _record(self) -> None:
        if len(self._records) < _MOST_RECORDS:
            self._records.append(TimedPosition(self.position, self._clock()))
        else:
            self._hazard("records-overflow")
        self._resume()

    def _wrapped(self, position: int) -> int:
        point, first = self._wrap_point, self.hardware == 1
        if not point:
            return position
        if self._unipolar and position > point:
            wrapped, step = 0 if first else point - position, 1
        elif self._unipolar and position < 0:
            wrapped, step = point if first else point - position, -1
        elif not self._unipolar and position <= -point:
            wrapped, step = point if first else -position, -1
        elif not self._unipolar and position >= point:
            wrapped, step = -point if first else position - 2 * point, 1
        else:
            return position
        self._wraps += step
        if self._stream and (wrapped - position) % (point + 1 if self._unipolar else 2 * point):
            self._hazard("wrap-loses-counts")
        if self._stream and self._wraps and any(each.armed for each in self.thresholds):
            self._hazard("wrap-mutes-thresholds")
        return _as_i16(wrapped)

    def _elapse(self, time_us: float) -> None:
        turn = self._turn
        while True:
            if turn.time_us(_FEWEST_IN_BULK) < time_us:
                self._turn_in_bulk(time_us)
            edge_us = turn.time_us()
            tick_us = self._tick_us(self._ticks + 1) if self._tick_is_owed else self._still_us()
            self._pass_ticks(min(edge_us, tick_us, time_us))
            if edge_us >= time_us and tick_us >= time_us:
                return
            self.now_us = min(edge_us, tick_us)
            if edge_us <= tick_us:
                turn.done += 1
                self.edge(turn.direction)
            else:
                self._tick()

    # Hardware 2's ticks

    @property
    def _tick_is_owed(self) -> bool:
        return self.hardware == 2 and not self._counter == self._ticked_position == self.position

    def _tick_us(self, tick: int) -> int:
        return self._power_on_us + tick * _TICK_US

    def _pass_ticks(self, time_us: float) -> None:
        """Count off the ticks before this time, in which nothing happens."""
        self._ticks = max(self._ticks, math.ceil((time_us - self._power_on_us) / _TICK_US) - 1)

    def _stillness(self) -> list[ModuleThreshold]:
        return [each for each in self.thresholds if each.armed and each.still_cycles is not None]

    def _still_us(self) -> int:
        """When a stillness threshold fires if the wheel does not move."""
        soonest = NEVER
        for each in self._stillness():
            if each.value or not each.still_cycles:  # otherwise every tick zeroes its age
                tick = max(each.since_tick + (each.still_cycles or 0), self._ticks + 1)
                soonest = min(soonest, self._tick_us(tick))
        return soonest

    def _tick(self) -> None:
        self._ticks += 1
        before, self.position = self._ticked_position, self._counter
        moved = self.position != before
        if moved:
            self.position = self._counter = self._ticked_position = self._wrapped(self.position)
        for number, each in enumerate(self.thresholds, 1):
            if each.armed and each.still_cycles is not None:
                each.offset += self.position - before
                if abs(each.offset) >= abs(each.value):
                    each.offset, each.since_tick = 0, self._ticks
                if self._ticks - each.since_tick >= each.still_cycles:
                    each.armed = False
                    self._raise_event(number)
        if moved:
            self._record()

    # The short cut

    def _free_edges(self) -> int:
        """How many more edges of this turn are sure to reach no threshold and no wrap."""
        turn = self._turn
        if turn.done == turn.count:
            return 0
        direction, point = turn.direction, self._wrap_point
        position = self.position if self.hardware == 1 else self._counter
        low, high = -32768, 32767  # the positions that need no attention
        if point:
            low, high = (0, point) if self._unipolar else (1 - point, point - 1)
        if self._events_on and not self._wraps:
            for each in self.thresholds:
                if each.armed and each.still_cycles is None and each.value >= 0:
                    high = min(high, each.value - 1)
                elif each.armed and each.still_cycles is None:
                    low = max(low, each.value + 1)
        if not low <= position + direction <= high:
            return 0
        counts = high - position if direction > 0 else position - low
        return counts * 4 if self.hardware == 1 else counts

    def _turn_in_bulk(self, time_us: float) -> None:
        turn = self._turn
        main_is_waiting = self._in_command or self._records
        if self.stepwise or self._logging or self._forwarding or main_is_waiting:
            return
        if self._tick_is_owed or turn.time_us() == self._power_on_us:  # no tick falls on that
            return
        if self.hardware == 1 and self._direction != turn.direction:
            return
        end_us = min(time_us, self._still_us(), turn.time_us(self._free_edges()))
        end_us = min(end_us, turn.time_us(_MOST_IN_BULK))
        if self.hardware == 2:  # only the edges of ticks that come before the end
            end_us = self._tick_us(math.ceil((end_us - self._power_on_us) / _TICK_US) - 1) + 1
        if turn.time_us(_FEWEST_IN_BULK) >= end_us:
            return
        last = min(turn.count, int((end_us - turn.start_us) / turn.interval_us) + 2)
        times_us = (turn.start_us + np.arange(turn.done, last) * turn.interval_us).astype(np.int64)
        times_us = times_us[: times_us.searchsorted(end_us)]
        count = self._count_edges if self.hardware == 1 else self._count_ticks
        moves, record_us = count(times_us)
        if self._stream:
            frames = np.empty(len(moves), _FRAME)
            frames["letter"] = b"P"
            frames["position"] = self.position + turn.direction * moves
            frames["time_us"] = record_us + (self._skipped_us - self._origin_us) & _U32
            self.to_host.append(Sent(int(record_us[-1]), frames.tobytes()))
        self.position += turn.direction * int(moves[-1])
        self._counter = self._ticked_position = self.position
        self.edges += turn.direction * len(times_us)
        turn.done += len(times_us)

    def _count_edges(self, times_us: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
        """Hardware 1: how far the position has come at each record, and when."""
        direction = self._turn.direction
        first = ((_COUNTS_ENTERING[direction] - self.edges) * direction - 1) % 4
        record_us = times_us[first::4]
        return np.arange(1, len(record_us) + 1), record_us

    def _count_ticks(self, times_us: NDArray[np.int64]) -> tuple[NDArray[np.int64], ...]:
        """Hardware 2: the same, with the ages of the stillness thresholds kept up."""
        ticks = (times_us + (_TICK_US - 1 - self._power_on_us)) // _TICK_US
        if self._turn.interval_us > _TICK_US + 1:  # so each edge has a tick of its own
            moves, record_ticks = np.arange(1, len(ticks) + 1), ticks
        else:
            moves = np.append((ticks[1:] != ticks[:-1]).nonzero()[0] + 1, len(ticks))
            record_ticks = ticks[moves - 1]
        for each in self._stillness():
            self._age_in_bulk(each, ticks, moves)
        self._ticks = int(ticks[-1])
        return moves, self._power_on_us + record_ticks * _TICK_US

    def _age_in_bulk(
        self, threshold: ModuleThreshold, ticks: NDArray[np.int64], moves: NDArray[np.int64]
    ) -> None:
        direction, reach = self._turn.direction, max(abs(threshold.value), 1)
        zero = -direction * threshold.offset  # the move at which the offset was 0
        if abs(moves[0] - zero) >= reach:
            zero, threshold.since_tick = int(moves[0]), int(ticks[0])
        while zero + reach <= len(ticks):
            if len(moves) == len(ticks):  # an edge a tick at most, so each reach is exact
                zero += (len(ticks) - zero) // reach * reach
            else:
                zero = int(moves[moves.searchsorted(zero + reach)])
            threshold.since_tick = int(ticks[zero - 1])
        threshold.offset = direction * (len(ticks) - zero)


def _as_i16(number: int) -> int:
    return (number + 32768) % 65536 - 32768
