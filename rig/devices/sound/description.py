"""What a sound is: all that decides its samples, as plain values. Nothing here loads numpy."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from rig.errors import InputError

MAX_FILE_BYTES = 200_000_000

Side = Literal["both", "left", "right"]


@dataclass(frozen=True)
class Tones:
    """A tone, or a chord of equally loud tones."""

    frequencies_hz: tuple[float, ...]


@dataclass(frozen=True)
class Sweep:
    """A tone that glides from one frequency to another, by equal octaves in equal times."""

    from_hz: float
    to_hz: float


@dataclass(frozen=True)
class Cloud:
    """Short tones that begin one after another at a steady rate, and may overlap."""

    frequencies_hz: tuple[float, ...]  # in the order in which they begin
    rate_hz: float
    each_s: float

    @property
    def most_at_once(self) -> int:
        """How many of them can sound together."""
        return min(math.ceil(round(self.each_s * self.rate_hz, 9)), len(self.frequencies_hz))


@dataclass(frozen=True)
class Noise:
    """White noise, or a band of it."""

    band_hz: tuple[float, float] | None = None


@dataclass(frozen=True)
class Clicks:
    """A train of clicks for each ear. A rate of 0 leaves that ear silent."""

    left_hz: float
    right_hz: float
    regular: bool = False  # evenly spaced from time 0, and not a Poisson process
    width_s: float = 0.0002  # of each click
    counts: tuple[int, int] | None = None  # in place of rates, just so many on the left and right


@dataclass(frozen=True)
class SoundFile:
    """A WAV file as it was when `sound_file` looked at it."""

    path: str
    sha256: str
    duration_s: float
    stereo: bool


@dataclass(frozen=True)
class Steady:
    """A constant voltage. With `Sound.pulse_hz` it is a train of square pulses, as for a laser."""


@dataclass(frozen=True)
class Silence:
    """Nothing, as a gap in a series."""


@dataclass(frozen=True)
class Series:
    """Sounds one after another. A part inherits the whole's settings, such as its level."""

    parts: tuple["Sound", ...]


Source = Tones | Sweep | Cloud | Noise | Clicks | SoundFile | Steady | Silence | Series


@dataclass(frozen=True, kw_only=True)
class Sound:
    """All that decides a sound's samples, so two that are equal need loading only once."""

    name: str
    source: Source
    duration_s: float | None = None  # a file, a cloud, a series and a background need none
    ramp_s: float | None = None  # at each end, and of each pulse; None for the source's usual
    side: Side = "both"
    output: str = ""  # in place of a side, one of a WavePlayer's named outputs
    # At most one of the three. With none, the amplitude is `levels.USUAL_AMPLITUDE`.
    level_db: float | None = None  # by the box's speaker calibration
    amplitude: float | None = None  # the peak, as a share of full scale
    volts: float | None = None  # the peak, on a WavePlayer
    pulse_hz: float | None = None  # it is switched on and off at this rate
    pulse_s: float | None = None  # the length of each pulse; by default half the period
    modulation_hz: float | None = None  # its amplitude rises and falls as a sine at this rate
    modulation_depth: float | None = None  # from 0 to 1; given whenever that rate is
    background: bool = False  # noise that sounds all session, and that no state plays
    seed: int = 0  # of its random parts; see `seed_for`
    each_trial: bool = False  # whether it may differ from one trial to the next

    @property
    def length_s(self) -> float:
        """How long it lasts. A file is cut short by a duration, but never made longer."""
        if isinstance(self.source, Series):
            return sum(part.length_s for part in self.source.parts)
        if isinstance(self.source, SoundFile) and self.duration_s is not None:
            return min(self.duration_s, self.source.duration_s)
        if isinstance(self.source, SoundFile):
            return self.source.duration_s
        if isinstance(cloud := self.source, Cloud) and cloud.rate_hz > 0:
            return (len(cloud.frequencies_hz) - 1) / cloud.rate_hz + cloud.each_s
        return self.duration_s or 0.0

    @property
    def is_random(self) -> bool:
        """Whether its samples depend on the seed."""
        source = self.source
        if isinstance(source, Series):
            return any(part.is_random for part in source.parts)
        return isinstance(source, Noise) or (isinstance(source, Clicks) and not source.regular)

    def parts(self) -> Iterator["Sound"]:
        """The simple sounds that it is made of, in order, each with all that it inherits."""
        return iter(self._parts_of_series if isinstance(self.source, Series) else (self,))

    @cached_property
    def _parts_of_series(self) -> list["Sound"]:
        assert isinstance(self.source, Series)
        found: list[Sound] = []
        for index, part in enumerate(self.source.parts):
            has_level = (part.level_db, part.amplitude, part.volts) != (None, None, None)
            level = part if has_level else self
            pulses = self if part.pulse_hz is None and part.pulse_s is None else part
            modulated = self if part.modulation_hz is None else part
            found += replace(
                part,
                name=self.name,
                ramp_s=self.ramp_s if part.ramp_s is None else part.ramp_s,
                side=self.side if part.side == "both" else part.side,
                output=part.output or self.output,
                level_db=level.level_db,
                amplitude=level.amplitude,
                volts=level.volts,
                pulse_hz=pulses.pulse_hz,
                pulse_s=pulses.pulse_s,
                modulation_hz=modulated.modulation_hz,
                modulation_depth=modulated.modulation_depth,
                seed=seed_for(self.seed, "part", index),
            ).parts()
        return found

    @property
    def is_stereo(self) -> bool:
        """Whether the two ears get different samples."""
        return not self.output and any(
            part.side != "both"
            or isinstance(part.source, Clicks)
            or (isinstance(part.source, SoundFile) and part.source.stereo)
            for part in self.parts()
        )

    def frames(self, rate_hz: float) -> int:
        """How many samples each ear gets."""
        return sum(round(part.length_s * rate_hz) for part in self.parts())

    def files(self) -> Iterator[SoundFile]:
        """The files that it is made from."""
        return (part.source for part in self.parts() if isinstance(part.source, SoundFile))


def seed_for(session_seed: int, name: str, trial: int = 0) -> int:
    """The seed of one sound. `trial` is 0 for a sound that is the same in every trial."""
    key = f"{session_seed}/sound/{name}/{trial}".encode()
    return int.from_bytes(hashlib.blake2b(key, digest_size=6).digest(), "little")


def sound_file(path: Path) -> SoundFile:
    """Check a WAV file and note its identity. Raises `InputError`."""
    try:
        found = path.stat()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"cannot read the sound file {path}: {reason}") from None
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    if found.st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB for a sound")
    return _examined(path.resolve(), found.st_size, found.st_mtime_ns)


@lru_cache(maxsize=256)
def _examined(path: Path, _size: int, _changed_ns: int) -> SoundFile:
    from rig.devices.sound import wav

    content = wav.read(path)
    frames, channels = content.samples.shape
    return SoundFile(
        path=str(path),
        sha256=content.sha256,
        duration_s=frames / content.rate_hz,
        stereo=channels == 2,
    )
