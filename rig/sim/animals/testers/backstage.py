"""What only a test animal may see: the trial, and the insides of the board and of the wheels."""

from typing import TYPE_CHECKING, NamedTuple

from rig.devices.sensors.encoder import Encoder
from rig.sim.animals.testers.board_chart import BoardReader
from rig.sim.animals.testers.view import View
from rig.task.box import Box

if TYPE_CHECKING:
    from rig.sim.world import World


class TimerRun(NamedTuple):
    """A timer that is on, or is waiting to come on."""

    is_on: bool
    due_s: float  # until it changes


class Backstage:
    """A test animal's look into the simulated world."""

    def __init__(self, world: "World", box: Box) -> None:
        self._world = world
        self._box = box

    def view(self, *, with_coverage: bool) -> View:
        """The running trial, kept up to date from now on."""
        world = self._world
        if not world.is_served:
            return world.onlooker.show(with_coverage=with_coverage)
        view = View()
        world.on_report = BoardReader(world, self._box, view).look
        world.on_report()
        return view

    def timers(self) -> dict[int, TimerRun]:
        """The board's timers that are not idle, by their number from 0."""
        device, cycles_per_s = self._world.device, self._world.cycles_per_s
        runs = device.engine.timers_due(device.cycle).items()
        return {n: TimerRun(is_on, cycles / cycles_per_s) for n, (is_on, cycles) in runs}

    def count(self, counter: int) -> int:
        """How far one of the board's counters has got."""
        return self._world.device.engine.count(counter)

    def angle_deg(self, wheel: str) -> float:
        """A wheel's angle since it was last zeroed."""
        # Slow to import, and only a box with a wheel needs it.
        from rig.sim.modules.encoder import EncoderTwin

        bay, kind = self._world.devices[wheel], self._box.devices[wheel]
        bay.catch_up(self._world.cycle)
        if isinstance(bay.twin, EncoderTwin) and isinstance(kind, Encoder):
            return bay.twin.position * kind.count_deg
        return 0.0
