"""The simulated state machine 2+'s Flex I/O channels (docs/module-protocol.md §7).

Samples are not run one by one. Those that are due are added to `stream` whenever something that
they depend on is about to change, and when the stream is asked for.
"""

import struct
from collections import Counter
from collections.abc import Callable, Mapping

from rig.boards.profiles import Hardware
from rig.sim.board.clock import NEVER
from rig.sim.board.inputs import Inputs

CHANNELS = 4
DIGITAL_IN, DIGITAL_OUT, ANALOG_IN, ANALOG_OUT, OFF = range(5)
TOP_CODE = 4095
_FOUND_PORT = b"\xdf"
_MOST_UNREAD_BYTES = 1 << 23
_OK = b"\x01"

Action = Callable[[bytes], bytes | None]


class FlexChannels:
    """Four channels, numbered from 0. `types`, `levels` and `armed` are as the host set them."""

    def __init__(self, hardware: Hardware) -> None:
        self.types = bytes([OFF] * CHANNELS)
        self.inputs = [0] * CHANNELS  # a level or a code
        self.values = [0] * CHANNELS  # of the outputs
        self.interval = 10  # cycles between samples
        self.conversions = 3
        self.levels: tuple[int, ...] = (0,) * 2 * CHANNELS  # first thresholds, then second
        self.fires_below = bytes(2 * CHANNELS)
        self.linked = bytes(CHANNELS)
        self.armed = [False] * 2 * CHANNELS
        self.hazards = Counter[str]()
        self.first_input = hardware.inputs.index("F")
        self.first_output = hardware.outputs.index("F")
        self._first_code = hardware.rising_code(self.first_input)
        self._stream = bytearray()
        self._trial = 0
        self._may_start = False
        self._next_sample = NEVER
        self._switches: tuple[dict[int, int], dict[int, int]] = ({}, {})  # arm, disarm; by state
        self._listed: tuple[Mapping[int, int], Mapping[int, int]] = ({}, {})

    @property
    def streaming(self) -> bool:
        """Whether frames gather as time passes."""
        return self._next_sample != NEVER and ANALOG_IN in self.types

    def take_stream(self, cycle: int) -> bytes:
        """What has gone to the analog port through this cycle."""
        self.sample_before(cycle + 1)
        data = bytes(self._stream)
        self._stream.clear()
        return data

    def sample_before(self, cycle: int) -> None:
        """Stream the samples that are due before this cycle."""
        if self._next_sample < cycle:
            count = (cycle - 1 - self._next_sample) // self.interval + 1
            self._next_sample += count * self.interval
            codes = [self.inputs[channel] for channel in self._analog_inputs()]
            if codes and len(self._stream) < _MOST_UNREAD_BYTES:
                self._stream += struct.pack(f"<H{len(codes)}H", self._trial, *codes) * count

    def announce_port(self) -> None:
        """Show which of the USB ports is the analog one."""
        self._stream += _FOUND_PORT

    def reset_session(self) -> None:
        """The next trial is number 1, and starts the stream."""
        self._trial, self._may_start = 0, True

    def stop_stream(self) -> None:
        """No samples are taken until the session is reset."""
        self._next_sample = NEVER

    def postpone(self, cycles: int) -> None:
        """Account for cycles that a freeze left without a tick."""
        self._next_sample = min(self._next_sample + cycles, NEVER)

    def begin_trial(self, cycle: int) -> None:
        """It is a trial's time 0."""
        self.sample_before(cycle)
        self._trial = self._trial + 1 & 0xFFFF
        if self._may_start:
            self._may_start, self._next_sample = False, cycle + 1

    def load_switches(self, arms: Mapping[int, int], disarms: Mapping[int, int]) -> None:
        """Take a description's field 15. Entries of earlier descriptions stay."""
        self._listed = (arms, disarms)
        for kept, listed in zip(self._switches, self._listed, strict=True):
            kept.update(listed)

    def enter(self, state: int, values: Mapping[int, int]) -> None:
        """Write a state's outputs, given by channel, and arm and disarm what it asks."""
        for channel in range(CHANNELS):
            self.write(channel, values.get(channel, 0))
        for kept, listed, arm in zip(self._switches, self._listed, (True, False), strict=True):
            if mask := kept.get(state):
                if state not in listed:
                    self.hazards["switches-linger"] += 1
                for channel in range(CHANNELS):
                    if mask >> channel & 1:
                        self.armed[channel] = self.armed[CHANNELS + channel] = arm

    def write(self, channel: int, value: int) -> None:
        """Set a channel, if it is an output."""
        if self.types[channel] == DIGITAL_OUT:
            self.values[channel] = int(value != 0)
        elif self.types[channel] == ANALOG_OUT:
            self.values[channel] = value & TOP_CODE

    def test_thresholds(self, cycle: int) -> list[int]:
        """The events of this cycle's sample, if it has one."""
        if True not in self.armed:
            return []
        self.sample_before(cycle)
        if self._next_sample != cycle:
            return []
        events = []
        for rank, channel in enumerate(self._analog_inputs()):
            for which in (0, 1):
                if self._would_fire(channel, which):
                    events.append(self._first_code + 2 * rank + which)
                    self.armed[which * CHANNELS + channel] = False
                    if self.linked[channel]:
                        self.armed[(1 - which) * CHANNELS + channel] = True
                    if rank != channel:
                        self.hazards["threshold-codes"] += 1
        return events

    def due(self, cycle: int) -> int:
        """The first cycle after this one in which a threshold fires, if the inputs stay."""
        if True in self.armed and any(
            self._would_fire(channel, which)
            for channel in self._analog_inputs()
            for which in (0, 1)
        ):
            self.sample_before(cycle + 1)
            return self._next_sample
        return NEVER

    def _analog_inputs(self) -> list[int]:
        return [channel for channel in range(CHANNELS) if self.types[channel] == ANALOG_IN]

    def _would_fire(self, channel: int, which: int) -> bool:
        index, code = which * CHANNELS + channel, self.inputs[channel]
        level = self.levels[index]
        return self.armed[index] and (code < level if self.fires_below[index] else code > level)


