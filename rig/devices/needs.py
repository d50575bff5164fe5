"""What a trial asks of one device: all that must be ready beforehand, and what each state does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from rig.devices.sound.description import Sound


@dataclass(frozen=True, kw_only=True)
class Threshold:
    """Something that a sensor is to watch for, and raise an event at."""

    name: str  # of the event, after the device's name and a dot
    test: Literal["past", "beyond", "still", "faster", "slower", "above", "below"]
    value: float  # in degrees, degrees a second or volts
    channel: str = ""  # of an analog input
    time_s: float = 0.0  # for which a wheel must be still
    each_trial: bool = False  # whether it reads a trial's values; an edit can change any


@dataclass(frozen=True, kw_only=True)
class TrialNeeds:
    """What must be in place on one device before a trial is sent.

    Every trial of a task has the same sounds and thresholds, by name and in order.
    """

    number: int = 1  # the trial's; two that are on the board together have consecutive ones
    sounds: tuple["Sound", ...] = ()
    thresholds: tuple[Threshold, ...] = ()

    @property
    def bank(self) -> int:
        """0 or 1, and never that of the trial which runs while this one is prepared."""
        return self.number % 2


@dataclass(frozen=True, kw_only=True)
class Actions:
    """What one state does to one device as it is entered."""

    begins_trial: bool = False  # true once in each trial, for every device
    play: str | None = None  # a sound's name
    stop: bool = False  # whatever is playing
    zero: bool = False  # a wheel's position
    watch: tuple[str, ...] = ()  # the thresholds that the state listens for
    # The level of each of the device's outputs that is on, by its channel: `Valve3` or `PWM1`.
    # None where they all stay as they are.
    levels: Mapping[str, int] | None = field(default=None, hash=False)


Told = Mapping[str, object]  # what a state tells a program: numbers, flags, words or None
