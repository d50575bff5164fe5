"""A small host for the tests that must say exactly which bytes a board gets, and when."""

import struct
from typing import NamedTuple

from firmware.tests.machines import LATCH
from rig.boards.arduino import mega, sealed_line
from rig.boards.arduino.reports import ReportReader
from rig.boards.bpod.stream import STATUS_BYTES, STATUS_OPCODE
from rig.sim import Output, ToHost, ToModule

CYCLE_S = mega.HARDWARE.cycle_us / 1e6
ENABLE = b"E" + bytes(index != LATCH for index in range(len(mega.HARDWARE.inputs)))


class Trial(NamedTuple):
    start_us: int
    events: list  # (trial time, name)
    end_us: list  # empty while it runs


class Client:
    """Connects, then follows the stream.

    In sealed mode `damage` may change any write, and `damage_reports` any read.
    """

    def __init__(self, board, *, sealed=True):
        self.board = board
        self.damage = self.damage_reports = bytes
        self.outputs, self.to_module = [], bytearray()
        self.trials, self.soft_codes, self.refusals = [], [], 0
        self._line = sealed_line.FrameSender()
        self.connect(sealed=sealed)

    @property
    def counts(self):
        self.wait(300)  # for the next status item
        return self._line.counts

    def connect(self, *, sealed=True, zeros=100):
        self.line = None
        self._unread = bytearray()
        self._running = False
        self.ask(b"", 50)  # for a board that is still starting
        self.ask(bytes(zeros) + b"XXT\x01\x006", 300 + zeros)
        reply = self.ask(b"X6")
        assert (len(reply), reply[:3], reply[-1:]) == (20, b"\x01\x01\xff", b"5")
        assert self.ask(ENABLE + b"K\xff\0%\x0f\x0f") == b"\x01\x01\x01"
        if sealed:
            self.line = self._line
            self.line.restart()
            self.reports = ReportReader()
            self.send(b"")
            self.wait(50)

    def ask(self, data, cycles=60):
        """Send plain bytes, and give all that comes back in that time."""
        self.board.receive(data)
        return self._run(cycles)

    def send(self, data):
        self._write(self.line.send(data, self._now()) if self.line else data)

    def wait(self, cycles, step=10):
        for done in range(0, cycles, step):
            self._follow(self._run(min(step, cycles - done)))

    def wait_clocks(self, clocks):
        """For an emulated chip, which can stop in the middle of a cycle."""
        self._follow(self._sort(self.board.run_to_clock(self.board.clock + clocks)))

    def wait_for(self, reached, most=50_000):
        for _ in range(most // 10):
            if reached():
                return
            self.wait(10)
        raise AssertionError("the board never got there")

    def changes(self, name):
        """(cycle, value) for each change of an output."""
        index = mega.HARDWARE.output_names.index(name)
        return [(each.cycle, each.value) for each in self.outputs if each.index == index]

    def pulses(self, name):
        """For how many cycles an output was on, each time."""
        cycles = [cycle for cycle, _ in self.changes(name)] + [self.board.cycle]
        return [off - on for on, off in zip(cycles[::2], cycles[1::2], strict=False)]

    def _now(self):
        return self.board.cycle * CYCLE_S

    def _write(self, data):
        if data:
            self.board.receive(self.damage(data))

    def _run(self, cycles):
        return self._sort(self.board.run_until(self.board.cycle + cycles))

    def _follow(self, data):
        if self.line:
            data = b"".join(self.reports.read(self.damage_reports(data), self._now()))
        self._unread += data
        while self._unread and (length := self._read_item(bytes(self._unread))):
            del self._unread[:length]
        if self.line:
            self.send(self.reports.request(self._now()))
            self._write(self.line.poll(self._now()))

    def _sort(self, items):
        """Keep the outputs, and give the bytes for the host."""
        self.outputs += [item for item in items if isinstance(item, Output)]
        self.to_module += b"".join(item.data for item in items if isinstance(item, ToModule))
        return b"".join(item.data for item in items if isinstance(item, ToHost))

    def _read_item(self, data):
        """The length of the first item, or 0 if it is not all here."""
        if data[0] == 0:
            self.refusals += 1
            return 1
        if data[0] == 2:
            self.soft_codes += data[1:2]
            return 2 * (len(data) >= 2)
        if data[0] == STATUS_OPCODE:
            if len(data) < STATUS_BYTES:
                return 0
            self._write(self.line.hear(sealed_line.parse_status(data[:STATUS_BYTES]), self._now()))
            return STATUS_BYTES
        assert data[0] == 1, f"the stream makes no sense at {data.hex()}"
        return self._read_frame(data) if self._running else self._read_start(data)

    def _read_start(self, data):
        if len(data) < 9:
            return 0
        self.trials.append(Trial(int.from_bytes(data[1:9], "little"), [], []))
        self._running = True
        return 9

    def _read_frame(self, data):
        if len(data) < 7 or len(data) < (length := 19 if data[2] == 255 else 6 + data[1]):
            return 0
        if data[2] == 255:
            self.trials[-1].end_us.extend(struct.unpack_from("<Q", data, 11))
            self._running = False
        else:
            time = int.from_bytes(data[length - 4 : length], "little")
            names = mega.HARDWARE.event_names
            self.trials[-1].events.extend((time, names[code]) for code in data[2 : length - 4])
        return length
