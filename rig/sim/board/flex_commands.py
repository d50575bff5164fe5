"""The commands that set up Flex I/O (docs/module-protocol.md §7)."""

import struct
from collections.abc import Callable

from rig.sim.board.flex import CHANNELS, DIGITAL_IN, Flex
from rig.sim.board.inputs import Inputs

_OK = b"\x01"

Action = Callable[[bytes], bytes | None]


def flex_commands(flex: Flex, inputs: Inputs) -> dict[str, tuple[int, Action]]:
    """For each letter, the number of argument bytes and an action that returns the reply."""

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
