"""A link to a simulated world that goes wrong, in seeded ways."""

import random
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Literal

from pydantic import Field

from rig.boards.bpod.driver import USB_PACKET
from rig.boards.bpod.stream import LinkError
from rig.boards.link import PortUnavailable
from rig.sim.timed_device import TimedDevice
from rig.sim.virtual import VirtualLink
from rig.sim.world import Animal, Behaviour, Surroundings, World
from rig.yamlfile import Ratio, Seconds, Section

_BOUNCE_S = 0.0003


class Faults(Section):
    """Each `..._every` is a mean time between faults, which begin with the first trial."""

    delay: Seconds = 0  # the longest, each way
    split: bool = False  # bytes to the host are cut anywhere, and to the board into USB packets
    corrupt: Ratio = Field(0, le=1)  # the chance for each byte to the host
    bounce: Ratio = Field(0, le=1)  # the chance for each edge of a beam
    unplug_every: Seconds | None = Field(None, gt=0)
    reset_every: Seconds | None = Field(None, gt=0)
    stall_every: Seconds | None = Field(None, gt=0)  # the host freezes
    sleep_every: Seconds | None = Field(None, gt=0)  # the computer sleeps, and takes no packets
    # Each of these strikes one of the box's devices.
    device_unplug_every: Seconds | None = Field(None, gt=0)
    device_reset_every: Seconds | None = Field(None, gt=0)
    device_slow_every: Seconds | None = Field(None, gt=0)
    device_cut_every: Seconds | None = Field(None, gt=0)  # unplugged in the middle of a command
    outage: Seconds = 3  # the longest of any

    @property
    def breaks_links(self) -> bool:
        """Whether any of them can make a break."""
        return any(
            (
                self.corrupt,
                self.unplug_every,
                self.reset_every,
                self.sleep_every,
                self.device_unplug_every,
                self.device_reset_every,
                self.device_slow_every,
                self.device_cut_every,
            )
        )


