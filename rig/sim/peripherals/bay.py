"""One device's place in a simulated box: its twin, and cables that can fail."""

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from rig.boards.bpod.stream import LinkError
from rig.boards.link import PortUnavailable
from rig.errors import InputError
from rig.sim.board.clock import NEVER
from rig.sim.modules.twin import Twin

if TYPE_CHECKING:
    from rig.sim.world import World

_BYTES_PER_S = 5_000_000  # the least that the vendor quotes for loading sounds
_PACKET = 512  # a write's first bytes, which arrive at once
_PIECE = 64_000  # of the rest
_MOST_UNREAD_BYTES = 1 << 23
_LONGEST_RUN_US = 10_000_000  # of a twin in one go, so that its frames never fill the memory
_RESTART_S = 0.5
_MESSAGES_KEPT = 1000


class Bay:
    """A `DeviceLink` to a simulated device. This one has no twin, and keeps what it is sent."""

    twin: Twin | None = None

    def __init__(self, name: str, world: "World") -> None:
        self.name = name
        self.due_cycle = NEVER  # when `catch_up` is needed, if nothing else happens
        self.bytes_per_s = _BYTES_PER_S
        self.received = deque[bytes](maxlen=_MESSAGES_KEPT)  # the latest writes, if it has no twin
        self._world = world
        self._is_open = self._broken = False
        self._away_until = self._slow_until = 0  # cycles
        self._cut: tuple[float, float] | None = None
        self._unread = bytearray()

    # The host's end.

    def open(self) -> None:
        """Reach the device, which is as it was left."""
        if self._world.cycle < self._away_until:
            raise PortUnavailable("the simulated device is unplugged")
        self._collect()
        self._unread.clear()
        self._is_open, self._broken = True, False

    def close(self) -> None:
        """Let go of the device."""
        self._is_open = self._broken = False

    def write(self, data: bytes) -> None:
        """Have these bytes sent, after those before them."""
        self._check_cable()
        if self._cut and len(data) > 1:
            (share, seconds), self._cut = self._cut, None
            self._send(data[: 1 + int(share * (len(data) - 1))], at_once=True)
            self.unplug(seconds)
        else:
            self._send(data, at_once=False)

    def read(self) -> bytes:
        """What has come by now."""
        self._check_cable()
        if self._world.cycle < self._slow_until:
            return b""
        self._collect()
        if not self._unread:
            return b""
        data = bytes(self._unread)
        self._unread.clear()
        return data

    # Faults.

    def unplug(self, seconds: float) -> None:
        """The USB cable is out for this long. The device keeps its power and its line."""
        self._away_until = max(self._away_until, self._cycle_after(seconds))
        self._broken = self._broken or self._is_open
        self._is_open = False

    def reset(self, seconds: float = _RESTART_S) -> None:
        """The device is without power for this long, and its port goes with it."""
        self.unplug(seconds)

    def slow(self, seconds: float) -> None:
        """Nothing passes on USB for this long, and then all of it does."""
        self._slow_until = max(self._slow_until, self._cycle_after(seconds))

    def cut(self, share: float = 0.5, seconds: float = _RESTART_S) -> None:
        """Only this share of the next write of several bytes arrives; then it is unplugged."""
        self._cut = (share, seconds)

    # The world's end.

    @property
    def streaming(self) -> bool:
        """Whether bytes for the host gather as time passes."""
        return False

    def catch_up(self, cycle: int) -> None:
        """Run the device to the start of this cycle."""

    def _collect(self) -> None:
        """Bring `_unread` up to date."""

    def _send(self, data: bytes, at_once: bool) -> None:
        self.received.append(data)

    def _keep(self, data: bytes) -> None:
        if self._is_open and len(self._unread) < _MOST_UNREAD_BYTES:
            self._unread += data

    def _check_cable(self) -> None:
        if self._broken:
            raise LinkError("its link was lost (the simulated device was unplugged)")

    def _cycle_after(self, seconds: float) -> int:
        return self._world.cycle + int(min(seconds * self._world.cycles_per_s, NEVER // 2))


class EmptyBay(Bay):
    """The place of a lab's own device that came with no twin."""

    def open(self) -> None:
        """Always refuses."""
        raise InputError("it cannot be simulated, because its package has no twin in rig.twins")


class AnalogPortBay(Bay):
    """The board's third USB port, which carries the stream of its Flex channels."""

    @property
    def streaming(self) -> bool:
        """Whether bytes for the host gather as time passes."""
        flex = self._world.device.flex
        return bool(flex and flex.streaming)

    def _collect(self) -> None:
        self._keep(self._world.device.take_analog())


class TwinBay(Bay):
    """The place of a device that has a twin. `module` is its port on the board, or 0."""

    twin: Twin

    def __init__(self, name: str, world: "World", twin: Twin, module: int) -> None:
        super().__init__(name, world)
        self.twin = twin
        self.module = module
        self.on_settled: Callable[[], object] = lambda: None  # after anything has happened
        self._us_per_cycle = world.hardware.cycle_us
        self._under_way = deque[tuple[int, bytes]]()  # to the twin, with the cycle of arrival
        self._off_until = 0

    @property
    def streaming(self) -> bool:
        """Whether bytes for the host gather as time passes."""
        return self.twin.streaming

    def open(self) -> None:
        """Reach the device, which is as it was left."""
        super().open()
        self.twin.port_opened()

    def unplug(self, seconds: float) -> None:
        """The USB cable is out for this long, and bytes on their way are lost."""
        self.catch_up(self._world.cycle)
        self._under_way.clear()
        super().unplug(seconds)

    def reset(self, seconds: float = _RESTART_S) -> None:
        """The device is without power for this long, and its port goes with it."""
        self.unplug(seconds)
        self._off_until = self._away_until
        self.twin.power_cycle()
        self._settle()

    def from_line(self, data: bytes) -> None:
        """Take bytes that the board has just sent."""
        if self._world.cycle >= self._off_until:
            self.act(lambda: self.twin.from_line(data))

    def act(self, stimulus: Callable[[], object]) -> None:
        """Do something to the twin now, such as turning its wheel."""
        self._run_to(self._world.cycle)
        stimulus()
        self._settle()

    def catch_up(self, cycle: int) -> None:
        """Run the twin to the start of this cycle."""
        self._run_to(cycle)
        self._settle()

    def _collect(self) -> None:
        if self.twin.streaming:
            self.catch_up(self._world.cycle)

    def _send(self, data: bytes, at_once: bool) -> None:
        now, under_way = self._world.cycle, self._under_way
        if at_once:
            under_way.append((now, data))
        else:
            start = max(now, under_way[-1][0]) if under_way else now
            under_way.append((start, data[:_PACKET]))
            cycles_per_byte = self._world.cycles_per_s / self.bytes_per_s
            for at in range(_PACKET, len(data), _PIECE):
                piece = data[at : at + _PIECE]
                under_way.append((start + int((at + len(piece)) * cycles_per_byte), piece))
        self.catch_up(now)

    def _next_arrival(self) -> int:
        return max(self._under_way[0][0], self._slow_until) if self._under_way else NEVER

    def _run_to(self, cycle: int) -> None:
        while (arrival := self._next_arrival()) <= cycle:
            self._run_twin_to(arrival)
            self.twin.from_host(self._under_way.popleft()[1])
        self._run_twin_to(cycle)

    def _run_twin_to(self, cycle: int) -> None:
        twin = self.twin
        time_us = int(cycle * self._us_per_cycle * (1 + twin.ppm / 1e6))
        while twin.streaming and twin.now_us + _LONGEST_RUN_US < time_us:
            twin.run_to(int(twin.now_us) + _LONGEST_RUN_US)
            self._take_for_host()
        twin.run_to(time_us)

    def _take_for_host(self) -> None:
        for _, data in self.twin.to_host:
            self._keep(data)
        self.twin.to_host.clear()

    def _settle(self) -> None:
        """Pass on all that the twin has sent, and note when it must next be run."""
        twin, world = self.twin, self._world
        if twin.to_host:
            self._take_for_host()
        if twin.to_line and self.module and world.cycle >= self._off_until:
            world.device.receive_module(self.module, b"".join(data for _, data in twin.to_line))
        twin.to_line.clear()
        twin.to_aux.clear()
        due = self._next_arrival()
        if (due_us := twin.due_us()) < NEVER:
            due = min(due, int((due_us + 1) / (1 + twin.ppm / 1e6) / self._us_per_cycle) + 1)
        self.due_cycle = max(due, world.cycle + 1)
        self.on_settled()
