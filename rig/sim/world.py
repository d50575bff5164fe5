"""A simulated board in a box with an animal. Time is in cycles since the world began."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from rig.boards.profiles import Hardware
from rig.sim.board.clock import NEVER
from rig.sim.board.device import Device
from rig.sim.board.outputs import Output, ToHost, ToModule
from rig.task.box import Box
from rig.task.valves import LONGEST_OPENING_S, Curve

# An animal is a generator. It acts, then yields how many seconds it waits, and whether a change
# that it can sense ends the wait early.
Wait = tuple[float, bool]
Behaviour = Iterator[Wait]


@dataclass(frozen=True)
class SimulatedValve:
    """Nothing flows for a dead time, and then the flow builds up."""

    flow_ul_per_s: float = 110.0
    dead_time_s: float = 0.006
    rise_time_s: float = 0.012

    def volume_ul(self, open_time_s: float) -> float:
        flowing_s = max(open_time_s - self.dead_time_s, 0.0)
        return self.flow_ul_per_s * flowing_s**2 / (flowing_s + self.rise_time_s)

    def true_curve(self) -> Curve:
        """What a perfect calibration would find."""
        longest_s = LONGEST_OPENING_S - self.dead_time_s
        times_s = [round(self.dead_time_s + longest_s / 1.2**n, 4) for n in range(42, -1, -1)]
        return Curve(times_s, [round(self.volume_ul(time_s), 6) for time_s in times_s])


class Surroundings:
    """All that an animal can sense and do. It holds nothing of the protocol."""

    def __init__(self, box: Box, touch: Callable[[str, int], None]) -> None:
        self.ports = list(box.file.ports)
        self.sensors = list(box.file.inputs)
        self.touch = touch  # break (1) or clear (0) a port's beam or a sensor
        self.lit: set[str] = set()
        self.flowing: set[str] = set()
        self.water_ul: dict[str, float] = {}  # waiting in each wet port
        self.motor_bytes = bytearray()  # sent to modules, which the animal feels as movement


Animal = Callable[[Surroundings], Behaviour]


class World:
    def __init__(
        self, board: str, box: Box, animal: Animal | None, hardware: Hardware | None = None
    ) -> None:
        self._new_device = partial(Device, board, hardware)
        self.device = self._new_device()
        self.hardware = hardware = self.device.hardware
        box.settings(hardware)
        self.cycles_per_s = 1e6 / hardware.cycle_us
        self.cycle = 0
        self.begun = False  # whether a first trial has started
        self.valves = dict.fromkeys(box.file.ports, SimulatedValve())
        self.delivered_ul = dict.fromkeys(box.file.ports, 0.0)
        self.dead_lights: set[str] = set()
        self.on_change: Callable[[int, str, int], object] | None = None  # cycle, channel, value
        self.surroundings = Surroundings(box, self.touch)
        self._inputs = {name: hardware.input_names.index(c) for name, c in box.inputs.items()}
        self._parts = {
            hardware.output_names.index(channel): name.partition(".")[::2]
            for name, channel in box.outputs.items()
        }
        self._input_levels = dict.fromkeys(self._inputs.values(), 0)
        self._outputs_on: set[int] = set()
        self._opened: dict[str, int] = {}
        self._power_on = 0
        self._behaviour = animal(self.surroundings) if animal else iter(())
        self._animal_cycle, self._watching, self._in_box = NEVER, False, False
        # If set, each session that follows a proper end gets a new one of these in a dry box.
        self.next_animal: Animal | None = None

    def touch(self, name: str, level: int) -> None:
        """Set an input from the next cycle on."""
        index = self._inputs[name]
        if self._input_levels[index] != level:
            self._input_levels[index] = level
            self.device.set_input(index, level)
            if self.on_change:
                self.on_change(self.cycle + 1, self.hardware.input_names[index], level)

    def power_cycle(self) -> None:
        for index in sorted(self._outputs_on):
            self._on_output(self.cycle, index, 0)
        self.device, self._power_on = self._new_device(), self.cycle
        for index, level in self._input_levels.items():
            self.device.set_input(index, level)

    def next_cycle(self) -> int:
        return min(self.device.next_cycle() + self._power_on, self._animal_cycle, NEVER)

    def advance(self, last: int) -> bytes:
        """Run through cycle `last`, or to the first one in which the board sends something."""
        device, power_on, sent = self.device, self._power_on, b""
        while not sent and self.cycle < last:
            cycle = min(device.next_cycle() + power_on, self._animal_cycle, last)
            if cycle == self._animal_cycle:
                device.run_until(cycle - 1 - power_on)
                self.cycle = cycle - 1
                self._let_animal_act(cycle)
            self.cycle = cycle
            for item in device.run_until(cycle - power_on):
                if type(item) is ToHost:
                    sent = item.data
                elif type(item) is Output:
                    self._on_output(cycle, item.index, item.value)
                elif type(item) is ToModule:
                    self.surroundings.motor_bytes += item.data
                    self._sensed(cycle)
        if self.next_animal and self._in_box and not device.greeted:
            self._change_animal(self.next_animal)
        if not self._in_box and device.running and device.greeted:
            self.begun = self._in_box = True
            self._animal_cycle = self.cycle + 1
        return sent

    def _change_animal(self, animal: Animal) -> None:
        for name in self._inputs:
            self.touch(name, 0)
        self.surroundings.water_ul.clear()
        self.surroundings.motor_bytes.clear()
        self._behaviour = animal(self.surroundings)
        self._animal_cycle, self._watching, self._in_box = NEVER, False, False

    def _let_animal_act(self, cycle: int) -> None:
        # Nobody puts an animal in before the session starts, or leaves it in afterwards.
        if self.next_animal and not self.device.greeted:
            self._change_animal(self.next_animal)
        self._in_box = self.device.greeted
        wait = next(self._behaviour, None) if self._in_box else None
        if wait is None:
            self._animal_cycle, self._watching = NEVER, False
        else:
            self._animal_cycle = cycle + (round(wait[0] * self.cycles_per_s) or 1)
            self._watching = wait[1]

    def _sensed(self, cycle: int) -> None:
        if self._watching:
            self._animal_cycle = cycle + 1

    def _on_output(self, cycle: int, index: int, value: int) -> None:
        (self._outputs_on.add if value else self._outputs_on.discard)(index)
        if self.on_change:
            self.on_change(cycle, self.hardware.output_names[index], value)
        port, part = self._parts.get(index, ("", ""))
        senses = self.surroundings
        if part == "light" and port not in self.dead_lights:
            (senses.lit.add if value else senses.lit.discard)(port)
        elif part == "valve" and value:
            self._opened[port] = cycle
            if self.valves[port].flow_ul_per_s:
                senses.flowing.add(port)
                senses.water_ul.setdefault(port, 0.0)
        elif part == "valve" and port in senses.flowing:
            senses.flowing.remove(port)
            volume_ul = self.valves[port].volume_ul(
                (cycle - self._opened[port]) / self.cycles_per_s
            )
            self.delivered_ul[port] += volume_ul
            senses.water_ul[port] = senses.water_ul.get(port, 0.0) + volume_ul
        else:
            return
        self._sensed(cycle)
