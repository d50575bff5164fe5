"""What the twins of all modules share: two links, a clock, and a main program that can wait.

A twin's firmware is a generator. It yields whenever it has nothing to do, and is resumed by
every stimulus and by the alarm that it set. Time is in µs by the twin's own crystal.

To run one: `run_to(t)`, give the stimuli of instant t, and collect `to_host` and `to_line`.
Nothing reaches the line or answers the host before `due_us()`, so a twin can be left alone until
then. Only stream frames gather meanwhile.
"""

import math
import struct
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

from rig.sim.board.clock import NEVER

OK = b"\x01"
PROBE = 0xFF
_PROBE_PAUSE_US = 100
_LIST_PATIENCE_US = 1_000_000
_HALF_SENT_US = 1000


class Alarm(NamedTuple):
    """When the main program wants to go on, if no stimulus comes first."""

    time_us: float = NEVER
    is_tick: bool = False  # a tick follows the stimuli of its instant; a wait ends before them


class Sent(NamedTuple):
    """Bytes that left a twin."""

    time_us: float
    data: bytes


IDLE = Alarm()
# A step of a main program. Each yield is answered with whether its alarm rang.
Step = Generator[Alarm, bool, None]
Reading = Generator[Alarm, bool, bytes]


class Ticker:
    """A hardware timer, which first ticks one period after its start."""

    def __init__(self, now_us: float, period_us: float) -> None:
        self.restart(now_us, period_us)

    def restart(self, now_us: float, period_us: float) -> None:
        """Begin again, forgetting any tick that is owed."""
        self.period_us = period_us
        self.count = 0  # of ticks that have been run or lost
        self._start_us = now_us

    def time_us(self, ahead: int = 0) -> float:
        """When the next tick falls due, or the one that many after it."""
        return self._start_us + (self.count + 1 + ahead) * self.period_us

    def pass_before(self, time_us: float) -> int:
        """Count off the ticks that fall before this time, and say how many they are."""
        passed = max(math.ceil((time_us - self._start_us) / self.period_us) - 1 - self.count, 0)
        self.count += passed
        if self.time_us() < time_us:  # the division rounded down
            self.count += 1
            passed += 1
        return passed


