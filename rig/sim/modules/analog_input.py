"""The analog input module (docs/module-protocol.md §8)."""

import struct

from rig.errors import InputError
from rig.sim.modules.twin import IDLE, OK, PROBE, Alarm, Sent, Step, Ticker, Twin

CHANNELS = 8
_MENU = 0xD5
_FIRST_PERIOD_US = 1000.0
_FASTEST_HZ = {1: 10_000, 2: 50_000}
_TOP_CODE = {1: 8191, 2: 65535}
_RANGES_V = {
    1: ((-10, 10), (-5, 5), (-2.5, 2.5), (0, 10)),
    2: ((-2.5, 2.5), (-5, 5), (-6.25, 6.25), (-10, 10), (-12.5, 12.5), (0, 5), (0, 10), (0, 12.5)),
}
_FIRST_RANGE = {1: 0, 2: 3}
_ON_LINE = b"S#ELX\xff"
_ON_USB = b"OHFARCSTKELDWX"


class AnalogInputTwin(Twin):
    """Eight inputs. Its truth is `codes`, `ranges`, `levels`, `reset_levels`, `armed`, `frames`."""

    name = "AnalogIn"
    events_asked = 16

    def __init__(self, hardware: int = 2, version: int = 7) -> None:
        self.codes = [0] * CHANNELS  # what each input would convert to now
        self.frames = 0  # streamed to the host, ever
        self._volts: dict[int, float] = {}
        super().__init__(hardware, version)

    def set_code(self, channel: int, code: int) -> None:
        """Hold an input, numbered from 1, at what the converter reads as this code."""
        if not 1 <= channel <= CHANNELS:
            raise InputError(f"the analog input module has no channel {channel}")
        self.codes[channel - 1] = code
        self._settled = False
        self._resume()

    def set_volts(self, channel: int, volts: float) -> None:
        """Hold an input at a voltage, whatever range the host chooses."""
        self.set_code(channel, 0)
        self._volts[channel - 1] = volts
        self._convert_volts()

    @property
    def rate_hz(self) -> float:
        """The sample rate in force."""
        return 1e6 / self._ticker.period_us

    @property
    def streaming(self) -> bool:
        """Whether frames for the host gather as time passes."""
        return self._stream_usb

    def _power_on(self) -> None:
        self.ranges = [_FIRST_RANGE[self.hardware]] * CHANNELS
        self.levels = [0] * 2 * CHANNELS
        self.reset_levels = [0] * 2 * CHANNELS
        self.armed = [True] * 2 * CHANNELS
        self._convert_volts()
        self._samples = [0] * CHANNELS
        self._tested = self._for_usb = self._for_aux = bytes(CHANNELS)
        self._last_command = (0, self._line)
        self._mark: int | None = None
        self._last_words = b""  # the samples of the last frame
        self._log = bytearray()
        self._logged = self._log_limit = 0
        self._ticker = Ticker(self.now_us, _FIRST_PERIOD_US)
        self._reset_modes()
        self._converting = False
        self._settled = False  # further ticks only repeat the last one's frame
        self._coasting = False

    def _reset_modes(self) -> None:
        self._stream_usb = self._stream_aux = False
        self._events_usb = self._events_line = False
        self._logging = False
        self._active = CHANNELS
        self._ticker.restart(self.now_us, _FIRST_PERIOD_US)

    def _convert_volts(self) -> None:
        top = _TOP_CODE[self.hardware]
        for index, volts in self._volts.items():
            low, high = _RANGES_V[self.hardware][self.ranges[index]]
            self.codes[index] = min(max(round((volts - low) / (high - low) * top), 0), top)

    def _main(self) -> Step:
        while True:
            busy = self._usb or self._line or self._logging or self._stream_aux
            self._coasting = self._settled and not (busy or self.stepwise)
            if (yield IDLE if self._coasting else Alarm(self._ticker.time_us(), is_tick=True)):
                lost = yield from self._run_tick(self._ticker, self._tick)
                if lost and self._stream_usb:
                    self._hazard("samples-lost")

    def _elapse(self, time_us: float) -> None:
        if self._coasting and (ticks := self._ticker.pass_before(time_us)) and self._stream_usb:
            frames = (b"R\x00" + self._last_words) * ticks
            self.to_host.append(Sent(self._ticker.time_us(-1), frames))
            self.frames += ticks

    def _tick(self) -> Step:
        self._settled = True
        if self._converting:
            self._samples[: self._active] = self.codes[: self._active]
        if self._line or self._usb:
            yield from self._take_command()
        if self._events_line or self._events_usb:
            self._test_thresholds()
        if self._logging:
            self._log += self._words(b"\x01" * CHANNELS)
            self._logged += 1
            self._logging = self._logged != self._log_limit
        if self._stream_usb:
            head = b"R\x00" if self._mark is None else bytes([ord("#"), self._mark])
            self._last_words = self._words(self._for_usb)
            self.to_host.append(Sent(self.now_us, head + self._last_words))
            self.frames += 1
        if self._stream_aux:
            self.to_aux.append(Sent(self.now_us, b"R" + self._words(self._for_aux)))
        self._mark = None
        if self._converting and self._samples[: self._active] != self.codes[: self._active]:
            self._settled = False

    def _words(self, flags: bytes) -> bytes:
        chosen = [self._samples[index] for index in range(self._active) if flags[index]]
        return struct.pack(f"<{len(chosen)}H", *chosen)

    def _test_thresholds(self) -> None:
        for channel in range(self._active):
            if not self._tested[channel]:
                continue
            sample = self._samples[channel]
            for index in range(channel, self._thresholds, CHANNELS):
                level, reset = self.levels[index], self.reset_levels[index]
                if self.armed[index]:
                    flips = sample >= level if reset < level else sample <= level
                else:
                    flips = sample <= reset if reset < level else sample >= reset
                if flips:
                    if self.armed[index]:
                        self._fire(index + 1)
                    self.armed[index] = not self.armed[index]
                    self._settled = False

    @property
    def _thresholds(self) -> int:
        return 2 * CHANNELS if self.version >= 6 else CHANNELS

    def _fire(self, number: int) -> None:
        if self._events_line:
            self._raise_event(number)
        if self._events_usb:
            self._reply(bytes([number]))

    def _take_command(self) -> Step:
        if self._line:
            self._last_command = (self._line.pop(0), self._line)
        elif self._usb.pop(0) == _MENU:
            self._last_command = ((yield from self._byte(self._usb)), self._usb)
        else:
            self._hazard("stray-byte")
        code, link = self._last_command
        if code in (_ON_USB if link is self._usb else _ON_LINE):
            yield from self._command(code, link)
        elif code != _MENU:  # pairs of it are how a host completes a half-sent command here
            self._drop(code)

    def _command(self, code: int, link: bytearray) -> Step:
        match chr(code):
            case "O":
                self._reply(b"\xa1" + struct.pack("<I", self.version))
                self._reset_modes()
                self._converting = True
            case "H" if self.version >= 5:
                self._reply(bytes([self.hardware]))
            case "F" | "A" | "R" | "W":
                yield from self._configure(chr(code), link)
            case "C":
                flags = yield from self._take_list(link, 16, self._for_usb + self._for_aux)
                self._for_usb, self._for_aux = flags[:CHANNELS], flags[CHANNELS:]
                self._reply(OK)
            case "S":
                target, on = yield from self._take(link, 2)
                if target == 0:
                    self._stream_usb = on != 0
                elif target == 1:
                    self._stream_aux = on != 0
                    self._acknowledge(link)
            case "#":
                self._mark = yield from self._byte(link)
            case "T":
                count = self._thresholds
                values = yield from self._numbers(link, f"{2 * count}H")
                self.levels[:count], self.reset_levels[:count] = values[:count], values[count:]
                self._reply(OK)
            case "K":
                self._tested = yield from self._take_list(link, CHANNELS, self._tested)
                self._reply(OK)
            case "E":
                target, on = yield from self._take(link, 2)
                if target == 0:
                    self._events_usb = on != 0
                elif target == 1:
                    self._events_line = on != 0
                self.armed = [True] * 2 * CHANNELS
                self._acknowledge(link)
            case "L":
                self._logging = (yield from self._byte(link)) != 0
                if self._logging:
                    self._log.clear()
                    self._logged = 0
                self._acknowledge(link)
            case "D":
                self._logging = False
                self._reply(struct.pack("<I", self._logged) + self._log)
            case "X":
                self._converting = False
            case _ if code == PROBE:
                yield from self._introduce()

    def _configure(self, letter: str, link: bytearray) -> Step:
        """The settings that cannot change while the card log is on."""
        if letter == "R":
            data = yield from self._take_list(link, CHANNELS, bytes(self.ranges))
        else:
            data = yield from self._take(link, 1 if letter == "A" else 4)
        if self._logging:
            self._reply(b"\x00")
            return
        number = int.from_bytes(data, "little")
        if letter == "F" and number:
            self._ticker.restart(self.now_us, 1e6 / number)
            if number > _FASTEST_HZ[self.hardware]:
                self._hazard("too-fast")
        elif letter == "A" and number <= CHANNELS:
            self._active = number
        elif letter == "R" and max(data) < len(_RANGES_V[self.hardware]):
            self.ranges = list(data)
            self._convert_volts()
        elif letter == "W":
            self._log_limit = number
        else:
            self._hazard("out-of-range")
        self._reply(OK)
