"""The host's end of an Arduino's sealed line (docs/arduino.md).

A UART can damage bytes where USB does not. So commands travel in numbered, checked frames, which
are sent again until a status item from the board confirms them. reports.py does the like for
the board's bytes. `SealedLine` wraps the driver's plain line to do both unseen. Nothing
here does I/O or reads a clock.
"""

import math
import struct
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from itertools import islice

from msgspec import Struct

from rig.boards.arduino.mega import BAUD
from rig.boards.arduino.reports import ReportReader, checksum
from rig.boards.bpod.line import PlainLine
from rig.boards.bpod.stream import Item, LinkError, StatusItem

_SEAL = b"\xf1\0"  # the zero ends it as a bad frame if the board is sealed already
UNSEALING_ZEROS = 32
MAX_PAYLOAD = 120
_STATUS = struct.Struct("<BB?6H")

RESEND_AFTER_S = 0.1
_MOST_TRIES = 20
_WINDOW = 64  # unanswered frames; their numbers are one byte
_BYTE_S = 10 / BAUD


@dataclass(frozen=True)
class Counts:
    """What has gone wrong on the board, in the order of a status item."""

    overruns: int = 0
    lost_bytes: int = 0
    damaged_frames: int = 0
    refused_descriptions: int = 0
    valve_cut_offs: int = 0
    watchdog_resets: int = 0


class MegaStatus(Struct, frozen=True):
    """The board's report of which frames it has had, and of what has gone wrong."""

    next_frame: int
    resend_wanted: bool
    counts: Counts


def parse_status(item: bytes) -> MegaStatus:
    """Read a whole status item, opcode included."""
    _, next_frame, resend_wanted, *counts = _STATUS.unpack(item)
    return MegaStatus(next_frame, resend_wanted, Counts(*counts))


def frame(number: int, payload: bytes) -> bytes:
    """Up to `MAX_PAYLOAD` bytes with their number and checksum, COBS-coded between two zeros."""
    content = bytes([number % 256]) + payload
    blocks = (content + checksum(content)).split(b"\0")
    return b"\0" + b"".join(bytes([len(block) + 1]) + block for block in blocks) + b"\0"


class FrameSender:
    """Delivers commands to the board intact, in order and exactly once.

    Each method takes the time in seconds and returns the bytes to write now, often none. The
    first write asks the board to seal; commands are held back until it says that it has.
    `hear` and `poll` raise `LinkError` when it is time to reconnect.
    """

    def __init__(self) -> None:
        self.counts = Counts()  # summed over every connection
        self.resends = 0
        self._taken = self.counts
        self._reported: Counts | None = None
        self.restart()

    def restart(self) -> None:
        """Begin again after the connect sequence, dropping whatever was not delivered."""
        self.deadline = math.inf  # when to call `poll`
        self._sealed = False
        self._frames: deque[bytes] = deque()  # not yet known to have arrived
        self._first = 0  # the number of the first of them
        self._written = 0  # how many of them are on their way
        self._line_free = -math.inf
        self._tries = 0

    @property
    def delivered(self) -> bool:
        """Whether the board has confirmed everything sent."""
        return not self._frames

    def take_increases(self) -> dict[str, int]:
        """The counts that have risen since the last call, and by how much."""
        taken, self._taken = self._taken, self.counts
        if taken == self.counts:
            return {}
        now, before = asdict(self.counts), asdict(taken)
        return {name: now[name] - before[name] for name in now if now[name] != before[name]}

    def send(self, data: bytes, now: float) -> bytes:
        """Take commands to deliver."""
        for start in range(0, len(data), MAX_PAYLOAD):
            number = self._first + len(self._frames)
            self._frames.append(frame(number, data[start : start + MAX_PAYLOAD]))
        if self._sealed:
            return self._write_more(now)
        return self._write(_SEAL, now) if self.deadline == math.inf else b""

    def hear(self, status: MegaStatus, now: float) -> bytes:
        """Take in the board's report: drop what it confirms, and resend if it asks."""
        self._add_counts(status.counts)
        arrived = (status.next_frame - self._first) % 256
        if arrived > self._written:
            raise LinkError("the Arduino confirmed commands that were never sent")
        for _ in range(arrived):
            self._frames.popleft()
        self._first += arrived
        self._written -= arrived
        if arrived or not self._sealed:
            self._sealed = True
            self._tries = 0
            self.deadline = math.inf
            if self._written:
                self.deadline = max(now, self._line_free) + RESEND_AFTER_S
        if status.resend_wanted and self._written:
            return self._resend(now)
        return self._write_more(now)

    def poll(self, now: float) -> bytes:
        """Send again what the board has not confirmed in time."""
        return self._resend(now) if now >= self.deadline else b""

    def _resend(self, now: float) -> bytes:
        if self._tries == _MOST_TRIES:
            raise LinkError(
                "the line to the Arduino damages all that it carries; check its USB cable"
            )
        self._tries += 1
        self.resends += 1
        self._written = 0
        self.deadline = math.inf
        return self._write_more(now) if self._sealed else self._write(_SEAL, now)

    def _write_more(self, now: float) -> bytes:
        frames = list(islice(self._frames, self._written, _WINDOW))
        self._written += len(frames)
        return self._write(b"".join(frames), now) if frames else b""

    def _write(self, data: bytes, now: float) -> bytes:
        self._line_free = max(now, self._line_free) + len(data) * _BYTE_S
        # Later writes must not put off the resending of an earlier one.
        self.deadline = min(self.deadline, self._line_free + RESEND_AFTER_S)
        return data

    def _add_counts(self, reported: Counts) -> None:
        before = self._reported
        if before is None:  # resets from before this session are not its concern
            before = Counts(watchdog_resets=reported.watchdog_resets)
        elif not self._sealed:  # sealing clears all the counts but this one
            before = Counts(watchdog_resets=before.watchdog_resets)
        if reported != before:
            totals, earlier = asdict(self.counts), asdict(before)
            for name, count in asdict(reported).items():
                totals[name] += max(count - earlier[name], 0)
            self.counts = Counts(**totals)
        self._reported = reported


