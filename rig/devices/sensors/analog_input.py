"""The analog input module as a box file and the compiler see it (docs/modules.md §8)."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from rig import units
from rig.devices.kind import ModuleKind
from rig.devices.needs import Actions, Threshold, TrialNeeds
from rig.devices.sensors.analog import Converter, SampleRate, check_inputs, threshold_problems
from rig.yamlfile import Section

if TYPE_CHECKING:
    from rig.devices.driver import DeviceDriver, Host

CHANNELS = 8
SLOWEST_HZ = 100  # it serves one command for each sample
FASTEST_HZ = 10_000
RANGES_V = {  # by hardware, in the order of the module's numbers for them
    1: ((-10, 10), (-5, 5), (-2.5, 2.5), (0, 10)),
    2: ((-2.5, 2.5), (-5, 5), (-6.25, 6.25), (-10, 10), (-12.5, 12.5), (0, 5), (0, 10), (0, 12.5)),
}
DEFAULT_RANGE_V = (-10.0, 10.0)
_TOP_CODES = {1: 2**13 - 1, 2: 2**16 - 1}
_EITHER_WAY = re.compile(rf"(?:±|\+/?-)({units.NUMBER})v?")
_FROM_TO = re.compile(rf"([-+]?{units.NUMBER})v?(?:to|-|:)([-+]?{units.NUMBER})v?")


def _range(given: object) -> tuple[float, float]:
    text = "to".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    text = "".join(text.translate(units.DASHES).lower().split())
    if match := _EITHER_WAY.fullmatch(text):
        return -float(match[1]), float(match[1])
    if match := _FROM_TO.fullmatch(text):
        return float(match[1]), float(match[2])
    raise ValueError(f"'{given}' is not a range such as -10 to 10 V, ±5 V or 0 to 10 V")


class AnalogChannel(Section):
    """One input of the module."""

    channel: Annotated[int, Field(ge=1, le=CHANNELS, strict=True)]
    range: Annotated[
        tuple[float, float], BeforeValidator(_range), WithJsonSchema({"type": "string"})
    ] = DEFAULT_RANGE_V


def _number_alone(given: object) -> object:
    return given if isinstance(given, dict | AnalogChannel) else {"channel": given}


class AnalogInput(ModuleKind):
    """An analog input module, with a name for each channel in use."""

    kind: ClassVar[str] = "analog_input"
    title: ClassVar[str] = "analog input module"
    can: ClassVar[frozenset[str]] = frozenset(["above", "below"])
    line_name: ClassVar[str] = "AnalogIn"
    firmware: ClassVar[Sequence[int]] = (6, 7)
    safe_bytes: ClassVar[bytes] = b"\0\0"
    argument_bytes: ClassVar[Mapping[int, int]] = {ord("#"): 1, ord("E"): 2}

    hardware: Literal[1, 2] = 2
    rate: SampleRate = 1000.0
    inputs: dict[str, Annotated[AnalogChannel, BeforeValidator(_number_alone)]]

    @model_validator(mode="after")
    def _within_its_limits(self) -> Self:
        check_inputs({name: each.channel for name, each in self.inputs.items()})
        if not SLOWEST_HZ <= self.rate <= FASTEST_HZ or self.rate % 1:
            raise ValueError(f"its rate must be a whole number of Hz, {SLOWEST_HZ} to {FASTEST_HZ}")
        ranges = RANGES_V[self.hardware]
        for name, each in self.inputs.items():
            if each.range not in ranges:
                choices = ", ".join(f"{low:g} to {high:g} V" for low, high in ranges)
                raise ValueError(
                    f"the range of '{name}' is not one of hardware {self.hardware}'s: {choices}"
                )
        return self

    @property
    def converters(self) -> dict[str, Converter]:
        """That of each input, in the order of their channels."""
        in_order = sorted(self.inputs.items(), key=lambda item: item[1].channel)
        return {name: Converter(*each.range, _TOP_CODES[self.hardware]) for name, each in in_order}

    @property
    def analog_channels(self) -> Sequence[str]:
        return list(self.converters)

    def driver(self, host: "Host") -> "DeviceDriver[Any]":
        from rig.devices.sensors.analog_input_driver import AnalogInputDriver

        return AnalogInputDriver(self, host)

    def places(self, needs: TrialNeeds) -> dict[int, Threshold]:
        """Each threshold by the module's number for it: its channel's, or 8 more for a second."""
        places = {}
        for each in needs.thresholds:
            if each.channel in self.inputs:
                number = self.inputs[each.channel].channel
                places[number + CHANNELS if number in places else number] = each
        return places

    def problems(self, needs: TrialNeeds) -> Iterator[str]:
        converters = self.converters
        for each in needs.thresholds:
            yield from threshold_problems(each, converters)
        for name, count in Counter(each.channel for each in needs.thresholds).items():
            # Event 16 is beyond the 15 that a board takes from a module.
            most = 1 if name in self.inputs and self.inputs[name].channel == CHANNELS else 2
            if count > most:
                yield f"'{name}' has {count} thresholds; a channel can have 2, and channel 8 only 1"

    def line_bytes(self, actions: Actions, needs: TrialNeeds) -> bytes:
        if not actions.begins_trial:
            return b""
        events_on = b"E\1\1" if any(each.each_trial for each in needs.thresholds) else b""
        return b"#" + bytes([1 + needs.bank]) + events_on

    def events(self, needs: TrialNeeds) -> dict[int, str]:
        return {number: each.name for number, each in self.places(needs).items()}
