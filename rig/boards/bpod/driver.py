"""The Bpod driver: it connects, joins trials by the handover, and stops (wire-protocol.md §9).

It does no I/O and reads no clock. Give it bytes and the time; send each of `writes` in one
write; call `tick` by `deadline`. After a `LinkError`, open the link again and call `open`.
"""

import math
from collections.abc import Callable, Mapping
from typing import Protocol

from rig.boards.arduino import mega
from rig.boards.bpod import handshake
from rig.boards.bpod.handshake import Board, BoardSettings, Steps, Wait
from rig.boards.bpod.stream import (
    End,
    EventFrame,
    LinkError,
    SoftCode,
    Start,
    StatusItem,
    StreamParser,
)
from rig.boards.bpod.timeline import Timeline
from rig.boards.bpod.tracker import Program, Tracker
from rig.boards.profiles import Hardware

ECHO = 250  # no state or timer may send this soft code
USB_PACKET = 64

_QUIET_S = 2.0  # before a heartbeat is sent
_HEARTBEAT_S = 0.5
# Silence is counted in unanswered heartbeats, not seconds, so a frozen host blames no board.
_HEARTBEATS = 3
_SETTLE_S = 0.01


class Listener(Protocol):
    """What the driver reports to. Times are in seconds on the session's time line."""

    def configure(self, hardware: Hardware) -> BoardSettings: ...
    def connected(self, board: Board) -> None: ...
    def trial_started(self, time_s: float) -> None: ...
    def event(self, code: int, time_s: float) -> None: ...
    def state_entered(self, state: int, time_s: float, cause: int | None) -> None: ...
    def trial_ended(self, time_s: float) -> None: ...
    def clock_fault(self, message: str) -> None: ...
    def board_counts(self, counts: Mapping[str, int]) -> None: ...
    def closed(self) -> None: ...


def heartbeat_code(hardware: Hardware) -> int:
    """The soft code, from 0, that the driver keeps for itself: the last."""
    return hardware.share - 1


