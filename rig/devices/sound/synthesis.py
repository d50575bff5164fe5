"""Making a sound's samples. The same sound, rate and scale always give the same ones.

Noise is taken from the raw output of PCG64, and click times from Python's `random()`, both of
which are promised not to change between releases.
"""

import math
import random
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rig.devices.sound.description import (
    Clicks,
    Cloud,
    Noise,
    Silence,
    Sound,
    SoundFile,
    Steady,
    Sweep,
    Tones,
)
from rig.devices.sound.levels import BAND_CREST, FULL_SCALE, Scale, ears_of

USUAL_RAMP_S = 0.002  # of tones and noise, which would otherwise begin and end with a click
BACKGROUND_LOOP_S = 5

Frames = NDArray[np.int16]  # a row for each frame, with one column or with left and right
Wave = NDArray[np.float32]  # likewise, with full scale at 1


class Samples(NamedTuple):
    """A sound as it is played."""

    frames: Frames
    left_clicks_s: tuple[float, ...] = ()  # from its start
    right_clicks_s: tuple[float, ...] = ()


def synthesise(sound: Sound, scale: Scale, background: Sound | None = None) -> Samples:
    """The samples of a sound that has passed its player's checks, with any background added."""
    rate_hz = scale.rate_hz
    stereo = sound.is_stereo or background is not None
    frames = np.zeros((sound.frames(rate_hz), 2 if stereo else 1), "<i2")
    clicks_s: tuple[list[float], list[float]] = ([], [])
    start = 0
    for part in sound.parts():
        span = frames[start : start + part.frames(rate_hz)]
        amplitudes = scale.amplitudes(part)
        if isinstance(part.source, Clicks):
            for ear, onsets in enumerate(_click_frames(part, part.source, len(span), rate_hz)):
                width = _click_width(part.source, rate_hz)
                covered = np.add.outer(onsets, np.arange(width))
                span[:, ear][covered.ravel()] = round(amplitudes[ear] * FULL_SCALE)
                clicks_s[ear].extend(((start + onsets) / rate_hz).round(6).tolist())
        elif not isinstance(part.source, Silence):
            wave = _wave(part, len(span), rate_hz, amplitudes)
            _modulate(wave, part, rate_hz)
            _shape(wave, part, rate_hz)
            _place(wave, span, part)
        start += len(span)
    if background:
        add_background(frames, background_loop(background, scale), sound.seed)
    return Samples(frames, tuple(clicks_s[0]), tuple(clicks_s[1]))


def background_loop(background: Sound, scale: Scale) -> Frames:
    """Stereo noise to be played round and round. It is shared, so it cannot be written to."""
    length = round(BACKGROUND_LOOP_S * scale.rate_hz)
    return _background_loop(background.seed, length, scale.peak(background))


@lru_cache(maxsize=2)
def _background_loop(seed: int, length: int, amplitude: float) -> Frames:
    wave = _white(seed, 2 * length).reshape(length, 2) * np.float32(amplitude * FULL_SCALE)
    frames: Frames = wave.astype("<i2")  # towards 0, so that no sum with a sound can overflow
    frames.flags.writeable = False
    return frames


def add_background(frames: Frames, loop: Frames, offset: int) -> None:
    """Add noise to these frames, from this place in its loop."""
    done = 0
    while done < len(frames):
        piece = loop[(offset + done) % len(loop) :][: len(frames) - done]
        frames[done : done + len(piece)] += piece
        done += len(piece)


def _click_width(clicks: Clicks, rate_hz: float) -> int:
    return max(1, round(clicks.width_s * rate_hz))


def _click_frames(
    part: Sound, clicks: Clicks, length: int, rate_hz: float
) -> list[NDArray[np.intp]]:
    """The first frame of each whole click, for each ear."""
    last = length - _click_width(clicks, rate_hz)
    ears = zip((clicks.left_hz, clicks.right_hz), ears_of(part, clicks), strict=True)
    trains: list[list[float]] = [[], []]
    for ear, (clicks_hz, heard) in enumerate(ears):
        if not heard:
            continue
        draw = random.Random(2 * part.seed + ear).random
        if clicks.counts:
            trains[ear] = _counted_clicks(clicks, clicks.counts[ear], length, rate_hz, draw)
            continue
        intervals = 0.0 if clicks.regular else -math.log(1 - draw())
        while (frame := intervals * rate_hz / clicks_hz) <= last:
            trains[ear].append(frame)
            intervals += 1.0 if clicks.regular else -math.log(1 - draw())
    return [np.rint(train).astype(np.intp) for train in trains]


