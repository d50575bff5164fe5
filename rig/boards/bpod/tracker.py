"""Following a running trial's states from its events (docs/wire-protocol.md §7.3, step 8).

A Bpod's stream has no checksum, but much of it can be predicted. Whatever the board cannot have
sent is refused here, before it reaches the data.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from rig.boards.bpod.encode import BACK_TARGET, EncodedLayout
from rig.boards.bpod.stream import LinkError
from rig.boards.profiles import Hardware

_NO_TIMER = 1 << 62
_ZERO_FROM_MODULE_1 = 255


class Program(NamedTuple):
    """One trial as it is sent."""

    layout: EncodedLayout
    times: Sequence[int]


class Tracker:
    """Works out which state the board is in, and refuses events that it cannot have sent."""

    def __init__(self, hardware: Hardware, enabled: Collection[int]) -> None:
        self._names = hardware.event_names
        self._tup = hardware.tup
        self._opposite: dict[int, int] = {}
        for rise in map(hardware.rising_code, enabled):
            self._opposite |= {rise: rise + 1, rise + 1: rise}
        # These come whether or not the state listens for them.
        self._unprompted = {
            *range(hardware.serial_events),
            *range(hardware.first_timer_start, hardware.first_condition),
            _ZERO_FROM_MODULE_1,
        }
        self._last_edges: set[int] = set()
        self.state = self.cycle = self._previous = 0

    def start(self, program: Program) -> None:
        """Begin to follow this trial, from its first state."""
        self.layout, self._times = program
        self._last_edges.clear()
        self.state = self.cycle = 0
        self._enter(0)

    @property
    def exited(self) -> bool:
        """Whether the trial has left its last state, so that its end packet is due."""
        return self.state == self.layout.exit

    def follow(self, codes: bytes, cycle: int) -> int | None:
        """Apply one frame. Returns the event that changed the state, if one did."""
        if cycle <= self.cycle or self.state == self.layout.exit:
            raise LinkError("the board's events came out of order")
        if cycle > self._due or (cycle == self._due) != (codes[-1] == self._tup):
            raise LinkError("the board's state timer disagrees with the trial that was sent")
        self.cycle = cycle
        targets = self.layout.targets[self.state]
        winner = None
        for code in codes:
            if code in self._opposite:
                if code in self._last_edges:
                    raise LinkError(f"{self._names[code]} came twice with no edge between")
                self._last_edges.add(code)
                self._last_edges.discard(self._opposite[code])
            elif not (
                code in targets or code in self._unprompted or code in self.layout.flex_codes
            ):
                raise LinkError(f"event {code} cannot happen in this state")
            if winner is None and code in targets:
                winner = code
        if winner is not None:
            target = targets[winner]
            self._enter(self._previous if target == BACK_TARGET else target)
        return winner

    def _enter(self, state: int) -> None:
        self._previous, self.state = self.state, state
        timed = state != self.layout.exit and self._tup in self.layout.targets[state]
        self._due = self.cycle + (self._times[state] or 1) if timed else _NO_TIMER
