"""Playing on the computer's sound card, through PortAudio.

One stream stays open all session, so a sound waits only for the card's buffer. The card's own
thread asks `CardOutput` for samples; the session's thread only leaves requests for it.
"""

import math
import struct
from collections import deque
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from rig.boards.bpod.stream import LinkError
from rig.devices.driver import Host, Stage, Until
from rig.devices.needs import Actions
from rig.devices.records import SoundDelayRecord
from rig.devices.sound.description import Sound
from rig.devices.sound.drivers.playing import PlayerDriver
from rig.devices.sound.sound_card import SoundCard
from rig.devices.sound.synthesis import Frames, add_background, background_loop
from rig.errors import RigError

_ALIVE_S = 1.0  # within which a working card asks for samples
_COLLECT_S = 0.05


@dataclass
class PlayRequest:
    """One request for a sound, and what became of it."""

    frames: Frames
    state_time_s: float = 0.0  # on the session's time line
    late_s: float = 0.0  # from the state's entry to the request
    asked: float = 0.0  # by the stream's clock
    delay_s: float | None = None  # from the state's entry until its first sample is due out
    position: int = 0
    gaps: int = 0


class CardOutput:
    """An open stream, which plays one sound at a time over a background."""

    def __init__(self, device: str, rate_hz: float) -> None:
        """Raises `LinkError` if the card cannot be had now, and `RigError` if it never can."""
        self.background: Frames | None = None
        self.finished: deque[PlayRequest] = deque()
        self.buffers = 0  # that the card has asked for
        self._requests: deque[PlayRequest | None] = deque()
        self._playing: PlayRequest | None = None
        self._frames_given = 0
        audio = _portaudio()
        try:
            self._stream = audio.OutputStream(
                device=None if device.casefold() == "default" else device,
                samplerate=rate_hz,
                channels=2,
                dtype="int16",
                latency="low",
                dither_off=True,
                callback=self._fill,
            )
            self._stream.start()
        except (ValueError, audio.PortAudioError) as error:
            cards = "; ".join(card_names()) or "none"
            reason = " ".join(str(error).split())
            raise LinkError(f"it cannot be opened ({reason}). Sound cards here: {cards}") from None
        self._latency_s = float(self._stream.latency)

    @property
    def active(self) -> bool:
        """Whether PortAudio is still running the stream."""
        return bool(self._stream.active)

    def play(self, playback: PlayRequest) -> None:
        """Replace whatever is playing."""
        playback.asked = self._stream.time
        self._requests.append(playback)

    def stop(self) -> None:
        """End whatever is playing, but for the background."""
        self._requests.append(None)

    def close(self) -> None:
        """Fall silent at once. Whatever was asked for is then in `finished`."""
        self._stream.close()
        self._requests.append(None)
        self._take_requests()

    def _take_requests(self) -> None:
        while self._requests:
            if self._playing:
                self.finished.append(self._playing)
            self._playing = self._requests.popleft()

    def _fill(self, out: Frames, count: int, times: Any, status: Any) -> None:
        if self._playing and status.output_underflow:
            self._playing.gaps += 1
        self._take_requests()
        out[:] = 0
        if playing := self._playing:
            if playing.delay_s is None:
                # Some host APIs do not say when a buffer is due out.
                due = times.outputBufferDacTime or self._stream.time + self._latency_s
                playing.delay_s = playing.late_s + max(0.0, due - playing.asked)
            piece = playing.frames[playing.position : playing.position + count]
            out[: len(piece)] = piece
            playing.position += count
            if playing.position >= len(playing.frames):
                self.finished.append(playing)
                self._playing = None
        if (background := self.background) is not None:
            add_background(out, background, self._frames_given)
        self._frames_given += count
        self.buffers += 1


class SoundCardDriver(PlayerDriver[SoundCard]):
    """Starts a sound as it hears of the state, and records how late that came out."""

    def __init__(self, settings: SoundCard, host: Host) -> None:
        super().__init__(settings, host)
        self._card: CardOutput | None = None  # a simulated box has none
        self._unreported = 0

    def open(self) -> Stage[None]:
        self._close_card()
        if not self.host.simulated:
            self._card = CardOutput(self.settings.device, self.settings.rate)
            yield from self._await_buffer()

    def set_background(self, background: Sound | None) -> Stage[None]:
        if self._card:
            scale = self.settings.scale
            self._card.background = background_loop(background, scale) if background else None
            yield from self._await_buffer()

    def go_safe(self) -> Stage[None]:
        if self._card:
            self._card.background = None
            self._card.stop()
        elif self.host.virtual:
            self.host.send(b"X")
        yield from ()

    def close(self) -> Stage[None]:
        self._close_card()
        yield from ()

    def release(self) -> None:
        super().release()
        if self._card:
            self._card.close()

    def state_entered(self, actions: Actions, time_s: float) -> None:
        if self._card and actions.play:
            late_s = max(0.0, self.host.time_s - time_s)
            self._card.play(PlayRequest(self.running[actions.play].samples.frames, time_s, late_s))
            self._unreported += 1
            self.deadline = self.host.now + _COLLECT_S
        elif self._card and actions.stop:
            self._card.stop()
        elif self.host.virtual:
            self._tell_stand_in(actions)
        super().state_entered(actions, time_s)

    def tick(self) -> None:
        self._report()
        if self._card and not self._card.active:
            raise LinkError("it has stopped playing")

    def _tell_stand_in(self, actions: Actions) -> None:
        """Let a virtual animal hear it."""
        if actions.play:
            frames = self.running[actions.play].samples.frames
            stereo = frames if frames.shape[1] == 2 else frames.repeat(2, axis=1)
            header = struct.pack("<cII", b"P", round(self.settings.rate), len(frames))
            self.host.send(header + stereo.data)
        elif actions.stop:
            self.host.send(b"X")

    def _await_buffer(self) -> Stage[None]:
        """Make sure that the card is taking samples."""
        card = self._card
        assert card
        before, give_up = card.buffers, self.host.now + _ALIVE_S
        while card.buffers == before:
            if not card.active or self.host.now > give_up:
                raise LinkError("it has stopped playing")
            yield Until(lambda: card.buffers > before, 0.002)

    def _report(self) -> None:
        while self._card and self._card.finished:
            done = self._card.finished.popleft()
            delay_s = None if done.delay_s is None else round(done.delay_s, 6)
            self.host.record(
                SoundDelayRecord(done.state_time_s, self.host.name, delay_s, done.gaps)
            )
            self._unreported -= 1
        self.deadline = self.host.now + _COLLECT_S if self._unreported else math.inf

    def _close_card(self) -> None:
        if self._card:
            self._card.close()
            self._report()
            self._card = None


def card_names() -> list[str]:
    """The computer's stereo outputs, each as a box file can name it. Raises `RigError`."""
    audio = _portaudio()
    return [
        f"{each['name']}, {audio.query_hostapis(each['hostapi'])['name']}"
        for each in audio.query_devices()
        if each["max_output_channels"] >= 2
    ]


def _portaudio() -> ModuleType:
    try:
        import sounddevice
    except OSError as error:
        raise RigError(f"{error}; on Debian or Ubuntu, install libportaudio2") from None
    module: ModuleType = sounddevice
    return module
