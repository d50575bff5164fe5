"""The simulated board's serial channels: its module ports and the host's soft codes."""

from rig.boards.profiles import Hardware
from rig.sim.board.outputs import Outputs
from rig.sim.board.reader import Reader

_SHORTEST_ANSWER = 5


class Modules:
    """Queues, libraries, relays and event shares (docs/wire-protocol.md §4). Numbered from 0."""

    def __init__(self, hardware: Hardware, outputs: Outputs) -> None:
        self.count = hardware.inputs.count("U")
        self.waiting: dict[int, bytearray] = {}  # holds no empty queue
        self.library: dict[tuple[int, int], bytes] = {}  # messages that differ from power-on
        self.relayed: set[int] = set()
        self._v23 = hardware.version >= 23
        self._outputs = outputs
        self._soft_channel = hardware.inputs.index("X")
        self.shares = bytes([0 if self._v23 else 10]).ljust(hardware.serial_channels, b"\0")

    def receive(self, module: int, data: bytes) -> None:
        if data:
            self.waiting.setdefault(module, bytearray()).extend(data)

    def send(self, module: int, data: bytes) -> None:
        if data and 0 <= module < self.count:
            sent = self._outputs.to_modules
            sent[module + 1] = sent.get(module + 1, b"") + data

    def send_message(self, module: int, index: int) -> None:
        if index <= 255:
            self.send(module, self.library.get((module, index), bytes([index])))

    def take_events(self) -> list[int]:
        """The events of one waiting byte from each module."""
        events = []
        for module in sorted(self.waiting):
            byte = self.waiting[module][0]
            self._drop(module, 1)
            if byte <= self.shares[module]:
                events.append(self._code(module, byte - 1))
        return events

    def soft_events(self, code: int) -> list[int]:
        if self._v23 and code >= self.shares[self._soft_channel]:
            return []
        return [self._code(self._soft_channel, code)]

    def drop_stale(self) -> None:
        """The firmware steps through the modules by the number of bytes it drops (§7.2)."""
        module = 0
        while module in self.waiting:
            module += len(self.waiting.pop(module))

    def relay(self) -> None:
        for module in sorted(self.relayed):
            self._outputs.to_host += self.waiting.pop(module, b"")

    def probe(self) -> None:
        self.waiting.clear()
        for module in range(self.count):
            self.send(module, b"\xff\xff" if self._v23 else b"\xff")

    def answer_probe(self) -> None:
        for module in range(self.count):
            self._outputs.to_host += self._record(module)
        if self._v23:
            self.waiting.clear()

    def _record(self, module: int) -> bytes:
        answer = self.waiting.get(module, b"")
        if len(answer) < _SHORTEST_ANSWER or not answer.startswith(b"A"):
            return b"\0"
        reader = Reader(answer, _SHORTEST_ANSWER)
        reader.counted()  # the name
        while reader.byte() == 1:
            tag = reader.take(1)
            if tag == b"E":
                for _ in range(reader.byte()):
                    reader.counted()
            elif tag == b"#" or (self._v23 and tag in b"Vv"):
                reader.byte()
        record = b"\x01" + Reader(answer, 1).take(reader.at - 1)
        self._drop(module, reader.at)
        return record

    def _code(self, channel: int, number: int) -> int:
        return (sum(self.shares[:channel]) + number) % 256

    def _drop(self, module: int, count: int) -> None:
        del self.waiting[module][:count]
        if not self.waiting[module]:
            del self.waiting[module]
