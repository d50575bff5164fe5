"""The entries of a box file that hang on the board's pins: channels, valves, pumps and so on.

A channel is kept in the board's own spelling, such as `BNC1`. One on a device has that device's
name before it, as in `wall/Port1`.
"""

import math
import re
from collections.abc import Callable
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PlainValidator, field_validator, model_validator

from rig.yamlfile import Grams, Microlitres, Seconds, Section, quantity

CYCLE_S = 0.0001
_STEMS = {stem.lower(): stem for stem in ("BNC", "Wire", "Port", "PWM", "Valve")}
_CHANNEL = re.compile(r"(?:([^\W\d]\w*)[ /.]+)??([A-Za-z]+)[ _]?([1-9][0-9]?)")
_ON_DEVICE = re.compile(r"([^\W\d]\w*?)[ /.]+(?:(?i:port|valve)[ _]?)?([1-9][0-9]?)")
_USUAL_LONGEST_S = 2.0
_FASTEST_HZ = 2500  # a pulse and its rest take two cycles each


def on_device(channel: str) -> tuple[str, str]:
    """The device that has a channel, or "" for the board, and the channel's name there."""
    device, _, own = channel.rpartition("/")
    return device, own


def _channel(given: object) -> str:
    """`bnc 1` is `BNC1`, and `wall pwm4` is `wall/PWM4`."""
    match = _CHANNEL.fullmatch(str(given).strip())
    if not match or match[2].lower() not in _STEMS:
        raise ValueError(f"'{given}' is not a channel such as BNC1, Wire2, Port4 or PWM4")
    own = _STEMS[match[2].lower()] + match[3]
    return f"{match[1]}/{own}" if match[1] else own


def _pin(given: object) -> str:
    channel = _channel(given)
    if on_device(channel)[0] or channel.startswith("Valve"):
        raise ValueError(f"'{given}' must be one of the board's own lines, such as BNC1")
    return channel


def _number(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("expected a number, from 1")
    if isinstance(given, str):
        return re.sub(r"(?i)^(port|module|serial|valve)[ _]?", "", given)
    return given


Channel = Annotated[str, BeforeValidator(_channel)]
Pin = Annotated[str, BeforeValidator(_pin)]
Number = Annotated[int, BeforeValidator(_number), Field(ge=1)]
Hertz = Annotated[float, quantity("hz")]


def _place(given: object) -> int | str:
    """`2` on the board, or `wall/2` for `wall 2`."""
    match = _ON_DEVICE.fullmatch(given.strip()) if isinstance(given, str) else None
    if match and match[1].lower() not in ("port", "valve"):
        return f"{match[1]}/{match[2]}"
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}(\.0)?", number := str(_number(given)).strip()):
        raise ValueError("expected a number from 1, or a device and a number such as 'wall 2'")
    return int(float(number))


Place = Annotated[int | str, PlainValidator(_place)]


def channel_at(place: int | str, stem: str) -> str:
    """The channel of this kind at a port's or a valve's place: `PWM2`, or `wall/PWM2`."""
    device, number = on_device(str(place))
    return f"{device}/{stem}{number}" if device else f"{stem}{number}"


class NamedOutput(Section):
    """A line, or a valve that gives no water and is never open for longer than `longest`."""

    line: Channel | None = None
    valve: Place | None = None
    longest: Seconds | None = Field(None, gt=0)

    @field_validator("longest", mode="wrap")
    @classmethod
    def _or_forever(cls, given: object, read: Callable[[object], float]) -> float:
        return math.inf if given == "forever" else read(given)

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: object) -> object:
        if isinstance(given, dict):
            return given
        channel = _channel(given)
        return {"valve" if on_device(channel)[1].startswith("Valve") else "line": channel}

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.line is None) == (self.valve is None):
            raise ValueError("give a channel such as BNC1, or {valve: 2, longest: 1 s}")
        return self

    @property
    def channel(self) -> str:
        """The output channel that works it."""
        return self.line or channel_at(self.valve or 0, "Valve")

    @property
    def is_valve(self) -> bool:
        """Whether it is a valve, however its channel was written."""
        return on_device(self.channel)[1].startswith("Valve")

    @property
    def longest_s(self) -> float:
        """For how long it may be on at a stretch, which may be infinite."""
        return self.longest or (_USUAL_LONGEST_S if self.is_valve else math.inf)


def _period_s(rate_hz: float) -> float:
    return round(round(1 / rate_hz / CYCLE_S) * CYCLE_S, 4)


class Pump(Section):
    """A pump that gives a port's water: by steps, or for as long as a line is high."""

    step: Pin | None = None
    per_step: Microlitres | None = Field(None, gt=0)
    rate: Hertz | None = Field(None, ge=1, le=_FASTEST_HZ)
    run: Pin | None = None
    flow: Annotated[float, quantity("ul/s")] | None = Field(None, gt=0)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        given = {key for key, value in self if value is not None}
        if given not in ({"step", "per_step", "rate"}, {"run", "flow"}):
            raise ValueError("give step, per_step and rate for a stepper, or else run and flow")
        return self

    @property
    def channel(self) -> str:
        """The output channel that steps it or runs it."""
        return self.step or self.run or ""

    @property
    def period_s(self) -> float:
        """From one step to the next, in whole cycles. One cycle for a pump that has no steps."""
        return _period_s(self.rate) if self.rate else CYCLE_S

    @property
    def flow_ul_per_s(self) -> float:
        """How fast it gives water while it runs."""
        return self.flow or (self.per_step or 0.0) / self.period_s


class Feeder(Section):
    """A feeder that drops one pellet for each pulse on a line."""

    output: Pin
    pellet: Grams = Field(gt=0, le=5)
    pulse: Seconds = Field(0.05, ge=0.001, le=2)
    interval: Seconds = Field(0.5, le=10)  # from one pellet to the next

    @model_validator(mode="after")
    def _pulses_apart(self) -> Self:
        if self.interval < self.pulse + 0.01:
            raise ValueError("the interval must be at least 10 ms longer than the pulse")
        return self


class Camera(Section):
    """A train of pulses that triggers a camera's frames all session."""

    output: Pin
    rate: Hertz = Field(ge=1, le=500)
    pulse: Seconds = Field(0.001, ge=CYCLE_S)

    @model_validator(mode="after")
    def _pulses_apart(self) -> Self:
        if self.period_s - self.pulse < 0.001 - 1e-9:
            raise ValueError("at this rate, the pulse leaves less than 1 ms of rest")
        return self

    @property
    def period_s(self) -> float:
        """From one frame to the next, in whole cycles."""
        return _period_s(self.rate)
