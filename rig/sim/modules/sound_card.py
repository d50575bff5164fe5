"""What stands in for the computer's sound card in virtual time, so that an animal can hear it."""

from collections.abc import Callable

from rig.sim.modules.playback import LoadedSound, SoundPlay
from rig.sim.modules.twin import IDLE, Alarm, Step, Twin


class SoundCardStandIn(Twin):
    """Takes `P`, u32 rate, u32 frames and stereo i16 samples, which it plays at once; and `X`."""

    def __init__(self) -> None:
        self.on_play: list[Callable[[SoundPlay], object]] = []
        self.on_end: list[Callable[[SoundPlay], object]] = []
        self.playing: SoundPlay | None = None
        super().__init__()

    @property
    def sounding(self) -> bool:
        """Whether a sound can be heard."""
        return self.playing is not None

    def port_opened(self) -> None:
        """A new stream has nothing of the last one, not even half a sound."""
        self.power_cycle()

    def _power_on(self) -> None:
        self._end()

    def _main(self) -> Step:
        while True:
            if self._usb:
                yield from self._command(self._usb.pop(0), self._usb)
            elif not (play := self.playing):
                yield IDLE
            elif (yield Alarm(play.start_us + play.sound.length * 1e6 / play.rate_hz)):
                self._end()

    def _command(self, code: int, link: bytearray) -> Step:
        if code not in b"PX":
            self._drop(code)
            return
        self._end()
        if code == ord("P"):
            rate_hz, frames = yield from self._numbers(link, "II")
            sound = LoadedSound((yield from self._take(link, 4 * frames)), stereo=True)
            self.playing = SoundPlay(0, sound, rate_hz, 0.0, self.now_us)
            for listener in self.on_play:
                listener(self.playing)

    def _end(self) -> None:
        if play := self.playing:
            frames = round((self.now_us - play.start_us) * play.rate_hz / 1e6)
            play.played, play.end_us = min(frames, play.sound.length), self.now_us
            self.playing = None
            for listener in self.on_end:
                listener(play)
