"""What makes a sound impossible on any player with a given rate and scale."""

import math
from collections.abc import Iterator

from rig.devices.sound.description import (
    Clicks,
    Cloud,
    Noise,
    Series,
    Silence,
    Sound,
    SoundFile,
    Steady,
    Sweep,
    Tones,
)
from rig.devices.sound.levels import FAINTEST, Scale, decibels
from rig.errors import InputError
from rig.units import show

MAX_PARTS = 1000
MAX_TONES = 100
MAX_CLICKS = 20_000  # expected, on one side
LONGEST_S = 3600.0
_ROUNDING = 1e-9


def shape_problems(sound: Sound, rate_hz: float) -> Iterator[str]:
    """Each reason why this sound cannot be made at this rate, whatever its level."""
    if sound.background:
        yield from _background_problems(sound)
        return
    if isinstance(sound.source, Series):
        if not 0 < sum(1 for _ in sound.parts()) <= MAX_PARTS:
            yield f"a sequence has from 1 to {MAX_PARTS:,} parts"
            return
        if sound.duration_s is not None:
            yield "a sequence lasts as long as its parts, so give the durations to those"
        if any(part.output != sound.output for part in sound.parts()):
            yield "the parts of a sequence share one output, so give that to the whole"
    for part in sound.parts():
        yield from _timing_problems(part, rate_hz)
        yield from _source_problems(part, rate_hz)


def level_problems(sound: Sound, scale: Scale, room: float = 1.0) -> Iterator[str]:
    """Each reason why it cannot be as loud as it says. A background leaves `room` below 1."""
    for part in sound.parts():
        if sum(each is not None for each in (part.level_db, part.amplitude, part.volts)) > 1:
            yield "give only one of a level, an amplitude and volts"
            continue
        try:
            amplitudes, peak = scale.amplitudes(part), scale.peak(part)
        except InputError as error:
            yield str(error)
            continue
        faintest = min(filter(None, amplitudes), default=1.0)
        if min(amplitudes) < 0:
            yield "a level in % or volts cannot be negative"
        elif peak > room + _ROUNDING:
            yield _clipping(part, peak, room)
        elif part.level_db is not None and scale.calibration and faintest < FAINTEST:
            least_db = math.ceil(10 * (part.level_db + decibels(FAINTEST / faintest))) / 10
            yield (
                f"{part.level_db:g} dB is too faint for this player, whose least is {least_db:g} "
                "dB; turn the amplifier down, and calibrate the speaker again"
            )


def _clipping(part: Sound, peak: float, room: float) -> str:
    most = "the most over the background" if room < 1 else "the most"
    if part.level_db is not None and room > 0:
        most_db = math.floor(10 * (part.level_db + decibels(room / peak))) / 10
        return f"{part.level_db:g} dB would clip; {most} is {most_db:g} dB"
    if part.volts is not None:
        return f"{part.volts:g} V would clip; {most} is {part.volts * room / peak:.3g} V"
    return f"a level of {100 * peak:.4g} % would clip; {most} is {100 * room:.4g} %"


def _background_problems(sound: Sound) -> Iterator[str]:
    if sound.source != Noise() or sound.side != "both" or sound.output or sound.pulse_hz:
        yield "a background is steady white noise on both sides"
    if sound.modulation_hz is not None:
        yield "a background is steady, so it takes no modulation"
    if sound.duration_s is not None:
        yield "a background lasts all session, so it takes no duration"