class Driver:
    def __init__(self, listener: Listener, host_zero: float | None = None) -> None:
        self.writes: list[bytes] = []
        self.timeline: Timeline | None = None
        self._listener = listener
        self._host_zero = host_zero
        self._failed_attempts = 0
        self._now = 0.0
        self._mega: mega.SealedLine | None = None  # it keeps its counts from one link to the next
        self.link_lost()

    @property
    def deadline(self) -> float:
        return min(self._deadline, self._line.deadline) if self._line else self._deadline

    def link_lost(self) -> None:
        """Forget all that was under way."""
        self.writes.clear()
        self._line: mega.SealedLine | None = None
        self._send: handshake.Send = self.writes.append
        self._deadline = math.inf
        self._steps: Steps[None] | None = None
        self._replies = b""
        self._running = self._streaming = False
        self._next: Program | None = None
        self._unconfirmed: Callable[[], None] | None = None
        self._farewell: list[bytes] = []
        self._echoes = self._heartbeats = 0

    def open(self, now: float) -> None:
        self._now = now
        self._begin(self._connect())

    def queue(self, program: Program) -> None:
        """Send the trial that follows the running one, or the first. Once for each trial."""
        assert self._next is None and self._streaming and not self._parser.stopping
        self._next = program
        if not self._running:
            self._start_from_idle(program)
        elif self._hardware.capabilities.queues_trials:
            self._parser.start_expected = True
            description = program.layout.command(program.times, run_asap=True)
            # A command split across two USB packets freezes the board with its outputs on.
            room = -len(description) % USB_PACKET
            self._send(description + bytes(room if room < 3 else 0) + self._latch)
        else:
            self.release()

    def release(self) -> None:
        """Let the running trial end when it reaches its last state."""
        self._send(self._latch)

    def soft_code(self, code: int) -> None:
        """Raise a soft code event, from 0, in the running trial."""
        assert 0 <= code < self._hardware.share
        self._send(bytes([ord("~"), code]))

    def stop(self, messages: dict[int, bytes]) -> None:
        """End all trials now, send these bytes to modules, and let go of the board."""
        self._farewell = [bytes([ord("T"), n, len(data)]) + data for n, data in messages.items()]
        self._parser.stopping = True
        self._send(b"XXS" + bytes([ECHO]))

    def abort(self) -> None:
        """Switch everything off and let go of the board, without waiting to hear from it."""
        # A Mega is unsealed first, since a frame would be ignored if one before it went missing.
        self.writes[:] = [bytes(2 * mega.UNSEALING_ZEROS if self._mega else 0) + b"XXZ"]

    def feed(self, data: bytes, now: float) -> None:
        self._now = now
        if not self._streaming:
            if self._line:
                data, statuses = self._parser.replies(data)
                for status in statuses:
                    self._on_status(status)
            self._replies += data
            self._resume(timed_out=False)
            return
        for item in self._parser.items(data):
            if type(item) is StatusItem:  # which is no sign that the trial still runs
                self._on_status(item)
                continue
            self._heartbeats = 0
            self._deadline = now + _QUIET_S
            if type(item) is SoftCode:
                self._on_soft_code(item.value)
            elif self._unconfirmed:
                raise LinkError("the board is not in the state that its events lead to")
            elif type(item) is EventFrame:
                self._on_frame(item)
            elif type(item) is Start:
                self._on_start(item)
            elif type(item) is End and self._running:
                self._on_end(item)

    def tick(self, now: float) -> None:
        self._now = now
        if self._line:
            self._write(self._line.poll(now))
        if now < self._deadline:
            return
        if not self._streaming:
            self._resume(timed_out=True)
        elif self._echoes == 1:
            self._echoes = 2
            self._send(b"XS" + bytes([ECHO]))
            self._deadline = now + _QUIET_S
        elif not (self._running or self._next or self._parser.stopping):
            self._deadline = now + _QUIET_S  # an idle board answers no heartbeat
        elif self._heartbeats == _HEARTBEATS:
            raise LinkError("the board has fallen silent")
        else:
            self._heartbeats += 1
            self.soft_code(heartbeat_code(self._hardware))
            self._deadline = now + _HEARTBEAT_S

    # Exchanges outside trials, where each command has its reply.

    def _begin(self, steps: Steps[None]) -> None:
        self._steps, self._streaming = steps, False
        self._await(next(steps))

    def _await(self, wait: Wait) -> None:
        self._wanted = wait.size
        self._deadline = self._now + wait.seconds

    def _resume(self, *, timed_out: bool) -> None:
        while self._steps and (timed_out or len(self._replies) >= self._wanted):
            reply, self._replies = self._replies[: self._wanted], self._replies[self._wanted :]
            timed_out = False
            try:
                self._await(self._steps.send(reply))
            except StopIteration:
                self._steps = None

    def _connect(self) -> Steps[None]:
        attempt = self._failed_attempts
        self._failed_attempts += 1
        hardware, minor = yield from handshake.identify(self._send, attempt)
        settings = self._listener.configure(hardware)
        self._parser = StreamParser(
            hardware.capabilities.events_per_cycle, sealed=hardware.capabilities.seals_line
        )
        if hardware.capabilities.seals_line:
            self._seal()
        board = yield from handshake.set_up(self._send, hardware, minor, settings)
        asked_at = self._now
        yield from handshake.confirmed(self._send, b"*")
        self._failed_attempts = 0
        self._hardware = hardware
        self._timeline = self.timeline = self.timeline or Timeline(
            hardware.cycle_us,
            self._listener.clock_fault,
            self._host_zero,
            hardware.capabilities.has_crystal,
        )
        self._timeline.clock_was_reset(asked_at)
        self._tracker = Tracker(hardware, board.settings.enabled)
        latch = board.settings.latch
        self._latch = bytes([ord("V"), latch, hardware.pin_level(latch, 1)])
        self._streaming = True
        self._deadline = self._now + _QUIET_S
        self._listener.connected(board)
        self._report_counts()

    def _disconnect(self) -> Steps[None]:
        for command in [*self._farewell, b"Z"]:
            self._send(command)
        yield Wait(1, _QUIET_S)
        self._deadline, self._line = math.inf, None
        self._listener.closed()

    # An Arduino Mega's serial line, on which every command travels sealed (docs/arduino.md).

    def _seal(self) -> None:
        line = self._line = self._mega = self._mega or mega.SealedLine()
        line.restart()
        self._send = lambda command: self._write(line.send(command, self._now))

    def _write(self, data: bytes) -> None:
        if data:
            self.writes.append(data)

    def _on_status(self, item: StatusItem) -> None:
        assert self._line
        self._write(self._line.hear(mega.parse_status(item.data), self._now))
        if self._streaming:
            self._report_counts()

    def _report_counts(self) -> None:
        if self._line and (increases := self._line.take_increases()):
            self._listener.board_counts(increases)

    # The trial stream.

    def _start_from_idle(self, program: Program) -> None:
        # With `R` behind it and no run-ASAP flag, half a description can never run.
        self._parser.start_expected = True
        self._send(program.layout.command(program.times, run_asap=False) + b"R")

    def _on_start(self, start: Start) -> None:
        assert self._next is not None
        self._tracker.start(self._next)
        self._running, self._next = True, None
        self._start = self._timeline.trial_start(start.clock_us, self._now)
        time_s = self._timeline.latest_s
        self._listener.trial_started(time_s)
        self._once_confirmed(b"", time_s, None)

    def _on_frame(self, frame: EventFrame) -> None:
        cause = self._tracker.follow(*frame)
        self._timeline.event(self._start + frame.cycle, self._now)
        time_s = self._timeline.latest_s
        if cause is None or self._tracker.exited:
            self._parser.exit_expected = cause is not None
            for code in frame.codes:
                self._listener.event(code, time_s)
        else:
            self._once_confirmed(frame.codes, time_s, cause)

    def _once_confirmed(self, codes: bytes, time_s: float, cause: int | None) -> None:
        """A state that sends a soft code is reported when that comes, as proof of the entry."""
        state = self._tracker.state

        def report() -> None:
            for code in codes:
                self._listener.event(code, time_s)
            self._listener.state_entered(state, time_s, cause)

        if self._tracker.layout.soft_codes[state]:
            self._unconfirmed = report
        else:
            report()

    def _on_soft_code(self, value: int) -> None:
        if self._unconfirmed and value == self._tracker.layout.soft_codes[self._tracker.state]:
            report, self._unconfirmed = self._unconfirmed, None
            report()
        elif self._parser.stopping and value == ECHO and not self._running:
            self._on_echo()
        elif not (self._running and value in self._tracker.layout.timer_soft_codes):
            raise LinkError(f"the board sent soft code {value}, which no state sends here")

    def _on_echo(self) -> None:
        if self._echoes:
            self._begin(self._disconnect())
        else:
            self._echoes = 1
            self._deadline = self._now + _SETTLE_S

    def _on_end(self, end: End) -> None:
        last = self._tracker.cycle
        if end.cycle < last or (self._tracker.exited and end.cycle != last):
            raise LinkError("the trial's end disagrees with its events")
        self._running = False
        self._timeline.trial_end(self._start + end.cycle, end.clock_us, self._now)
        if (
            self._next
            and not self._hardware.capabilities.queues_trials
            and not self._parser.stopping
        ):
            self._start_from_idle(self._next)
        self._listener.trial_ended(self._timeline.latest_s)
