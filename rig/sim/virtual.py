"""Links to a simulated world: in virtual time, and paced by a real clock."""

import heapq
import itertools
import math
import time
from collections.abc import Callable

from rig.boards.link import DeviceLink, Wire
from rig.errors import InputError
from rig.sim.world import World

_LONGEST_STEP_S = 60.0
_POLL_S = 0.04


class VirtualLink:
    """A perfect cable, on a clock that jumps to the next thing that happens."""

    virtual = True

    def __init__(self, world: World) -> None:
        self.world = world
        self.onlooker = world.onlooker
        self._cycles_per_s = world.cycles_per_s
        self._agenda: list[tuple[int, int, Callable[[], object]]] = []
        self._order = itertools.count()

    def at(self, time_s: float, action: Callable[[], object]) -> None:
        """Do something at that time by this link's clock, such as leaving a command."""
        heapq.heappush(self._agenda, (self._cycle_at(time_s), next(self._order), action))

    @property
    def can_fail(self) -> bool:
        """Whether anything is planned, such as a fault, that could break a device's link."""
        return bool(self._agenda)

    def device_link(self, name: str, wire: Wire) -> DeviceLink:
        """A cable to the twin of one of the box's devices."""
        if name not in self.world.devices:
            raise InputError(f"the simulated box has no device '{name}'")
        return self.world.devices[name]

    def open(self) -> None:
        pass

    def close(self) -> None:
        pass

    def wake(self) -> None:
        """Nothing to cut short: no read of a simulated board waits over 40 ms of real time."""

    def now(self) -> float:
        return self.world.cycle / self._cycles_per_s

    def write(self, data: bytes) -> None:
        self.world.device.receive(data)

    def read(self, deadline: float) -> bytes:
        world, agenda = self.world, self._agenda
        if deadline == math.inf:
            deadline = self.now() + _LONGEST_STEP_S
        last = int(deadline * self._cycles_per_s) + 1
        if not agenda:
            return world.advance(last)
        data = world.advance(min(last, agenda[0][0]))
        while agenda and agenda[0][0] <= world.cycle:
            heapq.heappop(agenda)[2]()
        return data

    def sleep(self, seconds: float) -> None:
        until = self.now() + seconds
        while self.now() < until:
            VirtualLink.read(self, until)

    def _cycle_at(self, time_s: float) -> int:
        return round(time_s * self._cycles_per_s)


class PacedLink(VirtualLink):
    """Virtual time, held back to a multiple of real time. `speed` may be changed at any time."""

    def __init__(self, world: World, speed: float = 1.0) -> None:
        super().__init__(world)
        self.speed = speed
        self._allowed_s = 0.0  # how far virtual time may run
        self._real_s = time.perf_counter()

    def read(self, deadline: float) -> bytes:
        wanted_s = min(self.world.next_cycle() / self._cycles_per_s, deadline)
        if self._catch_up() < wanted_s:
            time.sleep(min((wanted_s - self._allowed_s) / self.speed, _POLL_S))
            self._catch_up()
        return super().read(min(deadline, self._allowed_s))

    def _catch_up(self) -> float:
        real_s = time.perf_counter()
        self._allowed_s += (real_s - self._real_s) * self.speed
        self._real_s = real_s
        return self._allowed_s