def _timing_problems(part: Sound, rate_hz: float) -> Iterator[str]:
    if isinstance(part.source, Cloud):
        if problem := _cloud_problem(part, part.source, rate_hz):
            yield problem
            return
    elif part.duration_s is None and not isinstance(part.source, SoundFile):
        yield "it needs a duration"
        return
    length_s = part.length_s
    if not 1 / rate_hz <= length_s <= LONGEST_S:
        yield f"it lasts {show(length_s, 's')}, which is not from one sample to 1 h"
        return
    if isinstance(part.source, Silence):
        return
    if part.modulation_hz is not None and not 0 < part.modulation_hz < rate_hz / 2:
        yield f"its modulation needs a rate above 0 and below {show(rate_hz / 2, 'hz')}"
    if isinstance(part.source, Cloud):
        length_s = part.source.each_s
    if part.pulse_hz is not None:
        if not 0 < part.pulse_hz <= rate_hz / 2:
            yield f"its pulses need a rate above 0 and up to {show(rate_hz / 2, 'hz')}"
            return
        period_s = 1 / part.pulse_hz
        pulse_s = period_s / 2 if part.pulse_s is None else part.pulse_s
        if not 1 / rate_hz <= pulse_s <= period_s:
            yield f"each pulse must last from one sample to its period of {period_s:.4g} s"
            return
        length_s = min(length_s, pulse_s)
    elif part.pulse_s is not None:
        yield "it has a length for its pulses, but no rate"
    if part.ramp_s is not None and not 0 <= part.ramp_s <= length_s / 2 + _ROUNDING:
        yield f"two ramps of {show(part.ramp_s, 's')} do not fit in {length_s:.4g} s"


def _cloud_problem(part: Sound, cloud: Cloud, rate_hz: float) -> str:
    if part.duration_s is not None or part.pulse_hz is not None:
        return "a cloud lasts until its last tone ends, so it takes no duration or pulses"
    if not cloud.frequencies_hz:
        return "a cloud needs at least one tone"
    if cloud.rate_hz <= 0 or cloud.each_s < 1 / rate_hz:
        return "a cloud needs a rate above 0, and tones that last at least one sample"
    if cloud.most_at_once > MAX_TONES:
        return f"more than the limit of {MAX_TONES} of its tones would sound together"
    return ""


def _source_problems(part: Sound, rate_hz: float) -> Iterator[str]:
    limit = f"above 0 and below {show(rate_hz / 2, 'hz')}, which is half the player's rate"

    def out_of_reach(frequencies_hz: tuple[float, ...]) -> Iterator[str]:
        for hz in dict.fromkeys(frequencies_hz):
            if not 0 < hz < rate_hz / 2:
                yield f"a tone of {show(hz, 'hz')} cannot be made: it must be {limit}"

    match part.source:
        case Tones(frequencies_hz):
            if not 0 < len(frequencies_hz) <= MAX_TONES:
                yield f"a chord has from 1 to {MAX_TONES} tones"
            if len(set(frequencies_hz)) < len(frequencies_hz):
                yield "a chord has the same tone twice"
            yield from out_of_reach(frequencies_hz)
        case Cloud(frequencies_hz):
            yield from out_of_reach(frequencies_hz)
        case Sweep(from_hz, to_hz):
            if from_hz == to_hz:
                yield "a sweep needs two different frequencies; for one, use a tone"
            yield from out_of_reach((from_hz, to_hz))
        case Noise((low_hz, high_hz)):
            if not 0 < low_hz < high_hz < rate_hz / 2:
                yield f"its band must go from a lower to a higher frequency, both {limit}"
            elif (high_hz - low_hz) * part.length_s < 2:
                yield "its band is too narrow for so short a noise; use a tone"
        case Clicks(left_hz, right_hz, _, width_s, counts):
            fastest_hz = max(left_hz, right_hz)
            if counts and part.length_s:
                fastest_hz = round(max(counts) / part.length_s, 3)
            if min(left_hz, right_hz) < 0:
                yield "a rate of clicks cannot be negative"
            if width_s * rate_hz < 0.5:
                yield f"a click of {show(width_s, 's')} is shorter than one sample"
            elif fastest_hz * max(width_s, 1.5 / rate_hz if counts else 0) > 0.5:
                yield f"clicks of {show(width_s, 's')} run together at {show(fastest_hz, 'hz')}"
            elif fastest_hz * part.length_s > MAX_CLICKS:
                yield f"it has more than the limit of {MAX_CLICKS:,} clicks on one side"
            if part.pulse_hz is not None or part.ramp_s:
                yield "clicks take no ramps or pulses, which would change some that are on record"
            if part.modulation_hz is not None:
                yield "clicks take no modulation, which would change some that are on record"
        case SoundFile() as file:
            from rig.devices.sound import wav

            try:
                wav.crest(file, rate_hz)
            except InputError as error:
                yield str(error)
        case Steady() if not part.output:
            yield "a steady voltage could burn a speaker; give it one of a WavePlayer's outputs"
