"""From the encoder's frames to a trace that no zeroing and no wrap interrupts (modules.md §3.4)."""

import struct
from collections.abc import Callable

from rig.boards.bpod.stream import LinkError
from rig.devices.sensors.encoder import ZERO_MARK

# The module's µs, the counts turned in all, and the module's own position since it was zeroed.
Row = tuple[int, int, int]

_FRAME = struct.Struct("<BhI")
_POSITION = ord("P")
_MARK = ord("E")
_REPLIES = b"\x01\xd9"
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

    def read(self, data: bytes) -> tuple[list[Row], bytes]:
        """The rows that these bytes complete, and the replies that fell between the frames."""
        data = self._unread + data
        rows: list[Row] = []
        replies = b""
        start = 0
        while start < len(data):
            if data[start] in _REPLIES:
                replies += data[start : start + 1]
                start += 1
                continue
            if data[start] not in (_POSITION, _MARK):
                raise LinkError("bytes of its stream were lost")
            whole = (len(data) - start) // _FRAME.size * _FRAME.size
            if not whole:
                break
            start += self._read_frames(data[start : start + whole], rows) * _FRAME.size
        self._unread = data[start:]
        return rows, replies

    def _read_frames(self, data: bytes, rows: list[Row]) -> int:
        """Read up to the first thing that is no frame, and return how many there were."""
        clock_us = self.clock_us
        turned = self.turned
        last = self.position
        count = 0
        for kind, position, stamp in _FRAME.iter_unpack(data):
            if kind != _POSITION and kind != _MARK:
                break
            count += 1
            clock_us += (stamp - clock_us + 0x8000_0000 & 0xFFFF_FFFF) - 0x8000_0000
            if kind == _MARK:
                self._mark(position >> 8 & 0xFF, clock_us)
                continue
            if self._zero_due_us is not None and self._is_zeroing(position, clock_us):
                self.zeroed_at = turned
            elif position == last:
                continue  # hardware 2 reports a zeroing twice
            else:
                turned += (position - last + 0x8000 & 0xFFFF) - 0x8000
            last = position
            rows.append((clock_us, turned, position))
        self.clock_us = clock_us
        self.turned = turned
        self.position = last
        return count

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
