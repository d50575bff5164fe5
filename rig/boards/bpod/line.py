"""How the driver's commands become writes, and the board's bytes become replies and items."""

import math
from collections.abc import Iterator

from rig.boards.bpod.stream import Item, StreamParser


class PlainLine:
    """A line that carries bytes as they are, as USB does. `SealedLine` wraps it for a UART."""

    parser: StreamParser  # the driver sets it, once the board has said what it is
    deadline = math.inf  # when to call `tick`

    def __init__(self, writes: list[bytes]) -> None:
        self._writes = writes

    def tick(self, now: float) -> None:
        """Do what is due, which on a plain line is nothing."""

    def send(self, command: bytes, now: float) -> None:
        """Have the command written in one piece."""
        self._writes.append(command)

    def replies(self, data: bytes, now: float) -> bytes:
        """What these bytes hold of replies, outside trials."""
        return data

    def items(self, data: bytes, now: float) -> Iterator[Item]:
        """The items of the trial stream that these bytes complete."""
        return self.parser.items(data)