class FaultyLink(VirtualLink):
    def __init__(self, world: World, faults: Faults, seed: int) -> None:
        super().__init__(world)
        self.faults = faults
        self.injected: list[tuple[float, str]] = []
        self._random = random.Random(f"faults/{seed}")
        self._arrived: deque[bytes] = deque()
        self._to_host_s = self._to_board_s = 0.0  # when the last bytes under way will arrive
        self._unplugged_until = self._stalled_until = self._asleep_until = 0.0
        self._connection = 0  # bytes under way are lost when this changes
        self._broken = self._is_open = False
        for every_s, fault in (
            (faults.unplug_every, self.unplug),
            (faults.reset_every, self.reset),
            (faults.stall_every, self.stall),
            (faults.sleep_every, self.fall_asleep),
            (faults.device_unplug_every, partial(self.strike_device, "unplug")),
            (faults.device_reset_every, partial(self.strike_device, "reset")),
            (faults.device_slow_every, partial(self.strike_device, "slow")),
            (faults.device_cut_every, partial(self.strike_device, "cut")),
        ):
            if every_s:
                self._repeat(every_s, fault)

    @property
    def can_fail(self) -> bool:
        return True

    def unplug(self, seconds: float | None = None) -> None:
        """The cable comes out, but the board keeps its power."""
        self._note("unplug")
        self._unplugged_until = self.now() + self._outage_s(seconds)
        self._broken = self._is_open
        self._connection += 1
        if self.world.rack:
            self.world.rack.board_unplugged(self._unplugged_until - self.now())

    def reset(self) -> None:
        """The board restarts. The port may or may not vanish with it."""
        self._note("reset")
        self.world.power_cycle()
        if self._random.random() < 0.5:
            self.unplug()

    def stall(self, seconds: float | None = None) -> None:
        self._note("stall")
        self._stalled_until = max(self.now() + self._outage_s(seconds), self._asleep_until)

    def fall_asleep(self, seconds: float | None = None) -> None:
        """The computer sleeps with the port open. Unlike in a stall, nothing reads the board."""
        device = self.world.device
        assert isinstance(device, TimedDevice), "only a world with a Timing can show this"
        if self.now() < self._asleep_until:
            return
        self._note("sleep")
        self._asleep_until = self.now() + self._outage_s(seconds)
        self._stalled_until = max(self._stalled_until, self._asleep_until)
        device.set_host_reading(False)
        self.at(self._asleep_until, partial(device.set_host_reading, True))

    def strike_device(
        self, fault: Literal["unplug", "reset", "slow", "cut"], name: str | None = None
    ) -> None:
        """Make a device fail for a while: this one, or any that has a cable."""
        names = [name] if name else self.world.rack.cabled if self.world.rack else []
        if not names:
            return
        bay, seconds = self.world.devices[self._random.choice(names)], self._outage_s(None)
        self._note(f"{fault} {bay.name}")
        if fault == "cut":
            bay.cut(self._random.random(), seconds)
        else:
            {"unplug": bay.unplug, "reset": bay.reset, "slow": bay.slow}[fault](seconds)

    def open(self) -> None:
        if self.now() < self._unplugged_until:
            raise PortUnavailable("the simulated board is unplugged")
        self._is_open = True

    def close(self) -> None:
        self._broken = self._is_open = False
        self._arrived.clear()

    def write(self, data: bytes) -> None:
        self._check_cable()
        size = USB_PACKET if self.faults.split else len(data)
        for start in range(0, len(data), size):
            # The packets of one write follow each other closely.
            wait_s = self._random.uniform(0, 0.001 if start else self.faults.delay)
            self._to_board_s = max(self._to_board_s, self.now()) + wait_s
            packet = data[start : start + size]
            self._deliver(self._to_board_s, packet, lambda sent: self.world.device.receive(sent))

    def read(self, deadline: float) -> bytes:
        self._check_cable()
        if not self._arrived:
            self._pass_time(deadline)
        while self.now() < self._stalled_until:
            self._pass_time(self._stalled_until)
        data = b"".join(self._arrived)
        self._arrived.clear()
        return data

    def _pass_time(self, deadline: float) -> None:
        data, draw = bytearray(super().read(deadline)), self._random
        if not self._is_open or self._broken:
            return
        for at in range(len(data) if self.faults.corrupt and self.world.begun else 0):
            if draw.random() < self.faults.corrupt:
                self._note("corrupt")
                data[at] ^= draw.randrange(1, 256)
        while data:
            size = draw.randint(1, len(data)) if self.faults.split else len(data)
            self._to_host_s = max(self._to_host_s, self.now() + draw.uniform(0, self.faults.delay))
            self._deliver(self._to_host_s, bytes(data[:size]), self._arrived.append)
            del data[:size]

    def _deliver(self, time_s: float, data: bytes, to: Callable[[bytes], object]) -> None:
        connection = self._connection
        self.at(time_s, lambda: connection == self._connection and to(data))

    def _check_cable(self) -> None:
        if self._broken:
            raise LinkError("the simulated board was unplugged")

    def _outage_s(self, seconds: float | None) -> float:
        return self._random.uniform(0, self.faults.outage) if seconds is None else seconds

    def _note(self, fault: str) -> None:
        self.injected.append((self.now(), fault))

    def _repeat(self, every_s: float, fault: Callable[[], None], due: bool = False) -> None:
        if due and self.world.begun:
            fault()
        wait_s = self._random.expovariate(1 / every_s)
        self.at(self.now() + wait_s, partial(self._repeat, every_s, fault, True))


def bouncing(animal: Animal, chance: float, seed: int) -> Animal:
    """The same animal in a box whose beams sometimes flicker as they change."""
    draw = random.Random(f"bounce/{seed}").random

    def behave(senses: Surroundings) -> Behaviour:
        touch, touched = senses.touch, list[tuple[str, int]]()

        def noting(name: str, level: int) -> None:
            touched.append((name, level))
            touch(name, level)

        senses.touch = noting
        for wait in animal(senses):
            if touched and draw() < chance:
                name, level = touched[-1]
                for flicker in (1 - level, level):
                    yield _BOUNCE_S, False
                    touch(name, flicker)
            touched.clear()
            yield wait

    return behave
