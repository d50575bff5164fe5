"""A simulated board in a box with an animal. Time is in cycles since the world began."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from rig.boards.profiles import Hardware
from rig.sim.animals.onlooker import Onlooker
from rig.sim.board.clock import NEVER
from rig.sim.board.device import Device
from rig.sim.board.outputs import Output, ToHost, ToModule
from rig.sim.board.timing import Timing
from rig.sim.surroundings import Animal, Behaviour, Heard, Surroundings, Wait
from rig.sim.timed_device import TimedDevice
from rig.task.box import Box
from rig.task.valves import LONGEST_OPENING_S, Curve
from rig.units import counted

if TYPE_CHECKING:
    from rig.sim.modules.twin import Twin
    from rig.sim.peripherals.bay import Bay
    from rig.sim.peripherals.rack import Rack

__all__ = ["Animal", "Behaviour", "SimulatedValve", "Surroundings", "Wait", "World"]

_MOTOR_BYTES_KEPT = 4096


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


class World:
    """A board, the box's devices and an animal. `twins` replace the usual ones, by device.

    With no `timing` the board is the ideal one. `cycles_per_s` is in true seconds, so it holds
    the drift of the board's clock.
    """

    def __init__(
        self,
        board: str,
        box: Box,
        animal: Animal | None,
        hardware: Hardware | None = None,
        twins: Mapping[str, "Twin"] | None = None,
        timing: Timing | None = None,
    ) -> None:
        self._new_device: Callable[[], Device] = partial(Device, board, hardware)
        if timing:
            self._new_device = partial(TimedDevice, board, hardware, timing)
        self.timing = timing
        self.device = self._new_device()
        self.hardware = hardware = self.device.hardware
        box.settings(hardware)
        self.cycles_per_s = 1e6 / hardware.cycle_us * (1 + timing.drift if timing else 1)
        self.cycle = 0
        self.first_trial_cycle: int | None = None  # in which that trial's time was 0
        # A pump gives its stated volume, times its port's flow here over the usual flow.
        self.valves = dict.fromkeys(box.file.ports, SimulatedValve())
        self.delivered_ul = dict.fromkeys(box.file.ports, 0.0)
        self.pellets = dict.fromkeys(box.file.feeders, 0)  # dropped by each feeder
        self.cables: dict[str, str] = {}  # from an output channel of the board, to an input
        self.dead_lights: set[str] = set()
        self.on_change: Callable[[int, str, int], object] | None = None  # cycle, channel, value
        self.on_input: Callable[[int, str, int], object] | None = None  # likewise, inputs alone
        self.on_module_bytes: Callable[[int, int, bytes], object] | None = None  # cycle, port
        self.surroundings = Surroundings(box, self)
        self.onlooker = Onlooker(self)
        self.animal_has_acted = False
        self.is_served = False  # to another program, whose session the onlooker cannot see
        self.on_report: Callable[[], object] | None = None  # after the board has sent something
        self._pumps = box.file.pumps
        self._inputs = box.inputs
        self._input_indexes = {name: index for index, name in enumerate(hardware.input_names)}
        self._output_names = hardware.output_names
        self._parts = {channel: name.partition(".")[::2] for name, channel in box.outputs.items()}
        self._input_levels = dict.fromkeys(self._inputs.values(), 0)
        self._outputs_on: set[str] = set()
        self._opened: dict[str, int] = {}
        self._stepped = ""  # the channel of a stepper pump whose step has just ended
        self._power_on = 0
        self._animal_cycle, self._watching, self._in_box = NEVER, False, False
        # If set, each session that follows a proper end gets a new one of these in a dry box.
        self.next_animal: Animal | None = None
        self.rack: Rack | None = None
        self.devices: Mapping[str, Bay] = {}
        if box.devices:
            from rig.sim.peripherals import rack

            self.rack = rack.Rack(self, box, twins or {})
            self.devices = self.rack.bays
        self._behaviour = animal(self.surroundings) if animal else iter(())

    @property
    def begun(self) -> bool:
        """Whether a first trial has started."""
        return self.first_trial_cycle is not None

    @property
    def hazards(self) -> Counter[tuple[str, str]]:
        """How often each device met each of `HAZARDS`."""
        return self.rack.hazards() if self.rack else Counter()

    def hazards_in_words(self) -> list[str]:
        """A line for each hazard that was met."""
        if not self.rack:
            return []
        from rig.sim.modules.hazards import HAZARDS

        return [
            f"Hazard at '{device}': {HAZARDS.get(hazard, hazard)} ({counted(count, 'time')})"
            for (device, hazard), count in sorted(self.hazards.items())
        ]

    def left_on(self) -> list[str]:
        """The output channels that are on now, and then the players that sound."""
        return sorted(self._outputs_on) + list(self.rack.sounding() if self.rack else ())

    def touch(self, name: str, level: int) -> None:
        """Set an input from the next cycle on."""
        channel = self._inputs[name]
        if self._input_levels[channel] != level:
            self._input_levels[channel] = level
            if channel in self._input_indexes:
                self.device.set_input(self._input_indexes[channel], level)
            elif self.rack:
                self.rack.set_beam(channel, level)
            if self.on_change:
                self.on_change(self.cycle + 1, channel, level)
            if self.on_input:
                self.on_input(self.cycle + 1, channel, level)

    def power_cycle(self) -> None:
        """The board restarts. Its modules do not."""
        for channel in self._output_names:
            if channel in self._outputs_on:
                self.set_output(channel, 0)
        self.device, self._power_on = self._new_device(), self.cycle
        for channel, level in self._input_levels.items():
            if channel in self._input_indexes:
                self.device.set_input(self._input_indexes[channel], level)
        if self.rack:
            self.rack.board_restarted()

    def next_cycle(self) -> int:
        """The earliest cycle in which anything can happen without the host, or `NEVER`."""
        rack_cycle = self.rack.due_cycle if self.rack else NEVER
        return min(self.device.next_cycle() + self._power_on, self._animal_cycle, rack_cycle)

    def advance(self, last: int) -> bytes:
        """Run through cycle `last`, or to the first one in which the board sends something."""
        device, power_on, rack, sent = self.device, self._power_on, self.rack, b""
        while not sent and self.cycle < last:
            cycle = device.next_cycle() + power_on  # these comparisons are far quicker than `min`
            if self._animal_cycle < cycle:
                cycle = self._animal_cycle
            if last < cycle:
                cycle = last
            if rack and rack.due_cycle < cycle:
                cycle = rack.due_cycle
            if cycle == self._animal_cycle or (rack and rack.due_cycle == cycle):
                self._before_tick(cycle)
            self.cycle = cycle
            for item in device.run_until(cycle - power_on):
                if type(item) is ToHost:
                    sent = item.data
                elif type(item) is Output:
                    self.set_output(self._output_names[item.index], item.value)
                elif type(item) is ToModule:
                    self._to_module(item.module, item.data)
            if self._stepped:
                self._skip_steps(self.cycle if sent else last)
            if not self._in_box and device.running and device.greeted:
                self.first_trial_cycle = self.first_trial_cycle or cycle + 1
                self._in_box = True
                self._animal_cycle = cycle + 1
        if self.next_animal and self._in_box and not device.greeted:
            self._change_animal(self.next_animal)
        if self.on_report and sent:
            self.on_report()
        return sent

    def set_output(self, channel: str, value: int) -> None:
        """An output of the board or of a device has just changed."""
        (self._outputs_on.add if value else self._outputs_on.discard)(channel)
        if self.on_change:
            self.on_change(self.cycle, channel, value)
        if channel in self.cables:
            self.device.set_input(self._input_indexes[self.cables[channel]], value)
        name, part = self._parts.get(channel, ("", ""))
        senses = self.surroundings
        if part == "light" and name not in self.dead_lights:
            (senses.lit.add if value else senses.lit.discard)(name)
        elif part == "pump" and self._pumps[name].per_step and senses.water_ul.get(name):
            self._step(channel, name, value)
            return  # one more step into a wet port is no news to the animal
        elif part in ("valve", "pump") and value:
            self._opened[name] = self.cycle
            if self.valves[name].flow_ul_per_s:
                senses.flowing.add(name)
                senses.water_ul.setdefault(name, 0.0)
        elif part in ("valve", "pump") and name in senses.flowing:
            senses.flowing.remove(name)
            on_s = (self.cycle - self._opened[name]) / self.cycles_per_s
            self._deliver(name, self._volume_ul(name, on_s))
        elif part == "feeder" and value:
            self.pellets[name] += 1
            senses.pellets[name] = senses.pellets.get(name, 0) + 1
        elif name and not part:
            (senses.outputs_on.add if value else senses.outputs_on.discard)(name)
            return
        else:
            return
        self.rouse_animal()

    def hear(self, player: str, sound: Heard | None) -> None:
        """A player has begun a sound, or fallen silent."""
        if sound:
            self.surroundings.hearing[player] = sound
        else:
            self.surroundings.hearing.pop(player, None)
        self.rouse_animal()

    def _step(self, channel: str, port: str, value: int) -> None:
        if value:
            self._opened[port] = self.cycle
            self.surroundings.flowing.add(port)
        elif port in self.surroundings.flowing:
            self.surroundings.flowing.remove(port)
            self._deliver(port, self._volume_ul(port, 0))
            self._stepped = channel

    def _skip_steps(self, last: int) -> None:
        """A pump makes thousands of steps a reward. While nobody looks, take many at once."""
        channel, self._stepped = self._stepped, ""
        is_watched = self.on_change or channel in self.cables
        if is_watched or self.timing or channel not in self._output_names:
            return
        before = min(last, self._animal_cycle, self.rack.due_cycle if self.rack else NEVER)
        steps = self.device.skip_pulses(self._output_names.index(channel), before - self._power_on)
        if steps:
            self.cycle = self.device.cycle + self._power_on
            port, _ = self._parts[channel]
            self._deliver(port, steps * self._volume_ul(port, 0))

    def _deliver(self, port: str, volume_ul: float) -> None:
        waiting_ul = self.surroundings.water_ul
        self.delivered_ul[port] += volume_ul
        waiting_ul[port] = waiting_ul.get(port, 0.0) + volume_ul

    def _volume_ul(self, port: str, on_s: float) -> float:
        valve, pump = self.valves[port], self._pumps.get(port)
        if not pump:
            return valve.volume_ul(on_s)
        stated_ul = pump.per_step or pump.flow_ul_per_s * on_s
        return stated_ul * valve.flow_ul_per_s / SimulatedValve.flow_ul_per_s

    def _before_tick(self, cycle: int) -> None:
        """Let the animal and the twins do what the board will see in this cycle."""
        self.device.run_until(cycle - 1 - self._power_on)
        self.cycle = cycle - 1
        if self._animal_cycle == cycle:
            self._let_animal_act(cycle)
        if self.rack and self.rack.due_cycle <= cycle:
            self.rack.run_due(cycle)
            self.rack.due_cycle = max(self.rack.due_cycle, cycle + 1)
            self._animal_cycle = max(self._animal_cycle, cycle + 1)

    def _to_module(self, module: int, data: bytes) -> None:
        if self.on_module_bytes:
            self.on_module_bytes(self.cycle, module, data)
        if self.rack and module in self.rack.by_module:
            self.rack.by_module[module].from_line(data)
        else:
            self.surroundings.motor_bytes += data
            del self.surroundings.motor_bytes[:-_MOTOR_BYTES_KEPT]
            self.rouse_animal()

    def _change_animal(self, animal: Animal) -> None:
        for name in self._inputs:
            self.touch(name, 0)
        self.surroundings.water_ul.clear()
        self.surroundings.pellets.clear()
        self.surroundings.motor_bytes.clear()
        self._behaviour = animal(self.surroundings)
        self._animal_cycle, self._watching, self._in_box = NEVER, False, False

    def _let_animal_act(self, cycle: int) -> None:
        # Nobody puts an animal in before the session starts, or leaves it in afterwards.
        if self.next_animal and not self.device.greeted:
            self._change_animal(self.next_animal)
        self._in_box = self.device.greeted
        wait = next(self._behaviour, None) if self._in_box else None
        self.animal_has_acted = True
        if wait is None:
            self._animal_cycle, self._watching = NEVER, False
        else:
            self._animal_cycle = cycle + (round(wait[0] * self.cycles_per_s) or 1)
            self._watching = wait[1]

    def rouse_animal(self) -> None:
        """Something has changed, which ends the animal's wait if it is watching."""
        if self._watching:
            self._animal_cycle = self.cycle + 1
