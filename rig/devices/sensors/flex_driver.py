"""Reading the analog stream of a state machine 2+, which has no times and no markers.

Its samples are counted from the first trial's start. Each carries the board's count of trials,
which shows both a lost byte and a count that has slipped.
"""

import math
from array import array
from collections import deque

from rig.boards.bpod.stream import LinkError
from rig.devices.driver import VIRTUAL_POLL_S, DeviceDriver, Host, Stage, Stream
from rig.devices.needs import TrialNeeds
from rig.devices.records import DeviceNoteRecord
from rig.devices.sensors.flex import CONVERTER, CYCLES_PER_S, Flex
from rig.devices.sensors.silence import SilenceCounter

_CYCLE_S = 1 / CYCLES_PER_S
_SLACK_S = 2.5 * _CYCLE_S  # a trial's start is rounded to a cycle
_WORD = 0xFFFF
_HIGH_BYTES = bytes(range(16))  # that a sample of 12 bits can have


class FlexDriver(DeviceDriver[Flex]):
    """Keeps the samples on file. The board itself tests the thresholds."""

    def __init__(self, settings: Flex, host: Host) -> None:
        super().__init__(settings, host)
        self._words = 1 + settings.sampled  # in a frame
        self._period_s = settings.interval * _CYCLE_S
        self._board_is_new = False  # it has connected, and no trial has been prepared since
        self.poll_s = VIRTUAL_POLL_S if host.virtual else 0.1
        self._begin_again(in_step=False)

    def _begin_again(self, *, in_step: bool) -> None:
        self._in_step = in_step  # whether the stream is being read from its first byte
        self._stream: Stream | None = None
        self._unread = b""
        self._samples = 0
        self._first_sample_s = 0.0  # as it follows from the latest pair
        self._trial = 0  # by the latest sample
        self._trials_started = 0
        self._starts: deque[tuple[int, float]] = deque()  # each trial's count, and its time
        self._firsts: deque[tuple[int, int]] = deque()  # likewise, with its first sample
        self._silence = SilenceCounter()
        self.deadline = math.inf

    def greet(self) -> Stage[None]:
        self._begin_again(in_step=False)  # a port opened in mid-stream may begin at any byte
        yield from ()

    def prepare(self, needs: TrialNeeds) -> Stage[None]:
        if self._board_is_new:  # by now, all that the last stream held has been read
            self._board_is_new = False
            self._begin_again(in_step=True)
        yield from ()

    def go_safe(self) -> Stage[None]:
        self._silence = SilenceCounter()  # a stop ends the stream
        self.deadline = math.inf
        yield from ()

    def close(self) -> Stage[None]:
        yield from self.pause(0.05)  # for the last samples

    def board_connected(self) -> None:
        self._board_is_new = True

    def trial_started(self, needs: TrialNeeds, time_s: float) -> None:
        if not self._in_step:
            return
        if not self._stream:
            columns = [CONVERTER.column(name) for name in self.settings.analog_channels]
            self._stream = self.host.stream(self.host.name, columns, 1 / self._period_s)
            self._first_sample_s = time_s + _CYCLE_S
            self._stream.pair(0.0, round(self._first_sample_s, 6))
        self._trials_started += 1
        self._starts.append((self._trials_started & _WORD, time_s))
        self._silence.expect(self.host.now)
        self.deadline = self._silence.deadline
        self._check_count()

    def take(self, data: bytes) -> bytes:
        if not self._in_step or not data:
            return b""
        self._silence.heard()
        self._unread += data
        whole = len(self._unread) - len(self._unread) % (2 * self._words)
        if not self._stream or not whole:
            return b""
        words = array("H", self._unread[:whole])
        self._unread = self._unread[whole:]
        trials = words[:: self._words]
        sound = self._count_sound(trials)
        numbers = sorted(self.settings.inputs.values())
        named = array("H", bytes(2 * sound * len(numbers)))
        for column, number in enumerate(numbers):
            named[column :: len(numbers)] = words[number : sound * self._words : self._words]
        rows = named.tobytes()
        if rows[1::2].translate(None, _HIGH_BYTES):
            sound, rows = 0, b""
        self._stream.append(rows)
        self._samples += sound
        if sound < len(trials):
            self._in_step = False
            raise LinkError("bytes of its stream were lost")
        self._check_count()
        return b""

    def tick(self) -> None:
        self._silence.look(self.host.now)
        self.deadline = self._silence.deadline

    def _count_sound(self, trials: "array[int]") -> int:
        """How many of these frames have a count of trials that can follow the one before."""
        if trials.count(self._trial) == len(trials):
            return len(trials)
        for index, trial in enumerate(trials):
            # The board is never more than the running and the queued trial ahead of its reports.
            if (trial - self._trial) & _WORD > ((self._trials_started - self._trial) + 2) & _WORD:
                return index
            if trial != self._trial:
                self._trial = trial
                self._firsts.append((trial, self._samples + index))
        return len(trials)

    def _check_count(self) -> None:
        """Hold each trial's first sample against its start, and mend the time if it has slipped."""
        while self._stream and self._starts and self._firsts:
            trial, start_s = self._starts.popleft()
            if trial != self._firsts[0][0]:
                continue  # it was over between two samples
            device_s = self._firsts.popleft()[1] * self._period_s
            after_s = self._first_sample_s + device_s - start_s
            if not -_SLACK_S <= after_s <= self._period_s + _SLACK_S:
                slip_s = self._period_s / 2 - after_s
                self._first_sample_s += slip_s
                details: dict[str, object] = {"by_ms": round(slip_s * 1000, 1)}
                self.host.record(DeviceNoteRecord(start_s, self.host.name, "slipped", details))
            self._stream.pair(round(device_s, 6), round(self._first_sample_s + device_s, 6))