class Twin:
    """A module just after power-on. A new kind fills in `_power_on` and `_command`."""

    name = ""  # on the line
    events_asked = 0
    event_names: Sequence[str] = ()
    first_new_version = 0  # the first firmware that pauses before it answers the probe

    def __init__(self, hardware: int = 1, version: int = 1) -> None:
        self.hardware = hardware
        self.version = version
        self.ppm = 0.0  # how much faster its crystal runs than the world's
        self.stepwise = False  # take no short cuts, so that each stream frame has its own time
        self.now_us: float = 0
        self.to_host: list[Sent] = []
        self.to_line: list[Sent] = []
        self.to_aux: list[Sent] = []
        self.outputs: dict[str, int] = {}  # such as valve1 and led1; 0 if absent
        self.on_output: list[Callable[[float, str, int], object]] = []  # time, name, value
        self.hazards = Counter[str]()  # how often each of `HAZARDS` was provoked
        self._skipped_us = 0
        self._start()

    def from_host(self, data: bytes) -> None:
        """Bytes arrive on USB."""
        self._usb += data
        self._resume()

    def from_line(self, data: bytes) -> None:
        """Bytes arrive from the state machine."""
        self._line += data
        self._resume()

    def port_opened(self) -> None:
        """The host has opened its port, which resets nothing on a module."""

    def skip_us(self, microseconds: int) -> None:
        """Make the µs counter alone jump ahead, to bring its wrap nearer."""
        self._skipped_us += microseconds
        self._resume()

    def run_to(self, time_us: float) -> None:
        """Run all that comes before the stimuli of this instant."""
        if time_us < self.now_us:
            return
        while (alarm := self._alarm).time_us < time_us or alarm == (time_us, False):
            self._elapse(alarm.time_us)
            self.now_us = alarm.time_us
            self._resume(rang=True)
        self._elapse(time_us)
        self.now_us = time_us

    def due_us(self) -> float:
        """The earliest time at which more than a stream frame can come of itself, or `NEVER`."""
        return self._alarm.time_us

    @property
    def streaming(self) -> bool:
        """Whether frames for the host gather as time passes."""
        return False

    def power_cycle(self) -> None:
        """Lose power for an instant. What is wired to it, and the truth so far, remain."""
        for name in list(self.outputs):
            self._set(name, 0)
        self._skipped_us = -int(self.now_us)
        self._start()

    def seconds(self, time_us: float) -> float:
        """One of this twin's times, by the world's clock."""
        return time_us / (1e6 + self.ppm)

    def _start(self) -> None:
        self._usb = bytearray()
        self._line = bytearray()
        self._in_command = False
        self._power_on()
        self._program = self._main()
        self._alarm = next(self._program)

    def _resume(self, rang: bool = False) -> None:
        self._alarm = self._program.send(rang)

    def _power_on(self) -> None:
        """Set all that the firmware keeps."""

    def _elapse(self, time_us: float) -> None:
        """Do what interrupts do from now until just before this time."""

    def _main(self) -> Step:
        while True:
            if link := self._usb or self._line:
                self._in_command = True
                yield from self._command(link.pop(0), link)
                self._in_command = False
            self._after_command()
            if not (self._usb or self._line):
                yield IDLE

    def _command(self, code: int, link: bytearray) -> Step:
        """Carry out one command, taking its arguments from the link that it came on."""
        raise NotImplementedError

    def _after_command(self) -> None:
        """The rest of the main loop."""

    def _counter_us(self) -> int:
        """The µs counter, before it wraps."""
        return int(self.now_us) + self._skipped_us

    def _take(self, link: bytearray, count: int) -> Reading:
        """Wait for ever for that many bytes."""
        while (had := len(link)) < count:
            since_us = self.now_us
            while len(link) == had:
                yield IDLE
            if link is self._line and self.now_us - since_us > _HALF_SENT_US:
                self._hazard("probe-completes-command" if link[had] == PROBE else "half-command")
        data = bytes(link[:count])
        del link[:count]
        return data

    def _byte(self, link: bytearray) -> Generator[Alarm, bool, int]:
        return link.pop(0) if link else (yield from self._take(link, 1))[0]

    def _numbers(self, link: bytearray, layout: str) -> Generator[Alarm, bool, tuple[int, ...]]:
        data = yield from self._take(link, struct.calcsize("<" + layout))
        return struct.unpack("<" + layout, data)

    def _take_list(self, link: bytearray, count: int, stale: bytes = b"") -> Reading:
        """Wait for that many bytes, but give up after 1 s without one."""
        while (had := len(link)) < count:
            deadline = Alarm(self.now_us + _LIST_PATIENCE_US)
            while len(link) == had:
                if (yield deadline):
                    self._hazard("list-timed-out")
                    link += stale.ljust(count, b"\0")[had:count]
        return (yield from self._take(link, count))

    def _pause(self, microseconds: float) -> Step:
        end = Alarm(self.now_us + microseconds)
        while not (yield end):
            pass

    def _run_tick(self, ticker: Ticker, tick: Callable[[], Step]) -> Generator[Alarm, bool, int]:
        """Run the tick that is due, and one more if any fell due meanwhile. Returns those lost."""
        ticker.count += 1
        yield from tick()
        lost = 0
        while owed := ticker.pass_before(self.now_us):
            lost += owed - 1
            yield from tick()
        return lost

    def _reply(self, data: bytes) -> None:
        self.to_host.append(Sent(self.now_us, data))

    def _acknowledge(self, link: bytearray) -> None:
        if link is self._usb:
            self._reply(OK)

    def _raise_event(self, code: int) -> None:
        self.to_line.append(Sent(self.now_us, bytes([code])))

    def _set(self, name: str, value: int, time_us: float | None = None) -> None:
        if self.outputs.get(name, 0) != value:
            self.outputs[name] = value
            for listener in self.on_output:
                listener(self.now_us if time_us is None else time_us, name, value)

    def _hazard(self, name: str) -> None:
        self.hazards[name] += 1

    def _drop(self, code: int) -> None:
        """Ignore a byte. Zeros are how a host completes a half-sent command, so they are fine."""
        if code:
            self._hazard("unknown-command")

    def _introduce(self) -> Step:
        """Answer the state machine's probe."""
        tags = b""
        if self.version >= self.first_new_version:
            yield from self._pause(_PROBE_PAUSE_US)
            if len(self._line) == 1 and self._line.pop() == PROBE:
                tags = b"\x01V" + bytes([self.hardware]) + b"\x01v\x00"
        answer = b"A" + struct.pack("<I", self.version) + _counted(self.name)
        if self.events_asked:
            answer += b"\x01#" + bytes([self.events_asked])
        if self.event_names:
            answer += b"\x01E" + bytes([len(self.event_names)])
            answer += b"".join(map(_counted, self.event_names))
        self.to_line.append(Sent(self.now_us, answer + tags + b"\x00"))


def _counted(text: str) -> bytes:
    return bytes([len(text)]) + text.encode("ascii")
