"""The Bpod analog output module with its WavePlayer firmware: its settings and limits."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from rig.devices.kind import ModuleKind
from rig.devices.needs import Actions, TrialNeeds
from rig.devices.sound.description import Silence, Sound, Steady, Tones
from rig.devices.sound.levels import Scale
from rig.devices.sound.player import Hertz, Player, slots_of
from rig.errors import suggest
from rig.units import DASHES, show

if TYPE_CHECKING:
    from rig.devices.driver import DeviceDriver, Host

WAVE_SAMPLES = 1_000_000
SLOWEST_HZ, FASTEST_HZ = 1_000, 200_000  # it takes one command a sample, so it must not dawdle
_FASTEST_FOR_UPPER_CHANNELS_HZ = 30_000


class VoltageRange(NamedTuple):
    """One of the ranges that all the channels share."""

    code: int
    top_v: float
    bipolar: bool


RANGES = {
    "0 to 5 V": VoltageRange(0, 5, bipolar=False),
    "0 to 10 V": VoltageRange(1, 10, bipolar=False),
    "0 to 12 V": VoltageRange(2, 12, bipolar=False),
    "-5 to 5 V": VoltageRange(3, 5, bipolar=True),
    "-10 to 10 V": VoltageRange(4, 10, bipolar=True),
    "-12 to 12 V": VoltageRange(5, 12, bipolar=True),
}


def _range_name(given: object) -> str:
    """`±5V`, `+/-5 V` and `-5V:5V` are all `-5 to 5 V`."""
    text = re.sub(r"[\sv]", "", str(given).translate(DASHES).lower())
    name = text
    if both := re.fullmatch(r"(?:±|\+/?-)(\d+)", text):
        name = f"-{both[1]} to {both[1]} V"
    elif ends := re.fullmatch(r"(-?\d+)(?:to|:|-|\.\.)\+?(\d+)", text):
        name = f"{ends[1]} to {ends[2]} V"
    if name not in RANGES:
        raise ValueError(f"'{given}' is not one of its ranges: {', '.join(RANGES)}")
    return name


ChannelNumber = Annotated[int, Field(ge=1, le=8, strict=True)]


class WavePlayer(Player, ModuleKind):
    """Plays sounds on its speakers' channels, and waveforms in volts on its named outputs."""

    kind = "wave_player"
    title = "WavePlayer"
    line_name = "WavePlayer"
    firmware = (5, 6)
    safe_bytes = bytes(8) + b"X"
    has_background = False
    slots = 31  # each takes two of its 64 waves

    rate: Hertz = 50_000
    range: Annotated[str, BeforeValidator(_range_name)] = "-5 to 5 V"
    left: ChannelNumber | None = None  # the channel of the left speaker, or of the only one
    right: ChannelNumber | None = None
    outputs: dict[str, ChannelNumber] = {}  # the channel of each laser or other device

    @model_validator(mode="after")
    def _channels_fit(self) -> Self:
        used = self.wired_channels
        if not used:
            raise ValueError("say what its channels drive, with 'left', 'right' or 'outputs'")
        if len(set(used)) < len(used):
            raise ValueError("two of its speakers and outputs are on the same channel")
        if not SLOWEST_HZ <= self.rate <= FASTEST_HZ:
            raise ValueError("a WavePlayer's rate is from 1 kHz to 200 kHz")
        if max(used) > 4 and self.rate > _FASTEST_FOR_UPPER_CHANNELS_HZ:
            raise ValueError("channels 5 to 8 work only at a rate of up to 30 kHz")
        if (self.left or self.right) and not self.voltages.bipolar:
            raise ValueError("a speaker needs a range that goes below 0, such as -5 to 5 V")
        return self

    @property
    def wired_channels(self) -> list[int]:
        """The channels that have something on them."""
        return [each for each in (self.left, self.right, *self.outputs.values()) if each]

    @property
    def voltages(self) -> VoltageRange:
        """Its range."""
        return RANGES[self.range]

    @property
    def scale(self) -> Scale:
        return Scale(self.rate, self.calibration, self.voltages.top_v)

    def driver(self, host: "Host") -> "DeviceDriver[Any]":
        from rig.devices.sound.drivers.wave_player import WavePlayerDriver

        return WavePlayerDriver(self, host)

    def loudness_settings(self) -> dict[str, str]:
        return super().loudness_settings() | {
            "serial_number": self.serial_number or "",
            "range": self.range,
            "left": str(self.left or ""),
            "right": str(self.right or ""),
        }

    def own_problems(self, sound: Sound, needs_mixing: bool) -> Iterator[str]:
        if sound.frames(self.rate) > WAVE_SAMPLES:
            yield (
                f"it lasts {sound.length_s:.4g} s, and a WavePlayer at {show(self.rate, 'hz')} "
                f"holds {WAVE_SAMPLES / self.rate:.4g} s"
            )
        yield from self._output_problems(sound) if sound.output else self._speaker_problems(sound)

    def _speaker_problems(self, sound: Sound) -> Iterator[str]:
        if not (self.left or self.right):
            yield "the WavePlayer has no speaker; give it 'left' or 'right', or name an output"
        elif sound.is_stereo and not (self.left and self.right):
            yield "it has sides, and the WavePlayer has only one speaker"

    def _output_problems(self, sound: Sound) -> Iterator[str]:
        if sound.output not in self.outputs:
            hint = suggest(sound.output, self.outputs)
            yield f"the WavePlayer has no output '{sound.output}'{hint}"
        for part in sound.parts():
            if not isinstance(part.source, Steady | Tones | Silence):
                yield "an output takes a steady voltage, pulses or a tone, which never go below 0 V"
            elif part.volts is None and not isinstance(part.source, Silence):
                yield "it needs volts, since it goes to an output"
            if part.side != "both":
                yield "it goes to an output, so it has no side"

    def line_bytes(self, actions: Actions, needs: TrialNeeds) -> bytes:
        stop = b"X" if actions.stop else b""
        if not actions.play:
            return stop
        return stop + b"P" + bytes([slots_of(needs)[actions.play]])  # the slot's trigger profile
