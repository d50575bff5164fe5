"""The HiFi module's main program (docs/module-protocol.md §2). `playback.py` has its audio."""

import math
import struct
from collections.abc import Callable, Generator

import numpy as np

from rig.sim.board.clock import NEVER
from rig.sim.modules.playback import (
    BLOCK_BYTES,
    BYTES_IN_MEMORY,
    LONGEST_ENVELOPE,
    Fade,
    Frames,
    LoadedSound,
    Playback,
    SoundPlay,
)
from rig.sim.modules.twin import OK, PROBE, Alarm, Step, Ticker, Twin

_SLOTS = 20
_RATES_HZ = (44_100, 48_000, 96_000, 192_000)
_SLOT_BYTES = 5_760_000
_BLOCK_PATIENCE_US = 200_000
_POLL_US = 50
_HD_RATE_CHANGE_US = 12_000
_SD_MOST_ATTENUATION = 207
_SYNC_DELAYS = {False: (25, 29), True: (39, 43)}  # frames to rise and to fall, by HD or not


class HiFiTwin(Twin):
    """A sound player. Its truth is `slots`, `playing`, and what `on_play` and `on_audio` hear."""

    name = "HiFi"
    events_asked = 20
    first_new_version = 3

    def __init__(self, hd: bool = False, version: int = 5, card_us: int = 0) -> None:
        self.hd = hd
        self.card_us = card_us  # how long each read of the card takes
        self.on_play: list[Callable[[SoundPlay], object]] = []
        self.on_end: list[Callable[[SoundPlay], object]] = []
        # The number of a first frame, and frames as they go to the converter. Silence is left out.
        self.on_audio: Callable[[int, Frames], object] | None = None
        super().__init__(1, version)

    @property
    def playing(self) -> SoundPlay | None:
        """The sound that is being played now."""
        return self._playback.play

    @property
    def sounding(self) -> bool:
        """Whether a sound or the synthesiser can be heard."""
        return bool(self._playback.play) or self._playback.synthesiser.is_on

    def power_cycle(self) -> None:
        """Lose power for an instant."""
        self._end_play(self.now_us)
        super().power_cycle()

    def _power_on(self) -> None:
        self.slots: dict[int, LoadedSound] = {}  # the current sounds
        self.rate_hz = 192_000
        self._staged: dict[int, LoadedSound] = {}
        self._playback = Playback(doubles_sine=self.version == 1)
        self._rate_since = (int(self.now_us), 0)  # a time, and the frame that fell on it
        self._attenuation = 1
        self._set("volume", 1)
        self._envelope_loaded = False
        self._last_slot = 0
        self._sync_frames = [NEVER, NEVER]  # in which it is to fall, and to rise
        self._polls_line = True
        self._poll = Ticker(self.now_us, _POLL_US)
        self._loading = self._load_failed = False
        self._read_wanted = self._reading = False
        self._read_misplaced = False

    # The audio interrupt

    def _frame_us(self, frame: int) -> int:
        since_us, first = self._rate_since
        return since_us + (frame - first) * 1_000_000 // self.rate_hz

    def _elapse(self, time_us: float) -> None:
        playback, (since_us, first) = self._playback, self._rate_since
        end = first - (since_us - int(time_us)) * self.rate_hz // 1_000_000
        while playback.frame < end:
            playback.put_out(min(end - playback.frame, playback.steady_frames()), self.on_audio)
            if playback.stop_flag:
                self._move_sync(playback.frame - 2)  # a fall due in the last frame is replaced
                playback.stop_flag = False
                self._end_play(self._frame_us(playback.frame))
                self._sync_frames[0] = playback.frame - 1 + _SYNC_DELAYS[self.hd][1]
            elif playback.play:
                self._feed(playback.play)
            self._move_sync(playback.frame - 1)

    def _move_sync(self, last_frame: int) -> None:
        frames = self._sync_frames
        while (frame := min(frames)) <= last_frame:
            level = int(frames[1] == frame)
            frames[level] = NEVER
            self._set("sync", level, self._frame_us(frame))

    def _feed(self, play: SoundPlay) -> None:
        """Ask for the card to be read, if the sound has come to a place where it must be."""
        at = self._playback.index * play.sound.frame_bytes
        if at != BYTES_IN_MEMORY and at % BLOCK_BYTES:
            return
        if at and (self._read_wanted or self._reading):
            self._spoil("card-starved")
        if at and self._read_misplaced:
            self._read_misplaced = False
            if len(play.sound.samples) > BLOCK_BYTES:
                self._spoil("block-repeated")
        if not at and self._reading and self._usb:
            self._hazard("short-loop-blocks-load")
        self._read_wanted = True

    def _spoil(self, hazard: str) -> None:
        self._hazard(hazard)
        if self.playing:
            self.playing.spoiled = True

    def _end_play(self, time_us: float) -> None:
        if play := self._playback.play:
            play.end_us = time_us
            self._playback.play = None
            for listener in self.on_end:
                listener(play)

    def _next_change(self) -> Alarm:
        """Just after the next frame that can end the sound or ask for the card."""
        if not self._playback.play:
            return Alarm()
        return Alarm(self._frame_us(self._playback.frame + self._playback.steady_frames() - 1) + 1)

    # The main loop

    def _main(self) -> Step:
        while True:
            if self._read_wanted:
                yield from self._read_card()
            elif link := self._usb or self._line:
                yield from self._command(link.pop(0), link)
            else:
                yield self._next_change()

    def _read_card(self) -> Step:
        self._read_wanted = False
        if self.card_us:
            self._reading = True
            if not self._loading:
                self._poll.restart(self.now_us, _POLL_US)
            yield from self._busy_until(lambda: False, self.now_us + self.card_us)
            self._reading = False

    def _busy_until(self, done: Callable[[], object], deadline_us: float = NEVER) -> Step:
        """Wait, while a timer polls the line."""
        while not done() and self.now_us < deadline_us:
            self._poll.pass_before(self.now_us)
            alarm = min(Alarm(deadline_us), self._next_change())
            if self._line and self._polls_line:
                alarm = min(alarm, Alarm(self._poll.time_us(), is_tick=True))
            if (yield alarm) and alarm.is_tick:
                yield from self._run_tick(self._poll, self._poll_line)

    def _poll_line(self) -> Step:
        if not self._line:
            return
        code = self._line.pop(0)
        if code in b"PxX":
            yield from self._command(code, self._line)
        elif code == ord("*"):
            self._load_failed = True
            self._hazard("push-lost")
        elif code:
            self._hazard("line-command-lost")

    def _command(self, code: int, link: bytearray) -> Step:
        synthesiser = self._playback.synthesiser
        match chr(code):
            case "P":
                self._play((yield from self._byte(link)))
                if link is self._line:
                    self._raise_event(1)
            case "X":
                self._stop()
            case "x":
                if (yield from self._byte(link)) == self._last_slot:
                    self._stop()
            case "*":
                self._push()
                self._acknowledge(link)
            case "W":
                synthesiser.is_sine = (yield from self._byte(link)) == 1
                self._acknowledge(link)
            case "F":
                (millihertz,) = yield from self._numbers(link, "I")
                synthesiser.frequency_hz = millihertz / 1000
                self._tune()
                self._acknowledge(link)
            case "N":
                synthesiser.set_amplitude(*(yield from self._numbers(link, "H")))
                self._acknowledge(link)
            case "&" if self.version >= 3:
                self._polls_line = (yield from self._byte(self._usb)) != 0
                self._reply(OK)
            case "$" if self.version >= 6:
                self._reply(b"\x01\x01")
            case "+" if self.version >= 6:
                self._hazard("never-send")
            case _ if link is self._usb:
                if reply := (yield from self._usb_command(code, link)):
                    self._reply(reply)
            case _ if code == PROBE:
                yield from self._introduce()
            case _:
                self._drop(code)

    def _usb_command(self, code: int, link: bytearray) -> Generator[Alarm, bool, bytes]:
        """Returns the reply."""
        match chr(code):
            case "\xf3":
                return b"\xf4"
            case "I":
                fixed = (self.hd, 16, _SLOTS, self._attenuation, self.rate_hz, 30, LONGEST_ENVELOPE)
                return struct.pack("<4B3I", *fixed)
            case "V" if self.version >= 6:
                return struct.pack("<II", self.hardware, self.version)
            case "S":
                self._set_rate(*(yield from self._numbers(link, "I")))
                if self.hd:
                    yield from self._pause(_HD_RATE_CHANGE_US)
                if self.version <= 4:
                    self._set("volume", 1)
            case "A":
                self._attenuation = yield from self._byte(link)
                self._set(
                    "volume", min(self._attenuation, 255 if self.hd else _SD_MOST_ATTENUATION)
                )
            case "H" | "G":
                yield from self._byte(link)
            case "E":
                self._playback.switch_envelope((yield from self._byte(link)) != 0)
            case "M":
                return (yield from self._take_envelope(link))
            case "Z":
                (self._playback.synthesiser.fade_frames,) = yield from self._numbers(link, "I")
            case "L":
                return (yield from self._load(link))
            case "T":
                self._hazard("never-send")
                return b""
            case _:
                self._drop(code)
                return b""
        return OK

    def _tune(self) -> None:
        synthesiser = self._playback.synthesiser
        synthesiser.phase_step = math.tau * synthesiser.frequency_hz / self.rate_hz

    def _set_rate(self, rate_hz: int) -> None:
        if rate_hz not in _RATES_HZ:
            self._hazard("unsupported-rate")
            return
        self._rate_since = (int(self.now_us), self._playback.frame)
        self.rate_hz = rate_hz
        self._tune()

    def _take_envelope(self, link: bytearray) -> Generator[Alarm, bool, bytes]:
        (length,) = yield from self._numbers(link, "H")
        if not 0 < length <= LONGEST_ENVELOPE:
            self._hazard("out-of-range")
            return b"\0" if length else OK
        values = yield from self._take_list(link, 4 * length)
        self._playback.envelope = np.frombuffer(values, np.float32)
        self._envelope_loaded = True
        return OK

    def _play(self, slot: int) -> None:
        playback, sound = self._playback, self.slots.get(slot)
        self._last_slot = slot
        if not sound:
            self._spoil("play-empty" if slot < _SLOTS else "out-of-range")
            if self.version <= 3 and slot in self._staged and not playback.play:
                self._sync_frames[1] = playback.frame + _SYNC_DELAYS[self.hd][0]
            return
        play = SoundPlay(slot, sound, self.rate_hz, self.outputs["volume"] / 2, self.now_us)
        if cut := playback.play:
            cut.end_us = self.now_us
            for listener in self.on_end:
                listener(cut)
        else:
            self._sync_frames[1] = playback.frame + _SYNC_DELAYS[self.hd][0]
        playback.begin(play)
        self._check_start(play)
        self._read_wanted = True
        self._read_misplaced |= self._loading
        for listener in self.on_play:
            listener(play)

    def _check_start(self, play: SoundPlay) -> None:
        playback = self._playback
        play.spoiled = play.sound.failed or len(play.sound.samples) > _SLOT_BYTES
        if playback.stop_flag:
            self._spoil("stop-then-play")
        if playback.envelope_on and not self._envelope_loaded:
            self._spoil("envelope-not-loaded")
        is_fading = playback.fade is not Fade.NONE and (playback.envelope != 1).any()
        if is_fading and not playback.envelope_on:
            self._spoil("leftover-fade")
        if play.sound.looped and not play.sound.loop_frames:
            self._hazard("endless-loop")

    def _stop(self) -> None:
        playback = self._playback
        fade_not_begun = playback.fade is Fade.IN and not playback.fade_position
        if playback.play and playback.envelope_on and fade_not_begun:
            self._spoil("out-of-range")
        playback.stop()

    def _push(self) -> None:
        if self.playing and self.playing.slot in self._staged:
            self._spoil("push-while-playing")
        if any(sound.failed for sound in self._staged.values()):
            self._hazard("failed-load-pushed")
        self.slots |= self._staged
        self._staged = {}

    def _load(self, link: bytearray) -> Generator[Alarm, bool, bytes]:
        slot, stereo, looped, loop_frames, length = yield from self._numbers(link, "3B2I")
        size = length * (4 if stereo else 2)
        if not size:
            self._hazard("load-empty")
        if size > _SLOT_BYTES:
            self._hazard("slots-overlap")
        self._loading, self._load_failed = True, False
        self._poll.restart(self.now_us, _POLL_US)
        samples, stalled = bytearray(), False
        while len(samples) < size or not size:
            yield from self._busy_until(lambda: self._read_wanted or (link and size))
            if self._read_wanted:
                yield from self._read_card()
            else:
                stalled |= yield from self._take_block(link, samples, size)
        self._loading = False
        if slot < _SLOTS:
            self._staged[slot] = LoadedSound(
                bytes(samples), bool(stereo), bool(looped), loop_frames, failed=stalled
            )
        else:
            self._hazard("out-of-range")
        return b"\0" if stalled or self._load_failed else OK

    def _take_block(
        self, link: bytearray, samples: bytearray, size: int
    ) -> Generator[Alarm, bool, bool]:
        """Add a block to the samples. Returns whether it timed out."""
        count = min(size - len(samples), BLOCK_BYTES)
        yield from self._busy_until(lambda: len(link) >= count, self.now_us + _BLOCK_PATIENCE_US)
        stalled = len(link) < count
        if stalled:
            self._hazard("load-stalls")
            link += bytes(count - len(link))
        with memoryview(link) as view:
            samples += view[:count]
        del link[:count]
        return stalled
