"""Running one traced trial on the simulated board's engine, and comparing every byte.

The trial runs on its own clock, so load time, USB delay and drift make no difference. What comes
from outside (a poke, a module's byte, the moment at which a command arrived) is taken from the
trace, if it is possible at all. Everything that follows from that must be exact.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from rig.diagnosis.replay.findings import Doubt, UnexpectedByte, Utterance, first_unlike
from rig.diagnosis.replay.orders import Orders
from rig.diagnosis.replay.set_up import END_MARK, KnownBoard
from rig.diagnosis.replay.stretches import ByteRun
from rig.diagnosis.replay.unsealing import after_statuses
from rig.sim.board.description import Description
from rig.sim.board.engine import Engine
from rig.sim.board.flex import FlexChannels
from rig.sim.board.traits import TRAITS

_FRAME, _SOFT_CODE = 1, 2
_TIME_BYTES, _CLOCK_BYTES = 4, 8
_ZERO_FROM_MODULE_1 = 255
_FIRST_CYCLE = 1  # the engine's, in which the trial's time is 0
_FASTEST = 1.05  # a board's clock against the computer's
_SLACK_S = 0.05
_CLOCK_SLACK_US = 2000  # between the board's clock and its cycle count, over one trial
_SPARE_TICKS = 100
_LIKELY_COUNTS = (1, 2, 3)


@dataclass(frozen=True)
class TracedTrial:
    """A trial in a trace, with what is known of the time before it."""

    board: KnownBoard
    heard: ByteRun
    orders: Orders
    description: Description
    sent_s: float
    at: int  # where its acknowledgement should be
    earlier_at: int  # where the trial before it began
    earlier_clock: tuple[int, float] | None  # a clock reading, and a time before it was taken


class Mismatch(Exception):
    """The bytes of the item that begins at `item_at` are not the simulator's."""

    def __init__(self, item_at: int, difference: UnexpectedByte, *, is_lone: bool = False) -> None:
        self.item_at = item_at
        self.difference = difference
        self.is_lone = is_lone  # one wrong or missing byte explains it


class OutOfBytes(Exception):
    """The trace ends within the trial."""


class Stopped(Exception):
    """The host's stop has cut the trial short."""


class _Events(NamedTuple):
    at: int
    codes: bytes
    cycle: int


class _ReportedFlex(FlexChannels):
    """Analog samples are not in a trace, so thresholds fire when the board says that they did."""

    reported: tuple[int, ...] = ()

    def test_thresholds(self, cycle: int) -> list[int]:
        fired, self.reported = self.reported, ()
        return list(fired)


