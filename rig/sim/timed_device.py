"""A simulated board that takes time: to load a trial, to cross USB, and to write to a deaf host.

`Device` is the ideal board of the recordings. This one adds what they leave out
(docs/wire-protocol.md §12), so an ideal simulation pays nothing for it.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

from rig.boards.bpod.driver import USB_PACKET
from rig.boards.profiles import Hardware
from rig.errors import InputError
from rig.sim.board.clock import NEVER
from rig.sim.board.commands import DISCOVERY
from rig.sim.board.device import RUN_UNTIL_NEVER, Device
from rig.sim.board.loader import Loader
from rig.sim.board.outputs import Item, ToHost
from rig.sim.board.timing import Timing


class Packets:
    """Bytes on their way in one direction, in USB packets that arrive in order, one a cycle."""

    def __init__(self, delay_cycles: int) -> None:
        self._delay_cycles = delay_cycles
        self._packets: deque[tuple[int, bytearray]] = deque()  # with the cycle of arrival

    @property
    def due(self) -> int:
        """The cycle in which the next packet arrives, or `NEVER`."""
        return self._packets[0][0] if self._packets else NEVER

    def send(self, data: bytes, cycle: int, *, gather: bool = False) -> None:
        """Send bytes in this cycle. To `gather` is to fill up the last packet first."""
        packets = self._packets
        if gather and packets:
            last = packets[-1][1]
            room = USB_PACKET - len(last)
            last += data[:room]
            data = data[room:]
        for start in range(0, len(data), USB_PACKET):
            arrival = max(cycle + self._delay_cycles, packets[-1][0] + 1 if packets else 0)
            packets.append((arrival, bytearray(data[start : start + USB_PACKET])))

    def take(self) -> bytes:
        """The next packet."""
        return bytes(self._packets.popleft()[1])


class SlowLoader(Loader):
    """A loader that notes each load, and holds back a start until that load is done."""

    loaded_bytes: int | None = None  # of a description that it has just begun to load
    held_start: Callable[[int], None] | None = None  # to be given the cycle

    def start(self, cycle: int, in_tick: bool) -> None:
        """Start the loaded trial, now or when its loading is over."""
        if self.loaded_bytes is None:
            super().start(cycle, in_tick)
        else:
            self.held_start = partial(super().start, in_tick=in_tick)

    def _load(self) -> None:
        super()._load()
        self.loaded_bytes = self._length


class TimedDevice(Device):
    """A board with a `Timing`, which may be replaced at any time to change how long loads take.

    Its `ToHost` items are stamped with the cycle in which the host gets them.
    """

    _loader_class = SlowLoader
    _loader: SlowLoader

    def __init__(self, profile: str, hardware: Hardware | None, timing: Timing) -> None:
        super().__init__(profile, hardware)
        self.timing = timing
        self.dropped_bytes = 0  # because the host was not reading
        delay_cycles = self._cycles(timing.usb_delay)
        self._to_board = Packets(delay_cycles)
        self._to_host = Packets(delay_cycles)
        self._loaded_cycle: int | None = None  # while it loads: when that is over
        self._host_reads = True
        self._unread: list[bytes] = []  # the writes that wait in the board for a deaf host
        self._gave_up = False  # waiting for the host, until it next reads
        self._blocked: list[Item] = []  # all of a cycle whose write has not yet returned
        self._blocked_cycle = self._unblock_cycle = 0
        self._cycles_lost = 0  # to writes that have returned

    @property
    def loading(self) -> bool:
        """Whether it is deaf because it is loading a trial."""
        return self._loaded_cycle is not None

    @property
    def blocked_cycles(self) -> int:
        """For how long, since power-on, it has stood still in a write."""
        return self._cycles_lost + (self.cycle - self._blocked_cycle if self._blocked else 0)

    def receive(self, data: bytes) -> None:
        """Bytes that the host writes now."""
        self._to_board.send(data, self.cycle + 1)

    def set_host_reading(self, reading: bool) -> None:
        """Whether the computer takes the board's packets. One that is asleep does not."""
        wakes = reading and not self._host_reads
        self._host_reads = reading
        if wakes:
            self._gave_up = False
            self._to_host.send(b"".join(self._unread), self.cycle + 1, gather=True)
            self._unread.clear()
            self._unblock_cycle = self.cycle + 1

    def next_cycle(self) -> int:
        """The earliest cycle in which anything can happen without a stimulus, or `NEVER`."""
        return min(self._board_due(), self._to_board.due, self._to_host.due)

    def run_until(self, cycle: int) -> list[Item]:
        """Run through that cycle. Each cycle gives its ToHost, then Outputs, then ToModules."""
        if cycle >= NEVER:
            raise InputError(RUN_UNTIL_NEVER)
        items: list[Item] = []
        while (due := self.next_cycle()) <= cycle:
            self.cycle = due - 1
            if self._to_board.due == due:
                super().receive(self._to_board.take())
            done = self._step(due) if self._board_due() <= due else []
            if self._to_host.due == due:
                items.append(ToHost(due, self._to_host.take()))
            items += done
            self.cycle = due
        self.cycle = max(self.cycle, cycle)
        return items

    @property
    def _frozen(self) -> bool:
        return bool(self._blocked) or super()._frozen

    def _cycles(self, seconds: float) -> int:
        return round(seconds * 1e6 / self.hardware.cycle_us)

    def _board_due(self) -> int:
        if self._blocked:
            return self._unblock_cycle
        if self._loaded_cycle is not None:
            return max(self._loaded_cycle, self.cycle + 1)
        return self._next_cycle

    def _step(self, cycle: int) -> list[Item]:
        """Do this cycle's work, and return what it changes apart from the bytes to the host."""
        if self._blocked:
            return self._write(cycle, self._unblock(cycle))
        items: list[Item] = []
        loader = self._loader
        if self._loaded_cycle is None:
            self._run(cycle, items)
            if loader.loaded_bytes is not None:
                self._loaded_cycle = cycle + self._cycles(self.timing.load_s(loader.loaded_bytes))
        if self._loaded_cycle is not None and self._loaded_cycle <= cycle:
            self._finish_loading(cycle, items)
        return self._write(cycle, items)

    def _finish_loading(self, cycle: int, items: list[Item]) -> None:
        loader = self._loader
        self._loaded_cycle = loader.loaded_bytes = None
        if loader.held_start:
            loader.held_start(cycle)
            loader.held_start = None
        self._engine.outputs.report(cycle, items)
        self._next_cycle = self._next_chore = cycle + 1

    def _write(self, cycle: int, items: list[Item]) -> list[Item]:
        """Send a cycle's bytes. They go first, so its outputs wait if the write does."""
        data = b"".join(item.data for item in items if type(item) is ToHost)
        if not data:
            return items
        if self._host_reads:
            # An emulator must tell discovery bytes from replies, which it can only do at once.
            at_once = data == DISCOVERY and not self.greeted and self._to_host.due == NEVER
            if at_once:
                return items
            self._to_host.send(data, cycle, gather=True)
        elif len(self._unread) < self._traits.unread_writes:
            self._unread.append(data)
        elif self._gave_up or self._traits.write_wait_s == 0:
            self.dropped_bytes += len(data)
        else:
            self._block(cycle, items)
            return []
        return [item for item in items if type(item) is not ToHost]

    def _block(self, cycle: int, items: list[Item]) -> None:
        if self.flex and not self._frozen:
            self.flex.sample_before(cycle + 1)
        wait_s = self._traits.write_wait_s
        self._blocked = items
        self._blocked_cycle = cycle
        self._unblock_cycle = NEVER if wait_s is None else cycle + self._cycles(wait_s)

    def _unblock(self, cycle: int) -> list[Item]:
        """The write returns. The µs clock has run on meanwhile, and the trial's time has not."""
        items = [item._replace(cycle=cycle) for item in self._blocked]
        self._blocked = []
        self._gave_up = not self._host_reads
        lost = cycle - self._blocked_cycle
        self._cycles_lost += lost
        if not self._commands.frozen:  # which counts the lost cycles itself
            self._engine.postpone(lost)
        if self._loaded_cycle is not None:
            self._loaded_cycle += lost
        self._next_cycle = self._next_chore = cycle + 1
        return items
