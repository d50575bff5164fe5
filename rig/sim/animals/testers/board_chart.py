"""A trial's chart from the simulated board alone, for when another program runs the session.

The board does not know what its states mean. A prize is a state that works one of the box's
dispensers on the board's own lines, and the only thresholds that can be read are a wheel's.
"""

from dataclasses import replace
from typing import TYPE_CHECKING

from rig.boards.machine import EXIT, Condition, Counter, Machine, State, Timer
from rig.boards.profiles import Hardware
from rig.devices.needs import Threshold
from rig.devices.sensors.encoder import Encoder
from rig.sim.animals.testers.chart import ChartMaker, Sensed, Worth
from rig.sim.animals.testers.view import View
from rig.sim.board.description import Description, Structure
from rig.task.box import Box

if TYPE_CHECKING:
    from rig.sim.world import World

_DISPENSERS = (".valve", ".pump", ".feeder")
_SETTLING_CYCLES = 50  # a trial's first states may still be sending its thresholds


class BoardReader:
    """Keeps a view up to date from the board's insides."""

    def __init__(self, world: "World", box: Box, view: View) -> None:
        self._world = world
        self._box = box
        self._view = view
        self._trial = 0  # the board's count, when the view's trial began
        names = world.hardware.output_names
        channels = (channel for name, channel in box.outputs.items() if name.endswith(_DISPENSERS))
        self._dispensers = [names.index(each) for each in channels if each in names]

    def look(self) -> None:
        """Note a new trial or a new state, if there is one."""
        engine, view = self._world.device.engine, self._view
        description, now_s = engine.description, self._world.surroundings.now_s()
        if not (engine.running and description) or engine.start_time_owed:
            return
        if engine.state >= len(description.structure.states):
            return
        if engine.trials != self._trial:
            is_timed = description.structure.states[engine.state].timed
            if is_timed and description.times[engine.state] < _SETTLING_CYCLES:
                return
            self._trial = engine.trials
            hardware = self._world.hardware
            surveyor = ChartMaker(_machine_of(description.structure, hardware), hardware, self._box)
            chart = surveyor.chart(description.times, self._wheel_thresholds())
            view.begin(replace(chart, prizes=self._prizes(description)), now_s)
        elif engine.state == view.room:
            return
        if engine.state != view.room:
            view.enter(engine.state, now_s)
        self._world.rouse_animal()

    def _prizes(self, description: Description) -> dict[int, Worth]:
        """A longer opening is worth more."""
        structure, times, _ = description
        pulsing = {n for n, each in enumerate(structure.timers) if each.channel in self._dispensers}
        return {
            room: Worth(amount=times[room] + 1)
            for room, row in enumerate(structure.states)
            if any(row.lines >> 8 * line & 255 for line in self._dispensers)
            or not pulsing.isdisjoint(row.triggers)
        }

    def _wheel_thresholds(self) -> dict[str, Sensed]:
        found = {}
        for name, kind in self._box.devices.items():
            if not isinstance(kind, Encoder):
                continue
            # Slow to import, and only a box with a wheel needs it.
            from rig.sim.modules.encoder import EncoderTwin

            twin = self._world.devices[name].twin
            for n, each in enumerate(twin.thresholds if isinstance(twin, EncoderTwin) else (), 1):
                threshold = Threshold(
                    name=str(n),
                    test="past" if each.still_cycles is None else "still",
                    value=each.value * kind.count_deg,
                    time_s=(each.still_cycles or 0) / self._world.cycles_per_s,
                )
                found[f"Serial{kind.module}_{n}"] = Sensed(name, threshold)
        return found


def _machine_of(structure: Structure, hardware: Hardware) -> Machine:
    """As much of the machine that was sent as a chart needs."""
    events, rows = hardware.event_names, structure.states
    states = [
        State(
            str(number),
            transitions={
                events[code]: str(target) if target < len(rows) else EXIT
                for code, target in row.targets.items()
                if code < hardware.first_condition
                or code == hardware.tup
                or any(code == each[0] for each in row.conditions)
            },
            trigger_timers=[timer + 1 for timer in row.triggers],
            cancel_timers=[timer + 1 for timer in row.cancels],
        )
        for number, row in enumerate(rows)
    ]
    conditions = [Condition(hardware.condition_inputs[0], 0)] * hardware.conditions
    for code, bit, when_met in (each for row in rows for each in row.conditions):
        place = bit.bit_length() - 1
        level = hardware.pin_level(place, int(bool(when_met)))
        conditions[code - hardware.first_condition] = Condition(
            hardware.condition_inputs[place], level
        )
    loops = [each.loop for each in structure.timers]
    loops += [0] * (structure.declared_timers - len(loops))
    counted = (structure.counted_events.get(n, len(events)) for n in range(hardware.counters))
    return Machine(
        states=states,
        timers=[Timer(0, loop=loop) for loop in loops],
        counters=[Counter(events[code] if code < len(events) else None, 0) for code in counted],
        conditions=conditions,
    )
