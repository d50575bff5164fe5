"""The wire trace: the latest bytes to and from a board, with their times (docs/wire-trace.md).

A trace holds no text, so it names nobody and can be sent as it is. It is kept in the form in which
it is stored, so saving it only compresses, which lets other threads run.
"""

import gzip
import struct
import zlib
from collections import deque
from collections.abc import Sequence
from enum import IntEnum
from typing import BinaryIO, NamedTuple

from rig.boards.bpod.stream import LinkError
from rig.boards.link import DeviceLink, Link, Wire
from rig.errors import InputError

FORMAT = 1
SUFFIX = ".trace"
KEPT_BYTES = 8 << 20
LARGEST_BYTES = 64 << 20  # of a trace that is read
_BLOCK_BYTES = 64 << 10
_MAGIC = b"RIGTRACE"
_FILE_HEAD = struct.Struct("<8sH")
_ENTRY_HEAD = struct.Struct("<BdI")


class Passage(IntEnum):
    """What an entry of a trace stands for."""

    OPENED = 1
    SENT = 2  # to the board, in one write
    HEARD = 3  # from the board, in one read
    LOST = 4  # the port failed, as when its cable is pulled
    CLOSED = 5
    DROPPED = 6  # older entries went here, to make room


# A session wakes with cold caches, in which even an enum's member is slow to look up.
_SENT, _HEARD = int(Passage.SENT), int(Passage.HEARD)
_pack_head = _ENTRY_HEAD.pack


class TraceEntry(NamedTuple):
    """One thing that happened on the link, by the computer's clock."""

    passage: Passage
    time_s: float
    data: bytes = b""


class TracedLink:
    """A `Link` that remembers what passed through another, up to about `kept_bytes`.

    When that is full the oldest entries go, except the greeting of the connection that they
    belong to, which says what the board is and how it was set up.
    """

    def __init__(self, link: Link, kept_bytes: int = KEPT_BYTES) -> None:
        self.virtual = link.virtual
        self.now = link.now
        self._link = link
        self._kept_bytes = kept_bytes
        self._is_open = False
        self._block = bytearray()
        self._blocks: deque[bytes] = deque()  # full ones; each connection begins its own
        self._size = 0  # of those
        self._greeting = b""
        self._has_gap = False  # between the greeting and the blocks

    def snapshot(self) -> list[bytes]:
        """All that is kept, for `packed`. It copies one block, so a control loop can afford it."""
        blocks = [*self._blocks, bytes(self._block)]
        if not self._greeting or blocks[0].startswith(bytes([Passage.OPENED])):
            return blocks
        gap = _ENTRY_HEAD.pack(Passage.DROPPED, 0.0, 0) if self._has_gap else b""
        return [self._greeting, gap, *blocks]

    def open(self) -> None:
        """Reach the board, and begin a new connection in the trace."""
        self._link.open()
        self._is_open = True
        self._end_block()
        self._note(Passage.OPENED)

    def close(self) -> None:
        """Let go of the board."""
        if self._is_open:
            self._is_open = False
            self._note(Passage.CLOSED)
        self._link.close()

    def write(self, data: bytes) -> None:
        """Send these bytes, and keep them with the time at which the sending began."""
        began_s = self.now()
        try:
            try:
                self._link.write(data)
            finally:  # afterwards, since the board may be waiting
                self._note(_SENT, data, began_s)
        except LinkError:
            self._note(Passage.LOST)
            raise

    def read(self, deadline: float) -> bytes:
        """What has come, which is kept with the time at which it was read."""
        try:
            data = self._link.read(deadline)
        except LinkError:
            self._note(Passage.LOST)
            raise
        if data:  # as `_note`, without the call, since this is most of the trace's cost
            block = self._block
            block += _pack_head(_HEARD, self.now(), len(data))
            block += data
            if len(block) >= _BLOCK_BYTES:
                self._end_block()
        return data

    def device_link(self, name: str, wire: Wire) -> DeviceLink:
        """An unopened link to one of the box's devices. It is not traced."""
        return self._link.device_link(name, wire)

    def sleep(self, seconds: float) -> None:
        """Let time pass by the other link's clock."""
        self._link.sleep(seconds)

    def wake(self) -> None:
        """Have a waiting `read` return soon."""
        self._link.wake()

    def _note(self, passage: int, data: bytes = b"", time_s: float | None = None) -> None:
        time_s = self.now() if time_s is None else time_s
        self._block += _pack_head(passage, time_s, len(data)) + data
        if len(self._block) >= _BLOCK_BYTES:
            self._end_block()

    def _end_block(self) -> None:
        if self._block:
            self._blocks.append(bytes(self._block))
            self._size += len(self._block)
            self._block.clear()
        while self._size > self._kept_bytes:
            oldest = self._blocks.popleft()
            self._size -= len(oldest)
            self._has_gap = oldest[0] != Passage.OPENED
            if not self._has_gap:
                self._greeting = oldest


def packed(snapshot: Sequence[bytes]) -> bytes:
    """The content of a trace file."""
    content = b"".join([_FILE_HEAD.pack(_MAGIC, FORMAT), *snapshot])
    return gzip.compress(content, compresslevel=1, mtime=0)


def read_trace(file: BinaryIO, name: str) -> list[TraceEntry]:
    """The entries of a trace file, with times from the first. Raises `InputError`."""
    try:
        content = gzip.GzipFile(fileobj=file).read(LARGEST_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is not a wire trace, or is damaged ({error})") from None
    if len(content) < _FILE_HEAD.size or not content.startswith(_MAGIC):
        raise InputError(f"{name} is not a wire trace")
    if len(content) > LARGEST_BYTES:
        raise InputError(f"{name} holds over {LARGEST_BYTES >> 20} MB, which no wire trace does")
    if (version := _FILE_HEAD.unpack_from(content)[1]) != FORMAT:
        raise InputError(f"{name} has trace format {version}, and this Rig reads {FORMAT}")
    try:
        return _entries(content)
    except (struct.error, ValueError):
        raise InputError(f"{name} is a damaged wire trace") from None


def _entries(content: bytes) -> list[TraceEntry]:
    entries = []
    at = _FILE_HEAD.size
    first_s = None
    while at < len(content):
        passage, time_s, size = _ENTRY_HEAD.unpack_from(content, at)
        at += _ENTRY_HEAD.size + size
        if at > len(content) or not abs(time_s) < 1e12:
            raise ValueError
        if first_s is None:
            first_s = time_s
        entries.append(TraceEntry(Passage(passage), time_s - first_s, content[at - size : at]))
    return entries
