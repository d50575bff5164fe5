"""All the devices of a simulated box, wired to its board and to the animal."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from rig.devices import registry
from rig.devices.kind import DeviceKind
from rig.devices.sensors.analog_input import AnalogInput
from rig.devices.sensors.encoder import Encoder
from rig.devices.sensors.flex import Flex
from rig.errors import InputError, suggest
from rig.sim.board import flex
from rig.sim.board.clock import NEVER
from rig.sim.modules.analog_input import AnalogInputTwin
from rig.sim.modules.encoder import EncoderTwin
from rig.sim.modules.hifi import HiFiTwin
from rig.sim.modules.playback import SoundPlay
from rig.sim.modules.port_array import PortArrayTwin
from rig.sim.modules.sound_card import SoundCardStandIn
from rig.sim.modules.twin import Twin
from rig.sim.modules.wave_player import WavePlay, WavePlayerTwin
from rig.sim.peripherals.bay import AnalogPortBay, Bay, EmptyBay, TwinBay
from rig.sim.peripherals.choosing import twin_for
from rig.sim.surroundings import Heard
from rig.task.box import Box
from rig.task.reading.box_parts import on_device

if TYPE_CHECKING:
    from rig.sim.world import World

_FLEX_TOP_V = 5.0
_USUAL_LINES = 1024
_EDGES_PER_LINE = 4
_STEMS = {"valve": "Valve", "led": "PWM"}  # from a twin's names of outputs to a board's

SomeTwin = TypeVar("SomeTwin", bound=Twin)


class Rack:
    """Runs the twins when they are due, and carries bytes, pokes and sounds to and fro."""

    def __init__(self, world: "World", box: Box, twins: Mapping[str, Twin]) -> None:
        self.due_cycle = NEVER
        self._world = world
        self._box = box
        self._changed: dict[str, int] = {}  # outputs, by channel, since a twin was last run
        self._shown: dict[str, int] = {}
        self._flex_codes: dict[int, int] = {}
        self._flex_hazards = Counter[str]()  # they outlast a restart of the board
        self.bays = {
            name: self._bay(name, kind, twins.get(name) or twin_for(kind))
            for name, kind in box.devices.items()
        }
        self._twin_bays = [bay for bay in self.bays.values() if isinstance(bay, TwinBay)]
        self.cabled = [
            name
            for name, kind in box.devices.items()
            if kind.wire and not isinstance(self.bays[name].twin, SoundCardStandIn)
        ]
        self.by_module = {bay.module: bay for bay in self._twin_bays if bay.module}
        self._share_flex_hazards()
        for name, device in box.analog_channels.items():
            if isinstance(self.bays[device].twin, AnalogInputTwin):
                self.set_volts(name, 0.0)

    def run_due(self, cycle: int) -> None:
        """Run the twins that have something to do before this cycle."""
        for bay in self._twin_bays:
            if bay.due_cycle <= cycle:
                bay.catch_up(cycle)

    def board_restarted(self) -> None:
        """Give a new board the voltages that were on the last one's channels."""
        self.board_unplugged(0)
        self._share_flex_hazards()
        for channel, code in self._flex_codes.items():
            self._world.device.set_flex(channel, code)

    def board_unplugged(self, seconds: float) -> None:
        """The board's analog port shares its cable."""
        for bay in self.bays.values():
            if isinstance(bay, AnalogPortBay):
                bay.unplug(seconds)

    # What the animal does.

    def set_beam(self, channel: str, level: int) -> None:
        """Break or clear a beam such as `wall/Port1`."""
        device, own = on_device(channel)
        bay, twin = self._having(device, PortArrayTwin, "port array")
        bay.act(partial(twin.set_beam, int(own.removeprefix("Port")), level))

    def turn(self, wheel: str, degrees: float, seconds: float) -> None:
        """Begin a steady turn, in place of any that is under way."""
        bay, twin = self._having(wheel, EncoderTwin, "wheel")
        kind = self._box.devices[wheel]
        lines = _USUAL_LINES
        if isinstance(kind, Encoder):
            lines = -kind.lines if kind.reversed else kind.lines
        edges = round(degrees / 360 * _EDGES_PER_LINE * lines)
        interval_us = max(seconds * (1e6 + twin.ppm) / max(abs(edges), 1), 1.0)
        bay.act(partial(twin.turn, edges, interval_us))

    def set_volts(self, name: str, volts: float) -> None:
        """Hold a named analog channel at a voltage."""
        channels = self._box.analog_channels
        if name not in channels:
            raise InputError(f"the box has no analog channel '{name}'{suggest(name, channels)}")
        device = channels[name]
        number = _channel_number(self._box.devices[device], name)
        if isinstance(self.bays[device], AnalogPortBay):
            code = min(max(round(volts / _FLEX_TOP_V * flex.TOP_CODE), 0), flex.TOP_CODE)
            self._flex_codes[number] = code
            self._world.device.set_flex(number, code)
        else:
            bay, twin = self._having(device, AnalogInputTwin, "analog input")
            bay.act(partial(twin.set_volts, number, volts))

    # The truth.

    def hazards(self) -> Counter[tuple[str, str]]:
        """How often each device met each hazard."""
        found = Counter[tuple[str, str]]()
        for name, bay in self.bays.items():
            if bay.twin:
                found.update({(name, each): count for each, count in bay.twin.hazards.items()})
            elif isinstance(bay, AnalogPortBay):
                found.update({(name, each): count for each, count in self._flex_hazards.items()})
        return found

    def sounding(self) -> Iterator[str]:
        """The players that give a sound or a voltage now."""
        for bay in self._twin_bays:
            if isinstance(bay.twin, HiFiTwin | SoundCardStandIn | WavePlayerTwin):
                bay.catch_up(self._world.cycle)
                if bay.twin.sounding:
                    yield bay.name

    def _share_flex_hazards(self) -> None:
        if self._world.device.flex:
            self._world.device.flex.hazards = self._flex_hazards

    def _bay(self, name: str, kind: DeviceKind, twin: Twin | None) -> Bay:
        if isinstance(kind, Flex):
            return AnalogPortBay(name, self._world)
        if not twin:
            only_listens = kind.kind in registry.KINDS or "tell" in kind.can
            return (Bay if only_listens else EmptyBay)(name, self._world)
        bay = TwinBay(name, self._world, twin, self._box.module_ports.get(name, 0))
        bay.on_settled = self._settled
        twin.on_output.append(partial(self._note_output, name))
        if isinstance(twin, HiFiTwin | SoundCardStandIn):
            twin.on_play.append(partial(self._hear_sound, name))
            twin.on_end.append(lambda _: self._world.hear(name, None))
        elif isinstance(twin, WavePlayerTwin):
            twin.on_play.append(partial(self._hear_wave, name))
            twin.on_end.append(lambda play: self._world.hear(f"{name}/{play.channel}", None))
        return bay

    def _having(self, name: str, kind: type[SomeTwin], title: str) -> tuple[TwinBay, SomeTwin]:
        bay = self.bays.get(name)
        if not (isinstance(bay, TwinBay) and isinstance(bay.twin, kind)):
            raise InputError(f"the box has no simulated {title} called '{name}'")
        return bay, bay.twin

    def _note_output(self, device: str, _time_us: float, name: str, value: int) -> None:
        stem = name.rstrip("0123456789")
        if stem in _STEMS:
            self._changed[f"{device}/{_STEMS[stem]}{name.removeprefix(stem)}"] = min(value, 255)

    def _settled(self) -> None:
        """An output that went on and off within one instant never reached the animal."""
        self.due_cycle = min(bay.due_cycle for bay in self._twin_bays)
        if self._changed:
            changed, self._changed = self._changed, {}
            for channel, value in changed.items():
                if self._shown.get(channel, 0) != value:
                    self._shown[channel] = value
                    self._world.set_output(channel, value)

    def _hear_sound(self, device: str, play: SoundPlay) -> None:
        self._world.hear(device, Heard(play.sound.samples, play.rate_hz, play.sound.stereo))

    def _hear_wave(self, device: str, play: WavePlay) -> None:
        heard = Heard(play.samples, 1e6 / play.period_us, stereo=False, stored_as="<u2")
        self._world.hear(f"{device}/{play.channel}", heard)


def _channel_number(kind: DeviceKind, name: str) -> int:
    """A lab's own kind has its named channels in order, from 1."""
    if isinstance(kind, Flex):
        return kind.inputs[name]
    if isinstance(kind, AnalogInput):
        return kind.inputs[name].channel
    return list(kind.analog_channels).index(name) + 1