def _counted_clicks(
    clicks: Clicks, count: int, length: int, rate_hz: float, draw: Callable[[], float]
) -> list[float]:
    """The frames of just so many clicks. Each can be heard, since no two touch."""
    if clicks.regular:
        return [n * length // count for n in range(count)]
    step = _click_width(clicks, rate_hz) + 1
    room = max(length - count * step + 1, 0)
    places = sorted(math.floor(draw() * room) for _ in range(count))
    return [place + n * step for n, place in enumerate(places)]


def _wave(part: Sound, length: int, rate_hz: float, amplitudes: tuple[float, ...]) -> Wave:
    match part.source:
        case Tones(frequencies_hz):
            wave = np.zeros(length, np.float32)
            for hz, amplitude in zip(frequencies_hz, amplitudes, strict=True):
                turn = _oscillation(hz / rate_hz, length)
                # On an output it swings between 0 and its peak, as a laser needs.
                wave += amplitude * ((1 - turn.real) / 2 if part.output else turn.imag)
            return wave[:, None]
        case Sweep() as sweep:
            return _swept(sweep, length, rate_hz, amplitudes)
        case Cloud() as cloud:
            return _cloud(part, cloud, length, rate_hz, amplitudes)
        case Noise(None):
            wave = _white(part.seed, length)
        case Noise((low_hz, high_hz)):
            wave = _band(_white(part.seed, length), low_hz / rate_hz, high_hz / rate_hz)
        case Steady():
            wave = np.ones(length, np.float32)
        case SoundFile() as file:
            from rig.devices.sound import wav

            whole = wav.at_rate(file, rate_hz)
            wave = np.zeros((length, whole.shape[1]), np.float32)
            wave[: len(whole)] = whole[:length]
    wave *= amplitudes[0]
    return wave.reshape(length, -1)


def _swept(sweep: Sweep, length: int, rate_hz: float, amplitudes: tuple[float, ...]) -> Wave:
    done = np.arange(length) / length
    growth = math.log(sweep.to_hz / sweep.from_hz)
    cycles = sweep.from_hz * length / rate_hz * np.expm1(growth * done) / growth
    heights = np.interp(done, np.linspace(0, 1, len(amplitudes)), amplitudes)
    wave: Wave = (heights * np.sin(2 * np.pi * cycles)).astype(np.float32)
    return wave[:, None]


def _cloud(
    part: Sound, cloud: Cloud, length: int, rate_hz: float, amplitudes: tuple[float, ...]
) -> Wave:
    wave = np.zeros((length, 1), np.float32)
    for n, (hz, amplitude) in enumerate(zip(cloud.frequencies_hz, amplitudes, strict=True)):
        start_s = n / cloud.rate_hz
        span = wave[round(start_s * rate_hz) : round((start_s + cloud.each_s) * rate_hz)]
        tone = (amplitude * _oscillation(hz / rate_hz, len(span)).imag).astype(np.float32)[:, None]
        _ramp(tone, round((USUAL_RAMP_S if part.ramp_s is None else part.ramp_s) * rate_hz))
        span += tone
    return wave


def _oscillation(cycles_a_frame: float, length: int) -> NDArray[np.complex128]:
    """exp(iωn). As a product of two short tables it is several times quicker than a sine."""
    side = math.isqrt(length) + 1
    steps = 2j * np.pi * cycles_a_frame * np.arange(side)
    table: NDArray[np.complex128] = np.multiply.outer(np.exp(steps * side), np.exp(steps))
    return table.ravel()[:length]


def _white(seed: int, length: int) -> Wave:
    words = np.random.PCG64(seed).random_raw(length // 4 + 1)
    wave = words.astype("<u8", copy=False).view("<i2")[:length].astype(np.float32)
    wave += 0.5
    wave /= 32767.5
    return wave


def _band(white: Wave, low: float, high: float) -> Wave:
    """`low` and `high` are in cycles a frame."""
    length = len(white)
    padded = 1 << (length - 1).bit_length()  # an awkward length would take ten times as long
    spectrum = np.fft.rfft(white, padded)
    spectrum[: math.ceil(low * padded)] = 0
    spectrum[math.floor(high * padded) + 1 :] = 0
    wave = np.fft.irfft(spectrum, padded)[:length].astype(np.float32)
    wave /= BAND_CREST * np.sqrt(np.square(wave).mean())
    return np.clip(wave, -1, 1)


def _modulate(wave: Wave, part: Sound, rate_hz: float) -> None:
    """Make a wave's amplitude rise and fall, from a trough. Its peak stays the same."""
    if part.modulation_hz and (depth := part.modulation_depth):
        swing = _oscillation(part.modulation_hz / rate_hz, len(wave)).real
        wave *= ((1 - depth * swing) / (1 + depth)).astype(np.float32)[:, None]


def _shape(wave: Wave, part: Sound, rate_hz: float) -> None:
    """Give a wave its pulses and ramps."""
    if isinstance(part.source, Cloud):  # each of its tones has had its own
        return
    ramp_s = part.ramp_s
    if ramp_s is None:
        is_audible = isinstance(part.source, Tones | Sweep | Noise) and not part.output
        ramp_s = USUAL_RAMP_S if is_audible else 0.0
    ramp = round(ramp_s * rate_hz)
    if part.pulse_hz is None:
        _ramp(wave, ramp)
        return
    period = rate_hz / part.pulse_hz
    width = round(period / 2 if part.pulse_s is None else part.pulse_s * rate_hz)
    width = min(width, len(wave))
    gate = np.ones((width, 1), np.float32)
    _ramp(gate, ramp)
    starts = np.rint(np.arange(math.ceil(len(wave) / period)) * period).astype(np.intp)
    envelope = np.zeros((len(wave) + width + 1, 1), np.float32)
    envelope[np.add.outer(starts, np.arange(width))] = gate
    if starts[-1] + width > len(wave):  # the last is cut short, and still needs both its ramps
        last = envelope[starts[-1] : len(wave)]
        last[:] = 1
        _ramp(last, ramp)
    wave *= envelope[: len(wave)]


def _ramp(wave: Wave, length: int) -> None:
    """Make both ends rise and fall as a raised cosine."""
    if length := min(length, len(wave) // 2):
        rise = (np.sin(np.pi / 2 * np.arange(length) / length) ** 2).astype(np.float32)[:, None]
        wave[:length] *= rise
        wave[-length:] *= rise[::-1]


def _place(wave: Wave, span: Frames, part: Sound) -> None:
    """Round a wave to 16 bits, and put it on its side."""
    wave *= FULL_SCALE
    np.rint(wave, out=wave)
    if part.side == "both":
        span[:] = wave
    else:
        ear = 0 if part.side == "left" else 1
        span[:, ear] = wave[:, min(ear, wave.shape[1] - 1)]
