"""Parsing a state machine description, as the simulated board does (docs/wire-protocol.md §5).

Whatever names something that the board or the description lacks is left out, so the rest of
the simulator can trust every index.
"""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from rig.boards.profiles import Hardware
from rig.sim.board.outputs import Outputs
from rig.sim.board.reader import Reader

_REMEMBERED = 256  # structures
_UNUSED_EVENTS = (254, 255)


@dataclass(frozen=True, slots=True)
class StateRow:
    """The defaults describe a state that does nothing and is never left."""

    targets: Mapping[int, int] = field(default_factory=dict)  # by event code; no self-targets
    timed: bool = False
    lines: int = 0  # packed, as `Outputs` takes them
    messages: tuple[tuple[int, int], ...] = ()  # module from 0, message index
    soft_code: bytes = b""  # the whole frame
    conditions: tuple[tuple[int, int, int], ...] = ()  # event code, input's bit, the bit when met
    cancels: tuple[int, ...] = ()
    triggers: tuple[int, ...] = ()
    reset_counter: int | None = None
    flex: Mapping[int, int] = field(default_factory=dict)  # values, by channel from 0


class TimerRow(NamedTuple):
    channel: int
    on_value: int
    off_value: int
    loop: int
    silent: bool  # its scheduled starts and ends give no events
    onset_triggers: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Structure:
    """Fields 1 to 16, which many trials share."""

    size: int
    states: tuple[StateRow, ...]
    timers: tuple[TimerRow, ...]
    declared_timers: int
    counted_events: Mapping[int, int]  # by counter, for those in use
    times: struct.Struct  # fields 17 and 18
    flex_switches: tuple[Mapping[int, int], Mapping[int, int]]  # field 15


class Description(NamedTuple):
    structure: Structure
    times: tuple[int, ...]  # state timers, durations, delays, loop intervals, thresholds
    library: dict[tuple[int, int], bytes] | None  # None leaves the libraries as they are


class DescriptionParser:
    """Parses the receive buffer, and remembers the structures it has seen."""

    def __init__(self, hardware: Hardware, outputs: Outputs) -> None:
        self._hardware = hardware
        self._outputs = outputs
        self._structures: dict[bytes, Structure] = {}
        self._extras_size = 0  # in the last description

    def parse(self, buffer: bytes | bytearray, length: int) -> Description:
        # Only a parse can tell where the structure ends, but the body's length gives a guess.
        # A wrong guess finds nothing, since no structure is the beginning of another.
        times_size = 4 * (buffer[0] + 3 * buffer[1] + buffer[2])
        guess = max(length - times_size - self._extras_size, 0)
        structure = self._structures.get(bytes(buffer[:guess]))
        if structure is None:
            structure = self._remember(buffer)
        reader = Reader(buffer, structure.size)
        times = structure.times.unpack(reader.take(times_size))
        library = _extras(reader) if self._hardware.version >= 23 else None
        self._extras_size = reader.at - structure.size - times_size
        return Description(structure, times, library)

    def _remember(self, buffer: bytes | bytearray) -> Structure:
        structure = _structure(Reader(buffer), self._hardware, self._outputs)
        if len(self._structures) >= _REMEMBERED:
            del self._structures[next(iter(self._structures))]
        self._structures[bytes(buffer[: structure.size])] = structure
        return structure


def _extras(reader: Reader) -> dict[tuple[int, int], bytes] | None:
    library: dict[tuple[int, int], bytes] | None = None
    while reader.byte() == 1:
        if reader.byte() == ord("L"):
            library = library or {}
            library |= reader.messages()
    return library


def _structure(reader: Reader, hardware: Hardware, outputs: Outputs) -> Structure:
    n, t, c, k = reader.take(4)
    wide = 2 if hardware.capabilities.has_flex_channels else 1
    targets = [{hardware.tup: target} for target in reader.take(n)]

    def transitions(first_code: int, count: int) -> None:
        for row in targets:
            for index, target in reader.pairs().items():
                if index < count:
                    row[first_code + index] = target

    def timer_lists(count: int) -> list[tuple[int, ...]]:
        known = range(min(t, hardware.timers))
        masks = reader.integers(count, hardware.mask_bytes)
        return [tuple(i for i in known if mask >> i & 1) if mask else () for mask in masks]

    transitions(0, hardware.first_timer_start)
    values = [reader.pairs(wide) for _ in range(n)]
    transitions(hardware.first_timer_start, hardware.timers)
    transitions(hardware.first_timer_end, hardware.timers)
    transitions(hardware.first_counter, hardware.counters)
    transitions(hardware.first_condition, hardware.conditions)
    channels = reader.take(t)
    on_values, off_values = reader.integers(t, wide), reader.integers(t, wide)
    loops, sends_events = reader.take(t), reader.take(t)
    counted = dict(enumerate(reader.take(c)[: hardware.counters]))
    counted = {i: event for i, event in counted.items() if event not in _UNUSED_EVENTS}
    conditions = _conditions(reader.take(k), reader.take(k), hardware)
    resets = reader.pairs() if hardware.version >= 23 else dict(enumerate(reader.take(n)))
    flex_switches = (reader.pairs(), reader.pairs()) if outputs.flex else ({}, {})
    first_flex = hardware.outputs.find("F")
    triggers, cancels, onset_triggers = timer_lists(n), timer_lists(n), timer_lists(t)

    def state(number: int) -> StateRow:
        leaving = {code: target for code, target in targets[number].items() if target != number}
        listed = [(outputs.letters.get(i), i, v) for i, v in values[number].items() if v]
        reset = resets.get(number, 0) - 1
        return StateRow(
            targets=leaving,
            timed=hardware.tup in leaving,
            lines=sum(outputs.packed(i, v) for letter, i, v in listed if letter),
            messages=tuple((i, v) for letter, i, v in listed if letter == "U"),
            soft_code=b"".join(bytes([2, v & 255]) for letter, _, v in listed if letter == "X"),
            conditions=tuple(each for each in conditions if each[0] in leaving),
            cancels=cancels[number],
            triggers=triggers[number],
            reset_counter=reset if reset in counted else None,
            flex={i - first_flex: v for letter, i, v in listed if letter == "F"},
        )

    def timer(i: int) -> TimerRow:
        silent = loops[i] != 0 and not sends_events[i]
        others = tuple(other for other in onset_triggers[i] if other != i)
        return TimerRow(channels[i], on_values[i], off_values[i], loops[i], silent, others)

    return Structure(
        size=reader.at,
        states=tuple(map(state, range(n))),
        timers=tuple(map(timer, range(min(t, hardware.timers)))),
        declared_timers=t,
        counted_events=counted,
        times=struct.Struct(f"<{n + 3 * t + c}I"),
        flex_switches=flex_switches,
    )


def _conditions(inputs: bytes, pin_levels: bytes, hardware: Hardware) -> list[tuple[int, int, int]]:
    """Those that can ever be met, as in `StateRow`."""
    codes = range(hardware.first_condition, hardware.tup)
    return [
        (code, 1 << index, hardware.pin_level(index, level) << index)
        for code, index, level in zip(codes, inputs, pin_levels, strict=False)
        if index < len(hardware.condition_inputs) and level <= 1
    ]
