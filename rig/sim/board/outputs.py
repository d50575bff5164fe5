"""All that leaves the simulated board: bytes, and the levels of its output lines.

The lines' values are packed into one integer, a byte for each output index, so that entering a
state is one masked write and a cycle with no change costs one comparison.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from rig.boards.profiles import Hardware
from rig.sim.board.flex import FlexChannels
from rig.sim.board.traits import Traits


class ToHost(NamedTuple):
    """All the bytes sent to the host in one cycle."""

    cycle: int
    data: bytes


class Output(NamedTuple):
    """An output whose value at the end of a cycle differs from the cycle before."""

    cycle: int
    index: int  # type: ignore[assignment]  # hides tuple.index, which nobody needs here
    value: int


class ToModule(NamedTuple):
    """All the bytes sent to one module, numbered from 1, in one cycle."""

    cycle: int
    module: int
    data: bytes


Item = ToHost | Output | ToModule

_build = tuple.__new__  # skips a named tuple's Python-level constructor


@lru_cache(maxsize=1024)
def _changes(before: int, after: int) -> tuple[tuple[int, int], ...]:
    changed = before ^ after
    return tuple(
        (index, after >> 8 * index & 255)
        for index in range((changed.bit_length() + 7) // 8)
        if changed >> 8 * index & 255
    )


class Outputs:
    """Outputs, holds and the sync line (docs/wire-protocol.md §3, §7.6), and this cycle's bytes."""

    def __init__(self, hardware: Hardware, traits: Traits) -> None:
        self.to_host = b""
        self.framing: Callable[[bytes], bytes] | None = None  # of each cycle's bytes to the host
        self.to_modules: dict[int, bytes] = {}
        self.sync_mode: int | None = None  # None while no line is chosen
        self.letters = dict(enumerate(hardware.outputs))
        self.flex = FlexChannels(hardware) if hardware.capabilities.has_flex_channels else None
        self._flex_shown = self.flex.values.copy() if self.flex else []
        self._traits = traits
        self._values = 0
        self._shown = 0  # as last reported
        self._held = 0
        self._sync_line = 0
        self._sync_high = 0
        self._sync_bit = False
        valves = sum(255 << 8 * index for index, letter in self.letters.items() if letter == "V")
        self._has_state_line = hardware.capabilities.has_state_line
        self._driven_valves = valves if traits.valve_driver else 0
        self._powered = ~self._driven_valves

    def packed(self, index: int, value: int) -> int:
        """What a line does with a value, in its place among the others; 0 if it is no line."""
        letter = self.letters.get(index)
        if letter == "P":
            level = min(value, 255)
        elif letter == "V" and not self._traits.any_value_opens:
            level = value == 1
        else:
            level = letter in ("B", "W", "V") and value != 0
        return level << 8 * index

    def write_state(self, values: int) -> None:
        kept = self._held | self._sync_line
        self._values = self._values & kept | values & ~kept if kept else values

    def override(self, index: int, value: int, hold: bool) -> None:
        """Write one line whether or not it is held, as `O` and the timers do."""
        line = 255 << 8 * index
        if line != self._sync_line:
            self._values = self._values & ~line | self.packed(index, value)
            self._held = self._held | line if hold else self._held & ~line

    def end_trial(self) -> None:
        if self.sync_mode is not None:
            self._write_sync(self.sync_mode != 0 and not self._sync_bit)
        self._values &= self._sync_line
        self._held = 0
        if self.flex:
            self.flex.values = [0] * len(self.flex.values)

    def power_valves(self, on: bool) -> None:
        self._powered = ~0 if on else ~self._driven_valves

    def choose_sync(self, index: int, mode: int) -> None:
        if self._has_state_line and self.letters.get(index) in ("B", "W", "P"):
            self.sync_mode, self._sync_line = mode, 255 << 8 * index
            self._sync_high = self.packed(index, 255)
        else:
            self.sync_mode, self._sync_line = None, 0

    def toggle_sync(self) -> None:
        self._write_sync(not self._sync_bit)

    def _write_sync(self, bit: bool) -> None:
        self._sync_bit = bit
        self._values = self._values & ~self._sync_line | self._sync_high * bit

    def report(self, cycle: int, items: list[Item]) -> None:
        """Close a cycle: add what it sent and changed to `items`."""
        if self.framing:
            self.to_host = self.framing(self.to_host)
        if self.to_host:
            items.append(_build(ToHost, (cycle, self.to_host)))
            self.to_host = b""
        if self.flex and self.flex.values != self._flex_shown:
            for channel, value in enumerate(self.flex.values):
                if value != self._flex_shown[channel]:
                    items.append(Output(cycle, self.flex.first_output + channel, value))
            self._flex_shown = self.flex.values.copy()
        visible = self._values & self._powered
        if visible != self._shown:
            for index, value in _changes(self._shown, visible):
                items.append(_build(Output, (cycle, index, value)))
            self._shown = visible
        if self.to_modules:
            items += [ToModule(cycle, *sent) for sent in sorted(self.to_modules.items())]
            self.to_modules = {}
