"""From the encoder's frames to a trace that no zeroing and no wrap interrupts (modules.md §3.4)."""

import struct
from array import array
from collections.abc import Callable

from rig.boards.bpod.stream import LinkError
from rig.devices.sensors.encoder import ZERO_MARK

# The module's µs, the counts turned in all, and the module's own position since it was zeroed.
Row = tuple[int, int, int]
ROW = struct.Struct("<qqh")

_FRAME = struct.Struct("<BhI")
_POSITION = ord("P")
_MARK = ord("E")
_REPLIES = b"\x01\xd9"
_FEWEST_IN_BULK = 24
_ZERO_GIVEN_UP_US = 1_000_000


class FrameReader:
    """Reads one run of the module's stream, from the moment that its clock was zeroed."""

    def __init__(self, on_mark: Callable[[int, float], None]) -> None:
        self.clock_us = 0  # of the latest frame
        self.turned = 0
        self.position = 0
        self.zeroed_at = 0  # what `turned` was at the last zeroing
        self._on_mark = on_mark
        self._zero_due_us: int | None = None  # from a zeroing's mark to its frame
        self._unread = b""

    def read(self, data: bytes) -> tuple[bytes, bytes]:
        """The packed rows that these bytes complete, and the replies between the frames."""
        data = self._unread + data
        rows = bytearray()
        replies = b""
        start = 0
        while start < len(data):
            kind = data[start]
            if kind in _REPLIES:
                replies += bytes([kind])
                start += 1
            elif kind not in (_POSITION, _MARK):
                raise LinkError("bytes of its stream were lost")
            elif len(data) - start < _FRAME.size:
                break
            elif kind == _MARK:
                _, second_word, stamp = _FRAME.unpack_from(data, start)
                self.clock_us = _unwrapped(stamp, self.clock_us)
                self._mark(second_word >> 8 & 0xFF, self.clock_us)
                start += _FRAME.size
            else:
                # Those up to a zeroing, and its echo on hardware 2, need a look each.
                most = len(data) if self._zero_due_us is None else 2 * _FRAME.size
                kinds = data[start : min(start + most, len(data) - _FRAME.size + 1) : _FRAME.size]
                end = start + (len(kinds) - len(kinds.lstrip(b"P"))) * _FRAME.size
                rows += self._in_bulk(data[start:end]) or self._one_by_one(data[start:end])
                start = end
        self._unread = data[start:]
        return bytes(rows), replies

    def _one_by_one(self, frames: bytes) -> bytearray:
        rows = bytearray()
        for _, position, stamp in _FRAME.iter_unpack(frames):
            self.clock_us = _unwrapped(stamp, self.clock_us)
            if self._zero_due_us is not None and self._is_zeroing(position, self.clock_us):
                self.zeroed_at = self.turned
            elif position == self.position:
                continue  # hardware 2 reports a zeroing twice
            else:
                self.turned += (position - self.position + 0x8000 & 0xFFFF) - 0x8000
            self.position = position
            rows += ROW.pack(self.clock_us, self.turned, position)
        return rows

    def _in_bulk(self, frames: bytes) -> bytearray | None:
        """Copy whole columns of bytes, which is quicker, unless the clock or position wraps."""
        count = len(frames) // _FRAME.size
        if count < _FEWEST_IN_BULK:
            return None
        first_us = _unwrapped(int.from_bytes(frames[3:7], "little"), self.clock_us)
        clock_tops = frames[6 :: _FRAME.size]
        words = bytearray(2 * count)
        words[0::2], words[1::2] = frames[1 :: _FRAME.size], frames[2 :: _FRAME.size]
        positions = array("h", words).tolist()
        spread = max(self.position, max(positions)) - min(self.position, min(positions))
        if clock_tops != bytes(sorted(clock_tops)) or spread >= 0x8000:
            return None
        origin = self.turned - self.position
        totals = array("q", [origin + position for position in positions]).tobytes()
        rows = bytearray(ROW.pack(first_us, 0, 0) * count)
        for byte in range(4):
            rows[byte :: ROW.size] = frames[3 + byte :: _FRAME.size]
        for byte in range(8):
            rows[8 + byte :: ROW.size] = totals[byte::8]
        rows[16 :: ROW.size], rows[17 :: ROW.size] = words[0::2], words[1::2]
        self.clock_us, self.turned, self.position = ROW.unpack(rows[-ROW.size :])
        return rows

    def _mark(self, code: int, clock_us: int) -> None:
        if code & ZERO_MARK:
            self._zero_due_us = clock_us
        self._on_mark(code, clock_us / 1e6)

    def _is_zeroing(self, position: int, clock_us: int) -> bool:
        """Whether this is the first 0 since the mark. Frames held back have earlier times."""
        assert self._zero_due_us is not None
        since_us = clock_us - self._zero_due_us
        is_zeroing = position == 0 and 0 <= since_us <= _ZERO_GIVEN_UP_US
        if is_zeroing or since_us > _ZERO_GIVEN_UP_US:
            self._zero_due_us = None
        return is_zeroing


def _unwrapped(stamp: int, near_us: int) -> int:
    """The time nearest to this one that ends in these 32 bits."""
    return near_us + (stamp - near_us + 0x8000_0000 & 0xFFFF_FFFF) - 0x8000_0000
