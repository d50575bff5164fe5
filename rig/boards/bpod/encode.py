"""A state machine as the bytes of a `C` command (docs/wire-protocol.md §5)."""

import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from rig.boards.machine import BACK, EXIT, Machine, Message
from rig.boards.profiles import Hardware
from rig.errors import InputError, suggest

BACK_TARGET = 255
MAX_BODY = 49_999
MAX_CYCLES = 2**32 - 1
MAX_MESSAGE_BYTES = 4  # a fifth overwrites the board's memory, whatever `H` says
_NO_CHANNEL = 255
_NO_EVENT = 254

Pairs = list[tuple[int, int]]


class DoesNotFit(InputError):
    """A state machine asks for more than the board has."""


def state_limit(hardware: Hardware, back_signal: bool = True) -> int:
    """How many states a trial can have. The exit and `BACK` each take one of the 256 numbers."""
    return min(hardware.max_states, 255 - back_signal)


class EncodedLayout:
    """A machine checked against a board and encoded, all but its times.

    Trials mostly differ in their times alone, so one layout serves many trials.
    """

    def __init__(self, machine: Machine, hardware: Hardware) -> None:
        _check_counts(machine, hardware)
        self.machine = machine
        self.names = tuple(state.name for state in machine.states)
        self.exit = len(self.names)
        numbers = {name: number for number, name in enumerate(self.names)}
        numbers |= {EXIT: self.exit, BACK: BACK_TARGET}
        # Per state, event code to target. A self-target does nothing, so it is left out.
        self.targets = tuple(
            {
                _lookup(hardware.event_codes, event, "event"): _lookup(numbers, target, "state")
                for event, target in state.transitions.items()
                if target != state.name
            }
            for state in machine.states
        )
        self.soft_codes = tuple(state.outputs.get("SoftCode", 0) for state in machine.states)
        self.timer_soft_codes = {
            value
            for timer in machine.timers
            if timer.channel == "SoftCode"
            for value in (timer.on_value, timer.off_value)
        }
        flex_inputs = hardware.inputs.count("F") if machine.uses_flex else 0
        self.flex_codes = range(hardware.serial_events, hardware.serial_events + 2 * flex_inputs)
        self.times = (
            *(state.timer for state in machine.states),
            *(timer.duration for timer in machine.timers),
            *(timer.delay for timer in machine.timers),
            *(timer.loop_interval for timer in machine.timers),
            *(counter.threshold for counter in machine.counters),
        )
        self._pack_times = struct.Struct(f"<{len(self.times)}I").pack
        try:
            head = _structure(machine, hardware, self.targets)
            self._tail = _extras(machine.messages, hardware)
        except (ValueError, OverflowError, TypeError) as error:
            raise DoesNotFit(f"a value is out of the board's range ({error})") from None
        length = len(head) + 4 * len(self.times) + len(self._tail)
        if length > MAX_BODY:
            raise DoesNotFit(f"the trial takes {length} bytes, and a board reads {MAX_BODY}")
        self._head = struct.pack("<?H", machine.back_signal, length) + head

    def command(self, times: Sequence[int], *, run_asap: bool) -> bytes:
        """The whole command, with `times` in place of the machine's own, in the same order."""
        try:
            packed = self._pack_times(*times)
        except struct.error:
            raise DoesNotFit(f"a time is outside 0 to {MAX_CYCLES} cycles") from None
        return (b"C\x01" if run_asap else b"C\x00") + self._head + packed + self._tail


def encode(machine: Machine, hardware: Hardware, *, run_asap: bool = False) -> bytes:
    """The whole `C` command for a machine, with its own times."""
    layout = EncodedLayout(machine, hardware)
    return layout.command(layout.times, run_asap=run_asap)


def library_commands(messages: Sequence[Message], hardware: Hardware) -> list[bytes]:
    """One `L` command for each module that has messages."""
    longest = min(hardware.message_bytes, MAX_MESSAGE_BYTES)
    indices = hardware.capabilities.module_messages
    commands = []
    for module in sorted({message.module for message in messages}):
        if not 1 <= module <= hardware.outputs.count("U"):
            raise DoesNotFit(f"the board has no module port {module}")
        own = [message for message in messages if message.module == module]
        command = bytes([ord("L"), module - 1, len(own)])
        for message in own:
            if not 1 <= len(message.data) <= longest:
                raise DoesNotFit(f"a module message on this board has 1 to {longest} bytes")
            if message.index >= indices:
                raise DoesNotFit(f"the board stores {indices - 1} messages for a module")
            command += bytes([message.index, len(message.data)]) + message.data
        commands.append(command)
    return commands


