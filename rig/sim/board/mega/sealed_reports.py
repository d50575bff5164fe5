"""How a simulated Mega frames what it sends once its line is sealed (docs/arduino.md)."""

from rig.boards.arduino import reports
from rig.sim.board.commands import DISCOVERY

# The escape byte comes first, so that those put in for the others are left alone.
_ESCAPES = [
    (byte, reports.ESCAPE + bytes([byte[0] ^ reports.ESCAPED_BIT]))
    for byte in (reports.ESCAPE, reports.FLAG, DISCOVERY)
]


def report_frame(position: int, payload: bytes) -> bytes:
    """The frame for these bytes of the stream."""
    content = (position % reports.POSITIONS).to_bytes(2, "little") + payload
    coded = content + reports.checksum(content)
    for byte, escaped in _ESCAPES:
        coded = coded.replace(byte, escaped)
    return reports.FLAG + coded + reports.FLAG


class ReportWriter:
    """The stream to the host since the line was sealed, of which it holds the last bytes."""

    def __init__(self) -> None:
        self.unframed = b""  # to go ahead of this cycle's frames
        self._held = b""
        self._end = 0  # the stream's length
        self._repeat = 0  # how many of its last bytes to send again

    def rewind(self, position: int) -> None:
        """Send the stream again from this position, if it is still held."""
        behind = (self._end - position) % reports.POSITIONS
        if behind < reports.HELD_BYTES:
            self._repeat = min(behind, len(self._held))

    def write(self, data: bytes) -> bytes:
        """What goes on the line in a cycle that adds these bytes to the stream."""
        sent, self.unframed = self.unframed, b""
        if data or self._repeat:
            stream = self._held + data
            self._end += len(data)
            for at in range(len(self._held) - self._repeat, len(stream), reports.MAX_PAYLOAD):
                position = self._end - len(stream) + at
                sent += report_frame(position, stream[at : at + reports.MAX_PAYLOAD])
            self._held = stream[-reports.HELD_BYTES :]
            self._repeat = 0
        return sent
