"""Analog inputs on the Flex I/O of a state machine 2+ (docs/modules.md §7).

A channel has one threshold upwards and one downwards, and each arms the other as it fires. Where a
protocol uses only one, the other lies just behind it and has no name.
"""

import struct
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, model_validator

from rig.boards.link import Wire
from rig.devices.kind import DeviceKind
from rig.devices.needs import Threshold, TrialNeeds
from rig.devices.sensors.analog import Converter, SampleRate, check_inputs, threshold_problems

if TYPE_CHECKING:
    from rig.devices.driver import DeviceDriver, Host

CHANNELS = 4
CYCLES_PER_S = 10_000
CONVERTER = Converter(low_v=0.0, high_v=5.0, top_code=4095)
_TESTS = ("above", "below")  # a channel's first threshold, and its second
_ANALOG_IN = 2
_OFF = 4
_CONVERSIONS = 3  # averaged in each sample


def _flex_channel(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("expected a number, from 1")
    return given.lower().removeprefix("flex").strip(" _") if isinstance(given, str) else given


class Flex(DeviceKind):
    """The board's own Flex channels, as named analog inputs of 0 to 5 V."""

    kind: ClassVar[str] = "flex"
    title: ClassVar[str] = "Flex I/O"
    can: ClassVar[frozenset[str]] = frozenset(_TESTS)

    rate: SampleRate = 1000.0
    inputs: dict[str, Annotated[int, BeforeValidator(_flex_channel), Field(ge=1, le=CHANNELS)]]

    @model_validator(mode="after")
    def _within_its_limits(self) -> Self:
        check_inputs(self.inputs)
        if not 1 <= self.rate <= 1000:
            raise ValueError("its rate must be from 1 Hz to 1 kHz")
        if abs(CYCLES_PER_S / self.interval - self.rate) > self.rate * 1e-4:
            nearest = f"{CYCLES_PER_S / self.interval:.6g} Hz"
            raise ValueError(f"samples are a whole number of 0.1 ms apart; {nearest} is nearest")
        return self

    @property
    def interval(self) -> int:
        """The board's cycles from one sample to the next."""
        return round(CYCLES_PER_S / self.rate)

    @property
    def sampled(self) -> int:
        """How many channels are sampled. A gap among them would shift the codes of the events."""
        return max(self.inputs.values())

    @property
    def analog_channels(self) -> Sequence[str]:
        """The inputs' names, in the order of their channels."""
        return sorted(self.inputs, key=self.inputs.__getitem__)

    @property
    def wire(self) -> Wire:
        from rig.devices.wires import AnalogPortWire

        return AnalogPortWire()

    def driver(self, host: "Host") -> "DeviceDriver[Any]":
        from rig.devices.sensors.flex_driver import FlexDriver

        return FlexDriver(self, host)

    def problems(self, needs: TrialNeeds) -> Iterator[str]:
        for each in needs.thresholds:
            yield from threshold_problems(each, dict.fromkeys(self.inputs, CONVERTER))
            if each.each_trial:
                yield (
                    f"{each.name} changes from trial to trial, but a board takes Flex thresholds "
                    "only before the first; the analog input module can do this"
                )
        for name in self.inputs:
            above, below = (_tested(needs, name, test) for test in _TESTS)
            if len(above) > 1 or len(below) > 1:
                yield f"'{name}' can have one threshold 'above' and one 'below', and no more"
            elif above and below and below[0].value > above[0].value:
                yield f"{below[0].name} must not be higher than {above[0].name}"

    def events(self, needs: TrialNeeds) -> dict[int, str]:
        """By their place, from 1, among the board's Flex events."""
        return {
            2 * number - 1 + which: each.name
            for name, number in self.inputs.items()
            for which, test in enumerate(_TESTS)
            for each in _tested(needs, name, test)
        }

    def board_commands(self, needs: TrialNeeds) -> Sequence[bytes]:
        types = [_ANALOG_IN] * self.sampled + [_OFF] * (CHANNELS - self.sampled)
        upwards = [CONVERTER.top_code] * CHANNELS
        downwards = [0] * CHANNELS
        armed = [0] * CHANNELS
        for name, number in self.inputs.items():
            index = number - 1
            above, below = (_tested(needs, name, test) for test in _TESTS)
            if above or below:
                armed[index] = 1
                upwards[index] = _code(above, below)
                downwards[index] = _code(below, above)
        return [
            b"Q" + bytes(types),
            b"^" + struct.pack("<I", self.interval),
            b"o" + bytes([_CONVERSIONS]),
            b"t" + struct.pack("<8H", *upwards, *downwards),
            b"p" + bytes([0] * CHANNELS + [1] * CHANNELS),
            b"m" + bytes(armed),
            *(b"e" + bytes([n, which, armed[n]]) for n in range(CHANNELS) for which in (0, 1)),
        ]


def _tested(needs: TrialNeeds, name: str, test: str) -> list[Threshold]:
    return [each for each in needs.thresholds if each.channel == name and each.test == test]


def _code(own: list[Threshold], opposite: list[Threshold]) -> int:
    return CONVERTER.code(own[0].value) if own else CONVERTER.way_back(opposite[0])
