"""The trial that the simulated board is running (docs/wire-protocol.md §6, §7.2 to §7.7).

A tick in which nothing happens changes nothing here, since trial time and the tick count are
worked out from the cycle. `due` says which tick is the next that matters.
"""

import struct

from rig.boards.bpod.encode import BACK_TARGET
from rig.boards.profiles import Hardware
from rig.sim.board.clock import NEVER, U32, SessionClock
from rig.sim.board.description import Description, StateRow
from rig.sim.board.inputs import Inputs
from rig.sim.board.outputs import Outputs
from rig.sim.board.serial_channels import Modules
from rig.sim.board.timers import Counters, Timers
from rig.sim.board.traits import Traits

NO_SOFT_CODE = 255
_SYNC_ON_TRANSITION, _SYNC_PERIODIC = 1, 2
_SYNC_PERIOD = 1000
_UNDEFINED_STATE = StateRow()
_pack_start = struct.Struct("<Q").pack
_pack_end = struct.Struct("<3sIIQ").pack


class Engine:
    def __init__(self, hardware: Hardware, traits: Traits) -> None:
        self.clock = SessionClock(hardware.cycle_us, traits.counter_restarts)
        self.inputs = Inputs(hardware)
        self.outputs = Outputs(hardware, traits)
        self.modules = Modules(hardware, self.outputs)
        self.flex = self.outputs.flex
        self.running = False
        self.ending = False  # the trial has exited, or `X` was taken, in this tick
        self.due = NEVER
        self.back_signal = False
        self.soft_code = NO_SOFT_CODE
        self.description: Description | None = None  # the last that was loaded
        self.trials = 0  # that have been started

        self._events: list[int] = []
        self._timers = Timers(hardware, self.outputs, self.modules, self._events)
        self._counters = Counters(hardware, self._events)
        self._tup = hardware.tup
        self._module_events = hardware.capabilities.reports_module_bytes
        self._periodic_sync = _SYNC_PERIODIC if hardware.version >= 23 else NEVER
        self._most_events = hardware.capabilities.events_per_cycle
        self._frames = [struct.Struct(f"<BB{n}sI").pack for n in range(self._most_events + 1)]

        self._states: tuple[StateRow, ...] = ()
        self._state_timers: tuple[int, ...] = ()
        self._state = self._previous_state = 0
        self._row = _UNDEFINED_STATE
        self._entry_time = 0
        self._tup_time = NEVER
        self._just_started = False
        self._time_origin = 0  # the cycle of trial time 0, while running
        self._halted_time = 0  # the trial time, while not
        self._tick_origin = 1  # the cycle in which the tick count was 0

    @property
    def start_time_owed(self) -> bool:
        """Whether a trial has been acknowledged, and its start time is still to be sent."""
        return self.running and self._just_started

    @property
    def state(self) -> int:
        """The number of the state that it is in."""
        return self._state

    def timers_due(self, cycle: int) -> dict[int, tuple[bool, int]]:
        """For each timer that is not idle: whether it is on, and the cycles until it changes."""
        now = cycle - self._time_origin
        runs = self._timers.runs.items()
        return {n: (run.on, (run.end if run.on else run.onset) - now) for n, run in runs}

    def count(self, counter: int) -> int:
        """How far a counter has got. One that has fired is back at 0."""
        return self._counters.counts.get(counter) or 0

    def load(self, description: Description) -> None:
        """Replace the machine. This never happens while running."""
        self.description = description
        structure, times, library = description
        self._states, self._state_timers = structure.states, times
        first_timer = len(structure.states)
        first_counter = first_timer + 3 * structure.declared_timers
        self._timers.load(structure.timers, times[first_timer:], structure.declared_timers)
        self._counters.load(structure.counted_events, times[first_counter:])
        if self.flex:
            self.flex.load_switches(*structure.flex_switches)
        if library is not None:
            self.modules.library = library

    def start(self, cycle: int, in_tick: bool) -> None:
        self.trials += 1
        self._state = self._previous_state = self._halted_time = 0
        self._tick_origin = cycle if in_tick else cycle + 1
        self._events.clear()
        self.soft_code = NO_SOFT_CODE
        self._counters.counts.clear()
        self._timers.levels = 0
        self.inputs.start_trial()
        self.modules.drop_stale()
        self.running = self._just_started = True
        self.due = cycle + 1

    def halt(self, cycle: int) -> None:
        """Clear "running", ahead of this cycle's running tick."""
        if self.running and not self._just_started:
            self._halted_time = cycle - 1 - self._time_origin
        self.running, self.due = False, NEVER

    def resume(self, cycle: int) -> None:
        if not self.running:
            self.running = True
            self._time_origin = cycle - 1 - self._halted_time
            self._look_up_state()  # another machine may have been loaded

    def postpone(self, cycles: int) -> None:
        """Account for cycles that a freeze left without a tick."""
        self._time_origin += cycles
        self._tick_origin += cycles
        if self.flex:
            self.flex.postpone(cycles)

    def end(self, cycle: int) -> None:
        self.ending = False
        self.outputs.end_trial()
        self._timers.runs.clear()
        self._counters.counts.clear()
        self.outputs.to_host += _pack_end(
            b"\x01\x01\xff",
            self._halted_time & U32,
            (cycle - self._tick_origin) & U32,
            self.clock.session_us(cycle),
        )

    def tick(self, cycle: int) -> None:
        """A tick while running."""
        if self._just_started:
            self._begin(cycle)
            return
        now = cycle - self._time_origin
        events = self._events
        if self.outputs.sync_mode == self._periodic_sync and now % _SYNC_PERIOD == 0:
            self.outputs.toggle_sync()

        edges = self.inputs.scan() if self.inputs.touched else ()
        if self._row.conditions:
            events += self._conditions_met()
        if self.flex:
            events += self.flex.test_thresholds(cycle)
        events += edges
        if self.modules.waiting and self._module_events:
            events += self.modules.take_events()
        if self.soft_code != NO_SOFT_CODE:
            events += self.modules.soft_events(self.soft_code)
            self.soft_code = NO_SOFT_CODE
        if self._timers.runs:
            self._timers.tick(now)
        if self._counters.counted_events:
            self._counters.tick()
        if now >= self._tup_time:
            events.append(self._tup)

        if events:
            count = len(events)
            if count > self._most_events:  # a board cuts the list short too (§10)
                count = self._most_events
                del events[count:]
            self.outputs.to_host += self._frames[count](1, count, bytes(events), now & U32)
            self._follow_events(now)
        if self.running:
            self._plan(now)

    def skip_pulses(self, channel: int, cycle: int, before: int) -> tuple[int, int]:
        """Pass over whole pulses of a train on this output, whose pulse ended in this cycle.

        It does so only while nothing else in the trial is due or depends on them. Returns how
        many it passed over, and the cycle in which the last one ended.
        """
        timers, now = self._timers, cycle - self._time_origin
        timer = timers.quiet_train(channel)
        if timer is None or not (period := timers.period(timer)):
            return 0, cycle
        if any(bit == timers.level_bit(timer) for _, bit, _ in self._row.conditions):
            return 0, cycle
        run = timers.runs.pop(timer)
        self._plan(now)  # for all but the train
        pulses = max((min(before, self.due) - 1 - cycle) // period, 0)
        run.onset += pulses * period
        run.end += pulses * period
        run.number += pulses
        timers.runs[timer] = run
        self._plan(now)
        return pulses, cycle + pulses * period

    def _begin(self, cycle: int) -> None:
        self._just_started = False
        self._time_origin = cycle
        self.outputs.to_host += _pack_start(self.clock.session_us(cycle))
        if self.outputs.sync_mode is not None:
            self.outputs.toggle_sync()
        if self.flex:
            self.flex.begin_trial(cycle)
        self._enter(0)
        self._plan(0)
        if self.soft_code != NO_SOFT_CODE or self.inputs.touched:  # not read at time 0
            self.due = cycle + 1

    def _conditions_met(self) -> list[int]:
        levels = self.inputs.stored | self._timers.levels
        met = []
        for code, bit, wanted in self._row.conditions:
            if levels & bit == wanted:
                met.append(code)
        return met

    def _follow_events(self, now: int) -> None:
        """Empty the list, and take the transition of the first event that has one."""
        target = None
        for code in self._events:
            if code in self._row.targets:
                target = self._row.targets[code]
                break
        self._events.clear()
        if target is None:
            return
        if target == len(self._states):
            self._halted_time = now
            self.running, self.ending, self.due = False, True, NEVER
            return
        if target == BACK_TARGET and self.back_signal:
            target = self._previous_state
        self._previous_state, self._state = self._state, target
        if self.outputs.sync_mode == _SYNC_ON_TRANSITION:
            self.outputs.toggle_sync()
        self._enter(now)

    def _enter(self, now: int) -> None:
        self._entry_time = now
        row = self._look_up_state()
        for timer in row.cancels:
            self._timers.cancel(timer)
        for timer in row.triggers:
            self._timers.trigger(timer, now)
        for module, index in row.messages:
            self.modules.send_message(module, index)
        self.outputs.to_host += row.soft_code
        self.outputs.write_state(row.lines)
        if self.flex:
            self.flex.enter(self._state, row.flex)
        if row.reset_counter is not None:
            self._counters.counts[row.reset_counter] = 0

    def _look_up_state(self) -> StateRow:
        state = self._state
        self._row = row = self._states[state] if state < len(self._states) else _UNDEFINED_STATE
        self._tup_time = self._entry_time + self._state_timers[state] if row.timed else NEVER
        return row

    def _plan(self, now: int) -> None:
        """Set `due`, supposing that no stimulus and no command comes first."""
        time = self._tup_time
        if self._timers.runs:
            time = min(time, self._timers.due())
        if self.flex:
            time = min(time, self.flex.due(now + self._time_origin) - self._time_origin)
        if self.outputs.sync_mode == self._periodic_sync:
            time = min(time, now - now % _SYNC_PERIOD + _SYNC_PERIOD)
        if (
            time <= now
            or self._events
            or (self._row.conditions and self._conditions_met())
            or (self.modules.waiting and self._module_events)
            or (self._counters.counted_events and self._counters.about_to_fire())
        ):
            time = now + 1
        self.due = time + self._time_origin if time < NEVER - self._time_origin else NEVER