class TrialRun:
    """One try at a trial, given which inputs were high as it began.

    From `distrust_at` on, nothing is taken to have come from outside.
    """

    def __init__(self, trial: TracedTrial, high: set[int], distrust_at: float = math.inf) -> None:
        self.at = trial.at
        self.high = set(high)
        self.first_edges: dict[int, int] = {}  # by input: where its first edge is
        self.utterances: list[Utterance] = []
        self.end_clock_us = 0
        self._trial = trial
        self._distrust_at = distrust_at
        self._data = trial.heard.data
        self._hardware = hardware = trial.board.hardware
        self._cycle = 0  # the trial's time
        self._doubts: list[Doubt] = []
        self._inputs = {
            hardware.rising_code(index) + falls: (index, not falls)
            for index, is_enabled in enumerate(trial.board.enabled)
            for falls in (0, 1)
            if is_enabled
        }
        latch_bit = 1 << trial.orders.latch[0] if trial.orders.latch else 0
        conditions = (each for row in trial.description.structure.states for each in row.conditions)
        self._latch_codes = {code for code, bit, _ in conditions if bit == latch_bit}
        flex_codes = 2 * hardware.inputs.count("F") if trial.board.uses_flex else 0
        self._flex_codes = range(hardware.serial_events, hardware.serial_events + flex_codes)
        self._engine = engine = Engine(hardware, TRAITS[trial.board.profile])
        if flex_codes:
            engine.flex = _ReportedFlex(hardware)
        engine.back_signal = True
        engine.modules.shares = bytes([hardware.share] * hardware.serial_channels)
        engine.inputs.enable(trial.board.enabled)
        for index in high:
            engine.inputs.drive(index, 1)

    def run(self) -> None:
        """Compare the whole trial. Raises `Mismatch`, `OutOfBytes` or `Stopped`."""
        engine = self._engine
        self._begin_item()
        self._expect(b"\x01", "the acknowledgement of a trial")
        self._check_stop()
        start_at = self.at
        start_us = self._start_time()
        self._say(start_at - 1, f"a trial starts, at {start_us / 1e6:.4f} s by its own clock")
        engine.load(self._trial.description)
        engine.start(0, in_tick=False)
        engine.tick(_FIRST_CYCLE)
        engine.outputs.to_host = engine.outputs.to_host[_CLOCK_BYTES:]
        self._compare_output()
        while not engine.ending:
            self._begin_item()
            self._next_output()
        self.at = self._item_from(self.at)
        self._end_packet(start_at, start_us)

    def _start_time(self) -> int:
        low, high = 0, 2**64 - 1
        if self._trial.earlier_clock:
            low, since_s = self._trial.earlier_clock
            high = low + round(self._most_s(since_s, self.at + _CLOCK_BYTES - 1) * 1e6)
        return self._number(_CLOCK_BYTES, low, high, "the clock at a trial's start")

    def _end_packet(self, start_at: int, start_us: int) -> None:
        at, cycle = self.at, self._cycle
        self._expect(END_MARK + cycle.to_bytes(_TIME_BYTES, "little"), "the end of a trial")
        self._number(_TIME_BYTES, cycle, cycle + _SPARE_TICKS, "the ticks that a trial took")
        self._doubts = [self._doubt(start_at, _CLOCK_BYTES, "the clock at the trial's start")]
        end_us = start_us + cycle * self._hardware.cycle_us
        low, high = max(end_us - _CLOCK_SLACK_US, 0), end_us + _CLOCK_SLACK_US
        self.end_clock_us = self._number(_CLOCK_BYTES, low, high, "the clock at a trial's end")
        self._say(at, f"the trial ends after {self._seconds(cycle)}")

    def _next_output(self) -> None:
        """Run the engine until it has something to say, and compare that."""
        engine = self._engine
        events = None if self.at >= self._distrust_at else self._peek()
        latest = self._latest_cycle(self.at + 1)
        outside = events and any(map(self._is_from_outside, events.codes))
        if events and outside:
            latest = events.cycle - 1
            names = self._names(events.codes)
            doubt = self._doubt(events.at, len(events.codes) + 6, f"the report of {names}")
            self._doubts.append(doubt)
        while engine.due - _FIRST_CYCLE <= latest:
            self._tick(engine.due - _FIRST_CYCLE)
            if engine.outputs.to_host:
                self._compare_output()
                return
        if events and outside:
            self._apply(events)
            self._tick(events.cycle)
        if not engine.outputs.to_host:
            at = events.at + 2 if events else self.at
            raise self._mismatch(at, "a report of events", "no such event at this moment")
        self._compare_output()

    def _tick(self, cycle: int) -> None:
        self._cycle = cycle
        self._engine.tick(cycle + _FIRST_CYCLE)

    def _compare_output(self) -> None:
        outputs = self._engine.outputs
        expected, outputs.to_host = outputs.to_host, b""
        while expected:
            if expected[0] == _SOFT_CODE:
                size, text = 2, f"soft code {expected[1]}"
            else:
                size = 2 + expected[1] + _TIME_BYTES
                text = self._names(expected[2 : size - _TIME_BYTES])
            text += f" at {self._seconds(self._cycle)} of the trial"
            self.at = at = self._item_from(self.at)
            self._expect(expected[:size], f"the report of {text}")
            self._say(at, text)
            expected = expected[size:]

    # What the trace says came from outside.

    def _peek(self) -> _Events | None:
        """The next report of events, which must be possible. Timers' soft codes may precede it."""
        data, at = self._data, self.at
        while at < len(data) and data[at] == _SOFT_CODE:
            at = self._item_from(at + 2)
        if at != self.at and (at + 1 >= len(data) or data[at] != _FRAME):
            return None
        if at >= len(data):
            raise OutOfBytes
        if data[at] != _FRAME:
            raise self._mismatch(at, "the first byte of a report", "01 or 02")
        if at + 1 >= len(data):
            raise OutOfBytes
        try:
            return self._events_at(at, data[at + 1])
        except Mismatch:
            for count in _LIKELY_COUNTS:
                if self._would_be_whole(at, count):
                    raise self._mismatch(at + 1, "a count of events", f"{count:02X}") from None
            raise

    def _would_be_whole(self, at: int, count: int) -> bool:
        try:
            self._events_at(at, count)
        except (Mismatch, OutOfBytes):
            return False
        return True

    def _events_at(self, at: int, count: int) -> _Events:
        most = self._hardware.capabilities.events_per_cycle
        if not 0 < count <= most:
            raise self._mismatch(at + 1, "a count of events", f"01 to {most:02X}")
        codes = bytes(self._data[at + 2 : at + 2 + count])
        for index, code in enumerate(codes):
            if why_not := self._why_impossible(code, at):
                meaning = f"a report of {self._names(bytes([code]))}"
                raise self._mismatch(at + 2 + index, meaning, f"another event, since {why_not}")
        time_at = at + 2 + count
        latest = self._latest_cycle(time_at + _TIME_BYTES - 1)
        meaning = f"the time of {self._names(codes)}"
        cycle = self._within(time_at, _TIME_BYTES, self._cycle + 1, latest, meaning)
        return _Events(at, codes, cycle)

    def _why_impossible(self, code: int, at: int) -> str:
        hardware, orders = self._hardware, self._trial.orders
        if code in self._inputs:
            index, is_high = self._inputs[code]
            return "that input is at that level already" if (index in self.high) == is_high else ""
        if code in self._latch_codes:
            return "" if orders.count(b"V", self._trial.at + 1, at) else "the latch was not set"
        if code in self._flex_codes or hardware.first_timer_start <= code <= hardware.tup:
            return ""
        letter, number = self._serial_source(code)
        if letter == "X":
            was_sent = orders.count(bytes([ord("~"), number]), self._trial.earlier_at, at)
            return "" if was_sent else "Rig sent no such soft code"
        if letter == "U" and hardware.capabilities.reports_module_bytes:
            return ""
        return "nothing that is switched on has that code"

    def _serial_source(self, code: int) -> tuple[str, int]:
        """The letter of the serial channel that has this code, and the code's number in it."""
        if code == _ZERO_FROM_MODULE_1:
            return "U", -1
        channel, number = divmod(code, self._hardware.share)
        is_serial = channel < self._hardware.serial_channels
        return self._hardware.inputs[channel] if is_serial else "", number

    def _is_from_outside(self, code: int) -> bool:
        is_own = self._hardware.first_timer_start <= code <= self._hardware.tup
        return code in self._latch_codes or not is_own

    def _apply(self, events: _Events) -> None:
        engine = self._engine
        for code in filter(self._is_from_outside, events.codes):
            letter, number = self._serial_source(code)
            if code in self._inputs:
                index, is_high = self._inputs[code]
                engine.inputs.drive(index, is_high)
                (self.high.add if is_high else self.high.discard)(index)
                self.first_edges.setdefault(index, events.at + 2 + events.codes.index(code))
            elif code in self._latch_codes:
                engine.inputs.latch(*self._trial.orders.latch)
            elif code in self._flex_codes and isinstance(engine.flex, _ReportedFlex):
                engine.flex.reported += (code,)
            elif letter == "X":
                engine.soft_code = number
            else:
                module = 0 if number < 0 else code // self._hardware.share
                engine.modules.receive(module, bytes([number + 1]))

    # Comparing.

    def _item_from(self, at: int) -> int:
        is_sealed = self._hardware.capabilities.seals_line
        return after_statuses(self._data, at) if is_sealed else at

    def _begin_item(self) -> None:
        self.at = self._item_from(self.at)
        self._check_stop()

    def _check_stop(self) -> None:
        if self._trial.orders.count(b"X", 0, self.at):
            rest = bytes(self._data[self.at : self.at + len(END_MARK)])
            if END_MARK.startswith(rest):
                raise Stopped

    def _expect(self, expected: bytes, meaning: str) -> None:
        found = self._data[self.at : self.at + len(expected)]
        if found != expected:
            index = first_unlike(found, expected)
            if index is None:
                raise OutOfBytes
            mismatch = self._mismatch(self.at + index, meaning, f"{expected[index]:02X}")
            after = expected[index + 1 :]
            mismatch.is_lone = first_unlike(found[index + 1 :], after) is None
            if not mismatch.is_lone and first_unlike(found[index:], after) is None:
                mismatch.is_lone = True
                mismatch.difference = replace(mismatch.difference, looks_dropped=True)
            raise mismatch
        self.at += len(expected)

    def _number(self, size: int, low: int, high: int, meaning: str) -> int:
        value = self._within(self.at, size, low, high, meaning)
        self.at += size
        return value

    def _within(self, at: int, size: int, low: int, high: int, meaning: str) -> int:
        """A number that is known only roughly. Its highest byte that is out of range is blamed."""
        if at + size > len(self._data):
            raise OutOfBytes
        value = int.from_bytes(self._data[at : at + size], "little")
        if low <= value <= high:
            return value
        index = max(i for i in range(size) if not low >> 8 * i <= value >> 8 * i <= high >> 8 * i)
        mismatch = self._mismatch(at + index, meaning, f"{low:,} to {high:,}, and not {value:,}")
        doubts = (*mismatch.difference.doubts, self._doubt(at, size, "the rest of that number"))
        mismatch.difference = replace(mismatch.difference, doubts=doubts)
        raise mismatch

    def _mismatch(self, at: int, meaning: str, expected: str) -> Mismatch:
        if at >= len(self._data):
            raise OutOfBytes
        heard = self._trial.heard
        difference = UnexpectedByte(
            place=heard.place_of(at),
            time_s=heard.piece_at(at).time_s,
            meaning=meaning,
            found=self._data[at],
            expected=expected,
            doubts=tuple(dict.fromkeys(self._doubts[-3:])),
        )
        return Mismatch(self.at, difference)

    def _doubt(self, at: int, size: int, meaning: str) -> Doubt:
        place = self._trial.heard.place_of(at)
        return Doubt(range(place, place + size), meaning)

    def _most_s(self, since_s: float, at: int) -> float:
        """The most time that the board can have counted before this byte was read."""
        return (self._trial.heard.piece_at(at).time_s - since_s) * _FASTEST + _SLACK_S

    def _latest_cycle(self, at: int) -> int:
        return round(self._most_s(self._trial.sent_s, at) * 1e6 / self._hardware.cycle_us)

    def _names(self, codes: bytes) -> str:
        names = self._hardware.event_names
        return " and ".join(names[code] if code < len(names) else f"event {code}" for code in codes)

    def _seconds(self, cycle: int) -> str:
        return f"{cycle * self._hardware.cycle_us / 1e6:.4f} s"

    def _say(self, at: int, text: str) -> None:
        time_s = self._trial.heard.piece_at(self.at - 1).time_s
        self.utterances.append(Utterance(time_s, True, text, bytes(self._data[at : self.at])))
