"""The HiFi module's audio interrupt (docs/module-protocol.md §2.2).

It goes from one frame in which something changes to the next, and works out the samples in
between only if someone listens.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rig.sim.board.clock import NEVER

BLOCK_BYTES = 128_000
BYTES_IN_MEMORY = 12_000
LONGEST_ENVELOPE = 2000

Frames = NDArray[np.int16]  # a row for each frame: left, right


@dataclass(frozen=True)
class LoadedSound:
    """What one load left in a slot."""

    samples: bytes  # i16, left first
    stereo: bool
    looped: bool = False
    loop_frames: int = 0  # 0 for ever
    failed: bool = False

    @cached_property
    def frame_bytes(self) -> int:
        """The size of one frame."""
        return 4 if self.stereo else 2

    @cached_property
    def length(self) -> int:
        """In frames."""
        return len(self.samples) // self.frame_bytes

    def frames(self) -> Frames:
        """Its samples as the two ears get them."""
        samples = np.frombuffer(self.samples, "<i2").reshape(self.length, -1)
        return np.broadcast_to(samples, (self.length, 2))


@dataclass
class SoundPlay:
    """One playing of a sound. It is filled in as it goes on."""

    slot: int
    sound: LoadedSound
    rate_hz: int
    attenuation_db: float
    start_us: float
    played: int = 0  # frames
    end_us: float | None = None
    spoiled: bool = False  # by a hazard, so that a module would not have played these samples


class Fade(Enum):
    """Which way the envelope is being applied."""

    NONE = auto()
    IN = auto()
    OUT = auto()


class Synthesiser:
    """The noise or sine that fills the silence between sounds."""

    def __init__(self, doubles_sine: bool) -> None:
        self.is_sine = False
        self.frequency_hz = 1000.0
        self.phase_step = 0.0
        self.fade_frames = 0
        self.amplitude = 0
        self._doubles_sine = doubles_sine
        self._phase = 0.0
        self._random = 1
        self._target = 0
        self._running = self._step = 0.0
        self._last = (0, 0)

    @property
    def is_on(self) -> bool:
        """Whether it sounds, or is fading in."""
        return bool(self.amplitude or self._step)

    def set_amplitude(self, amplitude: int) -> None:
        """Go to this amplitude, at once or by a fade."""
        if not self.is_on:
            self._phase, self._last = 0.0, (0, 0)
        self._target = amplitude
        if self.fade_frames:
            self._running = float(self.amplitude)
            self._step = (amplitude - self.amplitude) / self.fade_frames
        else:
            self.amplitude, self._step = amplitude, 0.0

    def skip(self, count: int) -> None:
        """Let frames go by unheard."""
        if self._step:
            self._running += self._step * count
            self.amplitude = int(self._running)
            if (self._target - self.amplitude) * self._step <= 0:
                self.amplitude, self._step = self._target, 0.0

    def render(self, count: int) -> Frames:
        """The next frames."""
        frames = np.zeros((count, 2), np.int64)
        for index in range(count):
            if not self.is_on:
                break
            self.skip(1)
            if self.amplitude:
                self._last = self._sine() if self.is_sine else (self._noise(), self._noise())
            frames[index] = self._last
        return frames.astype(np.int16)

    def _sine(self) -> tuple[int, int]:
        peak = self.amplitude if self._doubles_sine else self.amplitude // 2
        exact = peak * math.sin(self._phase)
        self._phase = (self._phase + self.phase_step) % math.tau
        sample = int(exact + math.copysign(0.5, exact))
        return sample, sample

    def _noise(self) -> int:
        self._random = (1103515245 * self._random + 12345) % 2**31
        return self._random % self.amplitude - self.amplitude // 2


class Playback:
    """What sounds now. `frame` is the number of the next frame to be put out."""

    def __init__(self, doubles_sine: bool) -> None:
        self.frame = 0
        self.play: SoundPlay | None = None
        self.index = 0  # in the sound
        self.stop_flag = False
        self.envelope = np.zeros(LONGEST_ENVELOPE, np.float32)
        self.envelope_on = False
        self.fade = Fade.NONE
        self.fade_position = 0
        self.synthesiser = Synthesiser(doubles_sine)

    def begin(self, play: SoundPlay) -> None:
        """Cut whatever is playing, and play this from the next frame."""
        if not self.play:
            if self.envelope_on:
                self.fade, self.fade_position = Fade.IN, 0
        elif self.fade is Fade.OUT:
            self._turn_fade(Fade.IN)
        self.play, self.index = play, 0

    def stop(self) -> None:
        """Stop after the next frame, or begin to fade out."""
        if not self.envelope_on:
            self.stop_flag = True
        elif self.fade is Fade.IN:
            self._turn_fade(Fade.OUT)
        elif self.fade is Fade.NONE:
            self.fade, self.fade_position = Fade.OUT, 0

    def switch_envelope(self, on: bool) -> None:
        """Turn the envelope on or off."""
        self.envelope_on, self.fade_position = on, 0
        if self.fade is Fade.OUT:
            self.fade = Fade.IN

    def steady_frames(self) -> int:
        """How many frames can be put out before anything changes, the changing one included."""
        if self.stop_flag:
            return 1
        if not self.play:
            return NEVER
        sound, length = self.play.sound, len(self.envelope)
        next_read = (self.index * sound.frame_bytes // BLOCK_BYTES + 1) * BLOCK_BYTES
        ends = [sound.length, BYTES_IN_MEMORY // sound.frame_bytes, next_read // sound.frame_bytes]
        counts = [end - self.index for end in ends]
        if self.fade is not Fade.NONE:
            counts.append(length - self.fade_position)
        if not sound.looped:
            if self.envelope_on:
                counts.append(sound.length - length - 1 - self.index)
        elif sound.loop_frames and self.envelope_on:
            counts.append(sound.loop_frames - length - 1 - self.play.played)
        elif sound.loop_frames:
            counts.append(max(sound.loop_frames + 1 - self.play.played, 1))
        return min(count for count in counts if count > 0)

    def put_out(self, count: int, listener: Callable[[int, Frames], object] | None) -> None:
        """Steps 1 and 2, for at most `steady_frames()` frames."""
        if self.play:
            if listener:
                listener(self.frame, self._faded(self.play.sound, count))
            self._move_on(self.play, count)
        elif listener and self.synthesiser.is_on:
            listener(self.frame, self.synthesiser.render(count))
        else:
            self.synthesiser.skip(count)
        self.frame += count

    def _turn_fade(self, fade: Fade) -> None:
        self.fade, self.fade_position = fade, len(self.envelope) - self.fade_position

    def _faded(self, sound: LoadedSound, count: int) -> Frames:
        frames = sound.frames()[self.index : self.index + count]
        if self.fade is Fade.NONE:
            return frames
        envelope = self.envelope if self.fade is Fade.IN else self.envelope[::-1]
        gains = envelope.take(np.arange(count) + self.fade_position, mode="clip")
        faded: Frames = (frames.astype(np.float32) * gains[:, None]).astype(np.int16)
        return faded

    def _move_on(self, play: SoundPlay, count: int) -> None:
        sound, length = play.sound, len(self.envelope)
        if self.fade is not Fade.NONE:
            self.fade_position += count
            if self.fade_position >= length:
                self.stop_flag |= self.fade is Fade.OUT
                self.fade, self.fade_position = Fade.NONE, 0
        self.index += count
        play.played += count
        end = sound.loop_frames if sound.looped else sound.length
        reached = play.played if sound.looped else self.index
        if end and self.envelope_on and reached == end - length - 1:
            self.fade, self.fade_position = Fade.OUT, 0
        if not sound.looped:
            self.stop_flag |= reached == end
        else:
            self.stop_flag |= 0 < end < reached and not self.envelope_on
            self.index %= sound.length
