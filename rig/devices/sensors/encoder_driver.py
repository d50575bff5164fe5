"""Running a rotary encoder module: its thresholds, its trace, and the events that follow."""

import math
import struct

from rig.devices.driver import VIRTUAL_POLL_S, DeviceDriver, Host, Stage, Stream, Until
from rig.devices.needs import Actions, TrialNeeds
from rig.devices.programs.program_driver import ProgramDriver
from rig.devices.records import Column
from rig.devices.sensors.encoder import (
    MOST_COUNTS,
    PLACES,
    Encoder,
    ThresholdSlot,
    mark_code,
    mark_leads,
)
from rig.devices.sensors.encoder_frames import ROW, FrameReader
from rig.devices.sensors.marks import CYCLE_S, Marks
from rig.devices.sensors.wheel_motion import Motion
from rig.errors import RigError

_GREETING = b"C"
_GREETED = b"\xd9"
_LONGEST_COMMAND = 64
_TRACE_POLL_S = 0.025  # at full speed, under half of a serial port's buffer
_QUICK_POLL_S = 0.004  # while something waits on the trace
_LONG_REST_S = 600.0  # the module's clock wraps in 72 minutes, and a still wheel sends nothing


class EncoderDriver(DeviceDriver[Encoder]):
    """Keeps each trial's thresholds in place, and the whole trace on file."""

    def __init__(self, settings: Encoder, host: Host) -> None:
        super().__init__(settings, host)
        self._frames: FrameReader | None = None  # None while the stream is off
        self._stream: Stream | None = None
        self._marks = Marks(self._pair)
        self._motion = Motion(settings.count_deg)
        self._running: TrialNeeds | None = None
        self._heard_at = 0.0  # the host's time of the latest frame
        self._board_is_new = False  # it has connected, and no trial has been prepared since
        self._needs_motion = False
        self._forwarded: int | None = None
        self._set_pace()

    def greet(self) -> Stage[None]:
        self._frames = None
        self._forget_trials()
        self.host.send(bytes(_LONGEST_COMMAND) + b"X")  # zeros complete a half-sent command
        yield from self.pause(0.1)
        yield from self.confirm(_GREETING, _GREETED)
        hardware = 1 if (yield from self.ask(b"I\0", 1)) == b"\1" else 2
        if hardware != self.settings.hardware:
            raise RigError(f"it is hardware {hardware}, so give it 'hardware: {hardware}'")

    def open(self) -> Stage[None]:
        yield from self.confirm(b"W\0\0")  # with a wrap point, hardware 2 loses counts
        yield from self.confirm(b"M\0")
        yield from self.confirm(_positions_command({}))
        yield from self.confirm(b";\0V\1")
        self._frames = FrameReader(self._on_mark)
        self._motion = Motion(self.settings.count_deg)
        self._stream = None
        self._heard_at = self.host.now
        yield from self.confirm(b"ZS\1" + _GREETING, _GREETED)

    def prepare(self, needs: TrialNeeds) -> Stage[None]:
        self._needs_motion = bool(self.settings.host_events(needs))
        # The running trial's mark shows that it has pushed its own thresholds.
        yield Until(self._marks.all_seen)
        if self._board_is_new:
            self._begin_file()
        if not self._running:
            self.host.send(b";\0")
        places = {place.index: place for place in self.settings.places(needs)}
        if self.settings.hardware == 2:
            yield from self.confirm(_staging_command(places) + _GREETING, _GREETED)
            return
        running = self.settings.places(self._running) if self._running else []
        if any(places.get(place.index, place) != place for place in running):
            yield Until(lambda: self.host.board_is_quiet)  # an edit changed one that has no twin
            self.host.send(b";\0")
        yield from self.confirm(_positions_command({p.index: p for p in running} | places))

    def go_safe(self) -> Stage[None]:
        """Thresholds stay armed, since a board that is cut off still runs the trials it holds."""
        self._forget_trials()
        yield from ()

    def close(self) -> Stage[None]:
        yield from self.confirm(b";\0S\0" + _GREETING, _GREETED)  # the last frames come first

    def take(self, data: bytes) -> bytes:
        if not self._frames or not data:
            return data
        now = self.host.now
        if now - self._heard_at > _LONG_REST_S:
            self._frames.clock_us = self._now_us()
            self._heard_at = now
        before_us = self._frames.clock_us
        rows, replies = self._frames.read(data)
        if self._frames.clock_us != before_us:
            self._heard_at = now
        if rows and self._stream:
            self._stream.append(rows)
        self._motion.add(list(ROW.iter_unpack(rows if self._needs_motion else rows[-ROW.size :])))
        self._follow()
        return replies

    def tick(self) -> None:
        self._marks.look(self.host.now)
        self._follow()

    def board_connected(self) -> None:
        self._board_is_new = True

    def trial_started(self, needs: TrialNeeds, time_s: float) -> None:
        self._running = needs

    def state_entered(self, actions: Actions, time_s: float) -> None:
        needs = self._running
        if not needs or not self._frames:
            return
        if code := mark_code(actions, needs):
            self._marks.sent(code, time_s - (CYCLE_S if mark_leads(actions) else 0), self.host.now)
        own = filter(self.settings.is_timed_by_host, needs.thresholds)
        self._motion.watch((each for each in own if each.name in actions.watch), self._now_us())
        self._set_pace()

    def _forget_trials(self) -> None:
        self._running = None
        self._marks = Marks(self._pair)
        self._motion.watch((), 0)
        self._set_pace()

    def _follow(self) -> None:
        """Raise the events that the trace has come to, and pass on the position."""
        if self._frames and self._motion.is_watching:
            for name in self._motion.met(self._now_us()):
                self.host.raise_event(name)
        if self._frames and self.settings.forward and self._is_behind():
            counts = self._frames.turned - self._frames.zeroed_at
            peer = self.host.peer(self.settings.forward)
            degrees = counts * self.settings.count_deg + 0.0  # never a negative zero
            if isinstance(peer, ProgramDriver) and peer.forward(self.host.name, degrees):
                self._forwarded = counts
        self._set_pace()

    def _is_behind(self) -> bool:
        frames = self._frames
        return frames is not None and self._forwarded != frames.turned - frames.zeroed_at

    def _set_pace(self) -> None:
        forwards = bool(self.settings.forward)
        watches = self._motion.is_watching
        if watches or (forwards and not self.host.virtual):
            self.poll_s = _QUICK_POLL_S
        else:
            self.poll_s = VIRTUAL_POLL_S if self.host.virtual else _TRACE_POLL_S
        has_work = watches or (forwards and self._is_behind())
        soon = self.host.now + _QUICK_POLL_S if has_work else math.inf
        self.deadline = min(self._marks.deadline, soon)

    def _now_us(self) -> int:
        """The present by the module's clock, or a little before it."""
        assert self._frames
        return self._frames.clock_us + round((self.host.now - self._heard_at) * 1e6)

    def _begin_file(self) -> None:
        """The board's clock was placed anew, so earlier marks and pairs do not hold."""
        frames = self._frames
        assert frames
        self._board_is_new = False
        self._forget_trials()
        count_deg = self.settings.count_deg
        columns = [
            Column("time", "i8", "s", scale=1e-6),
            Column("position", "i8", "deg", scale=count_deg, adds_up=True),
            Column("from_zero", "i2", "deg", scale=count_deg),
        ]
        self._stream = self.host.stream(self.host.name, columns)
        self._stream.append(ROW.pack(self._now_us(), frames.turned, frames.position))

    def _on_mark(self, code: int, device_s: float) -> None:
        self._marks.seen(code, device_s)

    def _pair(self, device_s: float, time_s: float) -> None:
        if self._stream:
            self._stream.pair(device_s, time_s)


def _counts(places: dict[int, ThresholdSlot]) -> bytes:
    """All eight, always, since the module can disarm only those that it has."""
    counts = [places[n].counts if n in places else MOST_COUNTS for n in range(PLACES)]
    return struct.pack(f"<{PLACES}h", *counts)


def _positions_command(places: dict[int, ThresholdSlot]) -> bytes:
    return b"T" + bytes([PLACES]) + _counts(places)


def _staging_command(places: dict[int, ThresholdSlot]) -> bytes:
    times_s = [places[n].still_s if n in places else None for n in range(PLACES)]
    types = bytes(each is not None for each in times_s)
    cycles = struct.pack(f"<{PLACES}I", *(round((each or 0) / CYCLE_S) for each in times_s))
    return b"t" + bytes([PLACES]) + types + _counts(places) + cycles
