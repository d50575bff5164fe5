"""What a virtual animal can sense and do, and the form that an animal takes."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from rig.errors import InputError
from rig.task.box import Box

if TYPE_CHECKING:
    from rig.sim.animals.testers.backstage import Backstage
    from rig.sim.world import World


class Heard(NamedTuple):
    """A sound as its player has it, from its start."""

    samples: bytes
    rate_hz: float
    stereo: bool  # left first
    stored_as: str = "<i2"  # as numpy names it; a WavePlayer's codes are unsigned


class Surroundings:
    """All that an animal can sense and do. Only `backstage` tells of the protocol."""

    def __init__(self, box: Box, world: "World") -> None:
        self.ports = list(box.file.ports)
        self.sensors = list(box.file.inputs)
        self.wheels = [name for name, role in box.sources.items() if role == "wheel"]
        self.analog_channels = list(box.analog_channels)
        self.touch: Callable[[str, int], None] = world.touch  # break (1) or clear (0) a beam
        self.lit: set[str] = set()
        self.flowing: set[str] = set()
        self.water_ul: dict[str, float] = {}  # waiting in each wet port
        self.pellets: dict[str, int] = {}  # waiting under each feeder that has dropped any
        self.outputs_on: set[str] = set()  # the box's named outputs, such as a puff
        self.hearing: dict[str, Heard] = {}  # by player; a WavePlayer's channel is `speaker/1`
        self.motor_bytes = bytearray()  # sent to plain modules, which the animal feels as movement
        self._box = box
        self._world = world

    def now_s(self) -> float:
        """The time since the world began."""
        return self._world.cycle / self._world.cycles_per_s

    def answers(self, why_it_quit: Callable[[], str]) -> None:
        """Have the summary say how the animal fared. Its words are empty until it quits."""
        self._world.onlooker.ask_animal = why_it_quit

    def backstage(self) -> "Backstage":
        """For test animals alone: a look at the trial itself."""
        from rig.sim.animals.testers.backstage import Backstage

        return Backstage(self._world, self._box)

    def turn(self, degrees: float, seconds: float, wheel: str | None = None) -> None:
        """Begin to turn a wheel steadily, by default the first. This ends any turn under way."""
        if not (self.wheels and self._world.rack):
            raise InputError("the box has no wheel")
        self._world.rack.turn(wheel or self.wheels[0], degrees, seconds)

    def set_volts(self, channel: str, volts: float) -> None:
        """Hold a named analog channel at a voltage, as by pressing on a force sensor."""
        if not self._world.rack:
            raise InputError(f"the box has no analog channel '{channel}'")
        self._world.rack.set_volts(channel, volts)

    def raise_event(self, module: str, event: int) -> None:
        """Make one of the box's plain modules send the board this byte."""
        self._world.device.receive_module(self._box.file.modules[module], bytes([event]))


# An animal is a generator. It acts, then yields how many seconds it waits, and whether a change
# that it can sense ends the wait early.
Wait = tuple[float, bool]
Behaviour = Iterator[Wait]
Animal = Callable[[Surroundings], Behaviour]
