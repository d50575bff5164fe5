"""A trace cut into stretches: the unbroken runs of bytes each way on one connection."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rig.boards.wire_trace import Passage, TraceEntry


class Piece(NamedTuple):
    """Bytes that travelled together."""

    data: bytes
    time_s: float
    place: int  # of its first byte, among all that the trace has in this direction
    heard_before: int  # how many bytes the stretch had from the board by then


class ByteRun:
    """One direction's bytes, joined, with the piece that each came in."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.pieces: list[Piece] = []
        self.starts: list[int] = []  # of each piece in `data`

    def add(self, piece: Piece) -> None:
        """Append a piece."""
        self.starts.append(len(self.data))
        self.pieces.append(piece)
        self.data += piece.data

    def piece_at(self, at: int) -> Piece:
        """The piece that holds this byte, or the last one."""
        return self.pieces[bisect_right(self.starts, at) - 1]

    def place_of(self, at: int) -> int:
        """Where this byte is in the whole trace."""
        index = bisect_right(self.starts, at) - 1
        return self.pieces[index].place + at - self.starts[index]


@dataclass
class TracePart:
    """A connection, or its part before or after the entries that were dropped."""

    began_s: float
    has_greeting: bool
    sent: ByteRun = field(default_factory=ByteRun)
    heard: ByteRun = field(default_factory=ByteRun)
    first_place: int = 0  # of what it heard
    ended_s: float = 0.0
    ending: Passage | None = None  # LOST, CLOSED or DROPPED; None if it was still open


def stretches_of(entries: Iterable[TraceEntry]) -> Iterator[TracePart]:
    """Each stretch of a trace, in order."""
    stretch = None
    places = {Passage.SENT: 0, Passage.HEARD: 0}
    for passage, time_s, data in entries:
        if passage in (Passage.LOST, Passage.CLOSED, Passage.DROPPED):
            if stretch:
                stretch.ending = passage
                stretch.ended_s = max(stretch.ended_s, time_s)
                yield stretch
            stretch = None
            continue
        if passage is Passage.OPENED or not stretch:
            if stretch:
                yield stretch
            stretch = TracePart(
                time_s, passage is Passage.OPENED, first_place=places[Passage.HEARD]
            )
        stretch.ended_s = time_s
        if data and passage in places:
            run = stretch.sent if passage is Passage.SENT else stretch.heard
            run.add(Piece(data, time_s, places[passage], len(stretch.heard.data)))
            places[passage] += len(data)
    if stretch:
        yield stretch
