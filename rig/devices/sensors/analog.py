"""What the two kinds of analog input share: named inputs, and volts as a converter's codes."""

from collections.abc import Iterator, Mapping
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, WithJsonSchema

from rig import units
from rig.devices.needs import Threshold
from rig.devices.records import Column
from rig.errors import InputError, suggest

HYSTERESIS = 0.01  # of the range: how far a signal must come back before it can cross again


def _hertz(given: object) -> float:
    try:
        return units.parse_as(given, "hz")
    except InputError as error:
        raise ValueError(str(error)) from None


SampleRate = Annotated[float, BeforeValidator(_hertz), WithJsonSchema({"type": "string"})]


class Converter(NamedTuple):
    """How one input's volts become codes."""

    low_v: float  # at code 0
    high_v: float  # at the highest code
    top_code: int

    def code(self, volts: float) -> int:
        """The nearest code, which may lie outside the range."""
        return round((volts - self.low_v) / (self.high_v - self.low_v) * self.top_code)

    def way_back(self, threshold: Threshold) -> int:
        """The code to which the signal must return before the threshold can fire again."""
        margin = round(HYSTERESIS * self.top_code)
        back = self.code(threshold.value) + (-margin if threshold.test == "above" else margin)
        # Noise keeps a signal off the very ends, so go no more than half way to one.
        halfway_down = (self.code(threshold.value) + 1) // 2
        halfway_up = (self.code(threshold.value) + self.top_code) // 2
        return min(max(back, halfway_down), halfway_up)

    def column(self, name: str) -> Column:
        """How a stream stores the input."""
        step_v = (self.high_v - self.low_v) / self.top_code
        return Column(name, "u2", "v", scale=step_v, offset=self.low_v)


def check_inputs(numbers: Mapping[str, int]) -> None:
    """Raise `ValueError` unless there are inputs, and each has a channel of its own."""
    if not numbers:
        raise ValueError("name at least one of its inputs, as in inputs: {force: 1}")
    owners: dict[int, str] = {}
    for name, number in numbers.items():
        if not name.isidentifier():
            raise ValueError(f"'{name}' cannot name an input; use letters, digits and _")
        if owners.setdefault(number, name) != name:
            raise ValueError(f"channel {number} is named both '{owners[number]}' and '{name}'")


def threshold_problems(threshold: Threshold, converters: Mapping[str, Converter]) -> Iterator[str]:
    """Why an analog device with these inputs could never raise this event."""
    converter = converters.get(threshold.channel)
    if not converter:
        yield f"it has no input '{threshold.channel}'{suggest(threshold.channel, converters)}"
    elif not 1 < converter.code(threshold.value) < converter.top_code - 1:
        yield (
            f"{threshold.name} is {threshold.value:g} V, which is not inside that input's range "
            f"of {converter.low_v:g} to {converter.high_v:g} V"
        )
