"""Pairing the marks in a module's stream with the states that sent them."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from rig.boards.bpod.stream import LinkError

CYCLE_S = 1e-4  # the board's
_PAIR_EVERY_S = 0.5
_PATIENCE_S = 0.5
# Counted in looks, not seconds, so that a frozen computer blames no module.
_LOOKS = 3


class _Mark(NamedTuple):
    code: int
    at_s: float  # by the clock of whoever reports it


class Marks:
    """Joins the board's account of each mark to the module's, whichever comes first.

    A mark that never comes shows a module that was reset, or that is not on the line.
    """

    def __init__(self, on_pair: Callable[[float, float], None]) -> None:
        self.deadline = math.inf  # when to `look`
        self._on_pair = on_pair
        self._sent: deque[_Mark] = deque()
        self._seen: deque[_Mark] = deque()
        self._paired_s = -math.inf
        self._looks = 0

    def all_seen(self) -> bool:
        """Whether the module has had every mark that the board is known to have sent."""
        return not self._sent

    def sent(self, code: int, time_s: float, now: float) -> None:
        """The board sent a mark at this time on the session's time line."""
        self._sent.append(_Mark(code, time_s))
        self.deadline = min(self.deadline, now + _PATIENCE_S)
        self._pair()

    def seen(self, code: int, device_s: float) -> None:
        """The module had a mark at this time by its own clock."""
        if code:  # 0 completes a mark that a stop had cut
            self._seen.append(_Mark(code, device_s))
            self._pair()

    def look(self, now: float) -> None:
        """Raise `LinkError` if a mark is long overdue."""
        if now < self.deadline:
            return
        self._looks += 1
        self.deadline = now + _PATIENCE_S if self._sent else math.inf
        if self._sent and self._looks >= _LOOKS:
            raise LinkError("it does not report what the board sends it; check both of its cables")

    def _pair(self) -> None:
        while self._sent and self._seen:
            sent = self._sent.popleft()
            seen = self._seen.popleft()
            if sent.code != seen.code:
                raise LinkError("its stream does not follow what the board sent it")
            self._looks = 0
            if sent.at_s >= self._paired_s + _PAIR_EVERY_S:
                self._paired_s = sent.at_s
                self._on_pair(round(seen.at_s, 6), round(sent.at_s, 6))
        if not self._sent:
            self.deadline = math.inf
