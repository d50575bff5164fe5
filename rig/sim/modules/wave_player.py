"""The analog output module with WavePlayer firmware (docs/module-protocol.md §6)."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from rig.sim.board.clock import NEVER
from rig.sim.modules.twin import IDLE, OK, PROBE, Alarm, Step, Ticker, Twin

RANGES_V = ((0, 5), (0, 10), (0, 12), (-5, 5), (-10, 10), (-12, 12))
_FIRST_RANGE = 3
_FIRST_PERIOD_US = 100.0
_IDLE_PERIOD_US = 20.0
_ALL_CHANNELS_PERIOD_US = 33  # below it, channels 5 to 8 are not updated
_NO_WAVE = 255
_MOST_SAMPLES = 1_000_000
_SAMPLES_IN_MEMORY = 1280
_LOAD_PATIENCE_US = 1_000_000
_RESTARTS, _STOPS = 1, 2  # trigger modes
_MOST_CHANNELS = ((30_000, 8), (50_000, 4), (75_000, 3), (100_000, 2), (200_000, 1))  # hardware 1
_SHORT_FIXED = range(0x81, 0x90)


@dataclass
class WavePlay:
    """One playing of a wave on one channel. It is filled in as it goes on."""

    channel: int  # from 1
    wave: int
    samples: bytes  # u16 codes
    period_us: float
    range_v: tuple[float, float]
    start_us: float
    played: int = 0  # samples
    end_us: float | None = None


@dataclass
class _Channel:
    code: int = 32768
    wave: int = 0
    playing: bool = False
    countdown: int = 0
    marked: bool = False  # to stop
    index: int = 0
    age: int = 0
    looped: bool = False
    loop_length: int = 0
    events: bool = False
    play: WavePlay | None = None


class WavePlayerTwin(Twin):
    """Four or eight outputs. Its truth is `waves`, `volts`, `playing`, and what listeners hear."""

    name = "WavePlayer"

    def __init__(self, hardware: int = 2, version: int = 6, channels: int = 4) -> None:
        self.on_play: list[Callable[[WavePlay], object]] = []  # at each first sample
        self.on_end: list[Callable[[WavePlay], object]] = []
        # Time, channel and code of each change. Listening makes the twin run every tick.
        self.on_dac: list[Callable[[float, int, int], object]] = []
        self._channels = [_Channel() for _ in range(channels)]
        super().__init__(hardware, version)

    @property
    def playing(self) -> list[WavePlay]:
        """What is being played now."""
        return [channel.play for channel in self._channels if channel.play]

    @property
    def sounding(self) -> bool:
        """Whether any output plays, or holds anything but 0 V."""
        return any(each.playing or each.code != self._zero_code for each in self._channels)

    def volts(self, channel: int) -> float:
        """What an output, numbered from 1, gives now."""
        low, high = RANGES_V[self.range]
        return low + (high - low) * self._channels[channel - 1].code / 65536

    def power_cycle(self) -> None:
        """Lose power for an instant."""
        self.range = _FIRST_RANGE
        self._hold(~0, self._zero_code)
        super().power_cycle()

    def _power_on(self) -> None:
        self.waves: dict[int, bytes] = {}
        self.range = _FIRST_RANGE
        self.period_us = _FIRST_PERIOD_US
        self._channels = [_Channel() for _ in self._channels]
        self._wave_count = 64 * self.hardware
        self._profiles = bytes(len(self._channels) * self._wave_count)
        self._use_profiles = False
        self._mode = 0
        self._ticker = Ticker(self.now_us, _FIRST_PERIOD_US)
        self._played = False  # any channel, in the last tick
        self._coasting = False
        self._loading: tuple[int, int] | None = None  # hardware 2: the wave, and its bytes
        self._load_deadline_us: float = NEVER
        self._load_arrived = 0

    @property
    def _zero_code(self) -> int:
        return 32768 if RANGES_V[self.range][0] else 0

    def _main(self) -> Step:
        while True:
            if self._loading:
                self._go_on_loading(*self._loading)
            quiet = self._quiet_ticks()
            self._coasting = True
            alarm = IDLE if quiet == NEVER else Alarm(self._ticker.time_us(quiet), is_tick=True)
            alarm = min(alarm, Alarm(self._load_deadline_us))
            if (yield alarm) and alarm.is_tick:
                self._coasting = False
                yield from self._run_tick(self._ticker, self._tick)

    def _quiet_ticks(self) -> int:
        """How many of the coming ticks do nothing but put out the next samples."""
        if self._line or (self._usb and not self._loading):
            return 0
        quiet = NEVER
        for channel in self._channels:
            if channel.countdown or (channel.playing and not channel.play):
                return 0
            if channel.playing:
                quiet = min(quiet, self._samples_left(channel))
        if self._played and (quiet == NEVER or self.stepwise or self.on_dac):
            return 0
        return quiet

    def _samples_left(self, channel: _Channel) -> int:
        length = len(self.waves.get(channel.wave, b"")) // 2
        if channel.marked or channel.index >= length:
            return 0
        if channel.looped:
            return max(channel.loop_length - channel.age, 0)
        return length - channel.index

    def _elapse(self, time_us: float) -> None:
        if self._coasting and (ticks := self._ticker.pass_before(time_us)):
            for number, channel in enumerate(self._channels, 1):
                if channel.playing:
                    self._put_samples(number, channel, ticks)

    def _put_samples(self, number: int, channel: _Channel, count: int) -> None:
        samples = self.waves[channel.wave]
        length = len(samples) // 2
        if not channel.play:
            self._begin(number, channel, samples)
        last = (channel.index + count - 1) % length
        self._put(number, int.from_bytes(samples[2 * last : 2 * last + 2], "little"))
        if (
            self._loading
            and channel.index // _SAMPLES_IN_MEMORY
            < ((channel.index + count) // _SAMPLES_IN_MEMORY)
            and length > _SAMPLES_IN_MEMORY
        ):
            self._hazard("card-starved")
        channel.index = (last + 1) % length if channel.looped else last + 1
        channel.age += count
        if channel.play:
            channel.play.played += count

    def _begin(self, number: int, channel: _Channel, samples: bytes) -> None:
        range_v = RANGES_V[self.range]
        channel.play = WavePlay(number, channel.wave, samples, self.period_us, range_v, self.now_us)
        rate_hz = round(1e6 / self.period_us)
        most = max((count for hz, count in _MOST_CHANNELS if rate_hz <= hz), default=0)
        too_many = self.hardware == 1 and len(self.playing) > most
        if not most or too_many or self._is_left_out(number):
            self._hazard("too-fast")
        for listener in self.on_play:
            listener(channel.play)

    def _finish(self, channel: _Channel) -> None:
        if play := channel.play:
            play.end_us = self.now_us
            channel.play = None
            for listener in self.on_end:
                listener(play)

    def _is_left_out(self, number: int) -> bool:
        return number > 4 and self.period_us < _ALL_CHANNELS_PERIOD_US

    def _put(self, number: int, code: int) -> None:
        if self._channels[number - 1].code != code and not self._is_left_out(number):
            self._channels[number - 1].code = code
            for listener in self.on_dac:
                listener(self.now_us, number, code)

    def _tick(self) -> Step:
        if self._line:
            yield from self._command(self._line.pop(0), self._line)
        elif self._usb and not self._loading:
            yield from self._command(self._usb.pop(0), self._usb)
        played, stopped = False, 0
        for index, channel in enumerate(self._channels):
            if channel.playing:
                played = True
                if self._samples_left(channel):
                    self._put_samples(index + 1, channel, 1)
                else:
                    self._hold(1 << index, self._zero_code)
                    stopped |= channel.events << index
        if played != self._played:
            self._ticker.restart(self.now_us, self.period_us if played else _IDLE_PERIOD_US)
        self._played = played
        if stopped:
            self._raise_event(stopped)
        for channel in self._channels:
            if channel.countdown:
                channel.countdown = 0 if played else channel.countdown - 1
                if not channel.countdown:
                    self._start_channel(channel)

    def _start_channel(self, channel: _Channel) -> None:
        self._finish(channel)
        channel.playing = True
        channel.index = channel.age = 0

    def _hold(self, mask: int, code: int) -> None:
        for index, channel in enumerate(self._channels):
            if mask >> index & 1:
                channel.playing = channel.marked = False
                self._finish(channel)
                self._put(index + 1, code)

    def _trigger(self, waves: bytes) -> None:
        """Trigger each channel with its own wave."""
        announced = 0
        for index, (channel, wave) in enumerate(zip(self._channels, waves, strict=True)):
            if wave == _NO_WAVE or (channel.playing and self._mode not in (_RESTARTS, _STOPS)):
                continue
            announced |= channel.events << index
            if channel.playing and self._mode == _STOPS:
                channel.marked = True
                continue
            if not self.waves.get(wave):
                self._hazard("play-empty")
            channel.wave = wave
            if self._mode == _RESTARTS or self._played:
                self._start_channel(channel)
            else:
                channel.countdown = 2
        if announced:
            self._raise_event(announced)

    def _command(self, code: int, link: bytearray) -> Step:
        count = len(self._channels)
        match chr(code):
            case "P" if self._use_profiles:
                profile = yield from self._byte(link)
                if profile < self._wave_count:
                    self._trigger(self._profiles[profile :: self._wave_count])
                else:
                    self._hazard("out-of-range")
            case "P":
                mask, wave = yield from self._take(link, 2)
                self._trigger(bytes(wave if mask >> i & 1 else _NO_WAVE for i in range(count)))
            case ">":
                self._trigger((yield from self._take_list(link, count)))
            case "X":
                if any(channel.countdown for channel in self._channels):
                    self._hazard("stop-misses-start")
                self._hold(~0, self._zero_code)
            case "!":
                self._hold(*(yield from self._numbers(link, "BH")))
                self._acknowledge(link)
            case _ if code in _SHORT_FIXED:
                self._hold(code & 15, *(yield from self._numbers(link, "H")))
                self._acknowledge(link)
            case _ if link is self._usb:
                yield from self._usb_command(code, link)
            case _ if code == PROBE:
                yield from self._introduce()
            case _:
                self._drop(code)

    def _usb_command(self, code: int, link: bytearray) -> Step:
        channels, reply = self._channels, OK
        match chr(code):
            case "\xe3":
                reply = b"\xe4" + struct.pack("<I", self.version)
            case "H":
                reply = bytes([self.hardware, 0])
            case "N":
                reply = self._settings()
            case "S":
                self._set_period(*struct.unpack("<f", (yield from self._take(link, 4))))
                reply = OK if self.version >= 6 else b""
            case "R":
                self._set_range((yield from self._byte(link)))
            case "L":
                yield from self._load(link)
                return
            case "O":
                for channel in channels:
                    channel.looped = (yield from self._byte(link)) != 0
                if self.version < 6:
                    yield from self._take_loop_lengths(link)
            case "D" if self.version >= 6:
                yield from self._take_loop_lengths(link)
            case "V":
                for channel in channels:
                    channel.events = (yield from self._byte(link)) != 0
            case "T":
                self._mode = yield from self._byte(link)
            case "F":
                self._profiles = yield from self._take(link, len(self._profiles))
            case "B":
                self._use_profiles = (yield from self._byte(link)) != 0
            case "Y":
                pass
            case _:
                self._drop(code)
                return
        if reply:
            self._reply(reply)

    def _set_period(self, period_us: float) -> None:
        if 1 <= period_us < NEVER:
            self.period_us = period_us
            self._ticker.restart(self.now_us, period_us)
        else:
            self._hazard("out-of-range")

    def _set_range(self, number: int) -> None:
        if number < len(RANGES_V):
            self.range = number
        else:
            self._hazard("out-of-range")
        self._hold(~0, self._zero_code)

    def _take_loop_lengths(self, link: bytearray) -> Step:
        for channel in self._channels:
            (channel.loop_length,) = yield from self._numbers(link, "I")

    def _settings(self) -> bytes:
        channels, waves = self._channels, self._wave_count
        if self.version >= 6:
            return struct.pack("<BHB", len(channels), waves, waves)
        modes = (self._mode, self._use_profiles, waves, self.range, self.period_us)
        return (
            struct.pack("<BH4Bf", len(channels), waves, *modes)
            + bytes(channel.events for channel in channels)
            + bytes(channel.looped for channel in channels)
            + b"".join(struct.pack("<I", channel.loop_length) for channel in channels)
        )

    def _load(self, link: bytearray) -> Step:
        wave, length = yield from self._numbers(link, "BI")
        if wave >= self._wave_count or length > _MOST_SAMPLES:
            self._hazard("out-of-range")
            return
        if any(channel.playing and channel.wave == wave for channel in self._channels):
            self._hazard("load-over-playing")
        if self.hardware == 1:
            if self._played:
                self._hazard("load-stalls-playback")
            self.waves[wave] = yield from self._take_list(link, 2 * length)
            self._reply(OK)
        else:
            self._loading = (wave, 2 * length)
            self._load_arrived = -1

    def _go_on_loading(self, wave: int, size: int) -> None:
        """Hardware 2 takes samples in its main loop, while the ticks go on."""
        if len(self._usb) < size:
            if len(self._usb) != self._load_arrived:
                self._load_arrived = len(self._usb)
                self._load_deadline_us = self.now_us + _LOAD_PATIENCE_US
            if self.now_us < self._load_deadline_us:
                return
            self._hazard("list-timed-out")
        self.waves[wave] = bytes(self._usb[:size]).ljust(size, b"\0")
        del self._usb[:size]
        self._loading, self._load_deadline_us = None, NEVER
        self._reply(OK)
