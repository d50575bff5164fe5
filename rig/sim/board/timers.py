"""The simulated board's global timers and counters (docs/wire-protocol.md §7.3, §7.5).

Times here are trial times.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rig.boards.profiles import Hardware
from rig.sim.board.clock import NEVER
from rig.sim.board.description import TimerRow
from rig.sim.board.flex import ANALOG_OUT
from rig.sim.board.outputs import Outputs
from rig.sim.board.serial_channels import Modules

_FOR_EVER = 1
_NO_MESSAGE = (254, 255)


@dataclass(slots=True)
class _Run:
    """A timer that is waiting or on."""

    onset: int
    end: int
    number: int
    on: bool


class Timers:
    def __init__(
        self, hardware: Hardware, outputs: Outputs, modules: Modules, events: list[int]
    ) -> None:
        self.runs: dict[int, _Run] = {}  # an idle timer has none
        self.levels = 0  # for conditions: a bit for each timer, above those of the inputs
        self._hardware = hardware
        self._outputs = outputs
        self._modules = modules
        self._events = events
        self.load((), (), 0)

    def load(self, rows: Sequence[TimerRow], times: Sequence[int], count: int) -> None:
        self._rows = rows
        self._durations = times[:count]
        self._delays = times[count : 2 * count]
        self._intervals = times[2 * count :]

    def trigger(self, timer: int, now: int) -> None:
        was_on = timer in self.runs and self.runs[timer].on
        onset = now + self._delays[timer]
        self.runs[timer] = _Run(onset, onset + self._durations[timer], 1, was_on or onset == now)
        if onset == now and not was_on:
            self._switch(timer, on=True)
            for other in self._rows[timer].onset_triggers:
                self.trigger(other, now)
            self._events.append(self._hardware.first_timer_start + timer)

    def cancel(self, timer: int) -> None:
        run = self.runs.pop(timer, None)
        if run and run.on:
            self._switch(timer, on=False)
            self._events.append(self._hardware.first_timer_end + timer)

    def tick(self, now: int) -> None:
        for timer in range(len(self._rows)):
            run = self.runs.get(timer)
            if run and now >= (run.end if run.on else run.onset):
                (self._end if run.on else self._start)(timer, run, now)

    def due(self) -> int:
        """The time of the next start or end."""
        soonest = NEVER
        for timer, run in self.runs.items():
            if timer < len(self._rows):  # a description loaded in a pause may have fewer
                soonest = min(soonest, run.end if run.on else run.onset)
        return soonest

    def quiet_train(self, channel: int) -> int | None:
        """The timer, now between two pulses, that does nothing but pulse this output for ever."""
        for timer, run in self.runs.items():
            if timer < len(self._rows) and not run.on:
                row = self._rows[timer]
                is_quiet = row.silent and not row.onset_triggers
                if row.channel == channel and row.loop == _FOR_EVER and is_quiet:
                    return timer
        return None

    def period(self, timer: int) -> int:
        """From the start of one of its pulses to the next; 0 if either half has no length."""
        on_for, off_for = self._durations[timer], self._intervals[timer]
        return on_for + off_for if on_for and off_for else 0

    def level_bit(self, timer: int) -> int:
        """Its bit in `levels`."""
        return 1 << len(self._hardware.inputs) + timer

    def _start(self, timer: int, run: _Run, now: int) -> None:
        row = self._rows[timer]
        run.on = True
        if not row.silent:
            self._events.append(self._hardware.first_timer_start + timer)
        for other in row.onset_triggers:
            self.trigger(other, now)
        self._switch(timer, on=True)

    def _end(self, timer: int, run: _Run, now: int) -> None:
        row = self._rows[timer]
        self._switch(timer, on=False)
        if not row.silent:
            self._events.append(self._hardware.first_timer_end + timer)
        if row.loop == _FOR_EVER or row.loop > run.number:
            onset = now + self._intervals[timer]
            self.runs[timer] = _Run(onset, onset + self._durations[timer], run.number + 1, False)
        else:
            del self.runs[timer]

    def _switch(self, timer: int, on: bool) -> None:
        bit = self.level_bit(timer)
        self.levels = self.levels | bit if on else self.levels & ~bit
        row = self._rows[timer]
        value = row.on_value if on else row.off_value
        letter = self._outputs.letters.get(row.channel)
        if letter == "P":
            self._outputs.override(row.channel, value if on else 0, hold=on)
        elif letter in ("B", "W", "V"):
            self._outputs.override(row.channel, on, hold=on)
        elif letter == "F" and (flex := self._outputs.flex):
            channel = row.channel - flex.first_output
            flex.write(channel, value if flex.types[channel] == ANALOG_OUT else on)
        elif letter == "U" and value not in _NO_MESSAGE:
            self._modules.send_message(row.channel, value)
        elif letter == "X" and self._hardware.version >= 23:
            self._outputs.to_host += bytes([2, value & 255])


class Counters:
    def __init__(self, hardware: Hardware, events: list[int]) -> None:
        self.counts: dict[int, int | None] = {}  # missing is 0, and None has fired
        self._first_code = hardware.first_counter
        self._events = events
        self.load({}, ())

    def load(self, counted_events: Mapping[int, int], thresholds: Sequence[int]) -> None:
        self.counted_events = counted_events
        self._thresholds = thresholds

    def tick(self) -> None:
        for counter, event in self.counted_events.items():
            count = self.counts.get(counter, 0)
            if count == self._thresholds[counter]:
                self.counts[counter] = None
                self._events.append(self._first_code + counter)
            elif count is not None:
                self.counts[counter] = count + self._events.count(event)

    def about_to_fire(self) -> bool:
        return any(
            self.counts.get(each, 0) == self._thresholds[each] for each in self.counted_events
        )
