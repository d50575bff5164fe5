"""Reading the samples of a WAV file."""

import hashlib
import io
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from rig.devices.sound.description import SoundFile
from rig.errors import InputError

MAX_FRAMES = 25_000_000
_LEAST_POWER_KEPT = 0.9  # by a change of rate


class WavContent(NamedTuple):
    """What a file holds, and its identity."""

    samples: NDArray[np.float32]  # a row for each frame, with full scale at 1
    rate_hz: int
    sha256: str


def read(path: Path) -> WavContent:
    """Read and check a file. Raises `InputError`."""
    try:
        data = path.read_bytes()
        with soundfile.SoundFile(io.BytesIO(data)) as file:
            if file.channels > 2:
                raise InputError(f"{path} has {file.channels} channels; a sound has one or two")
            if file.frames > MAX_FRAMES:
                raise InputError(f"{path} is over the limit of {MAX_FRAMES:,} samples")
            samples = file.read(dtype="float32", always_2d=True)
            content = WavContent(samples, file.samplerate, hashlib.sha256(data).hexdigest())
    except OSError as error:
        raise InputError(f"cannot read the sound file {path}: {error.strerror}") from None
    except soundfile.LibsndfileError as error:
        raise InputError(f"{path} is not a WAV file: {error.error_string}") from None
    if not np.isfinite(samples).all():
        raise InputError(f"{path} has samples that are not numbers")
    if not samples.any():
        raise InputError(f"{path} holds no sound")
    return content


@lru_cache(maxsize=16)
def at_rate(file: SoundFile, rate_hz: float) -> NDArray[np.float32]:
    """A file's samples at a player's rate, with their peak at 1. Raises `InputError`."""
    content = read(Path(file.path))
    if content.sha256 != file.sha256:
        raise InputError(f"the sound file {file.path} has changed since the session began")
    if file.duration_s * rate_hz > MAX_FRAMES:
        raise InputError(f"{file.path} is over the limit of {MAX_FRAMES:,} samples")
    wave = content.samples / np.abs(content.samples).max()
    if content.rate_hz != rate_hz:
        power = _power(wave)
        wave = soxr.resample(wave, content.rate_hz, rate_hz)
        if not len(wave) or _power(wave) < _LEAST_POWER_KEPT * power:
            raise InputError(
                f"much of {file.path} is too high to be played at {rate_hz:g} Hz; "
                f"the file's own rate is {content.rate_hz} Hz"
            )
        wave /= np.abs(wave).max()
    shared: NDArray[np.float32] = wave
    shared.flags.writeable = False
    return shared


@lru_cache(maxsize=4096)
def crest(file: SoundFile, rate_hz: float) -> float:
    """A file's peak over the root mean square of its louder side. Raises `InputError`."""
    return float(_power(at_rate(file, rate_hz)) ** -0.5)


def _power(wave: NDArray[np.float32]) -> float:
    return float(np.square(wave, dtype=np.float64).mean(axis=0).max())