class SealedLine:
    """Stands in for a `PlainLine`: it makes and reads frames, and keeps the status items to itself.

    One serves a whole session. `on_counts` is told of what has gone wrong on the board or the line.
    """

    def __init__(self, plain: PlainLine, on_counts: Callable[[Mapping[str, int]], None]) -> None:
        self._plain = plain
        self._on_counts = on_counts
        self._sender = FrameSender()
        self._reader = ReportReader()
        self._mishaps_told = 0  # of the reader's

    def restart(self) -> None:
        """Seal the line anew, for a board that has just been greeted."""
        self._sender.restart()
        self._mishaps_told -= self._reader.mishaps
        self._reader = ReportReader()

    @property
    def deadline(self) -> float:
        """When unconfirmed frames are due to be sent again, or missing ones asked for."""
        return min(self._sender.deadline, self._reader.deadline)

    def tick(self, now: float) -> None:
        """Send again what is overdue, and ask again for what is missing."""
        self._ask_for_missing(now)
        self._write(self._sender.poll(now), now)

    def send(self, command: bytes, now: float) -> None:
        """Have the command delivered intact, in order and exactly once."""
        self._write(self._sender.send(command, now), now)

    def replies(self, data: bytes, now: float) -> bytes:
        """The replies among these bytes. Counts wait for `items`, when the session is on record."""
        replies, statuses = self._plain.parser.replies(b"".join(self._reader.read(data, now)))
        for status in statuses:
            self._hear(status, now)
        self._ask_for_missing(now)
        return replies

    def items(self, data: bytes, now: float) -> Iterator[Item]:
        """The trial's items among these bytes. A status is no sign that a trial still runs."""
        for part in self._reader.read(data, now):
            for item in self._plain.items(part, now):
                if type(item) is StatusItem:
                    self._hear(item, now)
                    self._tell_counts()
                else:
                    yield item
        self._ask_for_missing(now)

    def last_words(self, command: bytes) -> bytes:
        """The bytes that get a command through with no answer heard.

        They unseal the line, since a frame would be ignored if one before it went missing.
        """
        return bytes(2 * UNSEALING_ZEROS) + command

    def _ask_for_missing(self, now: float) -> None:
        if request := self._reader.request(now):
            self.send(request, now)

    def _tell_counts(self) -> None:
        increases = self._sender.take_increases()
        if mishaps := self._reader.mishaps - self._mishaps_told:
            increases["damaged_reports"] = mishaps
            self._mishaps_told = self._reader.mishaps
        if increases:
            self._on_counts(increases)

    def _hear(self, status: StatusItem, now: float) -> None:
        self._write(self._sender.hear(parse_status(status.data), now), now)

    def _write(self, data: bytes, now: float) -> None:
        if data:
            self._plain.send(data, now)
