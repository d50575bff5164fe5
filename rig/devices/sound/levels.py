"""How loud a sound is: from its level in dB or volts to shares of the player's full scale."""

import math
from dataclasses import dataclass

from rig.devices.sound.calibration import NOMINAL_FULL_SCALE_DB, SpeakerCalibration
from rig.devices.sound.description import (
    Clicks,
    Cloud,
    Noise,
    Side,
    Silence,
    Sound,
    SoundFile,
    Sweep,
    Tones,
)
from rig.errors import InputError

FULL_SCALE = 32767
USUAL_AMPLITUDE = 0.1
FAINTEST = 8 / FULL_SCALE  # below this, 16 bits make a sound mostly of their own steps
_SWEEP_STEPS = 64  # its amplitude follows the speaker's calibration in so many straight pieces

# Each is a peak over a root mean square.
SINE_CREST = math.sqrt(2)
WHITE_CREST = math.sqrt(3)  # white noise is drawn uniformly
BAND_CREST = 4.0  # a band is Gaussian, and is limited here, which touches 6 samples in 100,000


@dataclass(frozen=True)
class Scale:
    """What a player's samples stand for."""

    rate_hz: float
    calibration: SpeakerCalibration | None = None  # with none, a nominal speaker
    top_v: float | None = None  # of a player that puts out known voltages

    def amplitudes(self, part: Sound) -> tuple[float, ...]:
        """The peak of each tone of a chord or a cloud, of each ear's clicks, or else of the whole.

        A sweep in dB has one for each of some even steps along its way.
        `part` is not a series. Raises `InputError` if the level cannot be known.
        """
        source = part.source
        if isinstance(source, Silence):
            return (0.0,)
        if part.level_db is not None:
            level_db = part.level_db - _modulation_db(part)
            return tuple(10 ** (min(level_db - db, 300) / 20) for db in self._full_db(part))
        peak = self._peak_given(part)
        if isinstance(source, Tones):
            return (peak / len(source.frequencies_hz),) * len(source.frequencies_hz)
        if isinstance(source, Cloud):
            return (peak / source.most_at_once,) * len(source.frequencies_hz)
        if isinstance(source, Clicks):
            return tuple(peak if heard else 0.0 for heard in ears_of(part, source))
        return (peak,)

    def peak(self, part: Sound) -> float:
        """The largest share of full scale that this part can reach."""
        amplitudes = self.amplitudes(part)
        if isinstance(part.source, Cloud):
            together = part.source.most_at_once
            return max(sum(amplitudes[n : n + together]) for n in range(len(amplitudes)))
        return sum(amplitudes) if isinstance(part.source, Tones) else max(amplitudes)

    def _peak_given(self, part: Sound) -> float:
        if part.volts is None:
            return USUAL_AMPLITUDE if part.amplitude is None else part.amplitude
        if self.top_v is None:
            raise InputError("only a WavePlayer takes volts; give a level in dB or in %")
        return part.volts / self.top_v

    def _full_db(self, part: Sound) -> list[float]:
        """The level that the part would have if each of its `amplitudes` were 1."""
        side = part.side
        match part.source:
            case Tones(frequencies_hz):
                together_db = 10 * math.log10(len(frequencies_hz))
                return [self._tone_db(side, hz) + together_db for hz in frequencies_hz]
            case Cloud(frequencies_hz):
                return [self._tone_db(side, hz) for hz in frequencies_hz]
            case Sweep(from_hz, to_hz):
                shares = (step / _SWEEP_STEPS for step in range(_SWEEP_STEPS))
                passed_hz = [from_hz * (to_hz / from_hz) ** share for share in shares]
                return [self._tone_db(side, hz) for hz in (*passed_hz, to_hz)]
            case Noise(None):
                return [self._noise_db(side)]
            case Noise((low_hz, high_hz)):
                known = self.calibration
                band_db = known.band_db(side, low_hz, high_hz) if known else NOMINAL_FULL_SCALE_DB
                return [band_db + decibels(SINE_CREST / BAND_CREST)]
            case Clicks() as clicks:
                # Peak-equivalent: a click is as high as a sine with the power of that much noise.
                sides: tuple[Side, Side] = ("left", "right")
                return [
                    self._noise_db(ear) + decibels(WHITE_CREST / SINE_CREST) if heard else math.inf
                    for ear, heard in zip(sides, ears_of(part, clicks), strict=True)
                ]
            case SoundFile() as file:
                from rig.devices.sound import wav

                crest = wav.crest(file, self.rate_hz)
                return [self._noise_db(side) + decibels(WHITE_CREST / crest)]
        raise InputError("a steady voltage has no level in dB; give it volts")

    def _tone_db(self, side: Side, hz: float) -> float:
        return self.calibration.tone_db(side, hz) if self.calibration else NOMINAL_FULL_SCALE_DB

    def _noise_db(self, side: Side) -> float:
        if self.calibration:
            return self.calibration.noise_db(side)
        return NOMINAL_FULL_SCALE_DB + decibels(SINE_CREST / WHITE_CREST)


def ears_of(part: Sound, clicks: Clicks) -> tuple[bool, bool]:
    """Whether the left ear gets any of these clicks, and whether the right does."""
    left, right = clicks.counts or (clicks.left_hz, clicks.right_hz)
    return left > 0 and part.side != "right", right > 0 and part.side != "left"


def _modulation_db(part: Sound) -> float:
    """How much a modulation lowers the level of a sound whose peak stays the same."""
    depth = part.modulation_depth or 0.0
    return decibels(math.sqrt(1 + depth**2 / 2) / (1 + depth))


def decibels(ratio: float) -> float:
    """A ratio of amplitudes, in dB."""
    return 20 * math.log10(ratio)