def flex_commands(flex: FlexChannels, inputs: Inputs) -> dict[str, tuple[int, Action]]:
    """The commands that set it up: by letter, the argument bytes, and an action that replies."""

    def set_types(types: bytes) -> bytes:
        flex.types = types
        digital = [channel for channel in range(CHANNELS) if types[channel] == DIGITAL_IN]
        inputs.choose_flex([flex.first_input + channel for channel in digital])
        for channel in digital:
            inputs.drive(flex.first_input + channel, flex.inputs[channel])
        return _OK

    def set_interval(cycles: bytes) -> bytes:
        flex.interval = max(int.from_bytes(cycles, "little"), 1)
        return _OK

    def set_conversions(count: bytes) -> bytes:
        flex.conversions = count[0]
        return _OK

    def set_levels(levels: bytes) -> bytes:
        flex.levels = struct.unpack(f"<{2 * CHANNELS}H", levels)
        return _OK

    def set_polarities(flags: bytes) -> bytes:
        flex.fires_below = flags
        return _OK

    def set_links(flags: bytes) -> bytes:
        flex.linked = flags
        return _OK

    def arm(arguments: bytes) -> bytes:
        channel, which, on = arguments
        if channel < CHANNELS and which < 2:
            flex.armed[which * CHANNELS + channel] = on != 0
        else:
            flex.hazards["out-of-range"] += 1
        return _OK

    return {
        "Q": (CHANNELS, set_types),
        "q": (0, lambda _: flex.types),
        "^": (4, set_interval),
        "o": (1, set_conversions),
        ".": (0, lambda _: bytes([flex.conversions])),
        "t": (4 * CHANNELS, set_levels),
        "p": (2 * CHANNELS, set_polarities),
        "m": (CHANNELS, set_links),
        "e": (3, arm),
        "}": (0, lambda _: flex.announce_port()),
    }
