"""Running an analog input module: its stream of samples, and its thresholds."""

import struct
from array import array

from rig.boards.bpod.stream import LinkError
from rig.devices.driver import VIRTUAL_POLL_S, DeviceDriver, Host, Stage, Stream, Until
from rig.devices.needs import Actions, TrialNeeds
from rig.devices.sensors.analog_input import CHANNELS, DEFAULT_RANGE_V, RANGES_V, AnalogInput
from rig.devices.sensors.marks import CYCLE_S, Marks
from rig.devices.sensors.silence import SilenceCounter
from rig.errors import RigError

_BEGIN = b"\xd5"  # of every command; any other byte repeats the last one
_GREETED = 0xA1
_LONGEST_COMMAND = 66
_PLAIN = b"R"
_MARKED = ord("#")
_ACKNOWLEDGED = 1
_EVENTS_OFF = _BEGIN + b"E\1\0"
_EVENTS_ON = _BEGIN + b"E\1\1"
_BYTES_A_POLL = 2000  # half of a serial port's buffer


class AnalogInputDriver(DeviceDriver[AnalogInput]):
    """Counts every sample into a file, and changes thresholds only when no state can use them."""

    def __init__(self, settings: AnalogInput, host: Host) -> None:
        super().__init__(settings, host)
        self._frame_size = 2 + 2 * len(settings.inputs)
        self.poll_s = min(0.1, _BYTES_A_POLL / (self._frame_size * settings.rate))
        if host.virtual:
            self.poll_s = VIRTUAL_POLL_S
        self._streaming = False
        self._unread = b""
        self._stream: Stream | None = None
        self._samples = 0  # in its file
        self._board_is_new = False  # it has connected, and no trial has been prepared since
        self._marks = Marks(self._pair)
        self._silence = SilenceCounter()
        self._running: TrialNeeds | None = None
        self._loaded: bytes | None = None  # the commands that set its present thresholds

    def greet(self) -> Stage[None]:
        self._streaming = False
        self._forget_trials()
        self.host.send(_BEGIN + b"O")
        if (yield from self.pause(0.1))[-5:-4] != bytes([_GREETED]):
            # Pairs of the first byte are no command, and any half-sent one is completed by them.
            self.host.send(_BEGIN * _LONGEST_COMMAND + (_BEGIN + b"O") * 2)
            yield from self.pause(0.6)
        if (yield from self.ask(_BEGIN + b"O", 5))[0] != _GREETED:
            raise LinkError(f"it does not answer as an {self.settings.title} does")
        (hardware,) = yield from self.ask(_BEGIN + b"H", 1)
        if hardware != self.settings.hardware:
            raise RigError(f"it is hardware {hardware}, so give it 'hardware: {hardware}'")

    def open(self) -> Stage[None]:
        settings = self.settings
        ranges = {each.channel: each.range for each in settings.inputs.values()}
        numbers = range(1, CHANNELS + 1)
        known = RANGES_V[settings.hardware]
        for command in (
            b"A" + bytes([max(ranges)]),
            b"R" + bytes(known.index(ranges.get(n, DEFAULT_RANGE_V)) for n in numbers),
            b"C" + bytes(n in ranges for n in numbers) + bytes(CHANNELS),
            b"F" + struct.pack("<I", round(settings.rate)),
        ):
            yield from self.confirm(_BEGIN + command)
        self._streaming = True
        self._unread = b""
        self._stream = None
        self.host.send(_BEGIN + b"S\0\1")

    def prepare(self, needs: TrialNeeds) -> Stage[None]:
        yield Until(self._marks.all_seen)
        if self._board_is_new:
            self._begin_file()
        commands = self._threshold_commands(needs)
        if commands != self._loaded:
            yield Until(lambda: self.host.board_is_quiet)
            self._loaded = None
            yield from self.confirm(_EVENTS_OFF + commands, b"\1\1\1")
            # A trial whose thresholds are its own switches the events on as it begins.
            if needs.thresholds and not any(each.each_trial for each in needs.thresholds):
                yield from self.confirm(_EVENTS_ON)
            self._loaded = commands
        # A module that has just been reset has lost its thresholds, and must not pass for ready.
        yield from self.confirm(_BEGIN + b"W" + bytes(4))  # which sets only the unused card log

    def go_safe(self) -> Stage[None]:
        """Events stay on, since a board that is cut off still runs the trials that it holds."""
        self._forget_trials()
        yield from ()

    def close(self) -> Stage[None]:
        yield from self.confirm(_BEGIN + b"S\0\0" + _EVENTS_OFF)  # the last frames come first

    def take(self, data: bytes) -> bytes:
        if not self._streaming or not data:
            return data
        self._silence.heard()
        data = self._unread + data
        size = self._frame_size
        frames: list[bytes] = []
        samples = self._samples
        replies = b""
        start = 0
        while start < len(data):
            if data[start] == _ACKNOWLEDGED:
                replies += b"\1"
                start += 1
                continue
            if data[start] not in (_PLAIN[0], _MARKED):
                self._keep(frames)
                raise LinkError("bytes of its stream were lost")
            heads = data[start : len(data) - size + 1 : size] if len(data) >= size else b""
            if not heads:
                break
            if heads[0] == _MARKED:
                self._marks.seen(data[start + 1], samples / self.settings.rate)
            count = len(heads) - len(heads[1:].lstrip(_PLAIN))
            frames.append(data[start : start + count * size])
            samples += count
            start += count * size
        self._unread = data[start:]
        self._samples = samples
        self._keep(frames)
        self._set_deadline()
        return replies

    def tick(self) -> None:
        self._marks.look(self.host.now)
        self._silence.look(self.host.now)
        self._set_deadline()

    def board_connected(self) -> None:
        self._board_is_new = True

    def trial_started(self, needs: TrialNeeds, time_s: float) -> None:
        self._running = needs
        self._silence.expect(self.host.now)

    def state_entered(self, actions: Actions, time_s: float) -> None:
        if self._running and (sent := self.settings.line_bytes(actions, self._running)):
            # The mark falls on the first sample after it comes: half a period, on average.
            sent_s = time_s - (CYCLE_S if len(sent) > 2 else 0)  # before the command that follows
            self._marks.sent(sent[1], sent_s + 0.5 / self.settings.rate, self.host.now)
        self._set_deadline()

    def _threshold_commands(self, needs: TrialNeeds) -> bytes:
        converters = self.settings.converters
        levels = [0xFFFF] * 2 * CHANNELS  # an unused one waits at the very top
        ways_back = [0] * 2 * CHANNELS
        places = self.settings.places(needs)
        for number, each in places.items():
            levels[number - 1] = converters[each.channel].code(each.value)
            ways_back[number - 1] = converters[each.channel].way_back(each)
        tested = bytes(number in places for number in range(1, CHANNELS + 1))
        return _BEGIN + b"T" + struct.pack("<32H", *levels, *ways_back) + _BEGIN + b"K" + tested

    def _keep(self, frames: list[bytes]) -> None:
        words = array("H", b"".join(frames))
        del words[:: self._frame_size // 2]  # the first word of each is no sample
        if self._stream:
            self._stream.append(words.tobytes())

    def _forget_trials(self) -> None:
        self._running = None
        self._loaded = None
        self._marks = Marks(self._pair)
        self._silence = SilenceCounter()
        self._set_deadline()

    def _set_deadline(self) -> None:
        self.deadline = min(self._marks.deadline, self._silence.deadline)

    def _begin_file(self) -> None:
        """The board's clock was placed anew, so earlier marks and pairs do not hold."""
        self._board_is_new = False
        self._forget_trials()
        columns = [each.column(name) for name, each in self.settings.converters.items()]
        self._stream = self.host.stream(self.host.name, columns, self.settings.rate)
        self._samples = 0

    def _pair(self, device_s: float, time_s: float) -> None:
        if self._stream:
            self._stream.pair(device_s, time_s)