def _lookup(known: Mapping[str, int], name: str, kind: str) -> int:
    if name not in known:
        raise DoesNotFit(f"there is no {kind} '{name}'{suggest(name, known)}")
    return known[name]


def _check_counts(machine: Machine, hardware: Hardware) -> None:
    for what, used, limit in (
        ("states", len(machine.states), state_limit(hardware, machine.back_signal)),
        ("timers", len(machine.timers), hardware.timers),
        ("counters", len(machine.counters), hardware.counters),
        ("conditions", len(machine.conditions), hardware.conditions),
    ):
        if used > limit:
            raise DoesNotFit(f"the trial needs {used} {what}, and the board has {limit}")
    if len({state.name for state in machine.states}) < max(len(machine.states), 1):
        raise DoesNotFit("a trial needs at least one state, and each state its own name")
    for state in machine.states:
        # A board would act on whatever an earlier trial left in these places.
        conditions = [int(e[9:]) for e in state.transitions if re.fullmatch(r"Condition\d+", e)]
        for what, numbers, defined in (
            ("timer", [*state.trigger_timers, *state.cancel_timers], machine.timers),
            ("counter", [state.reset_counter], machine.counters),
            ("condition", conditions, machine.conditions),
        ):
            if (number := max(numbers, default=0)) > len(defined):
                raise DoesNotFit(f"state '{state.name}' uses {what} {number}, which is not defined")


def _integers(values: Iterable[int], width: int) -> bytes:
    return b"".join(int.to_bytes(value, width, "little") for value in values)


def _pair_list(pairs: Pairs, width: int = 1) -> bytes:
    return _integers((len(pairs), *chain.from_iterable(sorted(pairs))), width)


def _structure(machine: Machine, hardware: Hardware, targets: Sequence[dict[int, int]]) -> bytes:
    """All of a description that comes before its times: fields 1 to 16."""
    states, timers = machine.states, machine.timers
    wide = 2 if hardware.capabilities.has_flex_channels else 1
    outputs = {name: index for index, name in enumerate(hardware.output_names)}
    inputs = {name: index for index, name in enumerate(hardware.condition_inputs)}

    def transitions(first: int, end: int) -> bytes:
        return b"".join(
            _pair_list([(code - first, to) for code, to in row.items() if first <= code < end])
            for row in targets
        )

    def masks(rows: Iterable[Sequence[int]]) -> bytes:
        return _integers((sum(1 << n - 1 for n in set(row)) for row in rows), hardware.mask_bytes)

    body = bytearray(map(len, (states, timers, machine.counters, machine.conditions)))
    body.extend(row.get(hardware.tup, number) for number, row in enumerate(targets))
    body += transitions(0, hardware.first_timer_start)
    for state in states:
        levels = [(_lookup(outputs, name, "output"), v) for name, v in state.outputs.items() if v]
        body += _pair_list(levels, wide)
    body += transitions(hardware.first_timer_start, hardware.first_timer_end)
    body += transitions(hardware.first_timer_end, hardware.first_counter)
    body += transitions(hardware.first_counter, hardware.first_condition)
    body += transitions(hardware.first_condition, hardware.tup)
    body.extend(_lookup(outputs, t.channel, "output") if t.channel else _NO_CHANNEL for t in timers)
    body += _integers([t.on_value for t in timers] + [t.off_value for t in timers], wide)
    body.extend([t.loop for t in timers] + [t.send_events for t in timers])
    body.extend(
        _lookup(hardware.event_codes, c.event, "event") if c.event else _NO_EVENT
        for c in machine.counters
    )
    body.extend(_lookup(inputs, c.channel, "input") for c in machine.conditions)
    body.extend(c.value for c in machine.conditions)
    if hardware.version < 23:
        body.extend(state.reset_counter for state in states)
    else:
        body += _pair_list([(n, s.reset_counter) for n, s in enumerate(states) if s.reset_counter])
    if hardware.capabilities.has_flex_channels:
        # A board keeps what any earlier program had a state arm or disarm, unless it is listed.
        body += 2 * _pair_list([(n, 0) for n in range(len(states)) if machine.uses_flex])
    body += masks(state.trigger_timers for state in states)
    body += masks(state.cancel_timers for state in states)
    body += masks(timer.onset_triggers for timer in timers)
    return bytes(body)


def _extras(messages: Sequence[Message], hardware: Hardware) -> bytes:
    """The module messages that follow the times: field 19."""
    if hardware.version >= 23:
        return b"".join(b"\x01" + each for each in library_commands(messages, hardware)) + b"\0"
    if messages:
        raise DoesNotFit("firmware 22 takes module messages by `L`, not inside a trial")
    return b""
