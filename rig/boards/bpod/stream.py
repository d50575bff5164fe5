"""Cutting the bytes that a board sends during trials into items (docs/wire-protocol.md §6, §9).

Only framing lives here. Whether an item makes sense is for the tracker and the time line.
"""

import struct
from collections.abc import Iterator

from msgspec import Struct

from rig.errors import RigError

_U32 = struct.Struct("<I").unpack_from
_END = struct.Struct("<3xI4xq")  # signed, since a time taken during a wrap can be below zero
_START = struct.Struct("<q")
_END_MARK = b"\x01\x01\xff"
_FRAME_OPCODE = 1  # also the acknowledgement of a trial
_SOFT_CODE_OPCODE = 2
STATUS_OPCODE = 3  # on a sealed line only (docs/arduino.md)
STATUS_BYTES = 15
DISCOVERY_BYTE = 0xDE  # a board with no host sends it


class LinkError(RigError):
    """The board cannot be reached, or what it sends has stopped making sense."""


class Start(Struct, frozen=True, gc=False):
    """A trial has started, at this reading of the board's clock."""

    clock_us: int


class EventFrame(Struct, frozen=True, gc=False):
    """The events of one cycle."""

    codes: bytes
    cycle: int  # trial time


class SoftCode(Struct, frozen=True, gc=False):
    """A byte that a state or a timer sends to the host, or an echo."""

    value: int


class End(Struct, frozen=True, gc=False):
    """A trial has ended, at this trial time and this reading of the board's clock."""

    cycle: int
    clock_us: int


class StatusItem(Struct, frozen=True, gc=False):
    """A sealed board's report on its line, still unread."""

    data: bytes


Item = Start | EventFrame | SoftCode | End | StatusItem


class StreamParser:
    """Cuts a board's bytes into items, however they are split between reads.

    The stream has no markers that tell its items apart, so the driver says what can come. It may
    change these flags between one item and the next.
    """

    def __init__(self, events_per_cycle: int, *, sealed: bool = False) -> None:
        self.start_expected = False
        self.exit_expected = False
        self.stopping = False  # an `X` is on its way
        self._most_events = events_per_cycle
        self._sealed = sealed
        self._in_trial = False
        self._acknowledged = False
        self._rest = b""

    def replies(self, data: bytes) -> tuple[bytes, list[StatusItem]]:
        """Outside trials, part a sealed board's replies from its status items.

        No reply that the driver asks of it then holds the status item's opcode.
        """
        data = self._rest + data
        replies = b""
        statuses: list[StatusItem] = []
        while True:
            before, opcode, after = data.partition(bytes([STATUS_OPCODE]))
            replies += before
            data = opcode + after
            if len(data) < STATUS_BYTES:
                self._rest = data
                return replies, statuses
            statuses.append(StatusItem(data[:STATUS_BYTES]))
            data = data[STATUS_BYTES:]

    def items(self, data: bytes) -> Iterator[Item]:
        """The items that these bytes complete; raises `LinkError`."""
        data = self._rest + data
        at, size = 0, len(data)
        while at < size:
            opcode, left = data[at], size - at
            if self._acknowledged:
                if left < _START.size + self.stopping:
                    break
                self._acknowledged = False
                # A stop can end a trial before its start time; a ninth byte of zero tells.
                if not self.stopping or data[at + _START.size]:
                    self._in_trial = True
                    yield Start(*_START.unpack_from(data, at))
                    at += _START.size
            elif opcode == _SOFT_CODE_OPCODE:
                if left < 2:
                    break
                yield SoftCode(data[at + 1])
                at += 2
            elif opcode == STATUS_OPCODE and self._sealed:
                if left < STATUS_BYTES:
                    break
                yield StatusItem(data[at : at + STATUS_BYTES])
                at += STATUS_BYTES
            elif opcode != _FRAME_OPCODE:
                if self._sealed and not opcode and self.start_expected and not self._in_trial:
                    raise LinkError("the board refused the trial as too large or malformed")
                cause = "the board has restarted, or " if opcode == DISCOVERY_BYTE else ""
                raise LinkError(f"{cause}byte {opcode:#04x} does not belong in a trial's stream")
            elif self.start_expected and not self._in_trial:
                self.start_expected = False
                self._acknowledged = True
                at += 1
            elif left < len(_END_MARK):
                break
            elif (self.exit_expected or self.stopping) and data.startswith(_END_MARK, at):
                if left < _END.size:
                    break
                self._in_trial = self.exit_expected = False
                yield End(*_END.unpack_from(data, at))
                at += _END.size
            else:
                count = data[at + 1]
                if not (self._in_trial and 0 < count <= self._most_events):
                    raise LinkError(f"a frame of {count} events cannot come now")
                if left < count + 6:
                    break
                yield EventFrame(data[at + 2 : at + 2 + count], _U32(data, at + 2 + count)[0])
                at += count + 6
        self._rest = data[at:]
