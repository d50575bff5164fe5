"""What a replay finds: the steps of a conversation, and where the board left the simulator."""

from dataclasses import dataclass, field
from typing import NamedTuple

from rig.boards.wire_trace import Passage


class Utterance(NamedTuple):
    """One command or one of the board's items, in words."""

    time_s: float
    from_board: bool
    text: str
    data: bytes


class Doubt(NamedTuple):
    """Bytes that no simulator can foresee, and that would explain a difference if wrong."""

    places: range
    meaning: str


@dataclass(frozen=True)
class UnexpectedByte:
    """A byte that the simulated board would not have sent."""

    place: int  # among all the trace's bytes from the board, from 0
    time_s: float
    meaning: str  # what the byte is part of
    found: int | None  # None if nothing came
    expected: str
    looks_dropped: bool = False  # what follows fits if a byte is missing here
    doubts: tuple[Doubt, ...] = ()

    def __str__(self) -> str:
        where = f"Byte {self.place:,} from the board, at {self.time_s:.4f} s,"
        found = "never came" if self.found is None else f"is {self.found:02X}"
        dropped = " What follows fits if a byte was lost there." if self.looks_dropped else ""
        return f"{where} {found}. There, in {self.meaning}, Rig expects {self.expected}.{dropped}"


@dataclass
class ReplayedConnection:
    """All that was found from one opening of the port to its closing."""

    began_s: float
    ended_s: float = 0.0
    ending: Passage | None = None
    board: str | None = None  # the simulated board that it was held against
    trials: int = 0  # that agree from start to end
    has_gap: bool = False
    utterances: list[Utterance] = field(default_factory=list)
    difference: UnexpectedByte | None = None  # the first; nothing after it is compared
    damaged_frames: list[UnexpectedByte] = field(default_factory=list)  # on a sealed line


def first_unlike(found: bytes | bytearray, expected: bytes) -> int | None:
    """The index of the first byte that differs, as far as both go."""
    return next((i for i, (a, b) in enumerate(zip(found, expected, strict=False)) if a != b), None)
