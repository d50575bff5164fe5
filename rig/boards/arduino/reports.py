"""Reading the checked frames in which a sealed Arduino sends everything (docs/arduino.md).

Each frame says where its bytes lie in the board's stream. The board holds the last of that stream,
so what is damaged or dropped is asked for again. Nothing is confirmed, so the board never waits
for a frozen host. Nothing here does I/O or reads a clock.
"""

import math
import re
import zlib
from collections.abc import Iterator

from rig.boards.bpod.stream import DISCOVERY_BYTE, LinkError

FLAG = b"\x7e"  # before and after each frame
ESCAPE = b"\x7d"
ESCAPED_BIT = 0x20
MAX_PAYLOAD = 64
HELD_BYTES = 512  # the board can go back by less than this
POSITIONS = 1 << 16
REWIND = b"\xf2"

ASK_AGAIN_S = 0.1
HALF_FRAME_S = 0.03  # after which its end is taken to be lost
_POSITION_BYTES = 2
_CHECKSUM_BYTES = 4
_DISCOVERY = bytes([DISCOVERY_BYTE])  # it is escaped inside frames
_RESTARTED = 2 * _DISCOVERY  # one alone could be damage
_ESCAPED = re.compile(re.escape(ESCAPE) + b"(.)", re.DOTALL)


def checksum(data: bytes) -> bytes:
    """The CRC-32 that ends a frame, in either direction."""
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")


def _intact_content(coded: bytes) -> bytes:
    """A frame's position and payload, or nothing if it is damaged."""
    if ESCAPE in coded:
        coded = _ESCAPED.sub(lambda found: bytes([found[1][0] ^ ESCAPED_BIT]), coded)
    content = coded[:-_CHECKSUM_BYTES]
    intact = len(content) > _POSITION_BYTES and coded[-_CHECKSUM_BYTES:] == checksum(content)
    return content if intact else b""


class ReportReader:
    """Gives a sealed board's stream intact, in order and exactly once, for one connection.

    After each `read`, and by `deadline`, send the board the command that `request` returns.
    """

    def __init__(self) -> None:
        self.deadline = math.inf
        self.mishaps = 0  # how often something had to be asked for again
        # The next position wanted. Until the host has heard a frame it sends no commands, so the
        # stream holds only status items, and any frame will do as the first.
        self._position: int | None = None
        self._half = b""
        self._missing = False

    def read(self, data: bytes, now: float) -> Iterator[bytes]:
        """The parts of the stream that these bytes complete. Raises `LinkError`."""
        data, restarted, _ = (self._half + data).partition(_RESTARTED)
        *frames, self._half = data.split(FLAG)
        before = self._position
        for coded in frames:
            if coded and coded != _DISCOVERY and (part := self._take(coded, now)):
                yield part
        if self._position is None:
            return
        # A board that has just been let go announces itself too, so its last words come first.
        if restarted and self._position == before:
            raise LinkError("the board has restarted")
        self._half = restarted or self._half
        if self._half and self._half != _DISCOVERY:
            self.deadline = min(self.deadline, now + HALF_FRAME_S)

    def request(self, now: float) -> bytes:
        """The command that asks for what is missing, if it is time for one."""
        if now < self.deadline or self._position is None:
            return b""
        self.deadline = now + ASK_AGAIN_S
        return REWIND + self._position.to_bytes(_POSITION_BYTES, "little")

    def _take(self, coded: bytes, now: float) -> bytes:
        """What a frame adds to the stream."""
        content = _intact_content(coded)
        if not content:
            self._miss(now)
            return b""
        start = int.from_bytes(content[:_POSITION_BYTES], "little")
        payload = content[_POSITION_BYTES:]
        wanted = start if self._position is None else self._position
        ahead = (start - wanted + HELD_BYTES) % POSITIONS - HELD_BYTES
        if ahead + len(payload) >= HELD_BYTES:
            raise LinkError("bytes from the Arduino were lost, and it no longer holds them")
        if ahead > 0:
            self._miss(now)
            return b""
        new = payload[-ahead:]
        if new:
            self._position = (wanted + len(new)) % POSITIONS
            self._missing = False
            self.deadline = math.inf
        return new

    def _miss(self, now: float) -> None:
        if not self._missing and self._position is not None:
            self._missing = True
            self.mishaps += 1
            self.deadline = now
